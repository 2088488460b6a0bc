#include "report/model/histogram.h"

#include <glib.h>
#include <math.h>
#include <string.h>

#define STEPS (1u << HISTOGRAM_STEP_BITS)
/* Room on both sides, so that a slowly widening spread seldom moves the buckets. A histogram of
 * few values gets less, as there may be one for each of very many kernels. */
#define MARGIN 8

uint64_t histogram_bucket_ns(uint32_t bucket) {
    if (bucket >= HISTOGRAM_BUCKETS)
        return UINT64_MAX;
    return bucket < STEPS ? bucket : (uint64_t)(STEPS + bucket % STEPS) << (bucket / STEPS - 1);
}

void histogram_cover(struct histogram *histogram, uint32_t first, uint32_t last) {
    uint32_t margin = (uint32_t)MIN(histogram->count / 2, MARGIN),
             old_end = histogram->first + histogram->length;
    uint32_t end = MIN(last + 1 + margin, HISTOGRAM_BUCKETS);
    if (histogram->length && first >= histogram->first && last < old_end)
        return;
    first -= MIN(first, margin);
    if (histogram->length) {
        first = MIN(first, histogram->first);
        end = MAX(end, old_end);
    }
    uint64_t *buckets = g_new0(uint64_t, end - first);
    if (histogram->length)
        memcpy(buckets + (histogram->first - first), histogram->buckets, histogram->length * sizeof *buckets);
    g_free(histogram->buckets);
    histogram->buckets = buckets;
    histogram->first = first;
    histogram->length = end - first;
}

void histogram_merge(struct histogram *into, const struct histogram *from) {
    if (!from->count)
        return;
    uint32_t first = histogram_bucket(from->min_ns), last = histogram_bucket(from->max_ns);
    histogram_cover(into, first, last);
    for (uint32_t bucket = first; bucket <= last; bucket++)
        into->buckets[bucket - into->first] += from->buckets[bucket - from->first];
    into->min_ns = into->count ? MIN(into->min_ns, from->min_ns) : from->min_ns;
    into->max_ns = MAX(into->max_ns, from->max_ns);
    into->count += from->count;
    into->total_ns += from->total_ns;
    into->squares += from->squares;
}

void histogram_clear(struct histogram *histogram) {
    g_free(histogram->buckets);
    *histogram = (struct histogram){0};
}

uint64_t histogram_percentile_ns(const struct histogram *histogram, double share) {
    double rank = ceil(share * (double)histogram->count * (1 - 1e-12)), below = 0;
    if (rank <= 1)
        return histogram->min_ns;
    for (uint32_t i = 0; i < histogram->length && rank < (double)histogram->count; i++) {
        below += (double)histogram->buckets[i];
        if (below >= rank) {
            uint64_t low_ns = histogram_bucket_ns(histogram->first + i);
            uint64_t middle_ns = low_ns + (histogram_bucket_ns(histogram->first + i + 1) - low_ns) / 2;
            return CLAMP(middle_ns, histogram->min_ns, histogram->max_ns);
        }
    }
    return histogram->max_ns;
}

double histogram_mean_ns(const struct histogram *histogram) {
    return histogram->count ? (double)histogram->total_ns / (double)histogram->count : NAN;
}

double histogram_deviation_ns(const struct histogram *histogram) {
    if (histogram->count < 2)
        return NAN;
    unsigned __int128 level = (unsigned __int128)histogram->total_ns * histogram->total_ns / histogram->count;
    return histogram->squares < level
               ? 0
               : sqrt((double)(histogram->squares - level) / (double)(histogram->count - 1));
}
