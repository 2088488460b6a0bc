/* The patterns with which a user chooses kernels and ranges. Recording and reading share them, so that an
 * option selects the same launches in both. Any thread may match against a compiled pattern. */
#pragma once

#include <regex.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PATTERN_ID_DIGITS_MAX 16

/* A pattern is an id, or else a text that is tried as a POSIX extended regular expression, as a label and as
 * FILE:LINE. The id of a kernel, such as @4e90, gives the leading digits of its trace_symbol_id(). That of a
 * variant, such as @4e90.a1, adds those of its code hash. */
struct name_pattern {
    char kernel_digits[PATTERN_ID_DIGITS_MAX + 1];  /* empty for a regular expression */
    char variant_digits[PATTERN_ID_DIGITS_MAX + 1]; /* empty unless the pattern is a variant's id */
    char *text;                                     /* NULL for an id */
    bool has_regex; /* A label such as main{#1} is no regular expression, and is a pattern all the same. */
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

/* A pattern selects a kernel if any of the following holds. An id matches nothing but ids. */
bool pattern_matches_id(const struct name_pattern *pattern, uint64_t symbol_id, uint64_t code_hash);

/* Tries the regular expression on any text. */
bool pattern_matches_name(const struct name_pattern *pattern, const char *name);

/* Tries the regular expression on a kernel's demangled name, and on its operation_name(). */
bool pattern_matches_kernel(const struct name_pattern *pattern, const char *name);

/* Returns whether the pattern is this very label, or matches it as a regular expression. */
bool pattern_matches_label(const struct name_pattern *pattern, const char *label);

/* A label depends on which other kernels ran. This returns whether the pattern is a label that this kernel
 * could get: its operation, or the label `given` by the program unless that is NULL, with words of its name.
 */
bool pattern_could_be_label(const struct name_pattern *pattern, const char *name, const char *given);

/* Returns whether the pattern is FILE:LINE, where FILE is the whole path or its last parts. */
bool pattern_matches_place(const struct name_pattern *pattern, const char *file, unsigned line);

/* Returns whether the pattern has the form of FILE:LINE. */
bool pattern_is_place(const struct name_pattern *pattern);
