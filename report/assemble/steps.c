/* Makes the run's steps from those of its processes. If they run different loops, the one with the most time
 * is the run's. */
#include "report/model/steps.h"
#include "report/assemble/assemble.h"
#include "report/common/units.h"

#include <inttypes.h>

/* The slowest step stands out if it takes this much longer than the median. */
#define SLOW_FACTOR 1.2
/* A second reason is named if it has this share of the first. */
#define SECOND_REASON_SHARE 0.33
/* A rank's steps stand out if they take this much longer than the median rank's. */
#define SLOW_RANK_FACTOR 1.05

static int compare_identities(const void *left, const void *right) {
    const struct steps_row *a = *(void *const *)left, *b = *(void *const *)right;
    return COMPARE(a->identity, b->identity);
}

static GPtrArray *rows_of_main_loop(const struct reduction *reduction) {
    GPtrArray *rows = reduction_rows(reduction, TABLE_STEPS);
    g_ptr_array_sort(rows, compare_identities);
    struct steps_row **all = (struct steps_row **)rows->pdata;
    unsigned best_first = 0, best_end = 0;
    double most_ns = -1;
    for (unsigned first = 0, end = 0; first < rows->len; first = end) {
        double time_ns = 0;
        while (end < rows->len && all[end]->identity == all[first]->identity)
            time_ns += (double)all[end++]->durations.total_ns;
        if (time_ns > most_ns) {
            most_ns = time_ns;
            best_first = first;
            best_end = end;
        }
    }
    g_ptr_array_set_size(rows, (int)best_end);
    if (best_first)
        g_ptr_array_remove_range(rows, 0, best_first);
    return rows;
}

static int compare_members(const void *left, const void *right, void *offset) {
    return COMPARE(*(const uint64_t *)(*(char *const *)left + GPOINTER_TO_SIZE(offset)),
                   *(const uint64_t *)(*(char *const *)right + GPOINTER_TO_SIZE(offset)));
}

static const struct steps_row *median_by(GPtrArray *rows, size_t offset) {
    g_ptr_array_sort_with_data(rows, compare_members, GSIZE_TO_POINTER(offset));
    return rows->pdata[rows->len / 2];
}
#define MEDIAN_ROW(rows, member) median_by(rows, offsetof(struct steps_row, member))

static const char *label_of(const struct analysis *analysis, const struct symbol *symbol) {
    const struct analysed_kernel *kernel = analysis_find_kernel(analysis, symbol->hash);
    return kernel ? kernel->label : symbol->name;
}

struct step_reason {
    double excess_ns;
    char *text;
};

static int compare_reasons(const void *left, const void *right) {
    return COMPARE(((const struct step_reason *)right)->excess_ns,
                   ((const struct step_reason *)left)->excess_ns);
}

static double excess_ns(const struct steps_row *row, uint64_t slowest_ns, uint64_t all_ns) {
    return (double)slowest_ns - ((double)all_ns - (double)slowest_ns) / (double)(row->durations.count - 1);
}

static struct step_reason kernels_reason(const struct analysis *analysis, const struct steps_row *row) {
    const struct slowest_step *slowest = &row->slowest;
    double all_ns = excess_ns(row, slowest->kernels_ns, row->kernels_ns);
    if (!slowest->kernel)
        return (struct step_reason){0};
    const char *label = label_of(analysis, slowest->kernel);
    if ((double)slowest->kernel_excess_ns < 0.8 * all_ns)
        return (struct step_reason){all_ns, g_strdup_printf("in kernels, of which %s in %s",
                                                            format_ns((double)slowest->kernel_excess_ns).text,
                                                            label)};
    return (struct step_reason){
        (double)slowest->kernel_excess_ns,
        !slowest->kernel_usual_launches ? g_strdup_printf("in %s, which most steps do not launch", label)
        : slowest->kernel_launches > slowest->kernel_usual_launches
            ? g_strdup_printf("in %s, with %" PRIu64 " launches for the usual %" PRIu64, label,
                              slowest->kernel_launches, slowest->kernel_usual_launches)
            : g_strdup_printf("in %s", label)};
}

