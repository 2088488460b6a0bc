#include "report/code/sources.h"

#include "report/code/regular_file.h"

#include <stdlib.h>
#include <string.h>

struct source_text {
    char *path; /* as found here, with links followed; NULL if it was not read */
    char *text;
    GArray *line_starts; /* uint32_t, with one more for the end */
};

struct sources {
    char *directory;
    GHashTable *files;
    size_t read_bytes;
};

static void free_source(void *data) {
    struct source_text *source = data;
    free(source->path);
    g_free(source->text);
    if (source->line_starts)
        g_array_unref(source->line_starts);
    g_free(source);
}

struct sources *sources_new(const char *directory) {
    struct sources *sources = g_new0(struct sources, 1);
    sources->directory = g_strdup(directory);
    sources->files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_source);
    return sources;
}

void sources_free(struct sources *sources) {
    if (!sources)
        return;
    g_hash_table_unref(sources->files);
    g_free(sources->directory);
    g_free(sources);
}

static bool has_source_suffix(const char *path) {
    static const char *const suffixes[] = {"c",   "cc",  "cpp", "cxx", "c++", "cl",   "cm",   "cu",  "cuh",
                                           "hip", "h",   "hh",  "hpp", "hxx", "h++",  "inc",  "inl", "ipp",
                                           "tcc", "tpp", "txx", "f",   "for", "f77",  "f90",  "f95", "f03",
                                           "f08", "fpp", "py",  "jl",  "rs",  "ispc", "sycl", "mlir"};
    const char *dot = strrchr(path, '.');
    for (size_t i = 0; dot && i < G_N_ELEMENTS(suffixes); i++)
        if (!g_ascii_strcasecmp(dot + 1, suffixes[i]))
            return true;
    return false;
}

static GArray *find_line_starts(const char *text, size_t size_bytes) {
    GArray *starts = g_array_new(false, false, sizeof(uint32_t));
    uint32_t start = g_str_has_prefix(text, "\xef\xbb\xbf") ? 3 : 0;
    g_array_append_val(starts, start);
    while (start < size_bytes) {
        const char *end = memchr(text + start, '\n', size_bytes - start);
        start = end ? (size_t)(end + 1 - text) : size_bytes;
        g_array_append_val(starts, start);
    }
    return starts;
}

/* The suffix is checked after following links, so that a link in the trace's folder cannot lend one. */
static bool try_path(struct sources *sources, struct source_text *source, const char *path) {
    char *real_path = realpath(path, NULL);
    size_t size_bytes, limit_bytes = MIN(SOURCE_MAX_BYTES, SOURCES_MAX_BYTES - sources->read_bytes);
    if (real_path && has_source_suffix(real_path))
        source->text = regular_file_read(real_path, limit_bytes, &size_bytes, NULL);
    if (!source->text) {
        free(real_path);
        return false;
    }
    sources->read_bytes += size_bytes;
    source->path = real_path;
    source->line_starts = find_line_starts(source->text, size_bytes);
    return true;
}

static const struct source_text *find_source(struct sources *sources, const char *path) {
    struct source_text *source = g_hash_table_lookup(sources->files, path);
    if (source)
        return source;
    source = g_new0(struct source_text, 1);
    g_hash_table_insert(sources->files, g_strdup(path), source);
    for (const char *end = path; sources->directory && end && *end; end = strchr(end + 1, '/')) {
        g_autofree char *moved = g_build_filename(sources->directory, end, NULL);
        if (try_path(sources, source, moved))
            return source;
    }
    try_path(sources, source, path);
    return source;
}

const char *sources_resolve(struct sources *sources, const char *path) {
    return find_source(sources, path)->path;
}

char *sources_line(struct sources *sources, const char *path, unsigned line) {
    const struct source_text *source = find_source(sources, path);
    if (!source->text || !line || line >= source->line_starts->len)
        return NULL;
    const uint32_t *starts = &g_array_index(source->line_starts, uint32_t, line - 1);
    size_t size_bytes = MIN(starts[1] - starts[0], SOURCE_LINE_MAX_BYTES);
    return g_strchomp(g_strdelimit(g_utf8_make_valid(source->text + starts[0], size_bytes), "\t", ' '));
}
