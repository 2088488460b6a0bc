#include "report/code/binaries.h"

#include "report/code/regular_file.h"

#include <errno.h>
#include <inttypes.h>

#define INDEX_HEADING "id\tbinary\tdebug_elf\tsection\n"

/* A file of that name may exist only if it starts with these bytes, which shows that zeprof wrote it. */
static bool may_replace(const char *path, const void *start, size_t start_bytes, GError **error) {
    if (!g_file_test(path, G_FILE_TEST_EXISTS | G_FILE_TEST_IS_SYMLINK))
        return true;
    size_t size_bytes;
    g_autofree char *bytes = regular_file_read(path, TRACE_BINARY_MAX_BYTES, &size_bytes, NULL);
    if (bytes && size_bytes >= start_bytes && memcmp(bytes, start, start_bytes) == 0)
        return true;
    g_set_error(error, TRACES_ERROR, 0,
                "cannot write %s: it exists, and zeprof did not write it\n"
                "  choose another folder, or remove the file first",
                path);
    return false;
}

/* Adds the file's name, or "-", to the index. */
static bool export_file(struct traces *traces, const char *directory, uint64_t hash, const char *suffix,
                        GHashTable *written, GString *index, GError **error) {
    g_autofree char *name = g_strdup_printf("%016" PRIx64 "%s", hash, suffix);
    g_autoptr(GBytes) bytes =
        hash && !g_hash_table_contains(written, name) ? traces_binary(traces, hash) : NULL;
    if (bytes) {
        g_autofree char *path = g_build_filename(directory, name, NULL);
        if (!may_replace(path, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), error) ||
            !g_file_set_contents(path, g_bytes_get_data(bytes, NULL), (gssize)g_bytes_get_size(bytes), error))
            return false;
        g_hash_table_add(written, g_strdup(name));
    }
    g_string_append_printf(index, "\t%s", g_hash_table_contains(written, name) ? name : "-");
    return true;
}

static bool has_binaries(const struct analysis *analysis) {
    EACH (struct analysed_kernel, kernel, analysis->kernels) {
        EACH (struct analysed_variant, variant, kernel->variants) {
            g_autoptr(GBytes) bytes = variant->properties.binary_hash
                                          ? traces_binary(analysis->traces, variant->properties.binary_hash)
                                          : NULL;
            if (bytes)
                return true;
        }
    }
    return false;
}

bool binaries_export(const struct analysis *analysis, const char *directory, GError **error) {
    if (!has_binaries(analysis)) {
        g_set_error(
            error, TRACES_ERROR, 0,
            "%s has no binary of a selected kernel. Binaries are kept when a recording collects stalls.",
            traces_name(analysis->traces));
        return false;
    }
    if (g_mkdir_with_parents(directory, 0777)) {
        g_set_error(error, TRACES_ERROR, 0, "cannot create the directory %s: %s", directory,
                    g_strerror(errno));
        return false;
    }
    g_autofree char *path = g_build_filename(directory, "kernels.tsv", NULL);
    if (!may_replace(path, INDEX_HEADING, strlen(INDEX_HEADING), error))
        return false;
    g_autoptr(GHashTable) written = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GString) index = g_string_new(INDEX_HEADING);
    EACH (struct analysed_kernel, kernel, analysis->kernels) {
        EACH (struct analysed_variant, variant, kernel->variants) {
            const struct trace_kernel *hashes = &variant->properties;
            g_string_append(index, variant->id);
            if (!export_file(analysis->traces, directory, hashes->binary_hash, ".zebin", written, index,
                             error) ||
                !export_file(analysis->traces, directory, hashes->debug_hash, ".debug.elf", written, index,
                             error))
                return false;
            g_autofree char *symbol = g_strescape(kernel->symbol->mangled, NULL);
            g_string_append_printf(index, "\t.text.%s\n", symbol);
        }
    }
    return g_file_set_contents(path, index->str, (gssize)index->len, error);
}
