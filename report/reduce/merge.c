#include "report/reduce/merge.h"

#include "report/read/catalog.h"
#include "report/reduce/summary.h"
#include "tracer/format/file.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static bool fail(const char *path, GError **error) {
    g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(errno), "cannot write %s: %s", path,
                g_strerror(errno));
    return false;
}

static bool is_summary_or_absent(const char *path) {
    if (!g_file_test(path, G_FILE_TEST_EXISTS | G_FILE_TEST_IS_SYMLINK))
        return true;
    g_autoptr(traces_handle) traces = traces_open((const char *const[]){path, NULL}, NULL, NULL);
    return traces && traces_have_summary(traces);
}

bool merge_check_output(const char *directory, GError **error) {
    g_autoptr(GError) refusal = NULL;
    g_autoptr(GDir) listing = g_dir_open(directory, 0, &refusal);
    if (g_error_matches(refusal, G_FILE_ERROR, G_FILE_ERROR_NOENT))
        return true;
    if (!listing) {
        g_propagate_error(error, g_steal_pointer(&refusal));
        return false;
    }
    for (const char *name; (name = g_dir_read_name(listing));) {
        if (name[0] != '.' && !g_str_equal(name, SUMMARY_FILE_NAME) &&
            !g_str_equal(name, TRACE_BINARY_FOLDER)) {
            g_set_error(error, TRACES_ERROR, 0,
                        "%s already holds %s: name a new directory, or an earlier summary", directory, name);
            return false;
        }
    }
    g_autofree char *path = g_build_filename(directory, SUMMARY_FILE_NAME, NULL);
    if (is_summary_or_absent(path))
        return true;
    g_set_error(error, TRACES_ERROR, 0, "%s is not a summary of zeprof's: name a new directory", path);
    return false;
}

/* A binary that its trace has lost is left out; `zeprof stalls` then says so. */
static bool copy_binary(GHashTable *folders, uint64_t hash, const char *directory) {
    g_autoptr(GBytes) binary = NULL;
    GHashTableIter candidates;
    g_hash_table_iter_init(&candidates, folders);
    for (void *folder; !binary && g_hash_table_iter_next(&candidates, &folder, NULL);)
        binary = catalog_read_binary(folder, hash);
    return !binary || trace_file_has_binary(directory, hash) ||
           trace_file_store_binary(directory, hash, g_bytes_get_data(binary, NULL), g_bytes_get_size(binary));
}

static bool copy_binaries(const struct reduction *reduction, const GPtrArray *files, const char *directory) {
    g_autoptr(GPtrArray) builds = reduction_rows(reduction, TABLE_VARIANT_ROWS);
    g_autoptr(GHashTable) folders = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) copied = g_hash_table_new(g_int64_hash, g_int64_equal);
    EACH (const char, file, files)
        g_hash_table_add(folders, g_path_get_dirname(file));
    EACH (struct variant_row, build, builds) {
        uint64_t *hashes[] = {&build->binary_hash, &build->debug_hash};
        for (size_t i = 0; i < G_N_ELEMENTS(hashes); i++)
            if (g_hash_table_add(copied, hashes[i]) && !copy_binary(folders, *hashes[i], directory))
                return false;
    }
    return true;
}

bool merge_write(const struct reduction *reduction, const GPtrArray *files, const char *directory,
                 GError **error) {
    g_autoptr(GPtrArray) processes = reduction_rows(reduction, TABLE_PROCESSES);
    if (!processes->len) {
        g_set_error(error, TRACES_ERROR, 0, "none of the files can be read: `zeprof report` says why");
        return false;
    }
    if ((mkdir(directory, 0777) && errno != EEXIST) || !copy_binaries(reduction, files, directory))
        return fail(directory, error);
    g_autofree char *path = g_build_filename(directory, SUMMARY_FILE_NAME, NULL);
    g_autofree char *temporary = g_strdup_printf("%s/.summary-%08x", directory, g_random_int());
    bool done =
        summary_save(reduction, temporary, error) && (rename(temporary, path) == 0 || fail(path, error));
    if (!done)
        unlink(temporary);
    return done;
}
