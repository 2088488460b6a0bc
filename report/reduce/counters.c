#include "report/reduce/counters.h"

#include "report/model/figures.h"

#include <fnmatch.h>
#include <string.h>

#define NO_METRIC (-1)

enum metric_rule {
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
    enum metric_rule rule;
} rules[] = {
    {"CoreFrequencyChanged", NULL, RULE_FLAG},
    {"QueryBeginTime", NULL, RULE_IGNORE},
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
    {NULL, NULL, RULE_COUNT},
};

/* The flags by which the driver marks a query as wrong or as doubtful. */
static const char *const flaw_names[] = {"ReportError",
                                         "ReportLost",
                                         "ReportInconsistent",
                                         "ReportContextMismatch",
                                         "ReportQueryModeMismatch",
                                         "QuerySplitOccurred",
                                         "OverrunOccured",
                                         "ReportCtxSwitchLost",
                                         "ReportWithoutWorkload"};

struct counter_plan {
    const struct recorded_group *group;
    int time, core_clocks, slice_clocks, core_mhz, slice_mhz, momentary_mhz, clock_changed;
    int figures[FIGURE_KIND_COUNT];
    int flaws[G_N_ELEMENTS(flaw_names)];
    uint8_t rules[];
};

static enum metric_rule rule_of(const char *name, const char *unit) {
    if (known_metric_has_name(KNOWN_CORE_CLOCKS, name) || known_metric_has_name(KNOWN_SLICE_CLOCKS, name))
        return RULE_ELAPSED;
    if (known_metric_has_name(KNOWN_XVE_BUSY, name))
        return RULE_SHARE;
    size_t i = 0;
    while ((rules[i].unit && strcmp(rules[i].unit, unit) != 0) ||
           (rules[i].name && fnmatch(rules[i].name, name, 0) != 0))
        i++;
    return rules[i].rule;
}

bool counters_is_count(const char *name, const char *unit) {
    enum metric_rule rule = rule_of(name, unit);
    return rule == RULE_COUNT || rule == RULE_ELAPSED;
}

bool counters_is_flag(const char *name, const char *unit) {
    return rule_of(name, unit) == RULE_FLAG;
}

bool counters_unit_is_percent(const char *unit) {
    return strcmp(unit, "percent") == 0 || strcmp(unit, "%") == 0;
}

static int index_of(const struct recorded_group *group, const char *name) {
    for (int i = 0; i < (int)group->record.metric_count; i++)
        if (strcmp(group->metrics[i].name, name) == 0)
            return i;
    return NO_METRIC;
}

static int index_of_known(const struct recorded_group *group, enum known_metric known) {
    for (int i = 0; i < (int)group->record.metric_count; i++)
        if (known_metric_has_name(known, group->metrics[i].name))
            return i;
    return NO_METRIC;
}

