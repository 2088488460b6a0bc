/* Whether the launches of one kernel, or one kind of copy, take longer than they did. Each size is compared
 * with itself, and the sizes are weighed as the first run launched them. */
#pragma once

#include "report/diff/series.h"
#include "report/diff/sizes.h"

/* One way to take the mean duration. */
struct mean_duration {
    struct pass_series series;
    double bias_ns; /* So much of a change may be one slow launch, spread over another number of launches. */
    double assumed_noise_ns; /* It follows from the spread of the launches, and serves without passes. */
};

struct duration_comparison {
    double risk;
    struct mean_duration whole;  /* of all launches */
    struct mean_duration bulk;   /* of each mode, without strays and without its fastest and slowest tenth */
    bool has_sizes;              /* there is more than one, so that their mix can change */
    double plain_ns[SIDE_COUNT]; /* the mean as the report has it; NaN if nothing was timed */
};

/* `parts` has struct timed_part. `risk` is how often equal runs may be said to differ. */
void durations_measure(struct duration_comparison *comparison, const GArray *parts,
                       const unsigned pass_counts[SIDE_COUNT], double risk);
void durations_clear(struct duration_comparison *comparison);

/* `peers` is as for pass_series_noise(), and has the series of other kernels' bulk. */
struct change durations_judge(const struct duration_comparison *comparison, const GPtrArray *peers);
