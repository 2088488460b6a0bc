/* Divides a kernel's launches into sizes that both runs have, so that like is compared with like. */
#pragma once

#include "report/diff/change.h"
#include "report/model/analysis.h"

/* Launches of one shape in one pass. Copies and steps have no shape. */
struct timed_part {
    const struct launch_stats *stats;
    const struct analysed_shape *shape; /* or NULL */
    enum diff_side side;
    unsigned pass;
};

/* The finished launches of one size. The statistics have only counts, times and durations, and
 * launch_stats_mean_ns() of them allows for launches that were not timed. */
struct size_stratum {
    struct launch_stats runs[SIDE_COUNT];
    struct launch_stats *passes[SIDE_COUNT];
    unsigned pass_counts[SIDE_COUNT];
};

/* Returns a list of struct size_stratum, each with timed launches in both runs. `parts` has struct
 * timed_part. Launches whose size has no counterpart may be left out. */
GPtrArray *sizes_match(const GArray *parts, const unsigned pass_counts[SIDE_COUNT]);
