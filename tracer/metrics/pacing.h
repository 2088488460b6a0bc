/* Connects a device's sampler to the budget and to the bursts, so that samples are spread over the run. It
 * belongs to the device's collector. */
#pragma once

#include "tracer/metrics/bursts.h"
#include "tracer/metrics/device_counters.h"

struct pacing_moment {
    uint64_t now_ns;
    bool is_sampling; /* both queries and the streamer are wanted */
    bool queries_in_use;
    bool window_is_spent; /* the open window is to get no more queries */
};

/* Asks the sampler what the launches so far still need, grants the queries that the budget allows, and begins
 * or ends a burst. */
void pacing_step(struct device_counters *counters, struct bursts *bursts, const struct pacing_moment *moment);
