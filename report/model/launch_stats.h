/* All that is known about a set of launches: a kernel, a variant, a shape, a row of --by. Launch statistics
 * merge exactly. A real number that was not measured is NaN. */
#pragma once

#include "report/model/histogram.h"
#include "tracer/format/metric_names.h"

#include <glib.h>
#include <stdbool.h>

enum metric_source {
    METRIC_FROM_QUERY,
    METRIC_FROM_STREAM,
    METRIC_SOURCE_COUNT,
};

/* Why a query or a row was dropped. Summaries hold these numbers. */
enum sample_fault {
    SAMPLE_VALID,
    SAMPLE_IMPOSSIBLE, /* No GPU has such values. */
    SAMPLE_FLAGGED,    /* The driver marked it as wrong or doubtful. */
    SAMPLE_MISTIMED,   /* A query did not last as long as its launch, or lasted much longer. */
    SAMPLE_SHARED,     /* Another command ran on the tile meanwhile. */
    SAMPLE_UNCHECKED,  /* The trace does not show whether another command ran. */
    SAMPLE_WRAPPED,    /* A query lasted so long that its counters may have wrapped. */
    SAMPLE_FAULT_COUNT,
};

/* "impossible", "flagged" and so on. */
extern const char *const sample_fault_names[SAMPLE_FAULT_COUNT];

struct metric {
    const char *name;
    const char *unit; /* the driver's: "percent", "bytes", "events", "MHz", "GBpS", "ns", "cycles" */
    double value;     /* a count is per launch, over all tiles; anything else is a weighted mean */
    double per_ns;    /* a count per nanosecond of GpuTime, so bytes give GB/s; else NaN */
    double min, max, deviation;      /* among the samples */
    enum metric_source source;       /* the one that stands for more of the time */
    uint64_t samples, queries, rows; /* the first is the sum of the others */
    double coverage; /* the share of the time that the samples stand for; NaN if the launches are not known */
    double error;    /* the standard error of `value`, or for a count that of `per_ns` */
    bool is_early;   /* most of that time came long after the last sample */
};

struct figure {
    double value;           /* NaN if it was not measured */
    bool estimated;         /* mostly from the stream, or from a sensor */
    double coverage, error; /* as for a metric */
};

/* In the order of Xe2's metrics. */
enum stall_reason {
    STALL_ACTIVE,
    STALL_PS_DEPENDENCY,
    STALL_CONTROL,
    STALL_PIPE,
    STALL_SEND,
    STALL_DIST,
    STALL_SBID,
    STALL_SYNC,
    STALL_FETCH,
    STALL_OTHER, /* also takes reasons that this version does not know */
    STALL_REASON_COUNT,
};

/* "Active", "SbidStall" and so on. */
extern const char *const stall_reason_names[STALL_REASON_COUNT];

struct stall_counts {
    uint64_t of[STALL_REASON_COUNT];
};
uint64_t stall_counts_total(const struct stall_counts *counts);
void stall_counts_add(struct stall_counts *into, const struct stall_counts *from);

/* Counter samples that are still to be made into metrics. report/reduce/strata.h works on them. */
struct strata {
    GArray *list;
    unsigned sorted; /* This many ascend, without repeats. */
};

struct launch_stats {
    uint64_t launches; /* with the unfinished ones */
    uint64_t timed, unfinished;
    uint64_t timed_ns;
    uint64_t timed_by_rule, timed_by_rule_ns; /* those among them that stand for no other launch */
    uint64_t total_ns;                        /* timed_ns scaled to all finished launches */
    uint64_t min_ns, max_ns;                  /* if any were timed */
    uint64_t bytes;                           /* of transfers */
    struct histogram
        durations; /* of the launches that have their own record, which may be fewer than `timed` */
    uint64_t queried, queried_ns; /* the timed launches that carried a query, and their part of timed_ns */
    uint64_t delayed, delay_ns, min_delay_ns, max_delay_ns; /* from submission to start */

    struct stall_counts stalls;

    /* Each pair: how much of the launches' time a sensor covered, and what it saw meanwhile. */
    uint64_t energy_covered_ns, energy_nj;
    uint64_t throttle_covered_ns, throttled_ns;
    uint64_t clock_covered_ns, clock_mhz_us;
    uint64_t energy_missed_ns, throttle_missed_ns,
        clock_missed_ns;       /* that had the sensor, but too few readings */
    uint64_t throttle_reasons; /* zes_freq_throttle_reason_flags_t */

    uint64_t
        stalls_uncovered_ns; /* how much of the launches' time lay outside the intervals of stall samples */
    uint64_t dropped_queries[SAMPLE_FAULT_COUNT], dropped_rows[SAMPLE_FAULT_COUNT];

    /* launch_stats_finish() makes the rest from these three. */
    struct strata strata;
    GArray *estimates;     /* struct metric_estimate, of strata that were not kept */
    uint64_t estimated_ns; /* the time of those strata */

    struct metric *metrics; /* by name; only those that stand for the launches */
    size_t metric_count;
    struct figure traffic; /* reads and writes together, if `has_traffic` */
    bool has_traffic;
    uint64_t samples; /* these two: the most that any metric has, shown or not */
    double coverage;
    bool lacks_figures;    /* a headline figure has samples, but they do not stand for the launches */
    bool samples_disagree; /* that is so even where they cover the time */
};

/* NULL if it was not measured. */
const struct metric *launch_stats_metric(const struct launch_stats *stats, const char *name);

/* The same, by any of the metric's names. If groups with different names were measured, the widest coverage
 * wins. */
const struct metric *launch_stats_known(const struct launch_stats *stats, enum known_metric known);

/* The time of all finished launches, where those without times are taken to last as long as the timed ones.
 */
uint64_t launch_stats_scaled_ns(const struct launch_stats *stats);
double launch_stats_mean_ns(const struct launch_stats *stats);

/* An imported table of submissions has totals, but neither a minimum nor a maximum. */
static inline bool launch_stats_has_extremes(const struct launch_stats *stats) {
    return stats->timed && (stats->max_ns || !stats->timed_ns);
}

double launch_stats_gbps(const struct launch_stats *stats); /* of transfers */
double launch_stats_energy_j(const struct launch_stats *stats);
double launch_stats_sensor_mhz(const struct launch_stats *stats);

/* "power", "thermal" and so on for one bit of throttle_reasons; NULL past the last. */
const char *throttle_reason_name(unsigned bit);
