/* The text report's lines about steps, and the table of --by step. */
#include "report/model/steps.h"
#include "report/views/text/parts.h"

/* A typical step is described by this many of its parts at most, each with this share of its time at least.
 */
#define PARTS_NAMED 5
#define PART_MIN_SHARE 0.03
#define RANGE_MAX_BYTES 60

static double busy_percent(const struct steps *steps) {
    return 100 * (double)steps_busy_ns(steps->durations.total_ns, steps->idle_ns) /
           (double)MAX(steps->durations.total_ns, 1);
}

void add_steps_summary(GString *text, const struct steps *steps) {
    g_string_append(text, format_count(steps->count).text);
    if (steps->least_count != steps->most_count)
        g_string_append_printf(text, " (%s to %s by process)", format_count(steps->least_count).text,
                               format_count(steps->most_count).text);
    if (steps->range)
        g_string_append_printf(text, " range%s \"%.*s\"", plural(steps->count, "s"), RANGE_MAX_BYTES,
                               steps->range);
    g_string_append_printf(text, ", %sof %s launch%s", steps->count > 1 ? "each " : "",
                           format_count(steps->launches).text, plural(steps->launches, "es"));
    if (steps->first_index > 1)
        g_string_append_printf(text, ", from step %" PRIu64, steps->first_index);
    if (steps->warm_up)
        g_string_append_printf(text, ", with %s of warm-up", format_count(steps->warm_up).text);
    g_string_append_printf(text, ": %s", format_ns(histogram_mean_ns(&steps->durations)).text);
    if (steps->durations.count > 1)
        g_string_append_printf(text, " each, p50 %s, p99 %s",
                               format_ns((double)histogram_percentile_ns(&steps->durations, 0.5)).text,
                               format_ns((double)histogram_percentile_ns(&steps->durations, 0.99)).text);
    g_string_append_c(text, '.');
    if (steps->knows_idle && !steps->start_up_dominates)
        g_string_append_printf(text, " GPU busy %.0f%% of a step.", busy_percent(steps));
    if (steps->mean_ns.max_stands_out)
        g_string_append_printf(text, " Those of rank %" PRIu64 " take %s.", steps->mean_ns.max_rank,
                               format_ns(steps->mean_ns.max).text);
}

static double idle_of_step_ns(const struct steps *steps, enum idle_cause cause) {
    return (double)steps->idle_ns[cause] / (double)steps->durations.count;
}

void add_typical_step(GString *text, const struct steps *steps) {
    double least_ns = PART_MIN_SHARE * histogram_mean_ns(&steps->durations), rest_ns = 0;
    g_autoptr(GString) parts = g_string_new(NULL);
    unsigned named = 0;
    for (unsigned i = 0; i < steps->kernels->len; i++) {
        const struct step_kernel *part = &g_array_index(steps->kernels, struct step_kernel, i);
        if (i + 1 < steps->kernels->len || named < i) {
            if (named == PARTS_NAMED - 2 || (named && part->time_ns < least_ns)) {
                rest_ns += part->time_ns;
                continue;
            }
        }
        named++;
        add_item(parts, ", ", "%s in ", format_ns(part->time_ns).text);
        if (part->launches >= 1.5)
            g_string_append_printf(parts, "%s x ", format_count(count_from(part->launches)).text);
        g_string_append(parts, part->kernel->label);
    }
    if (named < steps->kernels->len)
        add_item(parts, ", ", "%s in %s more kernel%s", format_ns(rest_ns).text,
                 format_count(steps->kernels->len - named).text, plural(steps->kernels->len - named, "s"));
    if (steps->unlisted_ns >= 1)
        add_item(parts, ", ", "%s in kernels too short to list", format_ns(steps->unlisted_ns).text);
    const char *separator = "; ";
    for (enum idle_cause cause = 0; steps->knows_idle && cause < IDLE_CAUSE_COUNT; cause++) {
        if ((steps->knows_causes || cause == IDLE_COPYING) && idle_of_step_ns(steps, cause) > least_ns) {
            add_item(parts, separator, "%s %s", format_ns(idle_of_step_ns(steps, cause)).text,
                     step_cause_phrase(cause));
            separator = ", ";
        }
    }
    uint64_t idle_ns = steps->durations.total_ns - steps_busy_ns(steps->durations.total_ns, steps->idle_ns);
    double each_ns = (double)idle_ns / (double)steps->durations.count;
    if (steps->knows_idle && !steps->knows_causes && each_ns > least_ns)
        add_item(parts, separator, "%s with the GPU idle", format_ns(each_ns).text);
    if (parts->len)
        g_string_append_printf(text, "A step spends %s.", parts->str);
}

void add_slowest_step(GString *text, const struct steps *steps) {
    if (!steps->slowest.stands_out)
        return;
    g_string_append_printf(text, "Step %" PRIu64, steps->slowest.index);
    if (steps->slowest.rank != TRACE_UNKNOWN)
        g_string_append_printf(text, " of rank %" PRIu64, steps->slowest.rank);
    if (steps->slowest.range && steps->range && !g_str_equal(steps->slowest.range->path, steps->range))
        g_string_append_printf(text, " (\"%.*s\")", RANGE_MAX_BYTES, steps->slowest.range->path);
    g_string_append_printf(text, " took %s%s%s.", format_ns((double)steps->slowest.duration_ns).text,
                           steps->slowest.why ? ": " : "", steps->slowest.why ? steps->slowest.why : "");
}

