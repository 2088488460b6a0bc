/* What changed between two runs. A diff is read-only once made, and must be freed before its analyses.
 * docs/commands/diff.md explains the statistics. */
#pragma once

#include "report/diff/change.h"
#include "report/diff/pairing.h"

/* A counter, a stall reason's share in percent, a property of the binary, or a count in its code. */
struct detail {
    const char *name, *unit;
    struct change change;
    bool headline; /* The text shows it even without --kernel. */
};

struct kernel_diff {
    const struct analysed_kernel *before, *after; /* one may be NULL */
    const struct analysed_kernel *kernel;         /* `after`, or else `before` */
    enum pairing_basis paired_by;
    const struct unsure_group *group; /* if its counterpart is unsure; else NULL */
    uint64_t launches[SIDE_COUNT];    /* in all passes */
    struct change change;             /* of the chosen metric, per launch */
    struct change time;               /* per launch */
    double total_ns[SIDE_COUNT];      /* per pass */
    struct change clock_mhz;
    bool clock_explains;                    /* the time changed, but not the time multiplied by the clock */
    GArray *counters, *stalls, *properties; /* struct detail */
    GArray *code;                           /* the same; empty unless its code changed and could be read */
};

/* Kernels whose names differ only in their numbers, and that nothing tells apart. They are judged together.
 */
struct unsure_group {
    char *label;
    GPtrArray *members; /* struct kernel_diff, each of one run */
    unsigned counts[SIDE_COUNT];
    uint64_t launches[SIDE_COUNT];
    struct change total; /* of the chosen metric, per pass */
};

struct transfer_diff {
    const struct transfer *before, *after; /* one may be NULL */
    const struct transfer *transfer;
    uint64_t launches[SIDE_COUNT]; /* in all passes */
    struct change time;            /* per copy */
};

struct diff {
    const struct passes *runs[SIDE_COUNT];
    const struct analysis *before, *after; /* of all passes together */
    const char *metric, *unit;             /* "time" and "ns", "cycles", or a counter */
    bool is_time;
    bool has_repeats; /* passes show the noise between runs */

    /* These are all per pass. */
    struct change kernels_total; /* of time, cycles or a count, over all launches; else unmeasured */
    struct change copies_total_ns;
    struct change wall_ns, busy_ns, energy_j;
    bool clock_explains; /* the change of kernels_total */

    struct {
        const struct steps *of[SIDE_COUNT]; /* those of the first pass that has any, or NULL */
        struct change time; /* of a steady step; unjudged if the runs' steps are different loops */
    } steps;

    GPtrArray *kernels;   /* struct kernel_diff, those that moved the total most first */
    GPtrArray *unsure;    /* struct unsure_group */
    GPtrArray *transfers; /* struct transfer_diff */
    GPtrArray *warnings;  /* char: why the runs may not be comparable */
    GPtrArray *partial;   /* char: why a run's figures are only part of what it would have done */
};

/* `metric` is "time", "cycles" or a counter's name. Fails if one of the runs has it for no kernel. */
struct diff *diff_new(const struct passes *before, const struct passes *after, const char *metric,
                      GError **error);
void diff_free(struct diff *diff);
typedef struct diff diff_handle;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(diff_handle, diff_free)
