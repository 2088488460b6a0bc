/* Whether idle time has causes. Any thread. */
#pragma once

#include "report/model/analysis.h"

/* A recording always knows what the host did while the GPU was idle. An import knows it only if the other
 * tool logged the calls with their times, and otherwise has all idle time as IDLE_OUTSIDE, or as
 * IDLE_LAUNCHING after a submission. */
static inline bool usage_knows_causes(const struct usage *usage) {
    const uint64_t *idle_ns = usage->idle_ns;
    return usage_knows_gaps(usage) &&
           (usage->host_ns[TRACE_ACTIVITY_PROFILER] != TRACE_UNKNOWN || idle_ns[IDLE_COMPILING] ||
            idle_ns[IDLE_ALLOCATING] || idle_ns[IDLE_WAITING]);
}
