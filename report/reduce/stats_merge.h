/* Adds up the statistics of launches. Merging is exact, so its order never shows. One thread at a time. */
#pragma once

#include "report/reduce/strata.h"

void launch_stats_merge(struct launch_stats *into, const struct launch_stats *from);

/* Merges everything but the histogram of durations and the counter samples. */
void launch_stats_merge_counts(struct launch_stats *into, const struct launch_stats *from);

/* Makes `total_ns` and `metrics`. Nothing may be merged afterwards. */
void launch_stats_finish(struct launch_stats *stats);

void launch_stats_clear(struct launch_stats *stats);
