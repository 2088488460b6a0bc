/* Has the device copy the times of events to the host just before something overwrites them. It waits for no
 * event, so it cannot deadlock: it is placed where the program has already ordered the overwriting.
 * Whoever created a snapshot arms and places it; any holder may poll and read it. */
#pragma once

#include "tracer/launches/engine.h"

struct snapshot;

enum snapshot_state {
    SNAPSHOT_PENDING,
    SNAPSHOT_TAKEN,
    SNAPSHOT_FAILED,
};

/* Pending, with one reference. NULL if the driver refuses or there is no memory. */
struct snapshot *snapshot_create(const struct engine *engine, uint32_t event_count);

/* How many exist. Each may cost the driver a command list. */
uint32_t snapshot_count(void);

/* Appends the copy to a list of the program's. */
void snapshot_append(struct snapshot *snapshot, ze_command_list_handle_t list, ze_event_handle_t *events);

/* What the list of a snapshot does. */
struct snapshot_plan {
    ze_event_handle_t *events; /* as many as the snapshot was created for */
    uint32_t timer_count;      /* the first this many of those are reset once they are copied */
    /* For each of those timers: NULL, or the times to copy in place of its own. */
    const ze_kernel_timestamp_result_t **saved;
    ze_event_handle_t tail; /* is only reset; may be NULL */
};

/* A closed list that carries out the plan, built at the first call. NULL if the snapshot has failed. */
ze_command_list_handle_t snapshot_list(struct snapshot *snapshot, const struct snapshot_plan *plan);

/* Signalled when it is taken, and until it is rearmed. */
ze_event_handle_t snapshot_event(const struct snapshot *snapshot);

/* It will not be taken after all. */
void snapshot_fail(struct snapshot *snapshot);

/* Whether only the caller holds it, and the device is done with it. */
bool snapshot_idle(struct snapshot *snapshot);

/* Makes an idle snapshot pending again. False if it cannot serve on this engine. */
bool snapshot_rearm(struct snapshot *snapshot, const struct engine *engine);

enum snapshot_state snapshot_poll(struct snapshot *snapshot);

/* Of a snapshot that is taken or has failed. Returns NULL, or why there are no times. */
const char *snapshot_read(const struct snapshot *snapshot, uint32_t index, ze_kernel_timestamp_data_t *times);

struct snapshot *snapshot_hold(struct snapshot *snapshot);
/* Takes NULL. */
void snapshot_release(struct snapshot *snapshot);
