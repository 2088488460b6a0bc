/* What has been queried of each kernel on one device or tile. Any thread may use it, without a lock. */
#pragma once

#include "tracer/metrics/plan.h"
#include "tracer/metrics/sampler.h"

#define TALLY_PAGE_KERNELS 2048u

struct tally {
    _Atomic uint64_t launches; /* only counted if the plan skips or limits them */
    _Atomic uint32_t groups;   /* those that it has been queried in */
    _Atomic uint32_t exclusion;
    struct kernel_shapes shapes;
};

/* All zero: empty. */
struct tallies {
    _Atomic(struct tally *) pages[TRACE_ID_MAX / TALLY_PAGE_KERNELS];
};

/* Counts a launch. NULL if --query-exclude, --query-skip or --query-count rule it out, or without memory. */
struct tally *tallies_admit(struct tallies *tallies, const struct plan *plan, const struct kernel *kernel);
