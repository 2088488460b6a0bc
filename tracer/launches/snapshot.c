#include "tracer/launches/snapshot.h"

#include "tracer/launches/state.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

struct snapshot {
    struct engine engine;
    uint32_t event_count;
    struct times_buffer *buffer; /* NULL on a copy engine, since the driver copies times with a kernel */
    struct timer *taken;
    ze_command_list_handle_t list;
    _Atomic uint32_t references;
    _Atomic enum snapshot_state state;
    _Atomic bool placed;       /* until then `taken` may be in the driver's hands, and is not polled */
    pthread_mutex_t poll_lock; /* a poll changes the event without a lock of the driver's */
};

static void clear_times(struct snapshot *snapshot) {
    if (snapshot->buffer)
        memset(snapshot->buffer->times, 0, snapshot->event_count * sizeof *snapshot->buffer->times);
}

struct snapshot *snapshot_create(const struct engine *engine, uint32_t event_count) {
    struct snapshot *snapshot = calloc(1, sizeof *snapshot);
    if (!snapshot)
        return NULL;
    launches_state.snapshot_count++;
    snapshot->engine = *engine;
    snapshot->event_count = event_count;
    snapshot->references = 1;
    snapshot->taken = timers_take(engine->timers, TIMER_FLUSHING, 1);
    bool copies = ze_device_computes(engine->device, engine->ordinal);
    if (copies)
        snapshot->buffer = times_buffer_take(engine->timers, event_count);
    if (!snapshot->taken || (copies && !snapshot->buffer)) {
        snapshot_release(snapshot);
        return NULL;
    }
    clear_times(snapshot);
    return snapshot;
}

uint32_t snapshot_count(void) {
    return launches_state.snapshot_count;
}

static bool append_barrier(ze_command_list_handle_t list, ze_event_handle_t signal) {
    return ze.zeCommandListAppendBarrier(list, signal, 0, NULL) == ZE_RESULT_SUCCESS;
}

static bool append_copy(struct snapshot *snapshot, ze_command_list_handle_t list, ze_event_handle_t *events) {
    if (!append_barrier(list, NULL))
        return false;
    return !snapshot->buffer || snapshot->event_count == 0 ||
           ze.zeCommandListAppendQueryKernelTimestamps(list, snapshot->event_count, events,
                                                       snapshot->buffer->times, NULL, NULL, 0,
                                                       NULL) == ZE_RESULT_SUCCESS;
}

void snapshot_append(struct snapshot *snapshot, ze_command_list_handle_t list, ze_event_handle_t *events) {
    snapshot->placed = append_copy(snapshot, list, events);
    if (!snapshot->placed || !append_barrier(list, snapshot->taken->event))
        snapshot_fail(snapshot);
}

static bool append_resets(struct snapshot *snapshot, const struct snapshot_plan *plan) {
    ze_command_list_handle_t list = snapshot->list;
    for (uint32_t i = 0; i < plan->timer_count; i++) {
        if (plan->saved[i] && snapshot->buffer &&
            ze.zeCommandListAppendMemoryCopy(list, &snapshot->buffer->times[i], plan->saved[i],
                                             sizeof *plan->saved[i], NULL, 0, NULL) != ZE_RESULT_SUCCESS)
            return false;
        if (ze.zeCommandListAppendEventReset(list, plan->events[i]) != ZE_RESULT_SUCCESS)
            return false;
    }
    return !plan->tail || ze.zeCommandListAppendEventReset(list, plan->tail) == ZE_RESULT_SUCCESS;
}

static bool build_list(struct snapshot *snapshot, const struct snapshot_plan *plan) {
    const struct engine *engine = &snapshot->engine;
    ze_command_list_desc_t description = {.stype = ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC,
                                          .commandQueueGroupOrdinal = engine->ordinal};
    ze_command_list_handle_t list;
    if (ze.zeCommandListCreate(engine->context, engine->device->handle, &description, &list) !=
        ZE_RESULT_SUCCESS)
        return false;
    snapshot->list = list;
    return append_copy(snapshot, list, plan->events) && append_barrier(list, NULL) &&
           append_resets(snapshot, plan) && append_barrier(list, snapshot->taken->event) &&
           ze.zeCommandListClose(list) == ZE_RESULT_SUCCESS;
}

ze_command_list_handle_t snapshot_list(struct snapshot *snapshot, const struct snapshot_plan *plan) {
    if (!snapshot->list && !build_list(snapshot, plan)) {
        snapshot_fail(snapshot);
        return NULL;
    }
    snapshot->placed = true;
    return snapshot->list;
}

ze_event_handle_t snapshot_event(const struct snapshot *snapshot) {
    return snapshot->taken->event;
}

void snapshot_fail(struct snapshot *snapshot) {
    snapshot->state = SNAPSHOT_FAILED;
}

bool snapshot_idle(struct snapshot *snapshot) {
    return snapshot->references == 1 && snapshot_poll(snapshot) != SNAPSHOT_PENDING;
}

bool snapshot_rearm(struct snapshot *snapshot, const struct engine *engine) {
    if (snapshot->state != SNAPSHOT_TAKEN || snapshot->engine.timers != engine->timers ||
        snapshot->engine.ordinal != engine->ordinal ||
        ze.zeEventHostReset(snapshot->taken->event) != ZE_RESULT_SUCCESS)
        return false;
    clear_times(snapshot);
    snapshot->state = SNAPSHOT_PENDING;
    return true;
}

enum snapshot_state snapshot_poll(struct snapshot *snapshot) {
    if (snapshot->state == SNAPSHOT_PENDING && snapshot->placed) {
        pthread_mutex_lock(&snapshot->poll_lock);
        if (snapshot->state == SNAPSHOT_PENDING && timer_poll(snapshot->taken) == ZE_RESULT_SUCCESS)
            snapshot->state = SNAPSHOT_TAKEN;
        pthread_mutex_unlock(&snapshot->poll_lock);
    }
    return snapshot->state;
}

const char *snapshot_read(const struct snapshot *snapshot, uint32_t index,
                          ze_kernel_timestamp_data_t *times) {
    if (snapshot->state == SNAPSHOT_FAILED)
        return "the driver refused to save them before they were overwritten";
    if (!snapshot->buffer)
        return "a copy engine cannot save them before they are overwritten";
    *times = snapshot->buffer->times[index].global;
    if (times->kernelEnd <= CLEARED_TICKS && times->kernelStart <= CLEARED_TICKS)
        return "the device had not written them when they were to be overwritten";
    return times->kernelEnd == CLEARED_TICKS ? "their list was executed again while it was still running"
                                             : NULL;
}

struct snapshot *snapshot_hold(struct snapshot *snapshot) {
    snapshot->references++;
    return snapshot;
}

void snapshot_release(struct snapshot *snapshot) {
    if (!snapshot || snapshot->references-- > 1)
        return;
    /* What the device may still use is left to it. */
    if (!snapshot->placed || snapshot_poll(snapshot) == SNAPSHOT_TAKEN) {
        if (snapshot->list)
            ze.zeCommandListDestroy(snapshot->list);
        if (snapshot->buffer)
            times_buffer_return(snapshot->engine.timers, snapshot->buffer);
        timer_release(snapshot->taken);
    }
    launches_state.snapshot_count--;
    free(snapshot);
}
