#include "report/read/selection.h"

#include <inttypes.h>
#include <regex.h>
#include <stdio.h>
#include <string.h>

struct pattern {
    char *text;
    bool is_id;
    regex_t expression;
};

static void pattern_free(void *data) {
    struct pattern *pattern = data;
    if (!pattern->is_id)
        regfree(&pattern->expression);
    g_free(pattern->text);
    g_free(pattern);
}

bool selection_add(struct selection *selection, GPtrArray **list, const char *text, GError **error) {
    g_autofree struct pattern *pattern = g_new0(struct pattern, 1);
    pattern->is_id = list != &selection->ranges && text[0] == '@';
    if (pattern->is_id && !g_regex_match_simple("^@[[:xdigit:]]{1,16}(\\.[[:xdigit:]]{1,16})?$", text,
                                                G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0)) {
        g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
                    "'%s' is not a kernel's id, such as @9c1e or @4e90.a1", text);
        return false;
    }
    int fault = pattern->is_id ? 0 : regcomp(&pattern->expression, text, REG_EXTENDED | REG_NOSUB);
    if (fault) {
        char reason[128];
        regerror(fault, &pattern->expression, reason, sizeof reason);
        g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE, "'%s' is not a regular expression: %s",
                    text, reason);
        return false;
    }
    pattern->text = g_strdup(text);
    if (!*list)
        *list = g_ptr_array_new_with_free_func(pattern_free);
    g_ptr_array_add(*list, g_steal_pointer(&pattern));
    return true;
}

void selection_clear(struct selection *selection) {
    g_clear_pointer(&selection->kernels, g_ptr_array_unref);
    g_clear_pointer(&selection->excluded, g_ptr_array_unref);
    g_clear_pointer(&selection->ranges, g_ptr_array_unref);
}

static bool any_matches_text(const GPtrArray *patterns, const char *text) {
    for (unsigned i = 0; patterns && i < patterns->len; i++) {
        const struct pattern *pattern = patterns->pdata[i];
        if (!pattern->is_id && regexec(&pattern->expression, text, 0, NULL, 0) == 0)
            return true;
    }
    return false;
}

static bool hash_starts_with(uint64_t hash, const char *digits) {
    char all[17];
    snprintf(all, sizeof all, "%016" PRIx64, hash);
    return g_ascii_strncasecmp(all, digits, strcspn(digits, ".")) == 0;
}

static bool any_matches_id(const GPtrArray *patterns, uint64_t symbol_hash, uint64_t code_hash) {
    for (unsigned i = 0; patterns && i < patterns->len; i++) {
        const struct pattern *pattern = patterns->pdata[i];
        const char *dot = strchr(pattern->text, '.');
        if (pattern->is_id && hash_starts_with(symbol_hash, pattern->text + 1) &&
            (!dot || hash_starts_with(code_hash, dot + 1)))
            return true;
    }
    return false;
}

struct name_match selection_match_name(const struct selection *selection, const char *name) {
    return (struct name_match){.included = !selection->kernels || any_matches_text(selection->kernels, name),
                               .excluded = any_matches_text(selection->excluded, name)};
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
