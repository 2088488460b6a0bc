/* zeprof export: a trace in the formats of other tools. */
#include "report/views/export/export.h"
#include "report/assemble/analyse.h"
#include "report/code/binaries.h"
#include "report/views/losses.h"
#include "tools/zeprof/cli.h"
#include "tools/zeprof/selecting.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

enum destination {
    TO_TEXT,   /* a file or stdout */
    TO_BINARY, /* the same, but not a terminal */
    TO_PATH,
};

static const struct export_format {
    const char *name;
    bool (*write)(struct output *output, const struct analysis *analysis,
                  GError **error); /* NULL: a folder */
    enum destination destination;
    enum grouping by;
} formats[] = {
    {"chrome", export_chrome, TO_TEXT},           {"perfetto", export_perfetto, TO_BINARY},
    {"sqlite", export_sqlite, TO_PATH},           {"csv", export_csv, TO_TEXT},
    {"folded", export_folded, TO_TEXT, BY_STACK}, {"zebin", NULL, TO_PATH},
};

static char *format_name, *output_path;

static const GOptionEntry options[] = {
    {"format", 0, 0, G_OPTION_ARG_FILENAME, &format_name, "One of the formats below",
     "perfetto|chrome|sqlite|csv|folded|zebin"},
    {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output_path, "Where to write (default: standard output)",
     "PATH"},
    {0},
};

static const char epilogue[] =
    "Formats:\n"
    "  perfetto  A timeline for Perfetto: threads, queues and counters, with arrows from submit to start\n"
    "  chrome    The same as JSON, for Chromium's developer tools and scripts; much larger\n"
    "  sqlite    A database of the report's totals and of every event; needs -o\n"
    "  csv       A row for each kernel launch and transfer\n"
    "  folded    Call stack, kernel and stall reason with their time, for flame graph tools\n"
    "  zebin     The kernels' binaries, in the folder that -o names\n"
    "\n" SELECTION_HELP "\n"
    "\n"
    "Examples:\n"
    "  zeprof export --format perfetto -o app.pftrace\n"
    "  zeprof export app.1.zeprof --format csv --kernel gemm --from 2s > gemm.csv";

static const struct export_format *choose_format(void) {
    const char *names[G_N_ELEMENTS(formats) + 1] = {NULL};
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        names[i] = formats[i].name;
    if (!format_name)
        cli_usage_error("--format is needed: one of %s", g_strjoinv(", ", (char **)names));
    const struct export_format *format = &formats[cli_choice("--format", format_name, names)];

    bool to_stdout = !output_path || g_str_equal(output_path, "-");
    if (to_stdout &&
        (format->destination == TO_PATH || (format->destination == TO_BINARY && isatty(STDOUT_FILENO))))
        cli_usage_error("--format %s needs -o PATH", format->name);
    return format;
}

static bool write_file(const struct export_format *format, const struct analysis *analysis, GError **error) {
    struct output output;
    if (!(format->write == export_folded ? output_open_folded : output_open)(&output, output_path, error))
        return false;
    if (format->write(&output, analysis, error))
        return output_commit(&output, error);
    output_abandon(&output);
    return false;
}

static uint64_t commands_only_in_totals(const struct analysis *analysis) {
    uint64_t count = analysis->all.timed - analysis->all.durations.count;
    EACH (struct transfer, transfer, analysis->transfers)
        count += transfer->stats.timed - transfer->stats.durations.count;
    return count;
}

/* Most of the formats have no place to say what they lack. */
static void say_what_is_missing(const struct export_format *format, const struct analysis *analysis) {
    EACH (char, warning, analysis->warnings) {
        cli_say("%s", warning);
    }
    EACH (struct loss, loss, analysis->losses) {
        g_autofree char *text = loss_text(loss);
        cli_say("lost %s", text);
    }
    uint64_t in_totals = format->write && format->by != BY_STACK ? commands_only_in_totals(analysis) : 0;
    if (in_totals == 1)
        cli_say("1 command is in the trace only as a total, so the export has no event for it");
    else if (in_totals)
        cli_say("%" PRIu64 " commands are in the trace only as totals, so the export has no event for them",
                in_totals);
}

static int run(int argc, char **argv) {
    cli_parse(&(struct cli_syntax){.command = &export_command,
                                   .operands = "[TRACE...] --format FORMAT",
                                   .options = options,
                                   .more_options = selection_options,
                                   .epilogue = epilogue},
              &argc, &argv);
    const struct export_format *format = choose_format();

    g_autoptr(GError) error = NULL;
    g_autoptr(traces_handle) traces = cli_open_traces(argv + 1, &error);
    g_autoptr(analysis_handle) analysis = traces ? analysis_run(traces, format->by, &error) : NULL;
    if (!analysis || !(format->write ? write_file(format, analysis, &error)
                                     : binaries_export(analysis, output_path, &error)))
        return cli_fail("%s", error->message);
    say_what_is_missing(format, analysis);
    return EXIT_SUCCESS;
}

const struct subcommand export_command = {
    "export", "Write a trace for Perfetto, SQLite, spreadsheets or flame graphs", run};
