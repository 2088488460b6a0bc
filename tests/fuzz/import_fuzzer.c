/* Any file imports or is refused, and what imports can be analysed and shown. */
#include "report/assemble/analyse.h"
#include "report/import/import.h"
#include "report/views/stalls.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void show(const char *trace) {
    g_autoptr(traces_handle) traces = traces_open((const char *[]){trace, NULL}, NULL, NULL);
    g_autoptr(analysis_handle) analysis = traces ? analysis_run(traces, BY_KERNEL, NULL) : NULL;
    FILE *out = fopen("/dev/null", "w");
    if (!analysis || !out)
        abort();
    stalls_text(out, analysis, &(struct stalls_options){0});
    fclose(out);
}

/* Returns whether the folder had any file. */
static bool remove_folder(const char *folder) {
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    bool had_file = false;
    for (const char *name; (name = g_dir_read_name(entries)); had_file = true) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        unlink(path);
    }
    rmdir(folder);
    return had_file;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autofree char *folder = g_dir_make_tmp("zeprof-fuzz-XXXXXX", NULL);
    g_autofree char *input = g_build_filename(folder, "input.txt", NULL);
    g_autofree char *trace = g_build_filename(folder, "trace", NULL);
    FILE *file = fopen(input, "w");
    if (!file || fwrite(data, 1, size, file) != size || fclose(file) || mkdir(trace, 0700))
        abort();

    struct import_outcome outcome;
    g_autoptr(GError) error = NULL;
    bool is_imported =
        import_run(&(struct import_request){(const char *[]){input, NULL}, NULL, trace}, &outcome, &error);
    import_outcome_clear(&outcome);
    if (is_imported)
        show(trace);
    if (remove_folder(trace) != is_imported || is_imported == (error != NULL))
        abort();
    remove_folder(folder);
    return 0;
}
