#include "report/import/text_file.h"

#include "report/import/import.h"

#include <string.h>

#define UTF8_MARK "\xef\xbb\xbf"

struct text_file {
    GDataInputStream *lines;
    GCancellable *line_too_long;
    char *line;
    uint64_t line_number;
};

struct text_file *text_file_open(GInputStream *text) {
    struct text_file *file = g_new0(struct text_file, 1);
    file->lines = g_data_input_stream_new(text);
    g_data_input_stream_set_newline_type(file->lines, G_DATA_STREAM_NEWLINE_TYPE_ANY);

    /* GIO enlarges its buffer without limit for a line that does not fit, so the first growth ends the read.
     */
    g_buffered_input_stream_set_buffer_size(G_BUFFERED_INPUT_STREAM(file->lines), IMPORT_LINE_MAX_BYTES + 2);
    file->line_too_long = g_cancellable_new();
    g_signal_connect_swapped(file->lines, "notify::buffer-size", G_CALLBACK(g_cancellable_cancel),
                             file->line_too_long);
    return file;
}

void text_file_close(struct text_file *file) {
    g_object_unref(file->lines);
    g_object_unref(file->line_too_long);
    g_free(file->line);
    g_free(file);
}

/* A log that came through a terminal has colour codes, and one copied from a page has no-break spaces. */
static void drop_decoration(char *line) {
    char *out = strpbrk(line, "\033\xc2");
    for (const char *in = out; in && (*out = *in);) {
        if (!strncmp(in, "\033[", 2)) {
            in += 2 + strspn(in + 2, "0123456789;");
            in += g_ascii_isalpha(*in);
        } else if (!strncmp(in, "\xc2\xa0", 2)) {
            *out++ = ' ';
            in += 2;
        } else {
            out++;
            in++;
        }
    }
}

char *text_file_line(struct text_file *file, GError **error) {
    size_t length = 0;
    g_free(file->line);
    char *line = file->line = g_data_input_stream_read_line(file->lines, &length, file->line_too_long, error);
    bool is_cancelled = g_cancellable_is_cancelled(file->line_too_long);
    if (!line && !is_cancelled)
        return NULL;
    file->line_number++;
    if (is_cancelled || length >= IMPORT_LINE_MAX_BYTES) {
        g_clear_error(error);
        g_set_error(error, IMPORT_ERROR, IMPORT_NOTHING, "the line is longer than the limit of 1 MiB");
        return NULL;
    }
    if (strlen(line) < length) {
        g_set_error(error, IMPORT_ERROR, IMPORT_NOTHING,
                    "this is not text: it holds a NUL byte. Save a workbook or UTF-16 text as CSV in UTF-8");
        return NULL;
    }
    line[strcspn(line, "\r")] = '\0'; /* GIO leaves a carriage return that ends the file. */
    drop_decoration(line);
    return g_str_has_prefix(line, UTF8_MARK) ? line + strlen(UTF8_MARK) : line;
}

uint64_t text_file_line_number(const struct text_file *file) {
    return file->line_number;
}
