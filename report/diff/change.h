/* One figure in two runs, and the verdict on it. Pure functions. */
#pragma once

#include <stdbool.h>

/* How often one test may call a change between two equal runs. The kernels of a diff share this risk. */
#define FALSE_ALARM_RISK 0.002

/* The smallest change that is called, even among launches that are all alike. */
#define CHANGE_FLOOR_SHARE 0.01

/* These index whatever both runs have. */
enum diff_side {
    BEFORE,
    AFTER,
    SIDE_COUNT
};

enum diff_verdict {
    VERDICT_UNCHANGED, /* within the noise */
    VERDICT_WORSE,
    VERDICT_BETTER,
    VERDICT_ADDED,
    VERDICT_REMOVED,
    VERDICT_UNMEASURED, /* it ran in both, but one run lacks the figure */
    VERDICT_UNJUDGED,   /* its noise is not known, or its counterpart, or a run is incomplete */
    VERDICT_COUNT,
};
extern const char *const verdict_names[VERDICT_COUNT];

/* What is not known is NaN. */
struct change {
    double before, after;
    double percent;       /* infinite if it rose from zero */
    double noise_percent; /* the largest change that is not called one */
    enum diff_verdict verdict;
    bool trimmed;    /* outliers hid the change, so the means leave them out */
    bool reweighted; /* the mix of sizes changed, so both means are for the mix of the first run */
};

/* `noise` is in the figure's unit, or NaN if it is not known. */
struct change change_judge(double before, double after, double noise, bool rise_is_good);

static inline bool change_is_called(const struct change *change) {
    return change->verdict == VERDICT_WORSE || change->verdict == VERDICT_BETTER;
}

/* A limit of NaN is none. */
bool change_fails(const struct change *change, double limit_percent);

/* Calls the figure added or removed if only one run has what it measures. */
void change_mark_presence(struct change *change, bool in_before, bool in_after);
