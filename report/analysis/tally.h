/* All that is known about a set of launches: a kernel, a variant, a shape, a row of --by. Tallies merge
 * exactly. A real number that was not measured is NaN. */
#pragma once

#include "report/analysis/histogram.h"

#include <glib.h>
#include <stdbool.h>

enum metric_source {
    METRIC_FROM_QUERY,
    METRIC_FROM_STREAM,
};

struct metric {
    const char *name;
    const char *unit; /* the driver's: "percent", "bytes", "events", "MHz", "GBpS", "ns", "cycles" */
    double value;     /* a count is per launch, over all tiles; anything else is a weighted mean */
    double per_ns;    /* a count per nanosecond of GpuTime, so bytes give GB/s; else NaN */
    double min, max, deviation; /* among the samples */
    enum metric_source source;
    uint64_t samples; /* launches queried, or rows streamed */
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

struct tally {
    uint64_t launches; /* with the unfinished ones */
    uint64_t timed, unfinished;
    uint64_t timed_ns;
    uint64_t total_ns;       /* timed_ns scaled to all finished launches */
    uint64_t min_ns, max_ns; /* if any were timed */
    uint64_t bytes;          /* of transfers */
    struct histogram
        durations; /* of the launches that have their own record, which may be fewer than `timed` */
    uint64_t queried, queried_ns; /* the timed launches that carried a query, and their part of timed_ns */
    uint64_t delayed, delay_ns, min_delay_ns, max_delay_ns; /* from submission to start */

    struct stall_counts stalls;

    /* Each pair: how much of the launches' time a sensor covered, and what it saw meanwhile. */
    uint64_t energy_covered_ns, energy_nj;
    uint64_t throttle_covered_ns, throttled_ns;
    uint64_t clock_covered_ns, clock_mhz_us;
    uint64_t throttle_reasons; /* zes_freq_throttle_reason_flags_t */

    struct metric *metrics; /* by name; queries win over the stream */
    size_t metric_count;
    GArray *sums; /* struct metric_sum: what `metrics` is made from */
};

/* NULL if it was not measured. */
const struct metric *tally_metric(const struct tally *tally, const char *name);

double tally_mean_ns(const struct tally *tally);
double tally_gbps(const struct tally *tally); /* of transfers */
double tally_energy_j(const struct tally *tally);
double tally_sensor_mhz(const struct tally *tally);

/* "power", "thermal" and so on for one bit of throttle_reasons; NULL past the last. */
const char *throttle_reason_name(unsigned bit);

/* For the analysis itself. tally_finish() makes `total_ns` and `metrics`; nothing may be merged after it. */
uint64_t tally_scaled_ns(const struct tally *tally);
void tally_merge_counts(struct tally *into, const struct tally *from); /* all but durations and metrics */
void tally_merge(struct tally *into, const struct tally *from);
void tally_finish(struct tally *tally);
void tally_clear(struct tally *tally);
