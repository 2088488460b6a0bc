#include "tools/zeprof/selecting.h"

#include "report/read/catalog.h"
#include "tools/zeprof/cli.h"
#include "tracer/writer/recover.h"

static char **kernels, **excluded, **ranges;
static char *from, *to, *step, *steps;

const GOptionEntry selection_options[] = {
    {"kernel", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &kernels, "Only these kernels; may be repeated", "PATTERN"},
    {"exclude", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &excluded, "Leave these kernels out; may be repeated",
     "PATTERN"},
    {"range", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &ranges, "Only what was submitted inside these ranges",
     "PATTERN"},
    {"from", 0, 0, G_OPTION_ARG_FILENAME, &from, "Only what started at or after this time", "T"},
    {"to", 0, 0, G_OPTION_ARG_FILENAME, &to, "Only what started before this time", "T"},
    {"step", 0, 0, G_OPTION_ARG_FILENAME, &step, "Only the time of these steps, or of all but the warm-up",
     "N[-M]|steady"},
    {"steps", 0, 0, G_OPTION_ARG_FILENAME, &steps, "The ranges that are the steps (default: auto)",
     "auto|PATTERN"},
    G_OPTION_ENTRY_NULL,
};

static void add_patterns(struct selection *selection, GPtrArray **list, const char *option, char **patterns) {
    GError *error = NULL;
    for (; patterns && *patterns; patterns++)
        if (!selection_add(selection, list, *patterns, &error))
            cli_usage_error("%s: %s", option, error->message);
}

static int64_t time_ns(const char *option, const char *text) {
    uint64_t value_ns = cli_time_ns(option, text, 0);
    return (int64_t)MIN(value_ns, INT64_MAX / 4);
}

static void add_steps(struct selection *selection) {
    if (steps && !g_str_equal(steps, "auto"))
        add_patterns(selection, &selection->step_ranges, "--steps", (char *[]){steps, NULL});
    if (step && (from || to))
        cli_usage_error("--step cannot be used with --from or --to");
    selection->steady_steps = step && g_str_equal(step, "steady");
    if (!step || selection->steady_steps)
        return;
    g_auto(GStrv) ends = g_strsplit(step, "-", 2);
    guint64 first, last;
    if (!ends[0] || !g_ascii_string_to_unsigned(ends[0], 10, 1, G_MAXUINT64, &first, NULL) ||
        !g_ascii_string_to_unsigned(ends[ends[1] != NULL], 10, first, G_MAXUINT64, &last, NULL))
        cli_usage_error("--step: '%s' is not like 7, 10-20 or steady; steps count from 1", step);
    selection->first_step = first;
    selection->last_step = last;
}

const struct selection *cli_selection(void) {
    static struct selection selection;
    selection_clear(&selection);
    add_patterns(&selection, &selection.kernels, "--kernel", kernels);
    add_patterns(&selection, &selection.excluded, "--exclude", excluded);
    add_patterns(&selection, &selection.ranges, "--range", ranges);
    add_steps(&selection);
    selection.has_from = from != NULL;
    selection.has_to = to != NULL;
    selection.from_ns = time_ns("--from", from);
    selection.to_ns = time_ns("--to", to);
    if (from && to && selection.from_ns >= selection.to_ns)
        cli_usage_error("--from %s is not before --to %s", from, to);
    return &selection;
}

struct traces *cli_open_traces(char **paths, GError **error) {
    const struct selection *selection = cli_selection();
    trace_recover_rings(0, 0);
    struct traces *traces = traces_open((const char *const *)paths, selection, error);
    const GPtrArray *entries = traces && trace_recover_has_ends() ? traces_catalog(traces)->entries : NULL;
    bool has_grown = false;
    for (unsigned i = 0; entries && i < entries->len; i++)
        has_grown |= trace_recover_end(((const struct trace_entry *)entries->pdata[i])->path);
    if (!has_grown)
        return traces;
    traces_close(traces);
    return traces_open((const char *const *)paths, selection, error);
}
