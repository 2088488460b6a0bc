#include "report/model/launch_stats.h"

#include <math.h>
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

const struct metric *launch_stats_known(const struct launch_stats *stats, enum known_metric known) {
    const struct metric *best = NULL;
    for (const char *const *name = known_metric_names(known); *name; name++) {
        const struct metric *metric = launch_stats_metric(stats, *name);
        if (metric && (!best || metric->coverage > best->coverage))
            best = metric;
    }
    return best;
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
