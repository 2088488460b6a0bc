#include "report/analysis/counters.h"

#include "report/analysis/figures.h"

#include <fnmatch.h>
#include <string.h>

#define NO_METRIC (-1)

enum rule {
    RULE_IGNORE,    /* describes the report, not the work */
    RULE_COUNT,     /* adds up over tiles */
    RULE_ELAPSED,   /* passes on all tiles at once */
    RULE_SHARE,     /* weighted by the clocks that the hardware divided by */
    RULE_IPC,       /* a ratio of instructions to the cycles that issued any */
    RULE_FREQUENCY, /* weighted by time */
    RULE_RATE,      /* weighted by time, and adds up over tiles */
    RULE_FLAG,      /* the share of reports that have it */
};

/* The first match stands. A name is a glob, and NULL matches all. */
static const struct {
    const char *name, *unit;
    enum rule rule;
} rules[] = {
    {"CoreFrequencyChanged", NULL, RULE_FLAG},
    {"QueryBeginTime", NULL, RULE_IGNORE},
    {"GpuSliceClocksCount", NULL, RULE_ELAPSED},
    {"XVE_BUSY", NULL, RULE_SHARE},
    {"*IpcRate", NULL, RULE_IPC},
    {"Avg*", "MHz", RULE_FREQUENCY},
    {NULL, "MHz", RULE_IGNORE},
    {NULL, "(null)", RULE_IGNORE},
    {"Report*", "", RULE_IGNORE},
    {"*Query*", "", RULE_IGNORE},
    {"*Id", "", RULE_IGNORE},
    {"ContextIdValid", "", RULE_IGNORE},
    {"OverrunOccured", "", RULE_IGNORE},
    {"StreamMarker", "", RULE_IGNORE},
    {NULL, "percent", RULE_SHARE},
    {NULL, "%", RULE_SHARE},
    {NULL, "number", RULE_SHARE},
    {NULL, "GBpS", RULE_RATE},
    {NULL, "ns", RULE_ELAPSED},
    {"GpuCoreClocks", NULL, RULE_ELAPSED},
    {NULL, NULL, RULE_COUNT},
};

const struct counter_flaw counter_flaws[COUNTER_FLAW_COUNT] = {
    {"QuerySplitOccurred",
     "they were interrupted, so their counters may include other work. Profile with the GPU to yourself"},
    {"OverrunOccured", "the hardware's buffer overran, so their counters may be incomplete. Record again"},
    {"ReportCtxSwitchLost", "a context switch went unrecorded, so their counters may include other work. "
                            "Profile with the GPU to yourself"},
    {"ReportWithoutWorkload",
     "the hardware saw no work in them, so their counters may be too low. Compare with --collect stream"},
};

struct counter_plan {
    const struct recorded_group *group;
    int time, core_clocks, slice_clocks, core_mhz, slice_mhz;
    int figures[FIGURE_KIND_COUNT];
    int flaws[COUNTER_FLAW_COUNT];
    uint8_t rules[];
};

static enum rule rule_of(const char *name, const char *unit) {
    size_t i = 0;
    while ((rules[i].unit && strcmp(rules[i].unit, unit) != 0) ||
           (rules[i].name && fnmatch(rules[i].name, name, 0) != 0))
        i++;
    return rules[i].rule;
}

static int index_of(const struct recorded_group *group, const char *name) {
    for (int i = 0; i < (int)group->record.metric_count; i++)
        if (strcmp(group->metrics[i].name, name) == 0)
            return i;
    return NO_METRIC;
}

struct counter_plan *counter_plan_new(const struct recorded_group *group) {
    struct counter_plan *plan = g_malloc(sizeof *plan + group->record.metric_count);
    *plan = (struct counter_plan){group,
                                  index_of(group, "GpuTime"),
                                  index_of(group, "GpuCoreClocks"),
                                  index_of(group, "GpuSliceClocksCount"),
                                  index_of(group, "AvgGpuCoreFrequencyMHz"),
                                  index_of(group, "AvgGpuSliceFrequencyMHz")};
    for (int kind = 0; kind < FIGURE_KIND_COUNT; kind++)
        plan->figures[kind] = NO_METRIC;
    for (int flaw = 0; flaw < COUNTER_FLAW_COUNT; flaw++)
        plan->flaws[flaw] = index_of(group, counter_flaws[flaw].flag);
    for (int i = 0; i < (int)group->record.metric_count; i++) {
        plan->rules[i] = (uint8_t)rule_of(group->metrics[i].name, group->metrics[i].unit);
        for (enum figure_kind kind = 0; kind < FIGURE_KIND_COUNT; kind++)
            if (figure_is_metric(kind, group->metrics[i].name))
                plan->figures[kind] = i;
    }
    return plan;
}

