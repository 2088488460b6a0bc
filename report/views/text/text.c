#include "report/assemble/analyse.h"
#include "report/common/progress.h"
#include "report/views/losses.h"
#include "report/views/terminal.h"
#include "report/views/text/parts.h"

#include <stdarg.h>
#include <string.h>

#define EXPLAINED_MAX 4
#define EXPLAINED_MIN_SHARE 0.05
#define WARNINGS_MAX 12

void print_line(FILE *out, const char *heading, GString *text) {
    if (text->len)
        print_wrapped(out, heading, HEADING_COLUMNS, text->str);
    g_string_truncate(text, 0);
}

void add_item(GString *text, const char *separator, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_string_append_vprintf(g_string_append(text, text->len ? separator : ""), format, arguments);
    va_end(arguments);
}

void add_throttle_reasons(GString *text, uint64_t reasons) {
    g_autoptr(GString) names = g_string_new(NULL);
    for (unsigned bit = 0; throttle_reason_name(bit); bit++)
        if (reasons >> bit & 1)
            add_item(names, ", ", "%s", throttle_reason_name(bit));
    if (names->len)
        g_string_append_printf(text, " (%s)", names->str);
}

static void print_messages(FILE *out, const char *heading, const GPtrArray *messages) {
    for (unsigned i = 0; i < MIN(messages->len, WARNINGS_MAX); i++)
        print_lines_wrapped(out, heading, HEADING_COLUMNS, messages->pdata[i]);
    if (messages->len > WARNINGS_MAX)
        fprintf(out, "%*s--format json lists %u more.\n", HEADING_COLUMNS, "", messages->len - WARNINGS_MAX);
}

void report_caveats(FILE *out, const struct analysis *analysis) {
    EACH (const struct loss, loss, analysis->losses) {
        g_autofree char *text = loss_text(loss);
        print_wrapped(out, "Lost", HEADING_COLUMNS, text);
    }
    print_messages(out, "Warning", analysis->warnings);
}

static void print_unfinished(FILE *out, const struct analysis *analysis) {
    g_autoptr(GString) text = g_string_new(NULL);
    unsigned named = 0;
    EACH (const struct analysed_kernel, kernel, analysis->kernels)
        if (kernel->stats.unfinished && named++ < DEFAULT_ROWS)
            add_item(text, ", ", "%s x @%s %s", format_count(kernel->stats.unfinished).text, kernel->id,
                     kernel->label);
    if (named > DEFAULT_ROWS)
        add_item(text, ", ", "%u more kernel%s", named - DEFAULT_ROWS, plural(named - DEFAULT_ROWS, "s"));
    EACH (const struct transfer, transfer, analysis->transfers)
        if (transfer->stats.unfinished)
            add_item(text, ", ", "%s x %s", format_count(transfer->stats.unfinished).text, transfer->kind);
    if (text->len)
        g_string_append(text, ": submitted, and never seen to end.");
    print_line(out, "In flight", text);
}

/* Impossible and flagged queries are among the losses. */
static void add_dropped_queries(GString *text, const struct launch_stats *all) {
    static const struct {
        const char *one, *many;
    } reasons[SAMPLE_FAULT_COUNT] = {
        [SAMPLE_MISTIMED] = {"outlasted its launch or fell short of it",
                             "outlasted their launches or fell short of them"},
        [SAMPLE_SHARED] = {"had other work beside it", "had other work beside them"},
        [SAMPLE_WRAPPED] = {"lasted so long that its counters may have wrapped",
                            "lasted so long that their counters may have wrapped"},
        [SAMPLE_UNCHECKED] = {"may have had unrecorded work beside it",
                              "may have had unrecorded work beside them"}};
    g_autoptr(GString) list = g_string_new(NULL);
    for (int fault = SAMPLE_MISTIMED; fault < SAMPLE_FAULT_COUNT; fault++)
        if (all->dropped_queries[fault])
            add_item(list, ", ", "%s that %s", format_count(all->dropped_queries[fault]).text,
                     all->dropped_queries[fault] == 1 ? reasons[fault].one : reasons[fault].many);
    if (list->len)
        add_item(text, " ", "Queries that were not used: %s.", list->str);
}

