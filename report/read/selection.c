#include "report/read/selection.h"

#include "tracer/format/pattern.h"

#include <string.h>

static void destroy_pattern(void *pattern) {
    pattern_free(pattern);
    g_free(pattern);
}

bool selection_add(struct selection *selection, GPtrArray **list, const char *text, GError **error) {
    g_autofree struct name_pattern *pattern = g_new(struct name_pattern, 1);
    char reason[256];
    bool is_for_ranges = list == &selection->ranges || list == &selection->step_ranges;
    if (!(is_for_ranges ? pattern_compile_regex : pattern_compile)(pattern, text, reason, sizeof reason)) {
        g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE, "'%s' is %s", text, reason);
        return false;
    }
    if (!*list)
        *list = g_ptr_array_new_with_free_func(destroy_pattern);
    g_ptr_array_add(*list, g_steal_pointer(&pattern));
    return true;
}

void selection_clear(struct selection *selection) {
    g_clear_pointer(&selection->kernels, g_ptr_array_unref);
    g_clear_pointer(&selection->excluded, g_ptr_array_unref);
    g_clear_pointer(&selection->ranges, g_ptr_array_unref);
    g_clear_pointer(&selection->step_ranges, g_ptr_array_unref);
}

static bool any_matches_text(const GPtrArray *patterns, const char *text) {
    for (unsigned i = 0; patterns && i < patterns->len; i++)
        if (pattern_matches_name(patterns->pdata[i], text))
            return true;
    return false;
}

static bool any_matches_kernel(const GPtrArray *patterns, const char *name) {
    for (unsigned i = 0; patterns && i < patterns->len; i++)
        if (pattern_matches_kernel(patterns->pdata[i], name))
            return true;
    return false;
}

static bool any_matches_id(const GPtrArray *patterns, uint64_t symbol_hash, uint64_t code_hash) {
    for (unsigned i = 0; patterns && i < patterns->len; i++)
        if (pattern_matches_id(patterns->pdata[i], symbol_hash, code_hash))
            return true;
    return false;
}

struct name_match selection_match_name(const struct selection *selection, const char *name) {
    return (struct name_match){.included =
                                   !selection->kernels || any_matches_kernel(selection->kernels, name),
                               .excluded = any_matches_kernel(selection->excluded, name)};
}

static bool matches_label_or_place(const struct name_pattern *pattern, const struct named_kernel *kernel,
                                   bool is_a_label) {
    for (unsigned i = 0; kernel->given_labels && i < kernel->given_labels->len; i++)
        if (pattern_matches_label(pattern, kernel->given_labels->pdata[i]) ||
            (!is_a_label && pattern_could_be_label(pattern, kernel->name, kernel->given_labels->pdata[i])))
            return true;
    return pattern_matches_label(pattern, kernel->label) ||
           pattern_matches_place(pattern, kernel->file, kernel->line) ||
           (!is_a_label && pattern_could_be_label(pattern, kernel->name, NULL));
}

static void match_labels(const GPtrArray *patterns, bool excludes, struct named_kernel *kernels,
                         size_t count) {
    for (unsigned i = 0; patterns && i < patterns->len; i++) {
        const struct name_pattern *pattern = patterns->pdata[i];
        bool is_a_label = false;
        for (size_t k = 0; pattern->text && k < count; k++)
            is_a_label |= strcmp(pattern->text, kernels[k].label) == 0;
        for (size_t k = 0; k < count; k++)
            *(excludes ? &kernels[k].match.excluded : &kernels[k].match.included) |=
                matches_label_or_place(pattern, &kernels[k], is_a_label);
    }
}

void selection_match_labels(const struct selection *selection, struct named_kernel *kernels, size_t count) {
    for (size_t k = 0; k < count; k++)
        kernels[k].match = (struct name_match){0};
    match_labels(selection->kernels, false, kernels, count);
    match_labels(selection->excluded, true, kernels, count);
}

bool selection_has_variant(const struct selection *selection, struct name_match match, uint64_t symbol_hash,
                           uint64_t code_hash) {
    return (match.included || any_matches_id(selection->kernels, symbol_hash, code_hash)) &&
           !match.excluded && !any_matches_id(selection->excluded, symbol_hash, code_hash);
}

bool selection_has_range(const struct selection *selection, const char *name, const char *path) {
    return !selection->ranges || any_matches_text(selection->ranges, name) ||
           any_matches_text(selection->ranges, path);
}

bool selection_names_step(const struct selection *selection, const char *name, const char *path) {
    return any_matches_text(selection->step_ranges, name) || any_matches_text(selection->step_ranges, path);
}
