/* What the user wants of the counters. Filled once; afterwards only its atomics change, and any
 * thread may read it. */
#pragma once

#include "tracer/base/pause.h"
#include "tracer/metrics/metrics.h"
#include "tracer/writer/trace.h"

#include <stdatomic.h>

/* Sets of groups are bit masks over their places in the plan. */
#define PLAN_GROUPS_MAX 32
#define PLAN_FEATURES (TRACE_FEATURE_QUERY | TRACE_FEATURE_STREAM | TRACE_FEATURE_STALLS)

struct plan {
    char groups[PLAN_GROUPS_MAX][ZET_MAX_METRIC_GROUP_NAME];
    unsigned group_count;
    bool names_stall_group; /* which is not among `groups`, and asks for stalls */
    bool has_too_many_groups;
    uint64_t stream_period_ns, stall_period_ns;
    bool excludes;
    struct name_pattern exclusion;
    uint64_t query_skip, query_count;
    char run_name[4096];
    void (*collect_launches)(void);
    _Atomic unsigned features;
    _Atomic uint64_t kept_until_ns; /* a pause that is expected to be short keeps the counters until then */
};

void plan_init(struct plan *plan, const struct metrics_options *options);
void plan_change(struct plan *plan, unsigned features, bool paused);

/* Without the streamer there is nothing to take turns with, and every launch is queried. */
static inline bool plan_queries_every_launch(unsigned features) {
    return (features & (TRACE_FEATURE_QUERY | TRACE_FEATURE_STREAM)) == TRACE_FEATURE_QUERY;
}

/* What to run at this moment. To query every launch, lists that are built during a pause need queries too. */
static inline unsigned plan_now(const struct plan *plan) {
    const unsigned features = plan->features;
    return !pause_covers(PAUSE_COUNTERS)         ? features
           : plan_queries_every_launch(features) ? TRACE_FEATURE_QUERY
                                                 : 0;
}

/* What the collector keeps running, which in a short pause is more. */
static inline unsigned plan_kept(const struct plan *plan) {
    return pause_covers(PAUSE_COUNTERS) && trace_now_ns() < plan->kept_until_ns ? plan->features
                                                                                : plan_now(plan);
}

/* The first group of a set at or after `from`, going round; -1 if the set is empty. */
static inline int plan_next_group(uint32_t groups, unsigned from) {
    const uint32_t later = from < PLAN_GROUPS_MAX ? groups >> from << from : 0;
    return __builtin_ffs((int)(later ? later : groups)) - 1;
}
