#include "report/code/sources.h"

#include "report/code/regular_file.h"
#include "tracer/format/file.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum source_edit {
    EDIT_NONE,
    EDIT_SINCE_BUILD, /* Its text differs from the one that was compiled. */
    EDIT_BEFORE_RUN,  /* The program was out of date when it ran, so what was compiled is not known. */
    EDIT_LIKELY,      /* Nothing is known of its text, but it is newer than the code. */
};

struct source_text {
    char *path; /* as found here, with links followed; NULL if it was not read */
    char *text;
    GArray *line_starts;   /* uint32_t, with one more for the end */
    enum source_edit edit; /* why the last file that was found for it was passed over */
};

struct sources {
    char *directory;
    GHashTable *files;
    GHashTable *digests; /* It has a list of struct source_digest for each path. */
    int64_t built_before_ns;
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

struct source_history source_history_of(const struct analysis *analysis) {
    struct source_history history = {analysis->source_digests};
    EACH (const struct process, process, analysis->processes)
        if (process->origin != TRACE_ORIGIN_IMPORTED &&
            (!history.built_before_ns || process->start_ns < history.built_before_ns))
            history.built_before_ns = process->start_ns;
    return history;
}

struct sources *sources_new(const char *directory) {
    struct sources *sources = g_new0(struct sources, 1);
    sources->digests =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref);
    sources->directory = g_strdup(directory);
    sources->files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_source);
    return sources;
}

void sources_set_history(struct sources *sources, struct source_history history) {
    sources->built_before_ns = history.built_before_ns;
    for (unsigned i = 0; history.digests && i < history.digests->len; i++) {
        struct source_digest *digest = history.digests->pdata[i];
        if (!g_hash_table_contains(sources->digests, digest->path))
            g_hash_table_insert(sources->digests, (char *)digest->path, g_ptr_array_new());
        g_ptr_array_add(g_hash_table_lookup(sources->digests, digest->path), digest);
    }
}

void sources_free(struct sources *sources) {
    if (!sources)
        return;
    g_hash_table_unref(sources->digests);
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

/* The passes of one run may have been built from different texts, and then none is right for all. */
static enum source_edit compare_with_digests(const GPtrArray *digests, const char *text, size_t size_bytes) {
    g_autofree char *md5 = g_compute_checksum_for_data(G_CHECKSUM_MD5, (const guchar *)text, size_bytes);
    uint64_t hash = trace_hash(text, size_bytes);
    EACH (const struct source_digest, digest, digests) {
        if (digest->is_newer_than_program)
            return EDIT_BEFORE_RUN;
        if (*digest->md5 ? strcmp(digest->md5, md5) != 0 : digest->hash != hash)
            return EDIT_SINCE_BUILD;
    }
    return EDIT_NONE;
}

/* A copy is always newer, so without a digest only the user's word counts for a file under --source-dir. */
static enum source_edit find_edit(const struct sources *sources, const char *recorded_path, const char *path,
                                  const char *text, size_t size_bytes) {
    const GPtrArray *digests = g_hash_table_lookup(sources->digests, recorded_path);
    if (digests)
        return compare_with_digests(digests, text, size_bytes);
    g_autofree char *original = realpath(recorded_path, NULL);
    struct stat status;
    bool is_newer =
        sources->built_before_ns > 0 && g_strcmp0(original, path) == 0 && stat(path, &status) == 0 &&
        (__int128)status.st_mtim.tv_sec * 1000000000 + status.st_mtim.tv_nsec > sources->built_before_ns;
    return is_newer ? EDIT_LIKELY : EDIT_NONE;
}

/* The suffix is checked after following links, so that a link in the trace's folder cannot lend one. */
static bool try_path(struct sources *sources, struct source_text *source, const char *recorded_path,
                     const char *path) {
    char *real_path = realpath(path, NULL);
    size_t size_bytes, limit_bytes = MIN(SOURCE_MAX_BYTES, SOURCES_MAX_BYTES - sources->read_bytes);
    if (real_path && has_source_suffix(real_path))
        source->text = regular_file_read(real_path, limit_bytes, &size_bytes, NULL);
    if (source->text) {
        sources->read_bytes += size_bytes;
        source->edit = find_edit(sources, recorded_path, real_path, source->text, size_bytes);
    }
    if (!source->text || source->edit != EDIT_NONE) {
        g_clear_pointer(&source->text, g_free);
        free(real_path);
        return false;
    }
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
        if (try_path(sources, source, path, moved))
            return source;
    }
    try_path(sources, source, path, path);
    return source;
}

const char *sources_resolve(struct sources *sources, const char *path) {
    return find_source(sources, path)->path;
}

char *sources_edit_note(struct sources *sources, const char *path) {
    static const char *const reasons[] = {
        [EDIT_SINCE_BUILD] =
            "has been edited since the kernel was built. Record again, or give --source-dir a "
            "folder with the file as it was",
        [EDIT_BEFORE_RUN] = "was changed after the program was built. Build it again, and record again",
        [EDIT_LIKELY] =
            "is newer than the kernel, and may have been edited. Give --source-dir a folder with a "
            "copy of the file as it was"};
    enum source_edit edit = find_source(sources, path)->edit;
    return edit == EDIT_NONE ? NULL : g_strdup_printf("No text from %s: it %s.", path, reasons[edit]);
}

char *sources_line(struct sources *sources, const char *path, unsigned line) {
    const struct source_text *source = find_source(sources, path);
    if (!source->text || !line || line >= source->line_starts->len)
        return NULL;
    const uint32_t *starts = &g_array_index(source->line_starts, uint32_t, line - 1);
    size_t size_bytes = MIN(starts[1] - starts[0], SOURCE_LINE_MAX_BYTES);
    return g_strchomp(g_strdelimit(g_utf8_make_valid(source->text + starts[0], size_bytes), "\t", ' '));
}
