/* Which rank of a job holds the others up, by how much, and why. Any thread may call this function. */
#pragma once

#include "report/model/analysis.h"

enum lag_cause {
    LAG_UNKNOWN, /* fewer than two ranks have a known busy time */
    LAG_NONE,    /* the ranks are balanced */
    LAG_GPU_WORK,
    LAG_COMPILING,
    LAG_ALLOCATING,
    LAG_HOST_CODE,
    LAG_CAUSE_COUNT,
};

/* The typical rank is the median one, or the other one of two. */
struct rank_lag {
    enum lag_cause cause;
    uint64_t rank;
    double typical_ns, excess_ns; /* what the typical rank spends on the cause, and how much more this one */
    /* Of GPU work: the kernel that has most of the excess, or NULL. */
    const struct analysed_kernel *kernel;
    double kernel_excess_ns;
};

struct rank_lag rank_lag_of(const struct analysis *analysis);
