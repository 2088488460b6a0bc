/* What changed in a kernel besides its time: its counters, its stalls and the properties of its binary. */
#pragma once

#include "report/diff/diff.h"
#include "report/diff/significance.h"

/* Fills the lists of an entry that has both kernels, and its clock. Its time must have been judged. */
void details_compare(struct kernel_diff *entry, double risk);

/* `metric` may be NULL. */
struct estimate estimate_of_metric(const struct launch_stats *stats, const struct metric *metric);

/* `noise` is raised to the smallest change of that metric that is called. */
struct change metric_judge(const struct metric *like, double before, double after, double noise);

/* How much longer the same cycles take at the new clock, or 1 if the clock did not change. */
double clock_factor(const struct kernel_diff *entry);

/* Returns whether a time that changed came out near what the new clock lets one expect. */
bool clock_explains(const struct change *time, double expected);