static double value_at(const double *values, int index) {
    return index == NO_METRIC ? NAN : values[index];
}

static double first_known(double first, double second) {
    return isnan(first) ? second : first;
}

double counters_figure(const struct counter_plan *plan, const double *values, unsigned figure_kind) {
    return value_at(values, plan->core_clocks) == 0 ? NAN : value_at(values, plan->figures[figure_kind]);
}

unsigned counters_find_flaws(const struct counter_plan *plan, const double *values) {
    unsigned found = 0;
    for (int flaw = 0; flaw < COUNTER_FLAW_COUNT; flaw++)
        found |= value_at(values, plan->flaws[flaw]) > 0 ? 1u << flaw : 0;
    return found;
}

/* Metrics mostly come in the same order as last time, so the search starts at `*hint`. */
static struct metric_sum *find_sum(GArray **sums, const char *name, const char *unit, uint64_t source,
                                   unsigned *hint) {
    if (!*sums)
        *sums = g_array_new(false, false, sizeof(struct metric_sum));
    for (unsigned tried = 0; tried < (*sums)->len; tried++) {
        *hint = *hint < (*sums)->len ? *hint : 0;
        struct metric_sum *sum = &g_array_index(*sums, struct metric_sum, (*hint)++);
        if (sum->name == name && sum->source == source && sum->unit == unit)
            return sum;
    }
    struct metric_sum added = {name, unit, source, .min = INFINITY, .max = -INFINITY};
    *hint = g_array_append_val(*sums, added)->len;
    return &g_array_index(*sums, struct metric_sum, *hint - 1);
}

/* The driver rounds a frequency to whole megahertz; its clock count is exact. */
static double precise_value(const struct counter_plan *plan, const double *values, int index) {
    int clocks = index == plan->core_mhz    ? plan->core_clocks
                 : index == plan->slice_mhz ? plan->slice_clocks
                                            : NO_METRIC;
    return first_known(1000 * value_at(values, clocks) / value_at(values, plan->time), values[index]);
}

void counters_add(GArray **sums, const struct counter_plan *plan, const double *values,
                  enum metric_source source, unsigned tiles) {
    double time_ns = value_at(values, plan->time), core_clocks = value_at(values, plan->core_clocks);
    double clocks =
        first_known(first_known(value_at(values, plan->slice_clocks), core_clocks), first_known(time_ns, 1));
    if (clocks <= 0 || core_clocks <= 0 || time_ns <= 0)
        return;
    double part = 1.0 / tiles, duration = first_known(time_ns, clocks);
    double busy_clocks = clocks * first_known(value_at(values, plan->figures[FIGURE_ACTIVE]), 100) / 100;
    /* A metric's result is the sum of value x weight over the sum of the divisor. */
    const struct {
        double weight, divisor;
    } terms[] = {[RULE_COUNT] = {1, part},
                 [RULE_ELAPSED] = {part, part},
                 [RULE_SHARE] = {clocks, clocks},
                 [RULE_IPC] = {busy_clocks, busy_clocks},
                 [RULE_FREQUENCY] = {duration, duration},
                 [RULE_RATE] = {duration, duration * part},
                 [RULE_FLAG] = {1, 1}};
    exact_sum exact_time_ns = exact_from(first_known(time_ns, 0) * part);
    exact_sum samples = exact_from(source == METRIC_FROM_QUERY ? part : 1);
    unsigned hint = 0;
    for (int i = 0; i < (int)plan->group->record.metric_count; i++) {
        enum rule rule = plan->rules[i];
        if (rule == RULE_IGNORE || isnan(values[i]))
            continue;
        const struct trace_metric *metric = &plan->group->metrics[i];
        struct metric_sum *sum = find_sum(sums, metric->name, metric->unit, source, &hint);
        double value = precise_value(plan, values, i);
        double whole = rule == RULE_COUNT || rule == RULE_RATE ? value * tiles : value;
        sum->reports++;
        sum->numerator += exact_from(value * terms[rule].weight);
        sum->denominator += exact_from(terms[rule].divisor);
        sum->time_ns += exact_time_ns;
        sum->samples += samples;
        sum->plain += exact_from(whole);
        sum->squares += exact_from(whole * whole);
        sum->min = MIN(sum->min, whole);
        sum->max = MAX(sum->max, whole);
    }
}

