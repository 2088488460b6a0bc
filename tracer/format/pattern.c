#include "tracer/format/pattern.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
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
    if (code == 0)
        return true;
    char reason[128];
    regerror(code, &pattern->regex, reason, sizeof reason);
    snprintf(error, error_bytes, "not a regular expression: %s", reason);
    return false;
}

bool pattern_compile(struct name_pattern *pattern, const char *text, char *error, size_t error_bytes) {
    if (text[0] != '@')
        return pattern_compile_regex(pattern, text, error, error_bytes);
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
    if (!pattern_is_id(pattern))
        regfree(&pattern->regex);
}

bool pattern_matches_name(const struct name_pattern *pattern, const char *name) {
    return !pattern_is_id(pattern) && regexec(&pattern->regex, name, 0, NULL, 0) == 0;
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
