/* zeprof diff: what changed between two runs, as a gate for CI. */
#include "report/views/diff.h"
#include "report/assemble/passes.h"
#include "report/views/json/json.h"
#include "report/views/output.h"
#include "tools/zeprof/cli.h"
#include "tools/zeprof/selecting.h"

#include <math.h>
#include <stdlib.h>

static char *metric, *kernels_limit, *copies_limit, *steps_limit, *format_name, *output_path;

static const GOptionEntry options[] = {
    {"metric", 0, 0, G_OPTION_ARG_FILENAME, &metric, "Judge kernels by time (default), cycles or a counter",
     "time|cycles|NAME"},
    {"fail-above", 0, 0, G_OPTION_ARG_FILENAME, &kernels_limit,
     "Exit with 3 if a kernel, or all together, got worse by more than this", "PERCENT"},
    {"fail-copies-above", 0, 0, G_OPTION_ARG_FILENAME, &copies_limit, "The same for the time of copies",
     "PERCENT"},
    {"fail-steps-above", 0, 0, G_OPTION_ARG_FILENAME, &steps_limit,
     "The same for the time of a step of the main loop", "PERCENT"},
    {"format", 0, 0, G_OPTION_ARG_FILENAME, &format_name, "How to print it (default: text)",
     "text|json|markdown"},
    {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output_path, "Where to write (default: standard output)",
     "FILE"},
    {0},
};

static const char epilogue[] =
    "BEFORE and AFTER are traces. A change is called only if it is beyond the noise. Record each with\n"
    "--append three times to have that noise measured. With --kernel, every counter that changed is listed.\n"
    "With a limit, the status is 1 if the runs lack the data for a pass, as when one was killed.\n"
    "A PATTERN is a kernel's label, FILE:LINE or @id, or a POSIX extended regular expression.\n"
    "A time T is like 500us, 2ms or 1.5s, from the start of each run.\n"
    "\n"
    "Examples:\n"
    "  zeprof diff app.1.zeprof app.2.zeprof\n"
    "  zeprof diff main.zeprof branch.zeprof --fail-above 3 --format markdown -o comment.md";

static double parse_percent(const char *option, const char *text) {
    if (!text)
        return NAN;
    char *end;
    double percent = g_ascii_strtod(text, &end);
    if (end == text || (*end && !g_str_equal(end, "%")) || !isfinite(percent) || percent < 0)
        cli_usage_error("%s needs a percentage such as 5 or 2.5, not \"%s\"", option, text);
    return percent;
}

static struct passes *analyse(char *path, struct traces **traces, GError **error) {
    *traces = cli_open_traces((char *[]){path, NULL}, error);
    return *traces ? passes_analyse(*traces, error) : NULL;
}

static void print_json(FILE *out, const struct diff *diff, const struct gate *gate) {
    json_print(out, diff_json(diff, gate));
}

static void (*const printers[])(FILE *, const struct diff *, const struct gate *) = {diff_text, print_json,
                                                                                     diff_markdown};

static int status_of(const struct gate *gate) {
    if (gate->outcome != GATE_UNDECIDED)
        return gate->outcome == GATE_FAILED ? EXIT_REGRESSION : EXIT_SUCCESS;
    return cli_fail("the gate cannot pass for want of data\n  %s", (const char *)gate->lacking->pdata[0]);
}

static int run(int argc, char **argv) {
    cli_parse(&(struct cli_syntax){.command = &diff_command,
                                   .operands = "BEFORE AFTER",
                                   .options = options,
                                   .more_options = selection_options,
                                   .epilogue = epilogue},
              &argc, &argv);
    if (argc != 3)
        cli_usage_error("two traces are needed, BEFORE and AFTER");
    int format = cli_choice("--format", format_name, (const char *const[]){"text", "json", "markdown", NULL});
    struct gate_limits limits = {parse_percent("--fail-above", kernels_limit),
                                 parse_percent("--fail-copies-above", copies_limit),
                                 parse_percent("--fail-steps-above", steps_limit)};

    g_autoptr(GError) error = NULL;
    g_autoptr(traces_handle) before_traces = NULL;
    g_autoptr(traces_handle) after_traces = NULL;
    g_autoptr(passes_handle) before = analyse(argv[1], &before_traces, &error);
    g_autoptr(passes_handle) after = before ? analyse(argv[2], &after_traces, &error) : NULL;
    g_autoptr(diff_handle) diff = after ? diff_new(before, after, metric ? metric : "time", &error) : NULL;
    struct output output;
    if (!diff || !output_open(&output, output_path, &error))
        return cli_fail("%s", error->message);
    struct gate gate = gate_judge(diff, limits);
    printers[format](printers[format] == diff_text ? output_for_text(&output) : output.file, diff, &gate);
    int status = output_commit(&output, &error) ? status_of(&gate) : cli_fail("%s", error->message);
    gate_clear(&gate);
    return status;
}

const struct subcommand diff_command = {"diff", "Compare two runs, and fail if a kernel got slower", run};
