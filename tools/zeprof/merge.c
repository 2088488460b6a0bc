#include "report/reduce/merge.h"

#include "report/read/catalog.h"
#include "report/scan/scan.h"
#include "tools/zeprof/cli.h"
#include "tracer/session/rank.h"
#include "tracer/writer/recover.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The two families of MPI differ in their binary interface, so each has a program of its own. Returns only if
 * the launcher's is not installed. */
static void become_mpi_program(const char *output, char **paths) {
    const char *name = g_getenv("OMPI_COMM_WORLD_SIZE") ? "zeprof-merge-openmpi" : "zeprof-merge-mpich";
    g_autofree char *in_build = g_build_filename("tools/zeprof/merge-mpi", name, NULL);
    g_autofree char *in_prefix = g_build_filename(ZEPROF_LIBEXECDIR, "zeprof", name, NULL);
    g_autofree char *program = cli_find_file(in_build, in_prefix);
    if (!program)
        return;
    const unsigned count = g_strv_length(paths);
    g_autofree char **arguments = g_new0(char *, count + 3);
    arguments[0] = program;
    arguments[1] = (char *)output;
    memcpy(arguments + 2, paths, count * sizeof *paths);
    execv(program, arguments);
    cli_say("cannot run %s: %s", program, g_strerror(errno));
}

static bool merge(const char *const *paths, const char *output, GError **error) {
    g_autoptr(GPtrArray) files = catalog_list_files(paths, error);
    if (!files || !merge_check_output(output, error))
        return false;
    for (unsigned i = 0, count = trace_recover_has_ends() ? files->len : 0; i < count; i++)
        trace_recover_end(files->pdata[i]);
    g_autoptr(traces_handle) traces = traces_open_files(files, NULL);
    struct reduction *reduction = scan_traces(traces, FOR_SUMMARY);
    EACH (const struct trace_entry, entry, traces_catalog(traces)->entries)
        if (entry->wanted && entry->problem)
            cli_say("%s", entry->problem);
    bool done = merge_write(reduction, files, output, error);
    reduction_free(reduction);
    return done;
}

static int run(int argc, char **argv) {
    g_autofree char *output = NULL;
    const GOptionEntry options[] = {{"output", 'o', 0, G_OPTION_ARG_FILENAME, &output,
                                     "The summary: a new directory, or an earlier summary", "TRACE"},
                                    G_OPTION_ENTRY_NULL};
    cli_parse(
        &(struct cli_syntax){
            .command = &merge_command,
            .operands = "TRACE... -o TRACE",
            .options = options,
            .epilogue =
                "report, stalls and diff read a summary, and merge merges it further, with the same result\n"
                "in any order and grouping. It keeps no single launches, so it has no timeline to export.\n"
                "Under mpiexec, the ranks divide the files among them.\n\nExamples:\n"
                "  zeprof merge app.1.zeprof -o small.zeprof\n"
                "  mpiexec -n 64 zeprof merge app.1.zeprof -o small.zeprof"},
        &argc, &argv);
    if (argc < 2 || !output)
        cli_usage_error("merge needs the traces to read, and -o with the summary to write");
    trace_recover_rings(0, 0);
    struct rank rank = rank_find();
    if (rank_has_peers(&rank)) {
        become_mpi_program(output, argv + 1);
        if (rank.world != 0)
            return EXIT_SUCCESS;
        cli_say("this zeprof was built without this MPI, so rank 0 merges alone");
    }
    g_autoptr(GError) error = NULL;
    return merge((const char *const *)argv + 1, output, &error) ? EXIT_SUCCESS
                                                                : cli_fail("%s", error->message);
}

const struct subcommand merge_command = {"merge", "Reduce many traces to one small summary", run};
