#include "report/import/input.h"

#include "report/common/progress.h"
#include "report/import/import.h"

#include <errno.h>
#include <string.h>
#include <zlib.h>

/* GIO's own decompressor stops silently after the first member of a gzip file. zlib's reader goes on, and
 * passes a file that is not compressed through. */
struct gzip_stream {
    GInputStream parent;
    gzFile file;
    z_off_t counted_bytes; /* The progress line has had this much of the file. */
};

static gssize gzip_read(GInputStream *stream, void *buffer, gsize size, GCancellable *cancellable,
                        GError **error) {
    struct gzip_stream *self = (struct gzip_stream *)stream;
    gzFile file = self->file;
    if (g_cancellable_set_error_if_cancelled(cancellable, error))
        return -1;
    int count = gzread(file, buffer, (unsigned)MIN(size, G_MAXINT)), status = Z_OK;
    z_off_t offset = MAX(gzoffset(file), self->counted_bytes);
    progress_advance((uint64_t)(offset - self->counted_bytes));
    self->counted_bytes = offset;
    if (count <= 0)
        gzerror(file, &status);
    if (status == Z_OK)
        return count;
    g_set_error_literal(error, IMPORT_ERROR, IMPORT_FAILED,
                        status == Z_ERRNO       ? g_strerror(errno)
                        : status == Z_BUF_ERROR ? "the compressed file is cut off; `zcat` unpacks what it has"
                                                : "the compressed file is damaged");
    return -1;
}

static gboolean gzip_close(GInputStream *stream, GCancellable *cancellable, GError **error) {
    gzclose(((struct gzip_stream *)stream)->file);
    return true;
}

static void gzip_class_init(void *class, void *data) {
    G_INPUT_STREAM_CLASS(class)->read_fn = gzip_read;
    G_INPUT_STREAM_CLASS(class)->close_fn = gzip_close;
}

static GInputStream *gzip_open(const char *path, GError **error) {
    static const char type_name[] = "ZeprofGzipStream";
    gzFile file = gzopen(path, "rbe");
    if (!file) {
        g_set_error_literal(error, IMPORT_ERROR, IMPORT_FAILED, g_strerror(errno));
        return NULL;
    }
    GType type = g_type_from_name(type_name);
    if (!type)
        type = g_type_register_static_simple(G_TYPE_INPUT_STREAM, type_name, sizeof(GInputStreamClass),
                                             gzip_class_init, sizeof(struct gzip_stream), NULL, 0);
    struct gzip_stream *stream = g_object_new(type, NULL);
    stream->file = file;
    return &stream->parent;
}

static GBufferedInputStream *with_head(GInputStream *bytes, GError **error) {
    g_autoptr(GBufferedInputStream) buffered =
        G_BUFFERED_INPUT_STREAM(g_buffered_input_stream_new_sized(bytes, INPUT_HEAD_BYTES));
    return g_buffered_input_stream_fill(buffered, -1, NULL, error) < 0 ? NULL : g_steal_pointer(&buffered);
}

GBufferedInputStream *input_open(const char *path, GError **error) {
    if (g_file_test(path, G_FILE_TEST_EXISTS) && !g_file_test(path, G_FILE_TEST_IS_REGULAR)) {
        g_set_error(error, IMPORT_ERROR, IMPORT_FAILED,
                    "it is a pipe or a device; save its text to a file first");
        return NULL;
    }
    g_autoptr(GInputStream) raw = gzip_open(path, error);
    g_autoptr(GBufferedInputStream) bytes = raw ? with_head(raw, error) : NULL;
    if (!bytes)
        return NULL;
    /* PowerShell's `>` and a spreadsheet's "Unicode text" write UTF-16, and begin with its mark. */
    size_t size;
    const char *start = g_buffered_input_stream_peek_buffer(bytes, &size);
    if (size < 2 || (memcmp(start, "\xff\xfe", 2) != 0 && memcmp(start, "\xfe\xff", 2) != 0))
        return g_steal_pointer(&bytes);
    g_autoptr(GCharsetConverter) converter = g_charset_converter_new("UTF-8", "UTF-16", error);
    g_autoptr(GInputStream) text =
        converter ? g_converter_input_stream_new(G_INPUT_STREAM(bytes), G_CONVERTER(converter)) : NULL;
    return text ? with_head(text, error) : NULL;
}