struct counter_plan *counter_plan_new(const struct recorded_group *group) {
    struct counter_plan *plan = g_malloc(sizeof *plan + group->record.metric_count);
    *plan = (struct counter_plan){group,
                                  index_of(group, "GpuTime"),
                                  index_of_known(group, KNOWN_CORE_CLOCKS),
                                  index_of_known(group, KNOWN_SLICE_CLOCKS),
                                  index_of_known(group, KNOWN_CORE_MHZ),
                                  index_of_known(group, KNOWN_SLICE_MHZ),
                                  index_of(group, "CoreFrequencyMHz"),
                                  index_of(group, "CoreFrequencyChanged")};
    for (int kind = 0; kind < FIGURE_KIND_COUNT; kind++)
        plan->figures[kind] = NO_METRIC;
    for (size_t flaw = 0; flaw < G_N_ELEMENTS(flaw_names); flaw++)
        plan->flaws[flaw] = index_of(group, flaw_names[flaw]);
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

struct counter_sample counters_describe(const struct counter_plan *plan, const double *values) {
    struct counter_sample sample = {value_at(values, plan->time), value_at(values, plan->core_clocks),
                                    value_at(values, plan->figures[FIGURE_ACTIVE]),
                                    value_at(values, plan->figures[FIGURE_STALL]),
                                    value_at(values, plan->figures[FIGURE_OCCUPANCY])};
    for (size_t flaw = 0; flaw < G_N_ELEMENTS(flaw_names); flaw++)
        sample.flagged |= value_at(values, plan->flaws[flaw]) > 0;
    return sample;
}

/* The share of a query's clocks that passed during its launch. The clock may run at another speed while the
 * tile is idle, so the query's own reading of it is used, unless that changed or leaves no plausible rest. */
static double share_of_clocks(const struct counter_plan *plan, const double *values, double launch_ns) {
    double by_time = launch_ns / values[plan->time];
    double by_clock =
        launch_ns * value_at(values, plan->momentary_mhz) / 1000 / value_at(values, plan->core_clocks);
    bool is_plausible = by_clock > 0 && by_clock <= 1 && 1 - by_clock <= 2 * (1 - by_time);
    return is_plausible && !(value_at(values, plan->clock_changed) > 0) ? by_clock : by_time;
}

void counters_remove_idle(const struct counter_plan *plan, double *values, uint64_t launch_ns) {
    if (!(value_at(values, plan->time) > (double)launch_ns))
        return;
    double time_share = (double)launch_ns / values[plan->time];
    double clock_share = share_of_clocks(plan, values, (double)launch_ns);
    for (int i = 0; i < (int)plan->group->record.metric_count; i++) {
        if (i == plan->time)
            values[i] = (double)launch_ns;
        else if (i == plan->core_clocks || i == plan->slice_clocks)
            values[i] *= clock_share;
        else if (plan->rules[i] == RULE_RATE)
            values[i] /= time_share;
        else if (plan->rules[i] == RULE_SHARE && counters_unit_is_percent(plan->group->metrics[i].unit))
            /* What was busy throughout, such as the command streamer, stays so. */
            values[i] = values[i] < 100 ? fmin(values[i] / clock_share, 100) : values[i];
    }
}

/* Metrics mostly come in the same order as last time, so the search starts at `*hint`. */
const struct metric_sum *counters_find(const GArray *sums, const struct metric_sum *like,
                                       enum metric_source source, unsigned *hint) {
    for (unsigned tried = 0; sums && tried < sums->len; tried++) {
        *hint = *hint < sums->len ? *hint : 0;
        const struct metric_sum *sum = &g_array_index(sums, struct metric_sum, (*hint)++);
        if (sum->name == like->name && sum->source == source && sum->unit == like->unit)
            return sum;
    }
    return NULL;
}

static struct metric_sum *find_or_add(GArray **sums, const char *name, const char *unit,
                                      enum metric_source source, unsigned *hint) {
    struct metric_sum like;
    like.name = name;
    like.unit = unit;
    struct metric_sum *sum = (struct metric_sum *)counters_find(*sums, &like, source, hint);
    if (sum)
        return sum;
    if (!*sums)
        *sums = g_array_new(false, false, sizeof like);
    like = (struct metric_sum){name, unit, source, .min = INFINITY, .max = -INFINITY};
    *hint = g_array_append_val(*sums, like)->len;
    return &g_array_index(*sums, struct metric_sum, *hint - 1);
}

/* The driver rounds a frequency to whole megahertz; its clock count is exact. */
static double precise_value(const struct counter_plan *plan, const double *values, int index) {
    int clocks = index == plan->core_mhz    ? plan->core_clocks
                 : index == plan->slice_mhz ? plan->slice_clocks
                                            : NO_METRIC;
    return first_known(1000 * value_at(values, clocks) / value_at(values, plan->time), values[index]);
}

double counters_add(GArray **sums, const struct counter_plan *plan, const double *values,
                    enum metric_source source, unsigned tiles, uint64_t duration_ns) {
    double duration = first_known(value_at(values, plan->time), (double)duration_ns), part = 1.0 / tiles;
    double clocks = first_known(
        first_known(value_at(values, plan->slice_clocks), value_at(values, plan->core_clocks)), duration);
    if (clocks <= 0 || duration <= 0)
        return 0;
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
    exact_sum exact_time_ns = exact_from(duration * part);
    exact_sum samples = exact_from(source == METRIC_FROM_QUERY ? part : 1);
    unsigned hint = 0;
    for (int i = 0; i < (int)plan->group->record.metric_count; i++) {
        enum metric_rule rule = plan->rules[i];
        if (rule == RULE_IGNORE || isnan(values[i]))
            continue;
        const struct trace_metric *metric = &plan->group->metrics[i];
        struct metric_sum *sum = find_or_add(sums, metric->name, metric->unit, source, &hint);
        double value = precise_value(plan, values, i);
        double whole = rule == RULE_COUNT || rule == RULE_RATE ? value * tiles : value;
        double level = rule == RULE_COUNT || rule == RULE_ELAPSED ? whole / duration : whole;
        sum->reports++;
        sum->numerator += exact_from(value * terms[rule].weight);
        sum->denominator += exact_from(terms[rule].divisor);
        sum->time_ns += exact_time_ns;
        sum->samples += samples;
        sum->plain += exact_from(whole);
        sum->squares += exact_from(whole * whole);
        sum->min = MIN(sum->min, whole);
        sum->max = MAX(sum->max, whole);
        sum->level += exact_from(level * duration * part);
        sum->scatter += exact_from(level * level * duration * part);
    }
    return duration * part;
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
        struct metric_sum *sum =
            find_or_add(into, more->name, more->unit,
                        more->source == METRIC_FROM_QUERY ? METRIC_FROM_QUERY : METRIC_FROM_STREAM, &hint);
        sum->reports += more->reports;
        sum->numerator += more->numerator;
        sum->denominator += more->denominator;
        sum->time_ns += more->time_ns;
        sum->samples += more->samples;
        sum->plain += more->plain;
        sum->squares += more->squares;
        sum->min = MIN(sum->min, more->min);
        sum->max = MAX(sum->max, more->max);
        sum->level += more->level;
        sum->scatter += more->scatter;
        sum->variance += more->variance;
        sum->doubt += more->doubt;
        sum->launches += more->launches;
    }
}

