#include "report/views/stalls.h"

#include "report/assemble/analyse.h"
#include "report/views/output.h"
#include "report/views/text/text.h"
#include "tools/zeprof/cli.h"
#include "tools/zeprof/selecting.h"

#include <stdlib.h>

enum stalls_format {
    FORMAT_TEXT,
    FORMAT_JSON,
    FORMAT_CSV,
};

static int explain_no_samples(const struct analysis *analysis) {
    const char *trace = traces_name(analysis->traces);
    if (analysis->features & TRACE_FEATURE_STALLS)
        return cli_fail("no selected kernel in %s has stall samples", trace);
    cli_say(
        "%s has no stall samples. They need a Data Center GPU Max or an Xe2 or later GPU, and `stalls` in "
        "--collect; `zeprof doctor` checks the rest.",
        trace);
    EACH (char, warning, analysis->warnings) {
        cli_say("  the run's warning: %s", warning);
    }
    return EXIT_FAILURE;
}

static bool has_samples(const struct analysis *analysis) {
    g_autoptr(GPtrArray) variants = listing_variants(analysis, 1);
    return variants->len || analysis->mixed_stalls ||
           (!selection_has_patterns(cli_selection()) &&
            stall_counts_total(&analysis->unattributed) + stall_counts_total(&analysis->ambiguous));
}

/* Whoever passes the JSON on should know that it holds parts of these files. */
static void name_source_files(GHashTable *source_files) {
    g_autoptr(GList) paths = g_list_sort(g_hash_table_get_keys(source_files), (GCompareFunc)g_strcmp0);
    for (const GList *path = paths; path; path = path->next)
        cli_say("the output holds lines of %s", (const char *)path->data);
}

static int print_stalls(const struct analysis *analysis, enum stalls_format format,
                        const struct stalls_options *options, const char *path) {
    g_autoptr(GError) error = NULL;
    g_autoptr(GHashTable) source_files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct output output;
    if (!output_open(&output, path, &error))
        return cli_fail("%s", error->message);
    if (format == FORMAT_JSON)
        stalls_json(output.file, analysis, options, source_files);
    else if (format == FORMAT_CSV)
        stalls_csv(output.file, analysis, options);
    else
        stalls_text(output_for_text(&output), analysis, options);
    name_source_files(source_files);
    return output_commit(&output, &error) ? EXIT_SUCCESS : cli_fail("%s", error->message);
}

static int run(int argc, char **argv) {
    g_autofree char *source_directory = NULL, *format_name = NULL, *path = NULL;
    gboolean all_instructions = false, without_sources = false;
    int top = 0;
    const GOptionEntry entries[] = {
        {"asm", 0, 0, G_OPTION_ARG_NONE, &all_instructions, "List every instruction of every kernel shown"},
        {"source-dir", 0, 0, G_OPTION_ARG_FILENAME, &source_directory, "Look for source files here first",
         "DIR"},
        {"no-source", 0, 0, G_OPTION_ARG_NONE, &without_sources, "Read no source file"},
        {"top", 0, 0, G_OPTION_ARG_INT, &top, "Show N kernels, and N rows of each text table", "N"},
        {"format", 0, 0, G_OPTION_ARG_FILENAME, &format_name, "How to print it (default: text)",
         "text|json|csv"},
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &path, "Write to FILE, not to standard output", "FILE"},
        {0},
    };
    cli_parse(&(struct cli_syntax){.command = &stalls_command,
                                   .operands = "[TRACE...]",
                                   .options = entries,
                                   .more_options = selection_options,
                                   .epilogue = SELECTION_HELP
                                   "\nSource lines need kernels built with -g. Instructions need Intel's "
                                   "libiga64, which ZEPROF_IGA may name.\n"},
              &argc, &argv);
    enum stalls_format format =
        cli_choice("--format", format_name, (const char *const[]){"text", "json", "csv", NULL});
    if (top < 0)
        cli_usage_error("--top needs a number of 1 or more");
    if (source_directory && !g_file_test(source_directory, G_FILE_TEST_IS_DIR))
        return cli_fail("--source-dir: %s is not a directory", source_directory);

    g_autoptr(GError) error = NULL;
    g_autoptr(traces_handle) traces = cli_open_traces(argv + 1, &error);
    g_autoptr(analysis_handle) analysis = traces ? analysis_run(traces, BY_KERNEL, &error) : NULL;
    if (!analysis)
        return cli_fail("%s", error->message);
    if (!has_samples(analysis))
        return explain_no_samples(analysis);
    struct stalls_options options = {{all_instructions, without_sources, source_directory, top}, top};
    return print_stalls(analysis, format, &options, path);
}

const struct subcommand stalls_command = {"stalls", "Show why and where each kernel stalls", run};
