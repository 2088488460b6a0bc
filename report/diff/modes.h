/* Launches of one size can still be of several kinds, such as one of 20 ms after every hundred of 50 us. A
 * mode is a crowd of durations that a wide gap separates from the others. Pure functions. */
#pragma once

#include "report/diff/significance.h"
#include "report/diff/sizes.h"

#define MODES_MAX 8

/* The same mode in both runs. */
struct mode_pair {
    struct bucket_span spans[SIDE_COUNT];
};

/* Both return how many pairs they found, in the order of their durations, or 0 if the runs' modes do not
 * correspond. The first ignores strays, which are too few to be a mode. The second accounts for every launch.
 */
unsigned modes_match_crowds(const struct size_stratum *stratum, struct mode_pair pairs[MODES_MAX]);
unsigned modes_match_all(const struct size_stratum *stratum, struct mode_pair pairs[MODES_MAX]);
