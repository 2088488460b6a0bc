#include "report/import/numbers.h"

#include <glib.h>
#include <math.h>
#include <string.h>

#define DIGITS "0123456789"
#define NUMBER_MAX_BYTES 80
#define EXACT_DIGITS 15

#define NOT_A_NUMBER "is not a number of zero or more"
#define AMBIGUOUS "may have decimals or thousands; save the column without separators"
#define ROUNDED \
    "has lost digits in a spreadsheet; import the original file, or save the column as plain numbers"

static bool means_missing(const char *text) {
    static const char *const words[] = {"",    "-",    "nan",  "-nan",    "inf", "-inf", "na",
                                        "n/a", "#n/a", "null", "unknown", "any", "none", "-nan(ind)"};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        if (!g_ascii_strcasecmp(text, words[i]))
            return true;
    return false;
}

/* Whether `mark` parts the digits before `end` as in 12,345,678. */
static bool parts_thousands(const char *text, const char *end, char mark) {
    size_t lead = strspn(text, DIGITS);
    if (!lead || lead > 3 || text[0] == '0' || text + lead >= end)
        return false;
    const char *at = text + lead;
    while (at < end && *at == mark && strspn(at + 1, DIGITS) == 3)
        at += 4;
    return at == end;
}

/* Finds the decimal mark of the digits before `end`, or `end` if there is none. */
static const char *find_decimal_mark(const char *text, const char *end, struct number_style style,
                                     const char **mark) {
    const char *first = text + strspn(text, DIGITS), *last = end;
    while (last > first && g_ascii_isdigit(last[-1]))
        last--;
    *mark = end;
    if (first >= end)
        return NULL;
    last--;
    bool may_be_decimal = *last == '.' || *last == ',';
    if (first != last) {
        if (parts_thousands(text, end, *first))
            return NULL;
        *mark = last;
        return may_be_decimal && *first != *last && parts_thousands(text, last, *first) ? NULL : NOT_A_NUMBER;
    }
    bool may_be_thousands = parts_thousands(text, end, *last);
    if (!may_be_decimal)
        return may_be_thousands ? NULL : NOT_A_NUMBER;
    if (!may_be_thousands || !style.is_whole || *end || (style.comma_is_delimiter && *last == '.'))
        *mark = last;
    else if (!style.comma_is_delimiter && g_str_equal(last + 1, "000"))
        return AMBIGUOUS;
    return NULL;
}

/* Every kind of space and apostrophe that parts thousands becomes one space; a percent sign goes. */
static bool simplify(const char *text, char *simple) {
    if (strlen(text) >= NUMBER_MAX_BYTES || !g_utf8_validate(text, -1, NULL))
        return false;
    char *out = simple;
    for (text += *text == '+'; *text; text = g_utf8_next_char(text)) {
        gunichar character = g_utf8_get_char(text);
        bool is_gap = g_unichar_isspace(character) || character == '\'' || character == 0x2019;
        *out++ = is_gap ? ' ' : *text;
    }
    out -= out > simple && out[-1] == '%';
    *out = '\0';
    g_strstrip(simple);
    return true;
}

static const char *read_rewritten(const char *text, struct number_style style, double *value) {
    char simple[NUMBER_MAX_BYTES], plain[NUMBER_MAX_BYTES];
    if (!simplify(text, simple))
        return NOT_A_NUMBER;
    const char *end = simple + strspn(simple, DIGITS "., "), *mark;
    const char *problem = find_decimal_mark(simple, end, style, &mark);
    if (problem)
        return problem;
    char *out = plain, *rest;
    for (const char *at = simple; at < end; at++)
        if (at == mark || g_ascii_isdigit(*at))
            *out++ = at == mark ? '.' : *at;
    int digits = (int)(out - plain) - (mark != end);
    g_strlcpy(out, end, plain + sizeof plain - out);
    *value = g_ascii_strtod(plain, &rest);
    if (!digits || *rest || (*end && g_ascii_tolower(*end) != 'e') || !(*value < 0x1p64))
        return NOT_A_NUMBER;
    /* The profilers write small exponents with e, and never one for a count. */
    return *end == 'E' && style.is_whole && *value >= pow(10, digits) ? ROUNDED : NULL;
}

/* Nearly every cell is like 123 or 12.5, and a gigabyte has hundreds of millions. */
static bool read_plain(const char *text, struct number_style style, double *value) {
    uint64_t digits = 0, scale = 0;
    const char *at = text;
    for (; at - text <= EXACT_DIGITS; at++) {
        if (g_ascii_isdigit(*at)) {
            digits = digits * 10 + (*at - '0');
            scale *= 10;
        } else if (*at == '.' && !scale && style.comma_is_delimiter) {
            scale = 1;
        } else {
            break;
        }
    }
    *value = (double)digits / (double)MAX(scale, 1);
    return !*at && at > text && g_ascii_isdigit(at[-1]);
}

const char *number_read(const char *text, struct number_style style, double *value) {
    if (read_plain(text, style, value))
        return NULL;
    *value = NAN;
    return means_missing(text) ? NULL : read_rewritten(text, style, value);
}

const char *number_read_address(const char *text, uint64_t *address) {
    const char *digits = g_ascii_strncasecmp(text, "0x", 2) ? text : text + 2;
    guint64 value;
    if (!g_ascii_string_to_unsigned(digits, 16, 0, G_MAXUINT64, &value, NULL))
        return "is not a hexadecimal address. A spreadsheet turns ones like 3e8 into numbers; import the "
               "original file";
    *address = value;
    return NULL;
}
