/* A total per pass, such as the time of all kernels, built from its parts. */
#pragma once

#include "report/diff/durations.h"
#include "report/model/passes.h"

/* What one kernel, or one kind of copy, did in each pass. */
struct pass_launches {
    const struct passes *const *runs;
    GArray *parts; /* struct timed_part */
    unsigned pass_counts[SIDE_COUNT];
    uint64_t launches[SIDE_COUNT]; /* in all passes */
    struct pass_series finished;   /* per pass */
    struct pass_series time_ns;    /* the same; NaN in a run that launched it and timed none of it */
    struct duration_comparison durations;
    double noise_ns; /* of one launch's mean, as it is assumed without passes */
};

/* Add the parts between these two calls. */
void pass_launches_init(struct pass_launches *launches, const struct passes *const runs[SIDE_COUNT]);
void pass_launches_measure(struct pass_launches *launches, double risk);
void pass_launches_clear(struct pass_launches *launches);

struct run_total {
    struct pass_series series;
    double noise_squares; /* of the parts */
    bool incomplete;      /* a part was left out, since one run lacks its figure */
};

void run_total_init(struct run_total *total, const struct passes *const runs[SIDE_COUNT]);

/* Adds the launches' time. */
void run_total_add_time(struct run_total *total, const struct pass_launches *launches);

/* Adds a count that is given per launch in each run, with the noise of that value. */
void run_total_add_count(struct run_total *total, const struct pass_launches *launches,
                         const double values[SIDE_COUNT], double noise);

/* Judges the total by its passes if it `may_use_passes` and has several, or else by its parts. Clears it. */
struct change run_total_finish(struct run_total *total, bool may_use_passes);
