#include "tracer/format/pattern.h"

#include "tracer/format/operation.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Copies the hexadecimal digits at `text` in lower case, and returns what follows them. Returns NULL if there
 * are none, or too many. */
static const char *take_digits(const char *text, char digits[PATTERN_ID_DIGITS_MAX + 1]) {
    size_t count = strspn(text, "0123456789abcdefABCDEF");
    if (count == 0 || count > PATTERN_ID_DIGITS_MAX)
        return NULL;
    for (size_t i = 0; i < count; i++)
        digits[i] = (char)tolower(text[i]);
    return text + count;
}

bool pattern_compile_regex(struct name_pattern *pattern, const char *text, char *error, size_t error_bytes) {
    *pattern = (struct name_pattern){0};
    int code = regcomp(&pattern->regex, text, REG_EXTENDED | REG_NOSUB);
    pattern->has_regex = code == 0;
    if (pattern->has_regex)
        return true;
    char reason[128];
    regerror(code, &pattern->regex, reason, sizeof reason);
    snprintf(error, error_bytes, "not a regular expression: %s", reason);
    return false;
}

static bool compile_text(struct name_pattern *pattern, const char *text, char *error, size_t error_bytes) {
    if (!pattern_compile_regex(pattern, text, error, error_bytes) && !strstr(text, "{#"))
        return false;
    if ((pattern->text = strdup(text)))
        return true;
    pattern_free(pattern);
    snprintf(error, error_bytes, "too much for the memory that is left");
    return false;
}

bool pattern_compile(struct name_pattern *pattern, const char *text, char *error, size_t error_bytes) {
    if (text[0] != '@')
        return compile_text(pattern, text, error, error_bytes);
    *pattern = (struct name_pattern){0};
    const char *rest = take_digits(text + 1, pattern->kernel_digits);
    if (rest && *rest == '.')
        rest = take_digits(rest + 1, pattern->variant_digits);
    if (rest && !*rest)
        return true;
    snprintf(error, error_bytes, "not a kernel's id, such as @9c1e or @4e90.a1");
    return false;
}

void pattern_free(struct name_pattern *pattern) {
    if (pattern->has_regex)
        regfree(&pattern->regex);
    free(pattern->text);
}

bool pattern_matches_name(const struct name_pattern *pattern, const char *name) {
    return pattern->has_regex && regexec(&pattern->regex, name, 0, NULL, 0) == 0;
}

bool pattern_matches_kernel(const struct name_pattern *pattern, const char *name) {
    if (!pattern->has_regex)
        return false;
    if (pattern_matches_name(pattern, name))
        return true;
    char *spelled = operation_spelled_name(name), *operation = operation_name(spelled ? spelled : name);
    bool matches = operation && pattern_matches_name(pattern, operation);
    free(operation);
    free(spelled);
    return matches;
}

bool pattern_matches_label(const struct name_pattern *pattern, const char *label) {
    return pattern->text && (strcmp(pattern->text, label) == 0 || pattern_matches_name(pattern, label));
}

/* A long label has ".." in the place of some of its words. */
static bool is_shortened(struct name_part label, const char *operation) {
    struct name_part rest = name_part_of(operation);
    for (bool is_first = true;; is_first = false) {
        const char *gap = memmem(label.at, (size_t)(label.end - label.at), "..", 2);
        size_t length = (size_t)((gap ? gap : label.end) - label.at), left = (size_t)(rest.end - rest.at);
        if (!gap)
            return (is_first ? length == left : length <= left) &&
                   memcmp(rest.end - length, label.at, length) == 0;
        const char *found = memmem(rest.at, left, label.at, length);
        if (!found || (is_first && found != rest.at))
            return false;
        rest.at = found + length;
        label.at = gap + 2;
    }
}

/* A detail is a word of the name, or some of the parts of a long word. */
static bool has_detail(const char *name, struct name_part detail) {
    if (name_part_is(detail, OPERATION_ROUNDED) && operation_unrounded(name).at != name)
        return true;
    while (detail.end > detail.at && (detail.end[-1] == '*' || detail.end[-1] == '&'))
        detail.end--;
    size_t length = (size_t)(detail.end - detail.at);
    for (struct name_part rest = name_part_of(name), word; name_take_word(&rest, &word);) {
        size_t word_length = (size_t)(word.end - word.at);
        if (name_part_equals(word, detail) ||
            (word_length > OPERATION_WHOLE_WORD_BYTES && !isdigit(*detail.at) &&
             memmem(word.at, word_length, detail.at, length)))
            return true;
    }
    return false;
}

static bool has_details(const char *name, struct name_part details) {
    for (struct name_part detail; name_take_piece(&details, ",", &detail);)
        if (!has_detail(name, detail))
            return false;
    return true;
}

bool pattern_could_be_label(const struct name_pattern *pattern, const char *name, const char *given) {
    if (!pattern->text)
        return false;
    char *spelled = operation_spelled_name(name);
    name = spelled ? spelled : name;
    char *operation = given ? strdup(given) : operation_name(name);
    struct name_part label = name_part_of(pattern->text);
    const char *open = strrchr(pattern->text, '<');
    bool could = operation && (is_shortened(label, operation) ||
                               (open && label.end[-1] == '>' &&
                                is_shortened((struct name_part){label.at, open}, operation) &&
                                has_details(name, (struct name_part){open + 1, label.end - 1})));
    free(operation);
    free(spelled);
    return could;
}

/* Returns the colon of FILE:LINE, or NULL. A file has a suffix, unlike the function of OpenMP's "solve:99".
 */
static const char *colon_of_place(const struct name_pattern *pattern) {
    const char *colon = pattern->text ? strrchr(pattern->text, ':') : NULL;
    bool is_place = colon && colon[1] && !colon[1 + strspn(colon + 1, "0123456789")] &&
                    memchr(pattern->text, '.', (size_t)(colon - pattern->text));
    return is_place ? colon : NULL;
}

bool pattern_is_place(const struct name_pattern *pattern) {
    return colon_of_place(pattern);
}

bool pattern_matches_place(const struct name_pattern *pattern, const char *file, unsigned line) {
    const char *colon = colon_of_place(pattern);
    if (!colon || !file || strtoull(colon + 1, NULL, 10) != line)
        return false;
    const char *wanted = pattern->text + (strncmp(pattern->text, "./", 2) == 0 ? 2 : 0);
    size_t length = (size_t)(colon - wanted), file_length = strlen(file);
    return length <= file_length && memcmp(file + file_length - length, wanted, length) == 0 &&
           (length == file_length || file[file_length - length - 1] == '/');
}

static bool hash_starts_with(uint64_t hash, const char *digits) {
    char all[PATTERN_ID_DIGITS_MAX + 1];
    snprintf(all, sizeof all, "%016" PRIx64, hash);
    return strncmp(all, digits, strlen(digits)) == 0;
}

bool pattern_matches_id(const struct name_pattern *pattern, uint64_t symbol_id, uint64_t code_hash) {
    return pattern_is_id(pattern) && hash_starts_with(symbol_id, pattern->kernel_digits) &&
           hash_starts_with(code_hash, pattern->variant_digits);
}
