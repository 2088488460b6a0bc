/* Sums of real numbers that do not depend on the order of their terms, as floating-point sums do: each term
 * is rounded once, to fixed point, and added as an integer. */
#pragma once

#include <math.h>
#include <stdint.h>

/* Two's complement, but unsigned so that false input wraps and is never undefined. */
typedef unsigned __int128 exact_sum;

#define EXACT_ONE 0x1p24

static inline exact_sum exact_from(double value) {
    value *= EXACT_ONE;
    if (fabs(value) < 0x1p62)
        return (exact_sum)(int64_t)(value + copysign(0.5, value));
    return fabs(value) < 0x1p126 ? (exact_sum)(__int128)value : 0;
}

static inline double exact_value(exact_sum sum) {
    return (double)(__int128)sum / EXACT_ONE;
}

/* The nearest count; 0 for NaN and below. */
static inline uint64_t count_from(double value) {
    return value > 0 ? (uint64_t)fmin(value + 0.5, 0x1p62) : 0;
}
