#include "report/diff/details.h"

#include "report/model/figures.h"

#include <math.h>

/* The smallest changes of a percentage that are called. */
#define COUNTER_FLOOR_POINTS 1
#define STALL_FLOOR_POINTS 3

/* The clock explains a change if no more than this share of it is left when time is counted in cycles. */
#define UNEXPLAINED_SHARE 0.25

static bool more_is_better(const char *name) {
    static const char *const words[] = {"ACTIVE",      "Active", "BUSY",     "OCCUPANCY",
                                        "UTILIZATION", "_HIT",   "Frequency"};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        if (strstr(name, words[i]))
            return true;
    return false;
}

static struct change judge_above(double before, double after, double noise, double least, bool rise_is_good) {
    return change_judge(before, after, fmax(noise, fmax(least, CHANGE_FLOOR_SHARE * fabs(before))),
                        rise_is_good);
}

struct estimate estimate_of_metric(const struct launch_stats *stats, const struct metric *metric) {
    if (!metric)
        return (struct estimate){NAN};
    if (metric->source == METRIC_FROM_STREAM && isnan(metric->deviation) && stats->timed_ns) {
        /* A streamed count is a rate times the mean duration, so it varies at least as durations do. */
        struct estimate time = estimate_of_launches(stats);
        double scale = metric->value / time.mean;
        return (struct estimate){metric->value, fmin(time.count, (double)metric->samples),
                                 scale * time.deviation, scale * time.bulk_deviation};
    }
    return (struct estimate){metric->value, (double)metric->samples, metric->deviation, metric->deviation};
}

struct change metric_judge(const struct metric *like, double before, double after, double noise) {
    bool is_percent = like && g_strcmp0(like->unit, "percent") == 0;
    return judge_above(before, after, noise, is_percent ? COUNTER_FLOOR_POINTS : 0,
                       like && more_is_better(like->name));
}

static bool is_headline(const char *name) {
    for (enum figure_kind kind = 0; kind < FIGURE_KIND_COUNT; kind++)
        if (figure_is_metric(kind, name))
            return true;
    return false;
}

static void compare_counters(GArray *details, const struct launch_stats *before,
                             const struct launch_stats *after, double risk) {
    for (size_t i = 0; i < after->metric_count; i++) {
        const struct metric *second = &after->metrics[i], *first = launch_stats_metric(before, second->name);
        if (!first)
            continue;
        struct estimate was = estimate_of_metric(before, first), is = estimate_of_metric(after, second);
        double noise = estimate_noise(was, is, risk / (double)after->metric_count);
        struct detail detail = {second->name, second->unit, metric_judge(second, was.mean, is.mean, noise),
                                is_headline(second->name)};
        g_array_append_val(details, detail);
    }
}

static struct estimate estimate_share(const struct stall_counts *counts, enum stall_reason reason) {
    double samples = (double)stall_counts_total(counts), share = (double)counts->of[reason] / samples;
    return (struct estimate){100 * share, samples, samples > 1 ? 100 * sqrt(share * (1 - share)) : NAN, 0};
}

/* Shares, not counts: equal runs can differ by a quarter in how many samples they get. */
static void compare_stalls(GArray *details, const struct stall_counts *before,
                           const struct stall_counts *after, double risk) {
    if (stall_counts_total(before) == 0 || stall_counts_total(after) == 0)
        return;
    for (enum stall_reason reason = 0; reason < STALL_REASON_COUNT; reason++) {
        struct estimate was = estimate_share(before, reason), is = estimate_share(after, reason);
        double noise = estimate_noise(was, is, risk / STALL_REASON_COUNT);
        struct detail detail = {
            stall_reason_names[reason], "percent",
            judge_above(was.mean, is.mean, noise, STALL_FLOOR_POINTS, reason == STALL_ACTIVE)};
        if (before->of[reason] || after->of[reason])
            g_array_append_val(details, detail);
    }
}

/* Of the binary that took the most time. */
static void compare_properties(GArray *details, const struct analysed_kernel *before,
                               const struct analysed_kernel *after) {
    const struct trace_kernel *first =
        &((const struct analysed_variant *)before->variants->pdata[0])->properties;
    const struct trace_kernel *second =
        &((const struct analysed_variant *)after->variants->pdata[0])->properties;
    const struct {
        const char *name, *unit;
        uint64_t before, after;
    } properties[] = {
        {"simd", "", first->simd, second->simd},
        {"registers", "", first->registers, second->registers},
        {"slm_bytes", "bytes", first->slm_bytes, second->slm_bytes},
        {"spill_bytes", "bytes", first->spill_bytes, second->spill_bytes},
        {"private_bytes", "bytes", first->private_bytes, second->private_bytes},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(properties); i++) {
        struct detail detail = {
            properties[i].name, properties[i].unit,
            change_judge((double)properties[i].before, (double)properties[i].after, 0, i == 0)};
        if (properties[i].before != TRACE_UNKNOWN && properties[i].after != TRACE_UNKNOWN)
            g_array_append_val(details, detail);
    }
}

double clock_factor(const struct kernel_diff *entry) {
    return change_is_called(&entry->clock_mhz) ? entry->clock_mhz.before / entry->clock_mhz.after : 1;
}

bool clock_explains(const struct change *time, double expected) {
    return change_is_called(time) &&
           fabs(time->after - expected) <= UNEXPLAINED_SHARE * fabs(time->after - time->before);
}

void details_compare(struct kernel_diff *entry, double risk) {
    const struct launch_stats *before = &entry->before->stats, *after = &entry->after->stats;
    compare_counters(entry->counters, before, after, risk);
    compare_stalls(entry->stalls, &before->stalls, &after->stalls, risk);
    compare_properties(entry->properties, entry->before, entry->after);
    double before_mhz = figure_of(before, FIGURE_CLOCK_MHZ).value;
    entry->clock_mhz = change_judge(before_mhz, figure_of(after, FIGURE_CLOCK_MHZ).value,
                                    CHANGE_FLOOR_SHARE * before_mhz, true);
    entry->clock_explains = clock_explains(&entry->time, entry->time.before * clock_factor(entry));
}