char *measured_text(const struct analysis *analysis) {
    const struct launch_stats *all = &analysis->all;
    GString *text = g_string_new(NULL);
    if (all->launches)
        g_string_printf(text, "%s of %s launch%s timed", format_count(all->timed).text,
                        format_count(all->launches).text, plural(all->launches, "es"));
    if (all->queried)
        add_item(text, ", ", "%s queried for counters", format_count(all->queried).text);
    if (analysis->timeline.samples)
        add_item(text, ", ", "%s counter sample%s over %.0f%% of the run",
                 format_count(analysis->timeline.samples).text, plural(analysis->timeline.samples, "s"),
                 100 * (double)analysis->timeline.covered_ns / (double)MAX(analysis->timeline.span_ns, 1));
    uint64_t unattributed = stall_counts_total(&analysis->unattributed),
             ambiguous = stall_counts_total(&analysis->ambiguous);
    if (analysis->stall_reasons)
        add_item(text, ", ", "%s stall sample%s", format_count(stall_counts_total(&all->stalls)).text,
                 plural(stall_counts_total(&all->stalls), "s"));
    if (unattributed || ambiguous)
        g_string_append_printf(text, " (and %s unattributed, %s ambiguous)", format_count(unattributed).text,
                               format_count(ambiguous).text);
    if (text->len)
        g_string_append(text, analysis->losses->len || analysis->warnings->len ? "." : "; none lost.");
    add_dropped_queries(text, all);
    if (analysis->mixed_stalls)
        add_item(text, " ", MIXED_STALLS_FORMAT, format_count(analysis->mixed_stalls).text,
                 analysis->mixed_stalls == 1 ? " is" : "s are");
    if (all->queried > all->timed / 2)
        add_item(text, " ", "Times include the query's own cost.");
    if (analysis->timeline.pinned)
        add_item(text, " ",
                 "A regular command list with queries kept the counters from the streamer, so queries stand "
                 "in for the timeline.");
    return g_string_free(text, false);
}

static void print_measured(FILE *out, const struct analysis *analysis) {
    g_autofree char *text = measured_text(analysis);
    if (*text)
        print_wrapped(out, "Measured", HEADING_COLUMNS, text);
}

static void print_key(FILE *out, const struct analysis *analysis) {
    if (table_shows_activity(analysis))
        print_wrapped(
            out, "Key", HEADING_COLUMNS,
            "ACT, STALL: % of cycles in which vector engines (XVEs) executed, or had threads that all "
            "waited. OCC: % of thread slots in use. SLM: shared local memory. ~: an estimate.");
}

static void add_time_option(GString *words, const char *option, int64_t time_ns) {
    g_string_append_printf(words, " %s %" G_GINT64_FORMAT ".%09" G_GINT64_FORMAT, option,
                           time_ns / 1000000000, time_ns % 1000000000);
    while (words->str[words->len - 1] == '0')
        g_string_truncate(words, words->len - 1);
    g_string_truncate(words, words->len - (words->str[words->len - 1] == '.'));
    g_string_append_c(words, 's');
}

char *trace_argument(const struct analysis *analysis) {
    const char *name = traces_name(analysis->traces);
    if (!g_file_test(name, G_FILE_TEST_EXISTS))
        return g_strdup("TRACE...");
    bool is_plain =
        g_regex_match_simple("^[\\w./][\\w./+-]*$", name, G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0);
    g_autofree char *quoted = is_plain ? g_strdup(name) : g_shell_quote(name);
    const struct selection *selection = traces_selection(analysis->traces);
    g_autoptr(GString) words = g_string_new(quoted);
    if (selection->steady_steps && !selection->step_ranges)
        g_string_append(words, " --step steady");
    else if (selection->first_step && !selection->step_ranges)
        g_string_append_printf(words, " --step %" PRIu64 "-%" PRIu64, selection->first_step,
                               selection->last_step);
    else if (selection->has_from)
        add_time_option(words, "--from", selection->from_ns);
    if (selection->has_to && (!selection_has_steps(selection) || selection->step_ranges))
        add_time_option(words, "--to", selection->to_ns);
    return format_safe(words->str);
}

