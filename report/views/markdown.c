#include "report/views/markdown.h"

#include "report/views/format.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

#define FENCE_BACKTICKS 3

/* Returns backticks that outnumber every run of them in the text. */
static char *fence_for(const char *text, size_t least) {
    for (const char *at = text; (at = strchr(at, '`')); at += strspn(at, "`"))
        least = MAX(least, strspn(at, "`") + 1);
    return g_strnfill(least, '`');
}

static void append_code(GString *out, const char *safe) {
    g_autofree char *fence = fence_for(safe, 1);
    const char *padding = !*safe || strchr(safe, '`') ? " " : "";
    g_string_append_printf(out, "%s%s%s%s%s", fence, padding, safe, padding, fence);
}

/* A forge looks for mentions, numbers of issues, emoji and addresses after it has undone the backslashes, and
 * only a span of code hides a word from that search. A table's cell cannot hold every span, so the span ends
 * before any other markup. Returns the length of the word at `at`, or 0 if there is none to hide. */
static size_t linked_length(const char *at) {
    static const char word[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
    if (g_str_has_prefix(at, "://") || g_str_has_prefix(at, "www."))
        return 3;
    size_t length = strchr("@#!:", *at) ? strspn(at + 1, word) : 0;
    bool is_linked = *at == '@' || (*at == ':' ? at[1 + length] == ':' && at[2 + length] != ':'
                                               : length && g_ascii_isdigit(at[1]));
    return length && is_linked ? 1 + length : 0;
}

char *markdown_text(const char *text) {
    g_autofree char *safe = format_safe(text);
    GString *out = g_string_new(NULL);
    for (const char *at = safe; *at;) {
        size_t length = 0;
        for (size_t more; at[length] && (more = linked_length(at + length));)
            length += more;
        if (length) {
            g_string_append_printf(out, "`%.*s`", (int)length, at);
            at += length;
            continue;
        }
        bool is_inside_word = at > safe && g_ascii_isalnum(at[-1]) && g_ascii_isalnum(at[1]);
        bool starts_list = at == safe && strchr("+-", *at) && at[1] == ' ';
        if (strchr("\\`*[]<>|~&$#", *at) || (*at == '_' && !is_inside_word) || starts_list)
            g_string_append_c(out, '\\');
        g_string_append_c(out, *at++);
    }
    return g_string_free(out, false);
}

char *markdown_code(const char *text) {
    g_autofree char *safe = format_safe(text);
    GString *out = g_string_new(NULL);
    append_code(out, safe);
    return g_string_free(out, false);
}

void markdown_print_block(FILE *out, const char *text) {
    g_autofree char *fence = fence_for(text, FENCE_BACKTICKS);
    print_safe(out, "%s\n%s%s%s\n", fence, text, g_str_has_suffix(text, "\n") ? "" : "\n", fence);
}
