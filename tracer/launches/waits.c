/* When a wait of the program's returns, all that it waited for is recorded, so that none of it can be lost to
 * a crash. */
#include "tracer/kernels/activity.h"
#include "tracer/launches/commands.h"
#include "tracer/launches/events.h"

/* How many launches the queue had accepted when this thread's wait for it began. */
static _Thread_local uint64_t accepted_before_wait;

static _Thread_local struct event *awaited;
static _Thread_local struct timer *stand_in;

static void begin_wait(void **call, uint64_t timeout_ns) {
    if (timeout_ns > 0)
        activity_begin(call);
}

/* Returns whether the wait succeeded. */
static bool end_wait(void **call, ze_result_t result) {
    activity_end(call, TRACE_ACTIVITY_WAITING);
    if (result == ZE_RESULT_ERROR_DEVICE_LOST) {
        queues_collect(COLLECT_ALL, NULL);
        for (uint32_t id = 1; id <= ze_device_count(); id++)
            if (ze.zeDeviceGetStatus(ze_device_by_id(id)->handle) == ZE_RESULT_ERROR_DEVICE_LOST)
                queues_abandon(NULL, ze_device_by_id(id), WHY_DEVICE_LOST);
    }
    return result == ZE_RESULT_SUCCESS;
}

static void begin_queue_wait(const void *handle, void **call, uint64_t timeout_ns) {
    struct list *list = list_find(handle);
    accepted_before_wait = list && list->queue ? list->queue->accepted_count : 0;
    begin_wait(call, timeout_ns);
}

static void end_queue_wait(const void *handle, void **call, ze_result_t result) {
    struct list *list = end_wait(call, result) ? list_find(handle) : NULL;
    if (!list || !list->queue)
        return;
    queue_collect(list->queue, COLLECT_ALL, accepted_before_wait);
    if (list->queue->dependent)
        queues_collect(COLLECT_ALL, list->queue);
    list_release_timers(list);
}

ZE_CALLBACK(before_list_wait, ze_command_list_host_synchronize_params_t) {
    ZE_CALLBACK_GUARD();
    begin_queue_wait(*params->phCommandList, call, *params->ptimeout);
}

ZE_CALLBACK(after_list_wait, ze_command_list_host_synchronize_params_t) {
    ZE_CALLBACK_GUARD();
    end_queue_wait(*params->phCommandList, call, result);
}

ZE_CALLBACK(before_queue_wait, ze_command_queue_synchronize_params_t) {
    ZE_CALLBACK_GUARD();
    begin_queue_wait(*params->phCommandQueue, call, *params->ptimeout);
}

ZE_CALLBACK(after_queue_wait, ze_command_queue_synchronize_params_t) {
    ZE_CALLBACK_GUARD();
    end_queue_wait(*params->phCommandQueue, call, result);
}

ZE_CALLBACK(before_event_wait, ze_event_host_synchronize_params_t) {
    ZE_CALLBACK_GUARD();
    awaited = event_wait_begins(*params->phEvent);
    begin_wait(call, *params->ptimeout);
}

ZE_CALLBACK(after_event_wait, ze_event_host_synchronize_params_t) {
    ZE_CALLBACK_GUARD();
    event_wait_ends(awaited);
    if (end_wait(call, result))
        event_waited_and_print(*params->phEvent);
}

ZE_CALLBACK(before_event_poll, ze_event_query_status_params_t) {
    ZE_CALLBACK_GUARD();
    stand_in = event_status_stand_in(*params->phEvent);
    if (stand_in)
        *params->phEvent = stand_in->event;
}

ZE_CALLBACK(after_event_poll, ze_event_query_status_params_t) {
    ZE_CALLBACK_GUARD();
    timers_return(stand_in);
    if (end_wait(call, result))
        event_waited(*params->phEvent);
}

ZE_CALLBACK(before_fence_wait, ze_fence_host_synchronize_params_t) {
    ZE_CALLBACK_GUARD();
    begin_wait(call, *params->ptimeout);
}

ZE_CALLBACK(before_device_wait, ze_device_synchronize_params_t) {
    ZE_CALLBACK_GUARD();
    activity_begin(call);
}

/* For fences and devices. It reads no parameter, so one serves all. */
static void after_any_wait(void *params, ze_result_t result, void *tracer_data, void **call) {
    ZE_CALLBACK_GUARD();
    if (end_wait(call, result))
        queues_collect(COLLECT_ALL, NULL);
}

void waits_register(const struct ze_tracer *tracer) {
    ZE_TRACER_REGISTER(tracer, CommandListHostSynchronize, before_list_wait, after_list_wait);
    ZE_TRACER_REGISTER(tracer, CommandQueueSynchronize, before_queue_wait, after_queue_wait);
    ZE_TRACER_REGISTER(tracer, EventHostSynchronize, before_event_wait, after_event_wait);
    ZE_TRACER_REGISTER(tracer, EventQueryStatus, before_event_poll, after_event_poll);
    ZE_TRACER_REGISTER(tracer, FenceHostSynchronize, before_fence_wait,
                       (ze_pfnFenceHostSynchronizeCb_t)after_any_wait);
    ZE_TRACER_REGISTER(tracer, FenceQueryStatus, NULL, (ze_pfnFenceQueryStatusCb_t)after_any_wait);
    ZE_TRACER_REGISTER(tracer, DeviceSynchronize, before_device_wait,
                       (ze_pfnDeviceSynchronizeCb_t)after_any_wait);
}
