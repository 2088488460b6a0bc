/* The plan's groups as one device or tile has them. Loaded by one thread, and unchanged from then on. */
#pragma once

#include "tracer/metrics/group.h"
#include "tracer/metrics/plan.h"

struct loaded_groups {
    struct group *queried[PLAN_GROUPS_MAX], *streamed[PLAN_GROUPS_MAX]; /* NULL for those that it lacks */
    uint32_t queried_groups, streamed_groups;
    struct group *stalls;
    bool has_counters; /* any counter group at all, selected or not */
};

/* Warns of each group that is misspelt or missing. After a failure, or without counter groups, errno is what
 * the kernel told the driver, if anything. */
ze_result_t loaded_groups_load(struct loaded_groups *groups, const struct ze_device *device,
                               const struct plan *plan);
