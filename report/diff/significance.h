/* Whether two means differ by more than their samples' spread can explain. Pure functions. */
#pragma once

#include "report/model/histogram.h"

/* A mean, and how far it can be trusted. */
struct estimate {
    double mean;           /* NaN if nothing was measured */
    double count;          /* of samples */
    double deviation;      /* among them; NaN if there is only one */
    double bulk_deviation; /* the same without the outliers, where they are known */
};

/* From only the mean and the extremes: the widest spread that they allow. */
struct estimate estimate_of_extremes(double mean, double count, double min, double max);

/* Of the durations between the 10th and the 90th percentile, which a slow first launch cannot move.
 * The mean is NaN for fewer than ten. */
struct estimate estimate_trimmed(const struct histogram *durations);

/* The largest difference of the two means that noise gives in all but a share `risk` of comparisons. */
double estimate_noise(struct estimate before, struct estimate after, double risk);

/* The value that Student's t exceeds, in either direction, with probability `risk`. */
double student_bound(double risk, double degrees);
