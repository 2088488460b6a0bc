#include "report/reduce/tally.h"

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

const struct metric *tally_metric(const struct tally *tally, const char *name) {
    return !tally->metric_count ? NULL
                                : bsearch(name, tally->metrics, tally->metric_count, sizeof *tally->metrics,
                                          compare_name_with_metric);
}

double tally_mean_ns(const struct tally *tally) {
    if (tally->timed_by_rule && tally->launches - tally->unfinished > tally->timed)
        return (double)tally_scaled_ns(tally) / (double)(tally->launches - tally->unfinished);
    return tally->timed ? (double)tally->timed_ns / (double)tally->timed : NAN;
}

double tally_gbps(const struct tally *tally) {
    return tally->bytes && tally->total_ns ? (double)tally->bytes / (double)tally->total_ns : NAN;
}

double tally_energy_j(const struct tally *tally) {
    if (!tally->energy_covered_ns)
        return NAN;
    return (double)tally->energy_nj / (double)tally->energy_covered_ns * (double)tally->total_ns / 1e9;
}

double tally_sensor_mhz(const struct tally *tally) {
    return tally->clock_covered_ns ? 1000 * (double)tally->clock_mhz_us / (double)tally->clock_covered_ns
                                   : NAN;
}

const char *throttle_reason_name(unsigned bit) {
    static const char *const names[] = {"power",        "burst power",    "current",        "thermal",
                                        "power supply", "software range", "hardware range", "voltage",
                                        "thermal",      "power"};
    return bit < G_N_ELEMENTS(names) ? names[bit] : NULL;
}

uint64_t tally_scaled_ns(const struct tally *tally) {
    uint64_t finished = tally->launches - tally->unfinished;
    if (!tally->timed || finished <= tally->timed)
        return tally->timed_ns;
    bool has_random = tally->timed_by_rule < tally->timed && tally->timed_by_rule_ns <= tally->timed_ns;
    uint64_t count = tally->timed - (has_random ? tally->timed_by_rule : 0);
    uint64_t time_ns = tally->timed_ns - (has_random ? tally->timed_by_rule_ns : 0);
    return tally->timed_ns +
           (uint64_t)(((unsigned __int128)time_ns * (finished - tally->timed) + count / 2) / count);
}

void tally_merge_counts(struct tally *into, const struct tally *from) {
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

void tally_merge(struct tally *into, const struct tally *from) {
    tally_merge_counts(into, from);
    histogram_merge(&into->durations, &from->durations);
    strata_merge(&into->strata, &from->strata, false);
    counters_merge_estimates(&into->estimates, from->estimates);
    into->estimated_ns += from->estimated_ns;
}

void tally_finish(struct tally *tally) {
    tally->total_ns = tally_scaled_ns(tally);
    counters_finish(tally);
    if (!validity_of_sensor(tally->energy_covered_ns, tally->energy_missed_ns))
        tally->energy_covered_ns = tally->energy_nj = 0;
    if (!validity_of_sensor(tally->throttle_covered_ns, tally->throttle_missed_ns))
        tally->throttle_covered_ns = tally->throttled_ns = tally->throttle_reasons = 0;
    if (!validity_of_sensor(tally->clock_covered_ns, tally->clock_missed_ns))
        tally->clock_covered_ns = tally->clock_mhz_us = 0;
}

void tally_clear(struct tally *tally) {
    histogram_clear(&tally->durations);
    strata_clear(&tally->strata);
    g_clear_pointer(&tally->estimates, g_array_unref);
    g_free(tally->metrics);
    *tally = (struct tally){0};
}