static char *why_slowest(const struct analysis *analysis, const struct steps_row *row) {
    struct step_reason reasons[IDLE_CAUSE_COUNT + 2] = {kernels_reason(analysis, row)};
    size_t count = 1;
    double unexplained_ns = 0;
    for (enum idle_cause cause = 0; row->knows_idle && cause < IDLE_CAUSE_COUNT; cause++) {
        double more_ns = excess_ns(row, row->slowest.idle_ns[cause], row->idle_ns[cause]);
        bool has_site =
            row->slowest.site_cause == cause && 2 * (double)row->slowest.site_excess_ns >= more_ns;
        if (row->knows_causes || cause == IDLE_COPYING)
            reasons[count++] = (struct step_reason){
                more_ns, g_strjoin(" ", step_cause_phrase(cause), has_site ? row->slowest.site : NULL, NULL)};
        else
            unexplained_ns += more_ns;
    }
    reasons[count++] = (struct step_reason){unexplained_ns, g_strdup("with the GPU idle")};
    qsort(reasons, count, sizeof *reasons, compare_reasons);
    double all_ns = excess_ns(row, row->durations.max_ns, row->durations.total_ns);
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < count; i++) {
        if (i < 2 && reasons[i].excess_ns > 0.1 * all_ns &&
            reasons[i].excess_ns >= SECOND_REASON_SHARE * reasons[0].excess_ns)
            g_string_append_printf(text, "%s%s more %s", i ? ", and " : "",
                                   format_ns(reasons[i].excess_ns).text, reasons[i].text);
        g_free(reasons[i].text);
    }
    return g_string_free(text, !text->len);
}

static void describe_slowest(const struct analysis *analysis, struct steps *steps, const GPtrArray *rows) {
    EACH (const struct steps_row, row, rows) {
        if (!row->durations.count || row->durations.max_ns != steps->durations.max_ns)
            continue;
        steps->slowest.index = row->slowest.index;
        steps->slowest.start_ns = (int64_t)row->slowest.start_ns - assemble_origin_ns(analysis);
        steps->slowest.duration_ns = row->durations.max_ns;
        steps->slowest.rank = rows->len > 1 ? row->rank : TRACE_UNKNOWN;
        steps->slowest.range = row->slowest.range;
        steps->slowest.stands_out = row->durations.count > 1 &&
                                    (double)row->durations.max_ns >
                                        SLOW_FACTOR * (double)histogram_percentile_ns(&row->durations, 0.5);
        steps->slowest.why = row->durations.count > 1 ? why_slowest(analysis, row) : NULL;
        return;
    }
}

static int compare_kernels(const void *left, const void *right) {
    return COMPARE(((const struct step_kernel *)right)->time_ns, ((const struct step_kernel *)left)->time_ns);
}

static void add_kernels(const struct analysis *analysis, struct steps *steps, uint64_t identity) {
    g_autoptr(GPtrArray) rows = reduction_rows(analysis->reduction, TABLE_STEP_KERNELS);
    double count = (double)steps->durations.count;
    EACH (const struct step_kernel_row, row, rows) {
        struct step_kernel part = {analysis_find_kernel(analysis, row->symbol->hash),
                                   (double)row->launches / count, (double)row->time_ns / count};
        steps->unlisted_ns -= row->identity == identity ? (double)row->time_ns : 0;
        if (row->identity == identity && part.kernel)
            g_array_append_val(steps->kernels, part);
    }
    steps->unlisted_ns /= count;
    g_array_sort(steps->kernels, compare_kernels);
}

static int compare_means(const void *left, const void *right) {
    const struct steps_row *a = *(void *const *)left, *b = *(void *const *)right;
    int order = COMPARE(histogram_mean_ns(&a->durations), histogram_mean_ns(&b->durations));
    return order ? order : COMPARE(b->rank, a->rank);
}

