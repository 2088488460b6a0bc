/* How a set of durations is spread. Merging is exact, so the order of merges never shows. One thread at a
 * time; all zero is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* With 64 buckets to each doubling, a bucket's middle is within 0.8% of all that it holds. */
#define HISTOGRAM_STEP_BITS 6
#define HISTOGRAM_BUCKETS ((64 - HISTOGRAM_STEP_BITS + 1) << HISTOGRAM_STEP_BITS)

struct histogram {
    unsigned __int128 squares;
    uint64_t count, total_ns, min_ns, max_ns;
    /* buckets[i] counts values from histogram_bucket_ns(first + i) up to the next bucket's. */
    uint64_t *buckets;
    uint32_t first, length;
};

/* The least value of a bucket. */
uint64_t histogram_bucket_ns(uint32_t bucket);

/* Makes room for the buckets from `first` to `last`. */
void histogram_cover(struct histogram *histogram, uint32_t first, uint32_t last);

static inline uint32_t histogram_bucket(uint64_t value_ns) {
    unsigned shift =
        63 - HISTOGRAM_STEP_BITS - (unsigned)__builtin_clzll(value_ns | 1u << HISTOGRAM_STEP_BITS);
    return (shift << HISTOGRAM_STEP_BITS) + (uint32_t)(value_ns >> shift);
}

static inline void histogram_add(struct histogram *histogram, uint64_t value_ns) {
    uint32_t bucket = histogram_bucket(value_ns);
    if (bucket - histogram->first >= histogram->length)
        histogram_cover(histogram, bucket, bucket);
    histogram->buckets[bucket - histogram->first]++;
    if (histogram->count++ == 0 || value_ns < histogram->min_ns)
        histogram->min_ns = value_ns;
    if (value_ns > histogram->max_ns)
        histogram->max_ns = value_ns;
    histogram->total_ns += value_ns;
    histogram->squares += (unsigned __int128)value_ns * value_ns;
}

void histogram_merge(struct histogram *into, const struct histogram *from);
void histogram_clear(struct histogram *histogram);

/* By nearest rank; `share` is from 0 to 1. The histogram must not be empty. */
uint64_t histogram_percentile_ns(const struct histogram *histogram, double share);

/* NaN if there are no values, or fewer than two for the sample standard deviation. */
double histogram_mean_ns(const struct histogram *histogram);
double histogram_deviation_ns(const struct histogram *histogram);