static bool gives_figure(const char *name) {
    for (enum figure_kind kind = 0; kind < FIGURE_KIND_COUNT; kind++)
        if (figure_is_metric(kind, name))
            return true;
    return false;
}

void counters_merge(GArray **into, const GArray *from, bool only_figures) {
    unsigned hint = 0;
    for (unsigned i = 0; from && i < from->len; i++) {
        const struct metric_sum *more = &g_array_index(from, struct metric_sum, i);
        if (only_figures && !gives_figure(more->name))
            continue;
        struct metric_sum *sum = find_sum(into, more->name, more->unit, more->source, &hint);
        sum->reports += more->reports;
        sum->numerator += more->numerator;
        sum->denominator += more->denominator;
        sum->time_ns += more->time_ns;
        sum->samples += more->samples;
        sum->plain += more->plain;
        sum->squares += more->squares;
        sum->min = MIN(sum->min, more->min);
        sum->max = MAX(sum->max, more->max);
    }
}

void counters_merge_scaled(GArray **into, const GArray *from, uint64_t time_ns, bool only_figures) {
    g_autoptr(GArray) scaled =
        from ? g_array_append_vals(g_array_new(false, true, sizeof(struct metric_sum)), from->data, from->len)
             : NULL;
    for (unsigned i = 0; scaled && time_ns && i < scaled->len; i++) {
        struct metric_sum *sum = &g_array_index(scaled, struct metric_sum, i);
        double factor = sum->time_ns ? (double)time_ns / exact_value(sum->time_ns) : 1;
        sum->numerator = exact_from(exact_value(sum->numerator) * factor);
        sum->denominator = exact_from(exact_value(sum->denominator) * factor);
        sum->time_ns = exact_from(exact_value(sum->time_ns) * factor);
    }
    counters_merge(into, scaled, only_figures);
}

static int compare_sums(const void *left, const void *right) {
    const struct metric_sum *a = left, *b = right;
    int order = strcmp(a->name, b->name);
    order = order ? order : (a->source > b->source) - (a->source < b->source);
    return order ? order : strcmp(a->unit, b->unit);
}

void counters_sort(GArray *sums) {
    if (sums)
        g_array_sort(sums, compare_sums);
}

static struct metric metric_of(const struct metric_sum *sum, double mean_ns) {
    enum rule rule = rule_of(sum->name, sum->unit);
    double reports = (double)sum->reports, plain = exact_value(sum->plain);
    double variance = (exact_value(sum->squares) - plain * plain / reports) / (reports - 1);
    double per_ns = sum->time_ns ? exact_value(sum->numerator) / exact_value(sum->time_ns) : NAN;
    bool is_count = rule == RULE_COUNT || rule == RULE_ELAPSED;
    struct metric metric = {
        .name = sum->name,
        .unit = rule == RULE_FLAG ? "share" : sum->unit,
        .value = sum->denominator ? exact_value(sum->numerator) / exact_value(sum->denominator) : NAN,
        .per_ns = is_count ? per_ns : NAN,
        .min = sum->min,
        .max = sum->max,
        .deviation = sum->reports < 2       ? NAN
                     : sum->min == sum->max ? 0
                                            : sqrt(fmax(variance, 0)),
        .source = sum->source == METRIC_FROM_QUERY ? METRIC_FROM_QUERY : METRIC_FROM_STREAM,
        .samples = count_from(exact_value(sum->samples))};
    if (is_count && metric.source == METRIC_FROM_STREAM) {
        /* A row is a slice of a launch, and the spread of slices says nothing about launches. */
        metric.value = per_ns * mean_ns;
        metric.min = metric.max = metric.deviation = NAN;
    }
    return metric;
}

void counters_finish(struct tally *tally) {
    g_autoptr(GArray) sums = g_steal_pointer(&tally->sums);
    if (!sums)
        return;
    counters_sort(sums);
    tally->metrics = g_new(struct metric, sums->len);
    for (unsigned i = 0; i < sums->len; i++) {
        const struct metric_sum *sum = &g_array_index(sums, struct metric_sum, i);
        if (i == 0 || sum[-1].name != sum->name)
            tally->metrics[tally->metric_count++] = metric_of(sum, tally_mean_ns(tally));
    }
}
