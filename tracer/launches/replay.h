/* The executions of a recorded list.
 *
 * Every execution overwrites the same timers. When the previous one is over, the host reads and resets them.
 * When it is not, a snapshot goes to the device just ahead of the new one and does both there. It also saves
 * the borrowed events that the new execution is about to overwrite. Any thread may call these functions. */
#pragma once

#include "tracer/launches/recorded_list.h"

/* An execution that the driver has yet to accept. */
struct execution {
    struct recorded_list *recorded_list;
    struct snapshot *snapshot;
    ze_command_list_handle_t prelude;   /* if not NULL, it must run just before */
    ze_event_handle_t prelude_waits[2]; /* besides the program's, in this order */
    uint32_t prelude_wait_count;
    struct launch_ref *launches;
    uint32_t launch_count;
    uint32_t held_back; /* commands that come behind a hold */
    bool timers_were_clear;
    bool overlaps; /* the previous execution may still be running */
};

/* Submits the commands to `queue`, with the time, range and stack of `origin`, or nothing if that is NULL.
 * `instance` is the executable graph, or NULL for a regular list. */
struct execution recorded_list_execute(struct recorded_list *recorded_list, const void *instance,
                                       struct queue *queue, const struct trace_submit *origin);

/* The prelude could not be submitted, but the commands will be. */
void execution_lose_prelude(struct execution *execution);

/* Gives the driver's answer. */
void execution_accept(struct execution *execution, bool accepted);
