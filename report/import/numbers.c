#include "report/import/numbers.h"

#include <glib.h>
#include <math.h>
#include <string.h>

#define DIGITS "0123456789"
#define NUMBER_MAX_BYTES 80
#define EXACT_DIGITS 15

#define NOT_A_NUMBER "is not a number of zero or more"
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

static unsigned clue_of_decimals(char mark) {
    return mark == '.' ? CLUE_POINT : CLUE_COMMA;
}

static unsigned clue_of_thousands(char mark) {
    return mark == ',' ? CLUE_POINT : mark == '.' ? CLUE_COMMA : 0;
}

/* Tells whether the one mark of a number like 1,024 or 1.024 comes before decimals. */
static bool settle_lone_mark(const char *mark, struct number_style style, unsigned *clues) {
    *clues |= CLUE_DEPENDS;
    if (style.comma_is_delimiter && *mark == '.')
        *clues |= CLUE_LEANS_TO_POINT;
    else if (style.is_whole && strncmp(mark + 1, "000", 3) != 0)
        *clues |= clue_of_thousands(*mark);
    return *mark == style.decimal_mark;
}

/* Finds the decimal mark of the digits before `end`, or `end` if there is none. */
static const char *find_decimal_mark(const char *text, const char *end, struct number_style style,
                                     const char **mark, unsigned *clues) {
    const char *first = text + strspn(text, DIGITS), *last = end;
    while (last > first && g_ascii_isdigit(last[-1]))
        last--;
    *mark = end;
    if (first >= end)
        return NULL;
    last--;
    bool may_be_decimals = *last == '.' || *last == ',';
    bool may_be_thousands = !*end && parts_thousands(text, end, *first);
    if (first != last)
        may_be_decimals = may_be_decimals && *first != *last && parts_thousands(text, last, *first);
    if (may_be_decimals && may_be_thousands)
        may_be_decimals = settle_lone_mark(last, style, clues);
    else if (may_be_decimals || may_be_thousands)
        *clues |= may_be_decimals ? clue_of_decimals(*last) : clue_of_thousands(*last);
    else
        return NOT_A_NUMBER;
    *mark = may_be_decimals ? last : end;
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

static const char *read_rewritten(const char *text, struct number_style style, double *value,
                                  unsigned *clues) {
    char simple[NUMBER_MAX_BYTES], plain[NUMBER_MAX_BYTES];
    if (!simplify(text, simple))
        return NOT_A_NUMBER;
    const char *end = simple + strspn(simple, DIGITS "., "), *mark;
    const char *problem = find_decimal_mark(simple, end, style, &mark, clues);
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

/* Nearly every cell is like 123 or 12.500000, and a gigabyte has hundreds of millions. */
static bool read_plain(const char *text, double *value, unsigned *clues) {
    uint64_t digits = 0, scale = 0;
    const char *at = text;
    for (; at - text <= EXACT_DIGITS; at++) {
        if (g_ascii_isdigit(*at)) {
            digits = digits * 10 + (*at - '0');
            scale *= 10;
        } else if (*at == '.' && !scale) {
            scale = 1;
        } else {
            break;
        }
    }
    if (*at || at == text || scale == 1 || scale == 1000)
        return false;
    *value = scale ? (double)digits / (double)scale : (double)digits;
    *clues |= !scale ? 0 : digits ? CLUE_POINT : CLUE_LEANS_TO_POINT;
    return true;
}

const char *number_read(const char *text, struct number_style style, double *value, unsigned *clues) {
    if (read_plain(text, value, clues))
        return NULL;
    *value = NAN;
    unsigned found = 0;
    const char *problem = means_missing(text) ? NULL : read_rewritten(text, style, value, &found);
    *clues |= problem ? 0 : found;
    return problem;
}

char number_decimal_mark(unsigned clues) {
    unsigned marks = clues & (CLUE_POINT | CLUE_COMMA);
    if (!(clues & CLUE_DEPENDS) || marks == CLUE_POINT || (!marks && clues & CLUE_LEANS_TO_POINT))
        return '.';
    return marks == CLUE_COMMA ? ',' : '\0';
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