static void compare_ranks(struct steps *steps, const GPtrArray *rows) {
    g_autoptr(GPtrArray) ranks = g_ptr_array_new();
    EACH (struct steps_row, row, rows)
        if (row->rank != TRACE_UNKNOWN && row->durations.count)
            g_ptr_array_add(ranks, row);
    if (ranks->len < 2)
        return;
    g_ptr_array_sort(ranks, compare_means);
    const struct steps_row *fastest = ranks->pdata[0], *median = ranks->pdata[(ranks->len - 1) / 2],
                           *slowest = ranks->pdata[ranks->len - 1];
    steps->mean_ns = (struct rank_spread){ranks->len, histogram_mean_ns(&fastest->durations),
                                          histogram_mean_ns(&median->durations),
                                          histogram_mean_ns(&slowest->durations), slowest->rank};
    steps->mean_ns.max_stands_out = steps->mean_ns.max > SLOW_RANK_FACTOR * steps->mean_ns.median;
}

static void add_steady_state(const struct analysis *analysis, struct steps *steps, GPtrArray *rows) {
    uint64_t from_ns = UINT64_MAX, to_ns = 0;
    unsigned slow_starts = 0, trends = 0;
    steps->knows_idle = steps->knows_causes = true;
    EACH (const struct steps_row, row, rows) {
        histogram_merge(&steps->durations, &row->durations);
        for (enum idle_cause cause = 0; cause < IDLE_CAUSE_COUNT; cause++)
            steps->idle_ns[cause] += row->idle_ns[cause];
        steps->unlisted_ns += (double)row->kernels_ns;
        steps->knows_idle &= row->knows_idle;
        steps->knows_causes &= row->knows_causes;
        slow_starts += steps_row_starts_slowly(row);
        trends += row->has_trend;
        from_ns = row->durations.count ? MIN(from_ns, row->steady_from_ns) : from_ns;
        to_ns = MAX(to_ns, row->steady_to_ns);
    }
    steps->steady_from_ns = (int64_t)from_ns - assemble_origin_ns(analysis);
    steps->steady_to_ns = (int64_t)to_ns - assemble_origin_ns(analysis);
    const struct steps_row *usual = MEDIAN_ROW(rows, start_up_ns);
    steps->start_up_ns = usual->start_up_ns;
    steps->start_up_compile_ns = usual->start_up_compile_ns;
    steps->start_up_dominates = 2 * slow_starts > rows->len && steps->knows_idle;
    const struct run_row *run = reduction_run(analysis->reduction);
    if (steps->start_up_dominates)
        trend_crop(&steps->trend, trends == rows->len ? &run->steady_trend : &run->trend, from_ns, to_ns);
}

void assemble_steps(struct analysis *analysis) {
    g_autoptr(GPtrArray) rows = rows_of_main_loop(analysis->reduction);
    if (!rows->len)
        return;
    struct steps *steps = analysis->steps = g_new0(struct steps, 1);
    const struct steps_row *usual = MEDIAN_ROW(rows, count);
    *steps = (struct steps){.range = usual->range,
                            .processes = rows->len,
                            .count = usual->count,
                            .warm_up = usual->warm_up,
                            .least_count = ((const struct steps_row *)rows->pdata[0])->count,
                            .most_count = ((const struct steps_row *)rows->pdata[rows->len - 1])->count,
                            .first_index = usual->first_index,
                            .kernels = g_array_new(false, false, sizeof(struct step_kernel))};
    steps->launches = MEDIAN_ROW(rows, launches)->launches;
    add_steady_state(analysis, steps, rows);
    if (!steps->durations.count) {
        g_clear_pointer(&analysis->steps, steps_free);
        return;
    }
    add_kernels(analysis, steps, usual->identity);
    compare_ranks(steps, rows);
    describe_slowest(analysis, steps, rows);
}
