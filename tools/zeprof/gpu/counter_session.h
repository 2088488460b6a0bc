/* One tile's counters in the hands of a command that runs no program: list, monitor and doctor.
 * A claim belongs to one thread. Nothing here writes to the trace. */
#pragma once

#include "tracer/metrics/obstacle.h"
#include "tracer/metrics/stream.h"

/* All zero but for `tile` before the first use. */
struct claim {
    const struct ze_device *tile;
    struct election election;
    struct catalog catalog;
    ze_context_handle_t context;
    int listing_error;        /* errno after the groups were listed */
    struct obstacle obstacle; /* why the last call failed */
};

/* Wins the tile's election. */
bool claim_win(struct claim *claim);

/* Enables metrics and loads the catalog, once. Without the election, the stall group may be missing. */
bool claim_list(struct claim *claim);

/* After claim_list(): loads a group. Free it with free(), once it is no longer active. */
struct group *claim_group(struct claim *claim, const char *name,
                          zet_metric_group_sampling_type_flags_t sampling);

/* Either group may be NULL. */
bool claim_activate(struct claim *claim, const struct group *counters, const struct group *stalls);

/* For an active group. */
bool claim_stream(struct claim *claim, struct stream *stream, struct group *group, uint64_t period_ns);
bool claim_prime(struct claim *claim, const struct group *group);

/* With its streams closed: deactivates, and lets others have the tile. It may be claimed again. */
void claim_release(struct claim *claim);
