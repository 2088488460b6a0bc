#include "tracer/launches/forward.h"

#include "tracer/launches/launch_settings.h"
#include "tracer/launches/state.h"

/* A plain signal is cheaper than a barrier, but the driver relates no host clock to it
 * (addToMappedEventList). Under relaxed ordering it also stalls the engine, so that other lists wait for
 * whatever this one does. */
static bool signal_will_do(const struct list *list, bool wants_host_times) {
    return list->in_order && !(list->queue && list->queue->dependent) && !wants_host_times;
}

/* After a barrier on an out-of-order immediate list, a copy that the driver makes on the host waits for the
 * whole list (CommandListCoreFamilyImmediate::performCpuMemcpy), which may be waiting for the host. The other
 * two ways order the event just as well, unless part of the work is offloaded to a second engine. */
static ze_result_t signal_behind_all(const struct list *list, ze_event_handle_t signal,
                                     bool wants_host_times) {
    bool may_copy_on_host =
        list->queue && !(list->engine.device->properties.flags & ZE_DEVICE_PROPERTY_FLAG_INTEGRATED);
    if (may_copy_on_host && !list->in_order && !list->offloads_copies &&
        launches_state.graphs.capture_count == 0) {
        if (!(list->queue->flags & TRACE_QUEUE_COPY_ONLY))
            return ze.zeCommandListAppendMemoryRangesBarrier(list->handle, 0, &(size_t){0},
                                                             &(const void *){0}, signal, 0, NULL);
        if (!wants_host_times)
            return ze.zeCommandListAppendSignalEvent(list->handle, signal);
    }
    return ze.zeCommandListAppendBarrier(list->handle, signal, 0, NULL);
}

/* The signal must not wait for the timer, which the host resets as
 * soon as it sees it signalled. The program would hang without this signal, hence the second way. */
void forward_signal(const struct list *list, ze_event_handle_t signal, bool wants_host_times) {
    for (int attempt = 0; attempt < 2; attempt++) {
        if (signal_will_do(list, wants_host_times) &&
            ze.zeCommandListAppendSignalEvent(list->handle, signal) == ZE_RESULT_SUCCESS)
            return;
        ze_result_t result = signal_behind_all(list, signal, wants_host_times);
        if (result == ZE_RESULT_SUCCESS || result == ZE_RESULT_ERROR_DEVICE_LOST)
            return;
    }
    if (ze.zeCommandListAppendBarrier(list->handle, NULL, 0, NULL) != ZE_RESULT_SUCCESS ||
        ze.zeCommandListAppendSignalEvent(list->handle, signal) != ZE_RESULT_SUCCESS)
        trace_warn("the driver refused to signal one of the program's events, which may now wait for it.\n"
                   "  if the program hangs, leave out the kernel with --exclude");
}
