/* What changed between two runs. A diff is read-only once made, and must be freed before its analyses.
 * docs/commands/diff.md explains the statistics. */
#pragma once

#include "report/model/analysis.h"

enum diff_verdict {
    VERDICT_UNCHANGED, /* within the noise */
    VERDICT_WORSE,
    VERDICT_BETTER,
    VERDICT_ADDED,
    VERDICT_REMOVED,
    VERDICT_UNMEASURED, /* it ran in both, but one run lacks the figure */
    VERDICT_UNJUDGED,   /* one measurement in each run, so its noise is not known */
    VERDICT_COUNT,
};
extern const char *const verdict_names[VERDICT_COUNT];

/* One figure in both runs. What is not known is NaN. */
struct change {
    double before, after;
    double percent;       /* infinite if it rose from zero */
    double noise_percent; /* the largest change that is not called one */
    enum diff_verdict verdict;
    bool trimmed; /* outliers hid the change, so the means leave out the fastest and slowest tenth */
};

/* A counter, a stall reason's share in percent, or a property of the binary. */
struct detail {
    const char *name, *unit;
    struct change change;
    bool headline; /* a counter behind a column of the report */
};

struct kernel_diff {
    const struct analysed_kernel *before, *after; /* one may be NULL */
    const struct analysed_kernel *kernel;         /* `after`, or else `before` */
    struct change change;                         /* of the chosen metric, per launch */
    struct change time;                           /* per launch */
    struct change clock_mhz;
    bool clock_explains;                    /* the time changed, but not the time multiplied by the clock */
    double weight;                          /* how far it moved the run's total */
    GArray *counters, *stalls, *properties; /* struct detail */
};

struct transfer_diff {
    const struct transfer *before, *after; /* one may be NULL */
    const struct transfer *transfer;
    struct change time; /* per copy */
};

struct diff {
    const struct analysis *before, *after;
    const char *metric, *unit; /* "time" and "ns", "cycles", or a counter */
    bool is_time;

    struct change kernels_total; /* of time, cycles or a count, over all launches; else unmeasured */
    struct change copies_total_ns;
    struct change wall_ns, busy_ns, energy_j;
    bool clock_explains; /* the change of kernels_total */

    GPtrArray *kernels;   /* struct kernel_diff, those that moved the total most first */
    GPtrArray *transfers; /* struct transfer_diff */
    GPtrArray *warnings;  /* char: why the runs may not be comparable */
};

/* `metric` is "time", "cycles" or a counter's name. Fails if one of the runs has it for no kernel. */
struct diff *diff_new(const struct analysis *before, const struct analysis *after, const char *metric,
                      GError **error);
void diff_free(struct diff *diff);
typedef struct diff diff_handle;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(diff_handle, diff_free)

/* By how many percent kernels and copies may get worse. NaN sets no limit. */
struct gate {
    double kernels_percent, copies_percent;
};

static inline bool change_is_called(const struct change *change) {
    return change->verdict == VERDICT_WORSE || change->verdict == VERDICT_BETTER;
}

bool change_fails(const struct change *change, double limit_percent);

/* How many kernels, kinds of copy and totals are past their limit. */
unsigned diff_failures(const struct diff *diff, struct gate gate);
