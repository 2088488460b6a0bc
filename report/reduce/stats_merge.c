#include "report/reduce/stats_merge.h"

#include "report/reduce/validity.h"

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