static void scale(exact_sum *sum, double factor) {
    *sum = exact_from(exact_value(*sum) * factor);
}

static double mean_of(exact_sum weighted, const struct metric_sum *sum) {
    return exact_value(weighted) / exact_value(sum->time_ns);
}

static double variance_of_levels(const struct metric_sum *sum, const GArray *earlier, double launches,
                                 unsigned *hint) {
    double mean = mean_of(sum->level, sum);
    double variance = fmax(mean_of(sum->scatter, sum) - mean * mean, 0) * launches / fmax(launches - 1, 1);
    const struct metric_sum *before = counters_find(earlier, sum, sum->source, hint);
    before = before ? before : counters_find(earlier, sum, !sum->source, hint);
    if (!before)
        return variance;
    double change = mean - mean_of(before->level, before);
    return fmax(variance, change * change / 2);
}

/* The error of the mean is that of the samples against the launches without one, times the share of those. */
void counters_weigh(GArray *sums, const GArray *earlier, double sampled_ns, double launches, double time_ns) {
    double missed_ns = fmax(time_ns - sampled_ns, 0),
           missed_launches = fmax(launches * missed_ns / sampled_ns, 1);
    double doubt = pow(missed_ns / 1000, 2) * (1 / launches + 1 / missed_launches);
    unsigned hint = 0;
    for (unsigned i = 0; i < sums->len; i++) {
        struct metric_sum *sum = &g_array_index(sums, struct metric_sum, i);
        double share = exact_value(sum->time_ns) / sampled_ns;
        double variance = variance_of_levels(sum, earlier, launches, &hint);
        sum->scatter = exact_from(variance * time_ns * share);
        sum->variance = exact_from(variance * doubt * share);
        sum->doubt = exact_from(doubt * share);
        sum->launches = exact_from(launches * share);
        scale(&sum->numerator, time_ns / sampled_ns);
        scale(&sum->denominator, time_ns / sampled_ns);
        scale(&sum->time_ns, time_ns / sampled_ns);
        scale(&sum->level, time_ns / sampled_ns);
    }
}

static int compare_sums(const void *left, const void *right) {
    const struct metric_sum *a = left, *b = right;
    int order = strcmp(a->name, b->name);
    order = order ? order : strcmp(a->unit, b->unit);
    return order ? order : (a->source > b->source) - (a->source < b->source);
}

void counters_sort(GArray *sums) {
    if (sums)
        g_array_sort(sums, compare_sums);
}
