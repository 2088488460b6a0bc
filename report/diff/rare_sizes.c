#include "report/diff/rare_sizes.h"

#include "report/diff/significance.h"

#include <math.h>

#define RARE_LAUNCHES_PER_PASS 10
#define RARE_SIZES_MIN 8
/* This share of the time is left out at each end. */
#define TRIMMED_SHARE 0.2

struct multiple {
    double factor, weight_ns;
};

GPtrArray *rare_sizes_find(const GPtrArray *strata) {
    GPtrArray *rare = g_ptr_array_new();
    EACH (struct size_stratum, stratum, strata) {
        const struct launch_stats *runs = stratum->runs;
        if (has_durations(&runs[BEFORE]) && has_durations(&runs[AFTER]) &&
            runs[BEFORE].timed < RARE_LAUNCHES_PER_PASS * stratum->pass_counts[BEFORE])
            g_ptr_array_add(rare, stratum);
    }
    if (rare->len < RARE_SIZES_MIN)
        g_ptr_array_set_size(rare, 0);
    return rare;
}

/* The median passes over an outlier only among three launches or more, and below that the mean is exact. */
static double typical_ns(const struct histogram *durations) {
    return durations->count < 3 ? histogram_mean_ns(durations)
                                : (double)histogram_percentile_ns(durations, 0.5);
}

/* Both runs have the same say in it, so that equal runs come out equal. */
static double usual_ns(const struct size_stratum *stratum) {
    return fmax(
        fmin(typical_ns(&stratum->runs[BEFORE].durations), typical_ns(&stratum->runs[AFTER].durations)), 1);
}

static double weight_of(const struct size_stratum *stratum, double most_ns) {
    return fmin((double)stratum->runs[BEFORE].launches * usual_ns(stratum), most_ns);
}

static int compare_multiples(const void *left, const void *right) {
    const struct multiple *a = left, *b = right;
    return (a->factor > b->factor) - (a->factor < b->factor);
}

/* Returns the trimmed mean, and adds its variance to `variance`. */
static double trim(GArray *multiples, double *variance) {
    g_array_sort(multiples, compare_multiples);
    const struct multiple *all = (const struct multiple *)multiples->data;
    double total = 0, seen = 0, sum = 0, low = NAN, high = NAN;
    for (unsigned i = 0; i < multiples->len; i++)
        total += all[i].weight_ns;
    double kept = (1 - 2 * TRIMMED_SHARE) * total;
    for (unsigned i = 0; i < multiples->len; i++) {
        double from = fmax(seen, TRIMMED_SHARE * total);
        seen += all[i].weight_ns;
        double weight = fmin(seen, TRIMMED_SHARE * total + kept) - from;
        if (weight > 0) {
            sum += weight * all[i].factor;
            low = fmin(low, high = all[i].factor);
        }
    }
    for (unsigned i = 0; i < multiples->len; i++)
        *variance += pow(all[i].weight_ns * (CLAMP(all[i].factor, low, high) - sum / kept) / kept, 2);
    return sum / kept;
}

double rare_sizes_add(const GPtrArray *rare, struct pass_series *series) {
    double total_ns = 0, variance = 0;
    EACH (const struct size_stratum, stratum, rare)
        total_ns += weight_of(stratum, INFINITY);
    /* A slow first launch has a size of its own, and must not weigh so much that it cannot be trimmed. */
    double most_ns = 2 * total_ns / rare->len;
    for (enum diff_side side = BEFORE; side < SIDE_COUNT; side++) {
        for (unsigned i = 0; i < series->counts[side]; i++) {
            g_autoptr(GArray) multiples = g_array_new(false, false, sizeof(struct multiple));
            EACH (const struct size_stratum, stratum, rare) {
                const struct histogram *durations = &stratum->passes[side][i].durations;
                struct multiple multiple = {typical_ns(durations) / usual_ns(stratum),
                                            weight_of(stratum, most_ns)};
                if (durations->count)
                    g_array_append_val(multiples, multiple);
            }
            series->values[side][i] += multiples->len ? total_ns * trim(multiples, &variance) : NAN;
        }
    }
    return total_ns * total_ns * variance / (series->counts[BEFORE] + series->counts[AFTER]);
}