void print_steps(FILE *out, const struct analysis *analysis) {
    if (!analysis->steps)
        return;
    g_autoptr(GString) text = g_string_new(NULL);
    add_steps_summary(text, analysis->steps);
    print_line(out, "Steps", text);
    add_typical_step(text, analysis->steps);
    print_line(out, "", text);
    add_slowest_step(text, analysis->steps);
    print_line(out, "", text);
}

void add_steady_busy(GString *text, const struct steps *steps) {
    g_string_append_printf(text, "%s of %s (%.0f%%) in the steady state%s.",
                           format_ns((double)steps_busy_ns(steps->durations.total_ns, steps->idle_ns)).text,
                           format_ns((double)steps->durations.total_ns).text, busy_percent(steps),
                           steps->processes > 1 ? ", summed over processes" : "");
}

void add_start_up(GString *text, const struct analysis *analysis) {
    const struct steps *steps = analysis->steps;
    g_string_append_printf(text, "%s from the first command to step %" PRIu64,
                           format_ns((double)steps->start_up_ns).text, steps->first_index + steps->warm_up);
    if (steps->start_up_compile_ns > steps->start_up_ns / 100)
        g_string_append_printf(text, ", of which compiling %s",
                               format_ns((double)steps->start_up_compile_ns).text);
    g_string_append_printf(text, ". With it, the GPU is busy %.0f%%.",
                           100 * (double)analysis->summary.busy_ns /
                               (double)MAX(analysis->summary.span_ns, 1));
}

static void add_step_row(struct table *table, const struct analysis *analysis, const struct step *step) {
    bool has_many = analysis->processes->len > 1, has_rank = has_many && step->rank != TRACE_UNKNOWN;
    table_add(table, "%" PRIu64, step->index);
    table_add(table, has_rank ? "%" PRIu64 : "-", step->rank);
    table_add(table, has_many && !has_rank ? "%" PRIu64 : "-", step->pid);
    table_add(table, "%.*s", RANGE_MAX_BYTES, step->range ? step->range->name : "-");
    table_add(table, "%s", format_ns((double)step->start_ns).text);
    table_add(table, "%s", format_ns((double)step->duration_ns).text);
    table_add(table, "%s", format_count(step->launches).text);
    table_add(table, "%s", format_ns((double)step->kernel_ns).text);
    double busy_ns = step->knows_idle ? (double)steps_busy_ns(step->duration_ns, step->idle_ns) : NAN;
    table_add(table, "%s", format_fixed(100 * busy_ns / (double)step->duration_ns, 0).text);
    enum idle_cause most = IDLE_OUTSIDE;
    for (enum idle_cause cause = 0; cause < IDLE_CAUSE_COUNT; cause++)
        most = step->idle_ns[cause] > step->idle_ns[most] ? cause : most;
    if (step->knows_causes && (double)step->idle_ns[most] > PART_MIN_SHARE * (double)step->duration_ns)
        table_add(table, "%s %s", format_ns((double)step->idle_ns[most]).text, step_cause_phrase(most));
    else
        table_add(table, "-");
    table_add(table, "%s", step->is_warm_up ? "warm-up" : step->is_partial ? "partial" : "-");
}

static int compare_durations(const void *left, const void *right) {
    const struct step *a = *(void *const *)left, *b = *(void *const *)right;
    return (a->duration_ns < b->duration_ns) - (a->duration_ns > b->duration_ns);
}

static int compare_addresses(const void *left, const void *right) {
    const struct step *a = *(void *const *)left, *b = *(void *const *)right;
    return (a > b) - (a < b);
}

/* If not all steps fit, the slowest do. */
void print_step_table(FILE *out, const struct analysis *analysis, unsigned top) {
    const GArray *all = analysis->step_rows;
    if (!all->len) {
        print_wrapped(out, "", 0,
                      "There are no steps to list. If ranges mark them, name those with --steps.");
        return;
    }
    g_autoptr(GPtrArray) shown = g_ptr_array_sized_new(all->len);
    for (unsigned i = 0; i < all->len; i++)
        g_ptr_array_add(shown, &g_array_index(all, struct step, i));
    g_ptr_array_sort(shown, compare_durations);
    g_ptr_array_set_size(shown, (int)MIN(top, all->len));
    g_ptr_array_sort(shown, compare_addresses);
    struct table *table =
        table_new((const char *const[]){"STEP", "?RANK", "?PID", "<?RANGE", "START", "TIME", "LAUNCHES",
                                        "KERNELS", "?BUSY %", "<?WITHOUT A KERNEL", "<?NOTE", NULL});
    EACH (const struct step, step, shown)
        add_step_row(table, analysis, step);
    table_print(table, out, 0);
    if (shown->len < all->len) {
        g_autofree char *note = g_strdup_printf("These are the slowest of %s steps; --top 0 lists them all.",
                                                format_count(all->len).text);
        print_wrapped(out, "", 0, note);
    }
}
