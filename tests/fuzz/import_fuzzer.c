/* Any text imports or is refused, and what imports can be analysed and shown. */
#include "report/assemble/analyse.h"
#include "report/import/import.h"
#include "report/views/stalls.h"

#include <stdlib.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void show(const char *trace_file) {
    g_autoptr(traces_handle) traces = traces_open((const char *[]){trace_file, NULL}, NULL, NULL);
    g_autoptr(analysis_handle) analysis = traces ? analysis_run(traces, BY_KERNEL, NULL) : NULL;
    FILE *out = fopen("/dev/null", "w");
    if (!analysis || !out)
        abort();
    stalls_text(out, analysis, &(struct stalls_options){0});
    fclose(out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autofree char *folder = g_dir_make_tmp("zeprof-fuzz-XXXXXX", NULL);
    g_autofree char *text_file = g_build_filename(folder, "input.txt", NULL);
    g_autofree char *trace_file = g_build_filename(folder, "import.zpt", NULL);
    g_file_set_contents(text_file, (const char *)data, (gssize)size, NULL);

    g_autoptr(GPtrArray) messages = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GError) error = NULL;
    if (import_run(&(struct import_request){(const char *[]){text_file, NULL}, NULL, trace_file}, messages,
                   &error))
        show(trace_file);
    else if (!error || !access(trace_file, F_OK))
        abort();
    unlink(trace_file);
    unlink(text_file);
    rmdir(folder);
    return 0;
}
