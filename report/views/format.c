#include "report/views/format.h"

#include "report/views/terminal.h"

#include <csv.h>
#include <glib.h>
#include <stdarg.h>
#include <stdbool.h>
#include <string.h>

#define WRAP_COLUMNS 104
#define WRAPPED_COLUMNS_MIN 10

static bool is_harmless(gunichar character) {
    GUnicodeType type = g_unichar_type(character);
    return type != G_UNICODE_CONTROL && type != G_UNICODE_FORMAT && type != G_UNICODE_LINE_SEPARATOR &&
           type != G_UNICODE_PARAGRAPH_SEPARATOR;
}

static char *make_safe(const char *text, bool keep_newlines) {
    GString *safe = g_string_sized_new(strlen(text));
    while (*text) {
        gunichar character = g_utf8_get_char_validated(text, -1);
        bool valid = g_unichar_validate(character);
        const char *next = valid ? g_utf8_next_char(text) : text + 1;
        if (valid && (is_harmless(character) || (keep_newlines && character == '\n')))
            g_string_append_len(safe, text, next - text);
        else if (valid && character >= 0x80)
            g_string_append_printf(safe, "\\u%04x", character);
        else
            g_string_append_printf(safe, "\\x%02x", (unsigned char)*text);
        text = next;
    }
    return g_string_free(safe, false);
}

char *format_safe(const char *text) {
    return make_safe(text, false);
}

void print_safe(FILE *out, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *safe = make_safe(text, true);
    fputs(safe, out);
}

void print_wrapped(FILE *out, const char *heading, int indent, const char *text) {
    g_autofree char *safe = format_safe(text), *shown = terminal_text(safe);
    int limit = terminal_columns(out), columns = limit ? MIN(limit, WRAP_COLUMNS) : WRAP_COLUMNS;
    int used = fprintf(out, "%-*s%s", indent, heading, *heading && (int)strlen(heading) >= indent ? " " : "");
    for (const char *rest = shown; *rest; used = indent) {
        size_t length = terminal_fit(rest, MAX(columns - used, WRAPPED_COLUMNS_MIN));
        /* Only a terminal's edge cuts a word. */
        if (rest[length] != ' ')
            length = limit ? MIN(strcspn(rest + length, " ") + length,
                                 terminal_fit(rest, MAX(limit - used, WRAPPED_COLUMNS_MIN)))
                           : strcspn(rest + length, " ") + length;
        fwrite(rest, 1, length, out);
        rest += length + strspn(rest + length, " ");
        if (*rest)
            fprintf(out, "\n%*s", indent, "");
    }
    fputc('\n', out);
}

void print_lines_wrapped(FILE *out, const char *heading, int indent, const char *message) {
    g_auto(GStrv) lines = g_strsplit(message, "\n", 0);
    for (char **line = lines; *line; line++)
        if (*g_strstrip(*line))
            print_wrapped(out, line == lines ? heading : "", indent, *line);
}

void print_csv_text(FILE *out, const char *text) {
    g_autofree char *safe = format_safe(text);
    char first = safe[strspn(safe, " ")];
    g_autofree char *field = g_strconcat(first && strchr("=+-@", first) ? "'" : "", safe, NULL);
    csv_fwrite(out, field, strlen(field));
}
