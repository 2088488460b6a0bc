#include "report/model/trend.h"

#include <glib.h>
#include <stdbool.h>

unsigned trend_length(const struct trend *trend) {
    return trend->bins
               ? (unsigned)(((trend->end_ns - 1) >> trend->shift) - (trend->first_ns >> trend->shift)) + 1
               : 0;
}

struct trend_bin *trend_bin(const struct trend *trend, uint64_t time_ns) {
    return &trend->bins[(time_ns >> trend->shift) - (trend->first_ns >> trend->shift)];
}

/* `into` covers `from`, with bins at least as wide. */
static void add_bins(struct trend *into, const struct trend *from) {
    for (unsigned i = 0; i < trend_length(from); i++) {
        uint64_t time_ns = ((from->first_ns >> from->shift) + i) << from->shift;
        struct trend_bin *bin = trend_bin(into, MAX(time_ns, from->first_ns));
        for (int series = 0; series < TREND_SERIES_COUNT; series++) {
            bin->sums[series] += from->bins[i].sums[series];
            bin->covered_ns[series] += from->bins[i].covered_ns[series];
        }
    }
}

void trend_cover(struct trend *trend, uint64_t first_ns, uint64_t end_ns) {
    struct trend old = *trend;
    trend->first_ns = old.bins ? MIN(old.first_ns, first_ns) : first_ns;
    trend->end_ns = MAX(old.end_ns, end_ns);
    while (((trend->end_ns - 1) >> trend->shift) - (trend->first_ns >> trend->shift) >= TREND_BINS)
        trend->shift++;
    if (old.bins && trend->shift == old.shift && trend->first_ns >> old.shift == old.first_ns >> old.shift)
        return;
    trend->bins = g_new0(struct trend_bin, TREND_BINS);
    add_bins(trend, &old);
    g_free(old.bins);
}

void trend_add(struct trend *trend, enum trend_series series, uint64_t start_ns, uint64_t end_ns,
               double value) {
    if (start_ns >= end_ns || isnan(value))
        return;
    trend_cover(trend, start_ns, end_ns);
    exact_sum exact = exact_from(value);
    while (start_ns < end_ns) {
        uint64_t last_in_bin_ns = start_ns | ((UINT64_C(1) << trend->shift) - 1);
        uint64_t part_ns = MIN(last_in_bin_ns, end_ns - 1) - start_ns + 1;
        struct trend_bin *bin = trend_bin(trend, start_ns);
        bin->sums[series] += exact * part_ns;
        bin->covered_ns[series] += part_ns;
        start_ns += part_ns;
    }
}

void trend_crop(struct trend *into, const struct trend *from, uint64_t first_ns, uint64_t end_ns) {
    first_ns = MAX(first_ns, from->first_ns);
    end_ns = MIN(end_ns, from->end_ns);
    if (!from->bins || first_ns >= end_ns)
        return;
    *into = (struct trend){first_ns, end_ns, from->shift, g_new0(struct trend_bin, TREND_BINS)};
    for (unsigned i = 0; i < trend_length(into); i++)
        into->bins[i] = trend_bin(from, first_ns)[i];
}

void trend_merge(struct trend *into, const struct trend *from) {
    if (from->bins) {
        trend_cover(into, from->first_ns, from->end_ns);
        add_bins(into, from);
    }
}

void trend_clear(struct trend *trend) {
    g_free(trend->bins);
    *trend = (struct trend){0};
}

uint64_t trend_sample(const struct trend *trend, enum trend_series series, double *values, size_t count) {
    unsigned length = trend_length(trend);
    bool any = false;
    for (size_t step = 0; step < count; step++) {
        size_t first = step * length / count, end = MAX((step + 1) * length / count, first + 1);
        double sum = 0, covered_ns = 0;
        for (size_t i = first; i < end && i < length; i++) {
            sum += exact_value(trend->bins[i].sums[series]);
            covered_ns += (double)trend->bins[i].covered_ns[series];
        }
        values[step] = covered_ns > 0 ? sum / covered_ns : NAN;
        any |= covered_ns > 0;
    }
    return any ? trend->end_ns - trend->first_ns : 0;
}
