#include "report/diff/significance.h"

#include <glib.h>
#include <math.h>

/* One run's launches share a temperature, a memory layout and a clock, so a million of them do not pin the
 * next run's mean down a thousandfold. Where no passes show the noise between runs, this share of the
 * launches' spread is taken to move whole runs. */
#define RUN_TO_RUN_SHARE 0.1

/* With one or two launches the t test can call nothing. A difference of this share of the mean, and of this
 * many standard errors, counts all the same. */
#define PLAIN_SHARE 0.25
#define PLAIN_ERRORS 6

#define TRIMMED_ONE_IN 10

/* From this many degrees of freedom, Wallace's approximation of Student's bound is within 1%. */
#define WALLACE_DEGREES 8

struct estimate estimate_of_extremes(double mean, double count, double min, double max) {
    /* The Bhatia-Davis inequality. */
    double deviation =
        count > 1 ? sqrt(fmax(max - mean, 0) * fmax(mean - min, 0) * count / (count - 1)) : NAN;
    return (struct estimate){mean, count, deviation, deviation};
}

static double bucket_middle_ns(const struct histogram *histogram, uint32_t bucket) {
    double low_ns = (double)histogram_bucket_ns(bucket);
    double high_ns = bucket + 1 < HISTOGRAM_BUCKETS ? (double)(histogram_bucket_ns(bucket + 1) - 1) : low_ns;
    return CLAMP((low_ns + high_ns) / 2, (double)histogram->min_ns, (double)histogram->max_ns);
}

static struct bucket_span clip(const struct histogram *durations, struct bucket_span span) {
    return (struct bucket_span){MAX(span.first, durations->first),
                                MIN(span.end, durations->first + durations->length)};
}

uint64_t bucket_span_count(const struct histogram *durations, struct bucket_span span) {
    uint64_t count = 0;
    span = clip(durations, span);
    for (uint32_t bucket = span.first; bucket < span.end; bucket++)
        count += durations->buckets[bucket - durations->first];
    return count;
}

/* Yuen's method: the error of a trimmed mean follows from the variance with the tails pulled in. */
struct estimate estimate_of_span(const struct histogram *durations, struct bucket_span span, bool trims) {
    uint64_t count = bucket_span_count(durations, span), tail = trims ? count / TRIMMED_ONE_IN : 0;
    uint64_t kept = count - 2 * tail, seen = 0;
    if (count == 0)
        return (struct estimate){NAN};
    double low_ns = NAN, high_ns = NAN, sum = 0, squares = 0;
    span = clip(durations, span);
    for (uint32_t bucket = span.first; bucket < span.end; bucket++) {
        uint64_t from = MAX(seen, tail);
        seen += durations->buckets[bucket - durations->first];
        uint64_t to = MIN(seen, tail + kept);
        if (to <= from)
            continue;
        high_ns = bucket_middle_ns(durations, bucket);
        low_ns = fmin(low_ns, high_ns);
        sum += (double)(to - from) * (high_ns - low_ns);
        squares += (double)(to - from) * pow(high_ns - low_ns, 2);
    }
    double pulled_sum = sum + (double)tail * (high_ns - low_ns);
    double pulled_squares = squares + (double)tail * pow(high_ns - low_ns, 2);
    double scatter = fmax(pulled_squares - pulled_sum * pulled_sum / (double)count, 0);
    double deviation = kept > 1 ? sqrt(scatter / (double)(kept - 1)) : NAN;
    return (struct estimate){low_ns + sum / (double)kept, (double)kept, deviation, deviation};
}

struct estimate estimate_trimmed(const struct histogram *durations) {
    return durations->count < TRIMMED_ONE_IN ? (struct estimate){NAN}
                                             : estimate_of_span(durations, ALL_BUCKETS, true);
}

struct estimate estimate_of_launches(const struct launch_stats *stats) {
    if (!stats || stats->timed == 0)
        return (struct estimate){NAN};
    const struct histogram *durations = &stats->durations;
    struct estimate estimate = estimate_of_extremes(launch_stats_mean_ns(stats), (double)stats->timed,
                                                    (double)stats->min_ns, (double)stats->max_ns);
    if (!launch_stats_has_extremes(stats))
        estimate.deviation = estimate.bulk_deviation = NAN;
    if (has_durations(stats) && durations->count > 1) {
        estimate.deviation = histogram_deviation_ns(durations);
        struct estimate trimmed = estimate_trimmed(durations);
        estimate.bulk_deviation = isnan(trimmed.mean) ? estimate.deviation : trimmed.deviation;
    }
    return estimate;
}

static double normal_bound(double risk) {
    double low = 0, high = 10;
    while (high - low > 1e-4) {
        double middle = (low + high) / 2;
        *(erfc(middle / G_SQRT2) > risk ? &low : &high) = middle;
    }
    return high;
}

/* The share of Student's t beyond +-`t`, from the power series of the incomplete beta function. */
static double student_tails(double t, double degrees) {
    double x = degrees / (degrees + t * t), term = pow(x, degrees / 2), sum = 0;
    for (int k = 0; k < 1000 && term > 1e-7 * sum; k++) {
        sum += term / (degrees / 2 + k);
        term *= x * (k + 0.5) / (k + 1);
    }
    return sum * tgamma((degrees + 1) / 2) / (tgamma(degrees / 2) * sqrt(G_PI));
}

double student_bound(double risk, double degrees) {
    if (degrees < WALLACE_DEGREES) {
        double low = 1, high = 1e12;
        while (high > 1.0001 * low) {
            double middle = sqrt(low * high);
            *(student_tails(middle, degrees) > risk ? &low : &high) = middle;
        }
        return high;
    }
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

double run_to_run_noise(double bulk_deviation, double risk) {
    return normal_bound(risk) * G_SQRT2 * RUN_TO_RUN_SHARE * bulk_deviation;
}
