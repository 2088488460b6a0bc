#include "report/reduce/launch_stats.h"

#include "report/reduce/validity.h"

#include <stdlib.h>
#include <string.h>

const char *const stall_reason_names[STALL_REASON_COUNT] = {
    "Active",    "PSDepStall", "ControlStall", "PipeStall",       "SendStall",
    "DistStall", "SbidStall",  "SyncStall",    "InstrFetchStall", "OtherStall"};

const char *const sample_fault_names[SAMPLE_FAULT_COUNT] = {"valid",  "impossible", "flagged", "mistimed",
                                                            "shared", "unchecked",  "wrapped"};

uint64_t stall_counts_total(const struct stall_counts *counts) {
    uint64_t total = 0;
    for (int reason = 0; reason < STALL_REASON_COUNT; reason++)
        total += counts->of[reason];
    return total;
}

void stall_counts_add(struct stall_counts *into, const struct stall_counts *from) {
    for (int reason = 0; reason < STALL_REASON_COUNT; reason++)
        into->of[reason] += from->of[reason];
}

static int compare_name_with_metric(const void *name, const void *metric) {
    return strcmp(name, ((const struct metric *)metric)->name);
}

const struct metric *launch_stats_metric(const struct launch_stats *stats, const char *name) {
    return !stats->metric_count ? NULL
                                : bsearch(name, stats->metrics, stats->metric_count, sizeof *stats->metrics,
                                          compare_name_with_metric);
}

double launch_stats_mean_ns(const struct launch_stats *stats) {
    if (stats->timed_by_rule && stats->launches - stats->unfinished > stats->timed)
        return (double)launch_stats_scaled_ns(stats) / (double)(stats->launches - stats->unfinished);
    return stats->timed ? (double)stats->timed_ns / (double)stats->timed : NAN;
}

double launch_stats_gbps(const struct launch_stats *stats) {
    return stats->bytes && stats->total_ns ? (double)stats->bytes / (double)stats->total_ns : NAN;
}

double launch_stats_energy_j(const struct launch_stats *stats) {
    if (!stats->energy_covered_ns)
        return NAN;
    return (double)stats->energy_nj / (double)stats->energy_covered_ns * (double)stats->total_ns / 1e9;
}

double launch_stats_sensor_mhz(const struct launch_stats *stats) {
    return stats->clock_covered_ns ? 1000 * (double)stats->clock_mhz_us / (double)stats->clock_covered_ns
                                   : NAN;
}

const char *throttle_reason_name(unsigned bit) {
    static const char *const names[] = {"power",        "burst power",    "current",        "thermal",
                                        "power supply", "software range", "hardware range", "voltage",
                                        "thermal",      "power"};
    return bit < G_N_ELEMENTS(names) ? names[bit] : NULL;
}

uint64_t launch_stats_scaled_ns(const struct launch_stats *stats) {
    uint64_t finished = stats->launches - stats->unfinished;
    if (!stats->timed || finished <= stats->timed)
        return stats->timed_ns;
    bool has_random = stats->timed_by_rule < stats->timed && stats->timed_by_rule_ns <= stats->timed_ns;
    uint64_t count = stats->timed - (has_random ? stats->timed_by_rule : 0);
    uint64_t time_ns = stats->timed_ns - (has_random ? stats->timed_by_rule_ns : 0);
    return stats->timed_ns +
           (uint64_t)(((unsigned __int128)time_ns * (finished - stats->timed) + count / 2) / count);
}

void launch_stats_merge_counts(struct launch_stats *into, const struct launch_stats *from) {
    if (from->timed)
        into->min_ns = into->timed ? MIN(into->min_ns, from->min_ns) : from->min_ns;
    if (from->delayed)
        into->min_delay_ns = into->delayed ? MIN(into->min_delay_ns, from->min_delay_ns) : from->min_delay_ns;
    into->max_ns = MAX(into->max_ns, from->max_ns);
    into->max_delay_ns = MAX(into->max_delay_ns, from->max_delay_ns);
    into->launches += from->launches;
    into->timed += from->timed;
    into->unfinished += from->unfinished;
    into->timed_ns += from->timed_ns;
    into->timed_by_rule += from->timed_by_rule;
    into->timed_by_rule_ns += from->timed_by_rule_ns;
    into->bytes += from->bytes;
    into->queried += from->queried;
    into->queried_ns += from->queried_ns;
    into->delayed += from->delayed;
    into->delay_ns += from->delay_ns;
    stall_counts_add(&into->stalls, &from->stalls);
    into->energy_covered_ns += from->energy_covered_ns;
    into->energy_nj += from->energy_nj;
    into->throttle_covered_ns += from->throttle_covered_ns;
    into->throttled_ns += from->throttled_ns;
    into->clock_covered_ns += from->clock_covered_ns;
    into->clock_mhz_us += from->clock_mhz_us;
    into->energy_missed_ns += from->energy_missed_ns;
    into->throttle_missed_ns += from->throttle_missed_ns;
    into->clock_missed_ns += from->clock_missed_ns;
    into->throttle_reasons |= from->throttle_reasons;
    into->stalls_uncovered_ns += from->stalls_uncovered_ns;
    for (int fault = 0; fault < SAMPLE_FAULT_COUNT; fault++) {
        into->dropped_queries[fault] += from->dropped_queries[fault];
        into->dropped_rows[fault] += from->dropped_rows[fault];
    }
}

void launch_stats_merge(struct launch_stats *into, const struct launch_stats *from) {
    launch_stats_merge_counts(into, from);
    histogram_merge(&into->durations, &from->durations);
    strata_merge(&into->strata, &from->strata, false);
    counters_merge_estimates(&into->estimates, from->estimates);
    into->estimated_ns += from->estimated_ns;
}

void launch_stats_finish(struct launch_stats *stats) {
    stats->total_ns = launch_stats_scaled_ns(stats);
    counters_finish(stats);
    if (!validity_of_sensor(stats->energy_covered_ns, stats->energy_missed_ns))
        stats->energy_covered_ns = stats->energy_nj = 0;
    if (!validity_of_sensor(stats->throttle_covered_ns, stats->throttle_missed_ns))
        stats->throttle_covered_ns = stats->throttled_ns = stats->throttle_reasons = 0;
    if (!validity_of_sensor(stats->clock_covered_ns, stats->clock_missed_ns))
        stats->clock_covered_ns = stats->clock_mhz_us = 0;
}

void launch_stats_clear(struct launch_stats *stats) {
    histogram_clear(&stats->durations);
    strata_clear(&stats->strata);
    g_clear_pointer(&stats->estimates, g_array_unref);
    g_free(stats->metrics);
    *stats = (struct launch_stats){0};
}
