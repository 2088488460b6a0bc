/* Whether two means differ by more than their samples' spread can explain. Pure functions. */
#pragma once

#include "report/model/launch_stats.h"

/* A mean, and how far it can be trusted. */
struct estimate {
    double mean;           /* NaN if nothing was measured */
    double count;          /* of samples */
    double deviation;      /* among them; NaN if there is only one */
    double bulk_deviation; /* the same without the outliers, where they are known */
};

/* From only the mean and the extremes: the widest spread that they allow. */
struct estimate estimate_of_extremes(double mean, double count, double min, double max);

/* Of the durations between the 10th and the 90th percentile, which a slow first launch cannot move.
 * The mean is NaN for fewer than ten. */
struct estimate estimate_trimmed(const struct histogram *durations);

/* The buckets of a histogram from `first` up to, but without, `end`. */
struct bucket_span {
    uint32_t first, end;
};
#define ALL_BUCKETS ((struct bucket_span){0, HISTOGRAM_BUCKETS})

uint64_t bucket_span_count(const struct histogram *durations, struct bucket_span span);

/* Of the durations in those buckets. With `trims`, their fastest and slowest tenth are left out. */
struct estimate estimate_of_span(const struct histogram *durations, struct bucket_span span, bool trims);

/* Some imports, and runs past their size limit, have totals in place of launches. */
static inline bool has_durations(const struct launch_stats *stats) {
    return stats->durations.count && stats->durations.count >= stats->timed / 2;
}

/* Of their durations. `stats` may be NULL. */
struct estimate estimate_of_launches(const struct launch_stats *stats);

/* The largest difference of the two means that noise gives in all but a share `risk` of comparisons. */
double estimate_noise(struct estimate before, struct estimate after, double risk);

/* The part of that noise which no number of launches lowers. */
double run_to_run_noise(double bulk_deviation, double risk);

/* The value that Student's t exceeds, in either direction, with probability `risk`. */
double student_bound(double risk, double degrees);