static void print_next(FILE *out, const struct analysis *analysis, bool is_detailed) {
    if (!analysis->kernels->len)
        return;
    const struct analysed_kernel *first = analysis->kernels->pdata[0];
    g_autofree char *trace = trace_argument(analysis);
    g_autoptr(GString) text = g_string_new(NULL);
    const char *gap = "\n          ";
    if (!is_detailed)
        add_item(text, gap, "zeprof report %s --kernel @%s", trace, first->id);
    if (stall_counts_total(&first->stats.stalls))
        add_item(text, gap, "zeprof stalls %s --kernel @%s", trace, first->id);
    if (analysis->features & TRACE_FEATURE_SITES && analysis->by != BY_SITE && analysis->idle_sites->len &&
        analysis->summary.busy_ns < analysis->summary.span_ns / 10 * 9)
        add_item(text, gap, "zeprof report %s --by site", trace);
    if (analysis->features & TRACE_FEATURE_STACKS && analysis->by != BY_STACK)
        add_item(text, gap, "zeprof report %s --by stack", trace);
    if (analysis->job.count > 1 && analysis->by != BY_RANK)
        add_item(text, gap, "zeprof report %s --by rank", trace);
    if (text->len)
        fprintf(out, "%-*s%s\n", HEADING_COLUMNS, "Next", text->str);
}

void report_glance(FILE *out, const struct analysis *analysis, unsigned top) {
    print_overview(out, analysis);
    fputc('\n', out);
    print_kernel_table(out, analysis, top ? top : DEFAULT_ROWS);
}

void report_text(FILE *out, const struct analysis *analysis, unsigned top) {
    bool is_detailed = traces_selection(analysis->traces)->kernels && analysis->by == BY_KERNEL;
    top = top ? top : DEFAULT_ROWS;
    print_heading(out, analysis);
    print_overview(out, analysis);
    if (!is_detailed)
        print_ranked_findings(out, analysis);
    print_sparklines(out, analysis);
    fputc('\n', out);
    (analysis->by == BY_SITE ? print_idle_sites : print_kernel_table)(out, analysis, top);
    for (unsigned i = 0; analysis->by == BY_KERNEL && i < MIN(analysis->kernels->len, top); i++) {
        const struct analysed_kernel *kernel = analysis->kernels->pdata[i];
        if (is_detailed)
            print_kernel_detail(out, analysis, kernel);
        else if (i < EXPLAINED_MAX && (kernel->share > EXPLAINED_MIN_SHARE || !analysis->all.timed))
            print_kernel_explanation(out, analysis, kernel);
    }
    if (!is_detailed)
        print_host_tables(out, analysis, top);
    fputc('\n', out);
    print_key(out, analysis);
    print_unfinished(out, analysis);
    print_measured(out, analysis);
    report_caveats(out, analysis);
    if (analysis->by == BY_DEVICE)
        print_messages(out, "Note", analysis->notes);
    if (analysis->by == BY_STACK && !(analysis->features & TRACE_FEATURE_STACKS))
        print_wrapped(out, "Note", HEADING_COLUMNS,
                      "This trace has no stacks of launches. Record with --collect +stacks.");
    print_next(out, analysis, is_detailed);
}

uint64_t report_default(FILE *out, const char *trace) {
    progress_start();
    g_autoptr(GError) error = NULL;
    g_autoptr(traces_handle) traces = traces_open((const char *const[]){trace, NULL}, NULL, &error);
    g_autoptr(analysis_handle) analysis = traces ? analysis_run(traces, BY_KERNEL, &error) : NULL;
    progress_stop();
    if (!analysis) {
        print_safe(stderr, "zeprof: %s\n", error->message);
        return 0;
    }
    /* One write, so that what the program's children still print does not land inside a table. */
    g_autofree char *text = NULL;
    size_t size_bytes = 0;
    FILE *buffer = open_memstream(&text, &size_bytes);
    if (buffer) {
        buffer = terminal_open(buffer, out);
        report_text(buffer, analysis, 0);
        fclose(buffer);
        fwrite(text, 1, size_bytes, out);
    }
    return analysis->features;
}
