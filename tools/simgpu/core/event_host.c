/* Waiting for, reading, signalling and resetting events on the host. */
#include "tools/simgpu/base/caller.h"
#include "tools/simgpu/base/ledger.h"
#include "tools/simgpu/code/kernel.h"
#include "tools/simgpu/core/engine.h"
#include "tools/simgpu/core/event.h"

/* How long EventImp::synchronizeTimestampCompletionWithTimeout spins. */
#define TIMESTAMP_SPIN_NS 5000000000ULL

static bool is_signalled(void *data) {
    struct event *event = data;
    if (event->refresh)
        event->refresh(event->refresh_data);
    return atomic_load_explicit(&event_signal(event)->done, memory_order_acquire);
}

/* A successful poll changes the event without a lock, which can make another thread's wait miss it. */
static void check_use(struct event *event) {
    if (event->slot && event->pool->object.destroyed)
        complain("an event is used after its pool was destroyed");
    if (event->waiter && event->waiter != call_thread_id() && event->waiter_is_watched != call_is_watched())
        complain("the profiler and the program use one event from two threads at once");
}

static ze_result_t wait_for(struct event *event, uint64_t timeout_ns) {
    if (event->captured_in)
        return ZE_RESULT_ERROR_GRAPH_CAPTURE_UNSUPPORTED;
    check_use(event);
    if (is_signalled(event))
        return ZE_RESULT_SUCCESS;
    LOCK();
    ze_result_t result = engine_wait(is_signalled, event, 0);
    if (result != ZE_RESULT_NOT_READY || timeout_ns == 0)
        return result;
    object_ref(event);
    event->waiter = call_thread_id();
    event->waiter_is_watched = call_is_watched();
    result = engine_wait(is_signalled, event, timeout_ns);
    event->waiter = 0;
    object_unref(event);
    return result;
}

/* Intel's driver answers some queries on a pending counter-based event only once its timestamps are in. */
static ze_result_t query(struct event *event, bool spins) {
    ze_result_t result = wait_for(event, 0);
    if (result == ZE_RESULT_NOT_READY && spins && event->timestamps && event_is_counter_based(event)) {
        LOCK();
        ledger_write("blocked", json_pack("{ss ss}", "function", call_function(), "caller", caller_name()));
        if (call_is_watched())
            complain("a query blocks on a pending counter-based event");
        result = wait_for(event, TIMESTAMP_SPIN_NS);
    }
    return result == ZE_RESULT_ERROR_DEVICE_LOST ? ZE_RESULT_NOT_READY : result;
}

static bool status_spins(const struct event *event) {
    return event->signalled_by_kernel && scenario_release(sim.scenario)->status_query_spins;
}

ze_result_t zeEventHostSynchronize(ze_event_handle_t hEvent, uint64_t timeout) {
    ENTER_HOT();
    FIND(event, hEvent);
    /* Until 25.27 the driver did not look at what had signalled the event. */
    const struct release *release = scenario_release(sim.scenario);
    if (release->wait_spins && timeout < TIMESTAMP_SPIN_NS)
        query(event, event->signalled_by_kernel || !release->status_query_spins);
    TRY(wait_for(event, timeout));
    if (event->printer) {
        kernel_print(event->printer);
        object_unref(g_steal_pointer(&event->printer));
    }
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeEventQueryStatus(ze_event_handle_t hEvent) {
    ENTER_HOT();
    FIND(event, hEvent);
    return query(event, status_spins(event));
}

ze_result_t zeEventQueryKernelTimestamp(ze_event_handle_t hEvent, ze_kernel_timestamp_result_t *dstptr) {
    ENTER_HOT();
    FIND(event, hEvent);
    TRY(query(event, scenario_release(sim.scenario)->timestamp_query_spins));
    *dstptr = signal_timestamps(event_signal(event));
    return ZE_RESULT_SUCCESS;
}

/* Does not look whether the event is ready. With too large a count it only corrects the count. */
static void read_packets(const struct signal *signal, uint32_t *count,
                         ze_kernel_timestamp_result_t *results) {
    uint32_t available = signal->packet_count;
    if (*count == 0 || *count > MAX(available, 1)) {
        *count = MAX(available, 1);
        return;
    }
    for (uint32_t i = 0; i < *count; i++)
        results[i] = available ? (ze_kernel_timestamp_result_t){signal->packets[i], signal->packets[i]}
                               : signal_timestamps(signal);
}

ze_result_t zeEventQueryTimestampsExp(ze_event_handle_t hEvent, ze_device_handle_t hDevice, uint32_t *pCount,
                                      ze_kernel_timestamp_result_t *pTimestamps) {
    ENTER_HOT();
    FIND(event, hEvent);
    FIND(device, hDevice);
    read_packets(event_signal(event), pCount, pTimestamps);
    return ZE_RESULT_SUCCESS;
}

ze_result_t
zeEventQueryKernelTimestampsExt(ze_event_handle_t hEvent, ze_device_handle_t hDevice, uint32_t *pCount,
                                ze_event_query_kernel_timestamps_results_ext_properties_t *pResults) {
    ENTER_HOT();
    FIND(event, hEvent);
    const struct signal *signal = event_signal(event);
    bool counting = *pCount == 0;
    if (!counting)
        TRY(query(event, status_spins(event)));
    read_packets(signal, pCount, counting ? NULL : pResults->pKernelTimestampsBuffer);
    ze_synchronized_timestamp_data_ext_t span = {signal->start_ns, signal->end_ns};
    for (uint32_t i = 0; !counting && pResults->pSynchronizedTimestampsBuffer && i < *pCount; i++)
        pResults->pSynchronizedTimestampsBuffer[i] = (ze_synchronized_timestamp_result_ext_t){span, span};
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeEventHostSignal(ze_event_handle_t hEvent) {
    ENTER_HOT();
    FIND(event, hEvent);
    if (event_is_counter_based(event))
        return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
    engine_catch_up();
    event->slot->packet_count = 0;
    event->slot->end_ns = sim.instant ? 0 : clock_now_ns();
    event->slot->done = true;
    engine_notify();
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeEventHostReset(ze_event_handle_t hEvent) {
    ENTER_HOT();
    FIND(event, hEvent);
    if (event->mode == COUNTER_EXPLICIT)
        return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
    check_use(event);
    engine_catch_up();
    if (event->mode == COUNTER_IMPLICIT)
        event->mode = COUNTER_POSSIBLE;
    signal_clear(event->slot);
    return ZE_RESULT_SUCCESS;
}
