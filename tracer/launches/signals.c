/* These appends are not timed, but the events that they signal no longer stand for a launch. */
#include "tracer/launches/commands.h"

/* clang-format off */
#define SIGNALLING_APPENDS(X) \
    X(MemoryRangesBarrier, memory_ranges_barrier) \
    X(WriteGlobalTimestamp, write_global_timestamp) X(HostFunction, host_function) \
    X(SignalExternalSemaphoreExt, signal_external_semaphore_ext) \
    X(WaitExternalSemaphoreExt, wait_external_semaphore_ext)
/* clang-format on */

#define DEFINE_PROLOGUE(function, name)                                                                      \
    ZE_CALLBACK(before_##name, ze_command_list_append_##name##_params_t) {                                   \
        ZE_CALLBACK_GUARD();                                                                                 \
        append_ordering(list_find(*params->phCommandList), *params->phSignalEvent, *params->pnumWaitEvents); \
    }
SIGNALLING_APPENDS(DEFINE_PROLOGUE)

ZE_CALLBACK(before_barrier, ze_command_list_append_barrier_params_t) {
    ZE_CALLBACK_GUARD();
    struct list *list = list_find(*params->phCommandList);
    const struct command_events events = {*params->phSignalEvent, *params->pnumWaitEvents,
                                          *params->pphWaitEvents};
    overlap_note_ordering(list, &events, true);
    append_ordering(list, events.signal, events.wait_count);
    if (list && events.wait_count == 0)
        list->holds = (struct list_holds){0};
}

ZE_CALLBACK(before_signal, ze_command_list_append_signal_event_params_t) {
    ZE_CALLBACK_GUARD();
    append_pass(list_find(*params->phCommandList), *params->phEvent, 0);
}

ZE_CALLBACK(before_wait, ze_command_list_append_wait_on_events_params_t) {
    ZE_CALLBACK_GUARD();
    struct list *list = list_find(*params->phCommandList);
    overlap_note_ordering(list, &(struct command_events){NULL, *params->pnumEvents, *params->pphEvents},
                          false);
    append_ordering(list, NULL, *params->pnumEvents);
}

void signals_register(const struct ze_tracer *tracer) {
#define REGISTER(function, name) ZE_TRACER_REGISTER(tracer, CommandListAppend##function, before_##name, NULL);
    SIGNALLING_APPENDS(REGISTER)
#undef REGISTER
    ZE_TRACER_REGISTER(tracer, CommandListAppendBarrier, before_barrier, NULL);
    ZE_TRACER_REGISTER(tracer, CommandListAppendSignalEvent, before_signal, NULL);
    ZE_TRACER_REGISTER(tracer, CommandListAppendWaitOnEvents, before_wait, NULL);
}
