/* Turns the samples of strata into the metrics of a set of launches. */
#include "report/model/figures.h"
#include "report/reduce/validity.h"

#include <string.h>

#define NS_PER_US 1e3
/* Weighing rounds each sum, by far less than this share. */
#define ROUNDING 1e-6

/* One metric's samples in one stratum, from both sources. */
struct pooled_samples {
    double time_ns, level, scatter, variance, doubt, launches;
};

static struct pooled_samples pool(const struct metric_sum *const sums[METRIC_SOURCE_COUNT]) {
    struct pooled_samples pooled = {0};
    for (int source = 0; source < METRIC_SOURCE_COUNT; source++) {
        if (!sums[source])
            continue;
        pooled.time_ns += exact_value(sums[source]->time_ns);
        pooled.level += exact_value(sums[source]->level);
        pooled.scatter += exact_value(sums[source]->scatter);
        pooled.variance += exact_value(sums[source]->variance);
        pooled.doubt += exact_value(sums[source]->doubt);
        pooled.launches += exact_value(sums[source]->launches);
    }
    return pooled;
}

/* Launches that the samples were not weighed for, as in a neighbouring class or another rank, add doubt. */
static double foreign_doubt(const struct pooled_samples *pooled, double time_ns) {
    return pow(fmax(time_ns - pooled->time_ns, 0) / NS_PER_US, 2) / fmax(pooled->launches, 1);
}

/* Samples of several groups or tiles may each have been weighed for the same launches. */
static double own_weight(const struct pooled_samples *pooled, double time_ns) {
    return pow(fmin(time_ns / pooled->time_ns, 1), 2);
}

static double doubt_for(const struct pooled_samples *pooled, double time_ns) {
    return pooled->doubt * own_weight(pooled, time_ns) + foreign_doubt(pooled, time_ns);
}

double counters_independent_samples(const struct metric_sum *const sums[METRIC_SOURCE_COUNT],
                                    double time_ns) {
    struct pooled_samples pooled = pool(sums);
    return pow(time_ns / NS_PER_US, 2) / doubt_for(&pooled, time_ns);
}

double counters_sampled_launches(const struct metric_sum *const sums[METRIC_SOURCE_COUNT]) {
    return pool(sums).launches;
}

double counters_mean_level(const struct metric_sum *const sums[METRIC_SOURCE_COUNT]) {
    struct pooled_samples pooled = pool(sums);
    return pooled.level / pooled.time_ns;
}

static double variance_of(const struct pooled_samples *pooled, const struct metric_population *population) {
    double time_ns = population->time_ns;
    if (population->is_whole || !(pooled->time_ns > 0))
        return 0;
    return fmax(pooled->variance * own_weight(pooled, time_ns) +
                    pooled->scatter / pooled->time_ns * foreign_doubt(pooled, time_ns),
                pow(population->least_deviation, 2) * doubt_for(pooled, time_ns));
}

