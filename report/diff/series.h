/* One figure in every pass of both runs, and the noise between runs that the passes show. Pure functions. */
#pragma once

#include "report/diff/change.h"

#include <glib.h>

struct pass_series {
    unsigned counts[SIDE_COUNT];
    double *values[SIDE_COUNT]; /* NaN where a pass lacks the figure */
    /* The relative variance that one pass has merely because its launches differ, or 0. */
    double sampling_variance;
    double least_share; /* The figure is too coarse to show a smaller change than this. */
};

/* All values start as NaN. */
void pass_series_init(struct pass_series *series, const unsigned counts[SIDE_COUNT]);
void pass_series_clear(struct pass_series *series);

/* NaN if no pass of that run has the figure. */
double pass_series_mean(const struct pass_series *series, enum diff_side side);

/* Returns the largest difference of the two means that noise gives in all but a share `risk` of comparisons,
 * or NaN if neither run has the figure twice. A few passes say little about one figure's noise, so `peers`
 * may list the struct pass_series of other kernels in the same passes. It may be NULL. */
double pass_series_noise(const struct pass_series *series, const GPtrArray *peers, double risk);
