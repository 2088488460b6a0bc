#include "report/import/text_file.h"

#include "report/import/import.h"

#include <gio/gio.h>
#include <string.h>

#define BUFFER_BYTES (2 * IMPORT_LINE_MAX_BYTES)
#define UTF8_MARK "\xef\xbb\xbf"

struct text_file {
    GInputStream *stream;
    uint64_t line_number;
    size_t start, end; /* of the bytes not yet handed out */
    bool at_end, after_return;
    char buffer[BUFFER_BYTES + 1];
};

/* PowerShell's `>` and a spreadsheet's "Unicode text" write UTF-16, with its mark. */
static GInputStream *as_utf8(GBufferedInputStream *bytes) {
    size_t size;
    const char *start = g_buffered_input_stream_peek_buffer(bytes, &size);
    if (size < 2 || (memcmp(start, "\xff\xfe", 2) != 0 && memcmp(start, "\xfe\xff", 2) != 0))
        return g_object_ref(G_INPUT_STREAM(bytes));
    g_autoptr(GCharsetConverter) converter = g_charset_converter_new("UTF-8", "UTF-16", NULL);
    return converter ? g_converter_input_stream_new(G_INPUT_STREAM(bytes), G_CONVERTER(converter))
                     : g_object_ref(G_INPUT_STREAM(bytes));
}

struct text_file *text_file_open(const char *path, GError **error) {
    if (g_file_test(path, G_FILE_TEST_EXISTS) && !g_file_test(path, G_FILE_TEST_IS_REGULAR)) {
        g_set_error(error, IMPORT_ERROR, 0, "it is %s",
                    g_file_test(path, G_FILE_TEST_IS_DIR)
                        ? "a directory; name the files in it"
                        : "a pipe or a device; save its text to a file first");
        return NULL;
    }
    g_autoptr(GFile) location = g_vfs_get_file_for_path(g_vfs_get_local(), path);
    g_autoptr(GFileInputStream) raw = g_file_read(location, NULL, error);
    g_autoptr(GInputStream) bytes = raw ? g_buffered_input_stream_new(G_INPUT_STREAM(raw)) : NULL;
    if (!bytes || g_buffered_input_stream_fill(G_BUFFERED_INPUT_STREAM(bytes), -1, NULL, error) < 0)
        return NULL;
    struct text_file *file = g_new0(struct text_file, 1);
    file->stream = as_utf8(G_BUFFERED_INPUT_STREAM(bytes));
    return file;
}

void text_file_close(struct text_file *file) {
    g_object_unref(file->stream);
    g_free(file);
}

static bool refill(struct text_file *file, GError **error) {
    memmove(file->buffer, file->buffer + file->start, file->end - file->start);
    file->end -= file->start;
    file->start = 0;
    size_t size, room = BUFFER_BYTES - file->end;
    if (!g_input_stream_read_all(file->stream, file->buffer + file->end, room, &size, NULL, error))
        return false;
    file->at_end = size < room;
    file->end += size;
    file->buffer[file->end] = '\0';
    return true;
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
    if (!file->at_end && file->end - file->start <= IMPORT_LINE_MAX_BYTES + 1 && !refill(file, error))
        return NULL;
    file->start += file->after_return && file->buffer[file->start] == '\n';
    if (file->start >= file->end)
        return NULL;
    char *line = file->buffer + file->start;
    size_t length = strcspn(line, "\r\n");
    file->line_number++;
    if (length >= IMPORT_LINE_MAX_BYTES) {
        g_set_error(error, IMPORT_ERROR, 0, "the line is longer than the limit of 1 MiB");
        return NULL;
    }
    if (!line[length] && file->start + length < file->end) {
        g_set_error(error, IMPORT_ERROR, 0,
                    "this is not text: it holds a NUL byte. Unpack a compressed file, and save a workbook or "
                    "UTF-16 text as CSV in UTF-8");
        return NULL;
    }
    file->after_return = line[length] == '\r';
    file->start = MIN(file->start + length + 1, file->end);
    line[length] = '\0';
    drop_decoration(line);
    return g_str_has_prefix(line, UTF8_MARK) ? line + strlen(UTF8_MARK) : line;
}

uint64_t text_file_line_number(const struct text_file *file) {
    return file->line_number;
}
