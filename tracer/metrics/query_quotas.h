/* What has been queried of each kernel on one device or tile. Any thread may use it, without a lock. */
#pragma once

#include "tracer/metrics/plan.h"
#include "tracer/metrics/sampler.h"

#define QUOTA_PAGE_KERNELS 2048u

struct query_quota {
    _Atomic uint64_t launches; /* only counted if the plan skips or limits them */
    _Atomic uint32_t groups;   /* those that it has been queried in */
    _Atomic uint32_t exclusion;
    struct kernel_shapes shapes;
};

/* All zero: empty. */
struct query_quotas {
    _Atomic(struct query_quota *) pages[TRACE_ID_MAX / QUOTA_PAGE_KERNELS];
};

/* Counts a launch. NULL if --query-exclude, --query-skip or --query-count rule it out, or without memory. */
struct query_quota *query_quotas_admit(struct query_quotas *quotas, const struct plan *plan,
                                       const struct kernel *kernel);
