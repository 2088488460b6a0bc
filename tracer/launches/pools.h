/* The program's event pools, which are given timestamps and host visibility so that their events can be
 * borrowed. Any thread may call these functions. */
#pragma once

#include "tracer/ze/callbacks.h"

/* What a pool passes on to its events. */
struct event_traits {
    ze_event_pool_handle_t pool;
    bool readable;   /* it has timestamps, which the host can read */
    bool borrowable; /* and no other process can reset them, nor a later command take their place unseen */
    bool one_packet; /* it cannot be swapped under implicit scaling: see counter_events.h */
    bool replaced;   /* we made it, in place of one that had one packet */
    bool counter_based, for_immediate, for_regular;
    bool asked_for_times;      /* by the program */
    bool asked_for_host_times; /* left out for counter-based ones, whose signal is always a barrier */
};

/* Adds timestamps to no further pool. */
void pools_stop_upgrading(void);

/* NULL for a pool that came by IPC, or could not be followed. */
const struct event_traits *pool_traits(ze_event_pool_handle_t handle);
void pool_remove(ze_event_pool_handle_t handle);

/* Whether its timestamps are our addition. */
static inline bool traits_upgraded(const struct event_traits *traits) {
    return traits->borrowable && !traits->asked_for_times;
}

struct event_traits counter_based_traits(bool for_immediate, bool for_regular, bool asked_for_times);

void pools_register(const struct ze_tracer *tracer);
