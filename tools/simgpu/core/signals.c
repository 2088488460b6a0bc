/* Appends that order, signal and read the clock. */
#include "tools/simgpu/core/list.h"

enum {
    BUILT_IN_KERNEL_NS = 2000
};

static ze_result_t append_plain(ze_command_list_handle_t handle, const struct command_type *type,
                                struct events events) {
    FIND(list, handle);
    return list_append(list, &(struct command){.type = type}, events);
}

ze_result_t zeCommandListAppendBarrier(ze_command_list_handle_t hCommandList, EVENT_PARAMETERS) {
    ENTER_HOT();
    return append_plain(hCommandList, &barrier_command, EVENTS);
}

ze_result_t zeCommandListAppendMemoryRangesBarrier(ze_command_list_handle_t hCommandList, uint32_t numRanges,
                                                   const size_t *pRangeSizes, const void **pRanges,
                                                   EVENT_PARAMETERS) {
    ENTER_HOT();
    return append_plain(hCommandList, &barrier_command, EVENTS);
}

ze_result_t zeCommandListAppendWaitOnEvents(ze_command_list_handle_t hCommandList, uint32_t numEvents,
                                            ze_event_handle_t *phEvents) {
    ENTER_HOT();
    return append_plain(hCommandList, &marker_command, (struct events){NULL, numEvents, phEvents});
}

/* Intel's driver turns the signalling of a counter-based event into a barrier, which has timestamps. */
ze_result_t zeCommandListAppendSignalEvent(ze_command_list_handle_t hCommandList, ze_event_handle_t hEvent) {
    ENTER_HOT();
    FIND(event, hEvent);
    return append_plain(hCommandList, event_is_counter_based(event) ? &barrier_command : &marker_command,
                        (struct events){hEvent});
}

static void reset_event(struct job *job) {
    const struct event *event = job->command->objects[0];
    if (event->pool->object.destroyed)
        complain("the device resets an event whose pool was destroyed");
    signal_clear(event->slot);
}

ze_result_t zeCommandListAppendEventReset(ze_command_list_handle_t hCommandList, ze_event_handle_t hEvent) {
    static const struct command_type type = {.apply = reset_event};
    ENTER_HOT();
    FIND(list, hCommandList);
    FIND(event, hEvent);
    event_stop_counting(event);
    if (event_is_counter_based(event))
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    struct command command = {.type = &type, .objects = (void *[]){event}, .object_count = 1};
    return list_append(list, &command, (struct events){0});
}

/* Whether a command may still write to the allocation, which is NULL for ordinary host memory. */
static bool is_writable(const struct allocation *allocation) {
    if (allocation && allocation->object.destroyed)
        complain("the device writes timestamps to freed memory");
    return !allocation || !allocation->object.destroyed;
}

static void write_clock(struct job *job) {
    const struct card *card = job->queue->device->card;
    uint64_t ticks = clock_wrap(clock_ticks(&card->clock, job->end_ns ?: clock_now_ns()),
                                card->settings->global_clock_bits);
    if (is_writable(job->command->target_allocation))
        atomic_store((_Atomic uint64_t *)job->command->target, ticks); /* programs poll this */
}

ze_result_t zeCommandListAppendWriteGlobalTimestamp(ze_command_list_handle_t hCommandList, uint64_t *dstptr,
                                                    EVENT_PARAMETERS) {
    static const struct command_type type = {.apply = write_clock};
    ENTER();
    FIND(list, hCommandList);
    struct command command = {.type = &type, .target = dstptr, .target_allocation = memory_find(dstptr)};
    return list_append(list, &command, EVENTS);
}

static void start_built_in_kernel(struct job *job) {
    job->end_ns += BUILT_IN_KERNEL_NS;
}

static void copy_timestamps(struct job *job) {
    const struct command *command = job->command;
    const size_t *offsets = command->data;
    for (uint32_t i = 0; i < command->object_count && is_writable(command->target_allocation); i++) {
        const struct signal *signal =
            job->inputs ? job->inputs[command->wait_count + i] : event_signal(command->objects[i]);
        ze_kernel_timestamp_result_t result = signal_timestamps(signal);
        if (!signal->done && !signal->packet_count)
            complain("the device copies the timestamps of an event that is not signalled");
        memcpy((char *)command->target + (offsets ? offsets[i] : i * sizeof result), &result, sizeof result);
    }
}

ze_result_t zeCommandListAppendQueryKernelTimestamps(ze_command_list_handle_t hCommandList,
                                                     uint32_t numEvents, ze_event_handle_t *phEvents,
                                                     void *dstptr, const size_t *pOffsets, EVENT_PARAMETERS) {
    static const struct command_type type = {.start = start_built_in_kernel,
                                             .apply = copy_timestamps,
                                             .is_work = true,
                                             .needs_compute = true,
                                             .reads_events = true};
    ENTER();
    FIND(list, hCommandList);
    for (uint32_t i = 0; i < numEvents; i++) {
        FIND(event, phEvents[i]);
    }
    /* Intel's driver captures a query without offsets as one whose offsets are all 0. */
    g_autofree size_t *zeros = list->capture && !pOffsets ? g_new0(size_t, numEvents) : NULL;
    pOffsets = pOffsets ?: zeros;
    struct command command = {.type = &type,
                              .objects = (void **)phEvents,
                              .object_count = numEvents,
                              .data = pOffsets,
                              .data_bytes = pOffsets ? numEvents * sizeof *pOffsets : 0,
                              .target = dstptr,
                              .target_allocation = memory_find(dstptr)};
    return list_append(list, &command, EVENTS);
}

static void call_host_function(struct job *job) {
    job->command->function(job->command->target);
}

ze_result_t zeCommandListAppendHostFunction(ze_command_list_handle_t hCommandList,
                                            ze_host_function_callback_t pfnHostFunction, void *pUserData,
                                            const void *pNext, EVENT_PARAMETERS) {
    static const struct command_type type = {.run = call_host_function, .unstamped = true};
    ENTER();
    FIND(list, hCommandList);
    struct command command = {.type = &type, .function = pfnHostFunction, .target = pUserData};
    return list_append(list, &command, EVENTS);
}
