#include "report/diff/significance.h"

#include <glib.h>
#include <math.h>

/* One run's launches share a temperature, a memory layout and a clock, so a million of them do not pin the
 * next run's mean down a thousandfold. This share of their spread is taken to move whole runs. */
#define RUN_TO_RUN_SHARE 0.1

/* With one or two launches the t test can call nothing. A difference of this share of the mean, and of this
 * many standard errors, counts all the same. */
#define PLAIN_SHARE 0.25
#define PLAIN_ERRORS 6

#define TRIMMED_ONE_IN 10

struct estimate estimate_of_extremes(double mean, double count, double min, double max) {
    /* The Bhatia-Davis inequality. */
    double deviation =
        count > 1 ? sqrt(fmax(max - mean, 0) * fmax(mean - min, 0) * count / (count - 1)) : NAN;
    return (struct estimate){mean, count, deviation, deviation};
}

static double bucket_middle_ns(const struct histogram *histogram, uint32_t index) {
    uint32_t bucket = histogram->first + index;
    double low_ns = (double)histogram_bucket_ns(bucket);
    double high_ns = bucket + 1 < HISTOGRAM_BUCKETS ? (double)(histogram_bucket_ns(bucket + 1) - 1) : low_ns;
    return CLAMP((low_ns + high_ns) / 2, (double)histogram->min_ns, (double)histogram->max_ns);
}

/* Yuen's method: the error of a trimmed mean follows from the variance with the tails pulled in. */
struct estimate estimate_trimmed(const struct histogram *durations) {
    uint64_t tail = durations->count / TRIMMED_ONE_IN, kept = durations->count - 2 * tail, seen = 0;
    if (tail == 0)
        return (struct estimate){NAN};
    double low_ns = NAN, high_ns = NAN, sum = 0, squares = 0;
    for (uint32_t i = 0; i < durations->length; i++) {
        uint64_t from = MAX(seen, tail);
        seen += durations->buckets[i];
        uint64_t to = MIN(seen, tail + kept);
        if (to <= from)
            continue;
        high_ns = bucket_middle_ns(durations, i);
        low_ns = fmin(low_ns, high_ns);
        sum += (double)(to - from) * (high_ns - low_ns);
        squares += (double)(to - from) * pow(high_ns - low_ns, 2);
    }
    double pulled_sum = sum + (double)tail * (high_ns - low_ns);
    double pulled_squares = squares + (double)tail * pow(high_ns - low_ns, 2);
    double scatter = fmax(pulled_squares - pulled_sum * pulled_sum / (double)durations->count, 0);
    double deviation = sqrt(scatter / (double)(kept - 1));
    return (struct estimate){low_ns + sum / (double)kept, (double)kept, deviation, deviation};
}

static double normal_bound(double risk) {
    double low = 0, high = 10;
    while (high - low > 1e-4) {
        double middle = (low + high) / 2;
        *(erfc(middle / G_SQRT2) > risk ? &low : &high) = middle;
    }
    return high;
}

/* Wallace's approximation: within 1% from eight degrees of freedom, and too large below. */
double student_bound(double risk, double degrees) {
    double z = normal_bound(risk) * (8 * degrees + 3) / (8 * degrees + 1);
    return sqrt(degrees * expm1(z * z / degrees));
}

static double variance_of_mean(struct estimate estimate) {
    return pow(estimate.deviation, 2) / estimate.count + pow(RUN_TO_RUN_SHARE * estimate.bulk_deviation, 2);
}

/* A lone sample is taken to vary as the other run's do. */
static struct estimate with_spread(struct estimate estimate, struct estimate other) {
    if (isnan(estimate.deviation)) {
        estimate.deviation = other.deviation;
        estimate.bulk_deviation = other.bulk_deviation;
    }
    return estimate;
}

/* Welch's test. */
double estimate_noise(struct estimate before, struct estimate after, double risk) {
    double plain = PLAIN_SHARE * fabs(before.mean);
    double a = variance_of_mean(with_spread(before, after)), b = variance_of_mean(with_spread(after, before));
    if (isnan(a + b))
        return plain;
    if (a + b == 0)
        return 0;
    double degrees = before.count < 2 || after.count < 2
                         ? fmax(fmax(before.count, after.count) - 1, 1)
                         : pow(a + b, 2) / (a * a / (before.count - 1) + b * b / (after.count - 1));
    double error = sqrt(a + b), noise = student_bound(risk, degrees) * error;
    return fmin(before.count, after.count) > 2 ? noise : fmin(noise, fmax(plain, PLAIN_ERRORS * error));
}
