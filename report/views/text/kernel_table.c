/* The text report's main table: kernels, or the rows of --by. */
#include "report/assemble/labels.h"
#include "report/views/text/parts.h"

#define KEY_MAX_BYTES 72

static void add_figure(struct table *table, const char *name, struct figure figure, bool is_whole) {
    struct formatted value = is_whole ? format_fixed(figure.value, 0) : format_real(figure.value);
    if (isnan(figure.value))
        table_add(table, "-");
    else if (name)
        table_add(table, "%-4s%*s%s", name, MAX(4 - (int)strlen(value.text), 1), figure.estimated ? "~" : "",
                  value.text);
    else
        table_add(table, "%s%s", figure.estimated ? "~" : "", value.text);
}

void add_figure_cells(struct table *table, const struct launch_stats *stats) {
    for (enum figure_kind kind = FIGURE_ACTIVE; kind <= FIGURE_OCCUPANCY; kind++)
        add_figure(table, NULL, figure_of(stats, kind), true);
    const char *pipe;
    struct figure top = figure_top_pipe(stats, &pipe);
    add_figure(table, pipe, top, true);
    add_figure(table, NULL, figure_of(stats, FIGURE_MEMORY_GBPS), false);
    add_figure(table, NULL, figure_of(stats, FIGURE_CLOCK_MHZ), true);
}

/* The cells after the id and the name. */
static void add_cells(struct table *table, const struct launch_stats *stats, double share, double self_ns) {
    table_add(table, "%s", format_total(stats).text);
    table_add(table, "%s", format_ns(self_ns).text);
    table_add(table, "%s", format_fixed(stats->timed ? 100 * share : NAN, 1).text);
    table_add(table, "%s",
              stats->launches || (!stats->metric_count && !stall_counts_total(&stats->stalls))
                  ? format_count(stats->launches).text
                  : "-");
    table_add(table, "%s", format_ns(launch_stats_mean_ns(stats)).text);
    table_add(
        table, "%s",
        format_ns(stats->durations.count ? (double)histogram_percentile_ns(&stats->durations, 0.99) : NAN)
            .text);
    add_figure_cells(table, stats);
}

/* The innermost frames that fit, which say most about who launched the kernel. */
static char *stack_text(const struct row *row) {
    GString *text = g_string_new(row->kernel->label);
    for (size_t depth = row->stack ? row->stack->depth : 0; depth-- > 0;) {
        const struct frame *frame = &row->stack->frames[depth];
        g_autofree char *function = label_of_function(frame->function);
        g_autofree char *step = frame->line ? g_strdup_printf("%s:%u > ", function, frame->line)
                                            : g_strconcat(function, " > ", NULL);
        if (text->len + strlen(step) > KEY_MAX_BYTES && depth + 1 < row->stack->depth)
            return g_string_free(g_string_prepend(text, ".. > "), false);
        g_string_prepend(text, step);
    }
    return g_string_free(g_string_prepend(text, row->stack ? "" : "(no stack) > "), false);
}

static void add_row(struct table *table, const struct analysis *analysis, const struct row *row) {
    table_add(table, "%s%s", row->kernel ? "@" : "",
              row->variant  ? row->variant->id
              : row->kernel ? row->kernel->id
                            : "");
    g_autofree char *stack = analysis->by == BY_STACK ? stack_text(row) : NULL;
    if (row->range)
        table_add(table, "%*s%.*s", 2 * (int)MIN(row->range->path->depth, 16), "", KEY_MAX_BYTES,
                  row->range->path->name);
    else
        table_add(table, "%s", stack ? stack : row->key);
    add_cells(table, &row->stats, row->share, analysis->by == BY_RANGE ? (double)row->self_ns : NAN);
}

/* Ranges hold one another, so those that are left out have no sum. */
static void add_rest(struct table *table, const struct analysis *analysis, const GPtrArray *list,
                     unsigned top) {
    struct launch_stats rest = {0};
    double share = 0;
    for (unsigned i = top; i < list->len && analysis->by != BY_RANGE; i++) {
        const struct analysed_kernel *kernel = list->pdata[i];
        const struct row *row = list->pdata[i];
        const struct launch_stats *stats = analysis->by == BY_KERNEL ? &kernel->stats : &row->stats;
        rest.launches += stats->launches;
        rest.timed += stats->timed;
        rest.timed_ns += stats->timed_ns;
        rest.total_ns += stats->total_ns;
        share += analysis->by == BY_KERNEL ? kernel->share : row->share;
    }
    table_add(table, "%s", "");
    table_add(table, "%s more (--top 0)", format_count(list->len - top).text);
    table_add(table, "%s", rest.timed ? format_total(&rest).text : "");
    table_add(table, "%s", "");
    table_add(table, "%s", rest.timed ? format_fixed(100 * share, 1).text : "");
    table_add(table, "%s", rest.launches ? format_count(rest.launches).text : "");
    table_end_row(table);
}

static const char *why_no_kernel(const struct analysis *analysis) {
    const struct selection *selection = traces_selection(analysis->traces);
    if (analysis->summary.launches)
        return "No kernel is selected.";
    if (selection->has_from || selection->has_to)
        return "No kernel started in the selected time.";
    if (analysis->summary.paused_ns && analysis->summary.paused_ns != TRACE_UNKNOWN)
        return "No kernel was recorded. Launches during a pause, as under --delay or --start-paused, are "
               "left out.";
    return "No kernel was launched through Level Zero. A SYCL program may have chosen an OpenCL device.\n"
           "To make it use Level Zero: export ONEAPI_DEVICE_SELECTOR=level_zero:gpu";
}

void print_kernel_table(FILE *out, const struct analysis *analysis, unsigned top) {
    const GPtrArray *list = analysis->by == BY_KERNEL ? analysis->kernels : analysis->rows;
    if (!analysis->kernels->len) {
        fprintf(out, "%s\n", why_no_kernel(analysis));
        return;
    }
    g_autofree char *name = g_ascii_strup(grouping_names[analysis->by], -1),
                    *heading = g_strconcat("<", name, NULL);
    struct table *table = table_new((const char *const[]){"<?ID", heading, "TIME", "?SELF", "%", "CALLS",
                                                          "MEAN", "?P99", FIGURE_HEADINGS, NULL});
    for (unsigned i = 0; i < MIN(list->len, top); i++) {
        const struct analysed_kernel *kernel = list->pdata[i];
        if (analysis->by == BY_KERNEL)
            add_row(table, analysis,
                    &(struct row){kernel->label, kernel, .stats = kernel->stats, .share = kernel->share});
        else
            add_row(table, analysis, list->pdata[i]);
    }
    if (list->len > top)
        add_rest(table, analysis, list, top);
    table_print(table, out, 0);
}
