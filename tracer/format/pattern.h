/* The patterns with which a user chooses kernels and ranges. Recording and reading share them, so that an
 * option selects the same launches in both. Any thread may match against a compiled pattern. */
#pragma once

#include <regex.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PATTERN_ID_DIGITS_MAX 16

/* A pattern is either a POSIX extended regular expression or an id. The id of a kernel, such as @4e90, gives
 * the leading digits of its trace_symbol_id(). That of a variant, such as @4e90.a1, adds those of its code
 * hash. */
struct name_pattern {
    char kernel_digits[PATTERN_ID_DIGITS_MAX + 1];  /* empty for a regular expression */
    char variant_digits[PATTERN_ID_DIGITS_MAX + 1]; /* empty unless the pattern is a variant's id */
    regex_t regex;
};

/* Both return false, with the reason in `error`, if `text` is no pattern. The first takes a text that starts
 * with @ for an id. The second is for ranges, which have no ids. */
bool pattern_compile(struct name_pattern *pattern, const char *text, char *error, size_t error_bytes);
bool pattern_compile_regex(struct name_pattern *pattern, const char *text, char *error, size_t error_bytes);
void pattern_free(struct name_pattern *pattern);

static inline bool pattern_is_id(const struct name_pattern *pattern) {
    return pattern->kernel_digits[0];
}

static inline bool pattern_is_variant_id(const struct name_pattern *pattern) {
    return pattern->variant_digits[0];
}

/* A pattern selects a kernel if either of these holds. An id matches no name, and a regular expression no id.
 * A kernel's name is its trace_symbol_name(). */
bool pattern_matches_name(const struct name_pattern *pattern, const char *name);
bool pattern_matches_id(const struct name_pattern *pattern, uint64_t symbol_id, uint64_t code_hash);
