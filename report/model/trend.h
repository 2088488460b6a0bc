/* A run's course in a fixed number of bins. Bins are aligned powers of two and only ever double, so trends
 * merge exactly. Times are since 1970. One thread at a time; all zero is empty. */
#pragma once

#include "report/model/exact.h"

#include <stddef.h>

#define TREND_BINS 512

/* Each series is a mean over all devices. */
enum trend_series {
    TREND_BUSY, /* percent */
    TREND_ACTIVE,
    TREND_STALL,
    TREND_OCCUPANCY,
    TREND_MEMORY_GBPS,
    TREND_SERIES_COUNT,
};

struct trend_bin {
    exact_sum sums[TREND_SERIES_COUNT]; /* value x nanoseconds */
    uint64_t covered_ns[TREND_SERIES_COUNT];
};

struct trend {
    uint64_t first_ns, end_ns;
    unsigned shift;         /* a bin is 1 << shift nanoseconds */
    struct trend_bin *bins; /* the first one holds first_ns */
};

/* Makes the trend reach over this interval, which must not be empty. */
void trend_cover(struct trend *trend, uint64_t first_ns, uint64_t end_ns);

/* How many bins are in use. */
unsigned trend_length(const struct trend *trend);

/* The bin of a time that the trend covers. */
struct trend_bin *trend_bin(const struct trend *trend, uint64_t time_ns);

/* The series had this value throughout the interval. NaN adds nothing. */
void trend_add(struct trend *trend, enum trend_series series, uint64_t start_ns, uint64_t end_ns,
               double value);

/* Fills an empty trend with the bins of another that touch this interval. */
void trend_crop(struct trend *into, const struct trend *from, uint64_t first_ns, uint64_t end_ns);

void trend_merge(struct trend *into, const struct trend *from);
void trend_clear(struct trend *trend);

/* As analysis_trend(). */
uint64_t trend_sample(const struct trend *trend, enum trend_series series, double *values, size_t count);
