/* A kernel whose size changes with every step has too few launches of each size to leave outliers out. So the
 * launches of such rare sizes are taken as multiples of their size's usual duration, and those are trimmed
 * together. */
#pragma once

#include "report/diff/series.h"
#include "report/diff/sizes.h"

/* Returns those of the struct size_stratum that are rare, or none if they are too few to trim. */
GPtrArray *rare_sizes_find(const GPtrArray *strata);

/* Adds to each pass of `series` the time that the first run's launches of these sizes would take in it.
 * Returns the variance that this time has in one pass because the launches differ. */
double rare_sizes_add(const GPtrArray *rare, struct pass_series *series);