static struct metric_estimate *find_estimate(GArray **estimates, const char *name, const char *unit) {
    if (!*estimates)
        *estimates = g_array_new(false, false, sizeof(struct metric_estimate));
    struct metric_estimate *all = (struct metric_estimate *)(*estimates)->data;
    unsigned low = 0, high = (*estimates)->len;
    while (low < high) {
        unsigned middle = low + (high - low) / 2;
        int order = strcmp(all[middle].name, name);
        order = order ? order : strcmp(all[middle].unit, unit);
        if (order == 0)
            return &all[middle];
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    struct metric_estimate added = {name, unit};
    for (int source = 0; source < METRIC_SOURCE_COUNT; source++)
        added.from[source] = (struct metric_origin){.min = NAN, .max = NAN};
    return &g_array_index(g_array_insert_val(*estimates, low, added), struct metric_estimate, low);
}

static void merge_origin(struct metric_origin *into, const struct metric_origin *from) {
    into->time_ns += from->time_ns;
    into->reports += from->reports;
    into->samples += from->samples;
    into->plain += from->plain;
    into->squares += from->squares;
    into->min = fmin(into->min, from->min);
    into->max = fmax(into->max, from->max);
}

void counters_merge_estimates(GArray **into, const GArray *from) {
    for (unsigned i = 0; from && i < from->len; i++) {
        const struct metric_estimate *more = &g_array_index(from, struct metric_estimate, i);
        struct metric_estimate *estimate = find_estimate(into, more->name, more->unit);
        estimate->numerator += more->numerator;
        estimate->denominator += more->denominator;
        estimate->level += more->level;
        estimate->variance += more->variance;
        estimate->distant_ns += more->distant_ns;
        estimate->unreached_ns += more->unreached_ns;
        estimate->lacks_launches |= more->lacks_launches;
        for (int source = 0; source < METRIC_SOURCE_COUNT; source++)
            merge_origin(&estimate->from[source], &more->from[source]);
    }
}

/* A query has the count of a whole launch. A row is a slice of one, and gives only a rate. */
static void add_count(struct metric_estimate *estimate, const struct metric_sum *sum, double scale,
                      const struct metric_population *population) {
    double total = exact_value(sum->numerator) * scale, launches = exact_value(sum->denominator) * scale;
    bool is_query = sum->source == METRIC_FROM_QUERY;
    estimate->level += exact_from(total);
    if (population->launches > 0 && sum->time_ns) {
        double queried = launches;
        launches = population->launches * scale * exact_value(sum->time_ns) / population->time_ns;
        total *= is_query && !population->has_other_sizes ? launches / queried : 1;
    } else if (!is_query) {
        return;
    }
    estimate->numerator += exact_from(total);
    estimate->denominator += exact_from(launches);
}

void counters_estimate(GArray **estimates, const struct metric_sum *const sums[METRIC_SOURCE_COUNT],
                       const struct metric_population *population) {
    const struct metric_sum *any =
        sums[METRIC_FROM_QUERY] ? sums[METRIC_FROM_QUERY] : sums[METRIC_FROM_STREAM];
    struct metric_estimate *estimate = find_estimate(estimates, any->name, any->unit);
    const struct pooled_samples pooled = pool(sums);
    double scale = pooled.time_ns > 0 ? population->time_ns / pooled.time_ns : 1;
    bool is_count = counters_is_count(any->name, any->unit);
    estimate->variance += exact_from(variance_of(&pooled, population));
    estimate->distant_ns += exact_from(population->distant_ns);
    estimate->unreached_ns += exact_from(population->unreached_ns);
    estimate->lacks_launches |= population->is_whole && (!population->launches || !(pooled.time_ns > 0));
    for (int source = 0; source < METRIC_SOURCE_COUNT; source++) {
        const struct metric_sum *sum = sums[source];
        if (!sum)
            continue;
        merge_origin(&estimate->from[source],
                     &(struct metric_origin){exact_from(exact_value(sum->time_ns) * scale), sum->reports,
                                             sum->samples, sum->plain, sum->squares, sum->min, sum->max});
        if (is_count) {
            add_count(estimate, sum, scale, population);
        } else {
            estimate->numerator += exact_from(exact_value(sum->numerator) * scale);
            estimate->denominator += exact_from(exact_value(sum->denominator) * scale);
        }
    }
}

static double deviation_of(const struct metric_origin *origin) {
    double reports = (double)origin->reports, plain = exact_value(origin->plain);
    double variance = (exact_value(origin->squares) - plain * plain / reports) / (reports - 1);
    return origin->reports < 2 ? NAN : origin->min == origin->max ? 0 : sqrt(fmax(variance, 0));
}

static double share_of(double part_ns, double whole_ns) {
    return part_ns >= whole_ns * (1 - ROUNDING) ? 1 : part_ns / whole_ns;
}

static struct metric metric_of(const struct metric_estimate *estimate, double total_ns) {
    const struct metric_origin *queries = &estimate->from[METRIC_FROM_QUERY],
                               *rows = &estimate->from[METRIC_FROM_STREAM];
    double time_ns = exact_value(queries->time_ns + rows->time_ns);
    bool is_count = counters_is_count(estimate->name, estimate->unit);
    bool is_flag = counters_is_flag(estimate->name, estimate->unit);
    bool is_streamed = rows->time_ns > queries->time_ns || !queries->reports;
    struct metric metric = {
        .name = estimate->name,
        .unit = is_flag ? "share" : estimate->unit,
        .value = estimate->denominator ? exact_value(estimate->numerator) / exact_value(estimate->denominator)
                                       : NAN,
        .per_ns = is_count && time_ns > 0 ? exact_value(estimate->level) / time_ns : NAN,
        .min = fmin(queries->min, rows->min),
        .max = fmax(queries->max, rows->max),
        .deviation = deviation_of(is_streamed ? rows : queries),
        .source = is_streamed ? METRIC_FROM_STREAM : METRIC_FROM_QUERY,
        .queries = count_from(exact_value(queries->samples)),
        .rows = count_from(exact_value(rows->samples)),
        .coverage = estimate->lacks_launches
                        ? NAN
                        : share_of(fmax(time_ns - exact_value(estimate->unreached_ns), 0), total_ns),
        .error = is_flag || !(time_ns > 0) ? 0 : sqrt(exact_value(estimate->variance)) * NS_PER_US / time_ns,
        .is_early = 2 * exact_value(estimate->distant_ns) > time_ns};
    metric.samples = metric.queries + metric.rows;
    if (is_count) {
        /* The spread of rows, which are slices of launches, says nothing about launches. */
        metric.min = is_streamed ? NAN : queries->min;
        metric.max = is_streamed ? NAN : queries->max;
        metric.deviation = is_streamed ? NAN : metric.deviation;
    }
    if (metric.min == metric.max && fabs(metric.value - metric.min) < ROUNDING * metric.min)
        metric.value = metric.min;
    return metric;
}

/* Reads and writes together may be known well where the smaller of the two is not. */
static void judge_traffic(struct launch_stats *stats) {
    const struct metric *read = figure_metric(stats, FIGURE_READ_GBPS),
                        *written = figure_metric(stats, FIGURE_WRITE_GBPS);
    if (!read || !written)
        return;
    struct figure traffic = {read->per_ns + written->per_ns,
                             read->source == METRIC_FROM_STREAM || written->source == METRIC_FROM_STREAM,
                             fmin(read->coverage, written->coverage), read->error + written->error};
    if (validity_of_traffic(traffic.value, traffic.error, traffic.coverage)) {
        stats->traffic = traffic;
        stats->has_traffic = true;
    } else {
        stats->lacks_figures = true;
        stats->samples_disagree |= validity_of_traffic(traffic.value, 0, traffic.coverage);
    }
}

static bool is_any_figure(const char *name, enum figure_kind first, enum figure_kind last) {
    for (enum figure_kind kind = first; kind <= last; kind++)
        if (figure_is_metric(kind, name))
            return true;
    return false;
}

static void withhold_doubtful(struct launch_stats *stats) {
    /* Which pipe is the busiest is not known if one of them is missing. */
    bool lacks_pipe = false;
    for (size_t i = 0; i < stats->metric_count; i++)
        lacks_pipe |= !validity_of_metric(&stats->metrics[i]) &&
                      is_any_figure(stats->metrics[i].name, FIGURE_ALU0, FIGURE_XMX);
    for (size_t i = 0; i < stats->metric_count; i++) {
        stats->samples = MAX(stats->samples, stats->metrics[i].samples);
        stats->coverage = fmax(stats->coverage, stats->metrics[i].coverage);
    }
    size_t kept = 0;
    for (size_t i = 0; i < stats->metric_count; i++) {
        const struct metric *metric = &stats->metrics[i];
        if (validity_of_metric(metric) &&
            !(lacks_pipe && is_any_figure(metric->name, FIGURE_ALU0, FIGURE_XMX)))
            stats->metrics[kept++] = *metric;
        else if (is_any_figure(metric->name, FIGURE_ACTIVE, FIGURE_XMX) ||
                 figure_is_metric(FIGURE_CLOCK_MHZ, metric->name))
            stats->lacks_figures = stats->samples_disagree = true;
    }
    stats->metric_count = kept;
}

void counters_reduce(struct launch_stats *stats, struct strata *strata) {
    strata_estimate(strata, &stats->estimates);
    for (unsigned i = 0; i < strata->sorted; i++)
        stats->estimated_ns += g_array_index(strata->list, struct stratum, i).time_ns;
    strata_clear(strata);
}

void counters_finish(struct launch_stats *stats) {
    counters_reduce(stats, &stats->strata);
    g_autoptr(GArray) estimates = g_steal_pointer(&stats->estimates);
    if (!estimates)
        return;
    stats->metrics = g_new(struct metric, estimates->len);
    for (unsigned i = 0; i < estimates->len; i++) {
        const struct metric_estimate *estimate = &g_array_index(estimates, struct metric_estimate, i);
        if (i == 0 || estimate[-1].name != estimate->name)
            stats->metrics[stats->metric_count++] =
                metric_of(estimate, (double)MAX(stats->timed_ns, stats->estimated_ns));
    }
    judge_traffic(stats);
    withhold_doubtful(stats);
}
