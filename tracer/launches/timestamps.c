/* An event that was swapped out has the times of our barrier. The program gets those of its command. */
#include "tracer/launches/commands.h"
#include "tracer/launches/events.h"
#include "tracer/launches/state.h"

#define NS_PER_SECOND 1000000000

ZE_CALLBACK(after_query, ze_event_query_kernel_timestamp_params_t) {
    ZE_CALLBACK_GUARD();
    if (result != ZE_RESULT_SUCCESS)
        return;
    event_waited(*params->phEvent);
    struct timer *timer = event_timer_for_host(*params->phEvent);
    ze_kernel_timestamp_result_t times;
    if (timer && timer_read(timer, &times))
        **params->pdstptr = times;
    timer_release(timer);
}

/* The timer has as many packets as the event would have had, so it answers the question for the count too. */
ZE_CALLBACK(before_query_packets, ze_event_query_timestamps_exp_params_t) {
    ZE_CALLBACK_GUARD();
    struct timer *timer = event_timer_for_host(*params->phEvent);
    if (timer)
        *params->phEvent = timer->event;
    *call = timer;
}

ZE_CALLBACK(after_query_packets, ze_event_query_timestamps_exp_params_t) {
    ZE_CALLBACK_GUARD();
    timer_release(*call);
}

/* Moves host times, which the driver worked out for `from`, to `to`. */
static void shift(ze_synchronized_timestamp_data_ext_t *host, ze_kernel_timestamp_data_t from,
                  ze_kernel_timestamp_data_t to, const ze_device_properties_t *device) {
    uint64_t mask = device->kernelTimestampValidBits < 64
                        ? (UINT64_C(1) << device->kernelTimestampValidBits) - 1
                        : UINT64_MAX;
    double tick_ns = (double)NS_PER_SECOND / (double)device->timerResolution;
    host->kernelStart -= (uint64_t)((double)((from.kernelStart - to.kernelStart) & mask) * tick_ns);
    host->kernelEnd =
        host->kernelStart + (uint64_t)((double)((to.kernelEnd - to.kernelStart) & mask) * tick_ns);
}

/* This query reads a counter-based event's times from a copy, which a barrier's signal leaves stale and the
 * plain query refreshes (EventImp::assignKernelEventCompletionData). */
static void refresh_times(ze_event_handle_t event) {
    struct timer *timer = event_timer_for_host(event);
    if (timer && ze.zeEventQueryStatus(event) == ZE_RESULT_SUCCESS)
        ze.zeEventQueryKernelTimestamp(event, &(ze_kernel_timestamp_result_t){0});
    timer_release(timer);
}

/* A count of zero only asks how large the buffers have to be, so they may not exist yet. */
ZE_CALLBACK(before_query_synchronized, ze_event_query_kernel_timestamps_ext_params_t) {
    ZE_CALLBACK_GUARD();
    if (!*params->ppCount || **params->ppCount == 0)
        return;
    refresh_times(*params->phEvent);
    *call = *params->ppResults;
}

ZE_CALLBACK(after_query_synchronized, ze_event_query_kernel_timestamps_ext_params_t) {
    ZE_CALLBACK_GUARD();
    ze_event_query_kernel_timestamps_results_ext_properties_t *results = *call;
    if (result != ZE_RESULT_SUCCESS || !results || !results->pKernelTimestampsBuffer)
        return;
    const struct ze_device *device = ze_device_find(*params->phDevice);
    struct timer *timer = event_timer_for_host(*params->phEvent);
    ze_kernel_timestamp_result_t times;
    if (device && timer && timer_read(timer, &times)) {
        for (uint32_t i = 0; i < **params->ppCount; i++) {
            ze_kernel_timestamp_result_t *packet = &results->pKernelTimestampsBuffer[i];
            ze_synchronized_timestamp_result_ext_t *host = results->pSynchronizedTimestampsBuffer;
            if (host) {
                shift(&host[i].global, packet->global, times.global, &device->properties);
                host[i].context = host[i].global;
            }
            *packet = times;
        }
    }
    timer_release(timer);
}

/* The program's arguments, and the arrays that the driver sees in their place. */
struct substitution {
    ze_event_handle_t *program_events, *program_waits;
    uint32_t program_wait_count;
    ze_event_handle_t handles[]; /* the events, then the waits */
};

/* The driver makes the query wait for a counter-based event by itself, but not for the timer that replaces
 * one (CommandListCoreFamily::appendQueryKernelTimestamps). In a capture a further wait could join lists. */
static struct substitution *substitute(struct list *list,
                                       ze_command_list_append_query_kernel_timestamps_params_t *params) {
    size_t count = *params->pnumEvents, wait_count = *params->pnumWaitEvents;
    if (!*params->pphEvents || (wait_count > 0 && !*params->pphWaitEvents))
        return NULL;
    struct substitution *substitution =
        malloc(sizeof *substitution + (2 * count + wait_count) * sizeof(ze_event_handle_t));
    if (!substitution)
        return NULL;
    *substitution =
        (struct substitution){*params->pphEvents, *params->pphWaitEvents, *params->pnumWaitEvents};
    ze_event_handle_t *events = substitution->handles, *waits = events + count;
    for (size_t i = 0; i < wait_count; i++)
        waits[i] = substitution->program_waits[i];
    for (size_t i = 0; i < count; i++) {
        ze_event_handle_t event = substitution->program_events[i];
        struct timer *timer = event_timer_for_list(event, list);
        events[i] = timer ? timer->event : event;
        if (timer)
            list_keep_timer(list, timer, event);
        if (timer && launches_state.graphs.capture_count == 0 && event_traits_of(event).counter_based)
            waits[(*params->pnumWaitEvents)++] = event;
    }
    *params->pphEvents = events;
    if (*params->pnumWaitEvents > 0)
        *params->pphWaitEvents = waits;
    return substitution;
}

ZE_CALLBACK(before_query_on_device, ze_command_list_append_query_kernel_timestamps_params_t) {
    ZE_CALLBACK_GUARD();
    struct list *list = list_find(*params->phCommandList);
    *call = list ? substitute(list, params) : NULL;
    append_ordering(list, *params->phSignalEvent, 1);
}

ZE_CALLBACK(after_query_on_device, ze_command_list_append_query_kernel_timestamps_params_t) {
    ZE_CALLBACK_GUARD();
    struct substitution *substitution = *call;
    if (!substitution)
        return;
    *params->pphEvents = substitution->program_events;
    *params->pphWaitEvents = substitution->program_waits;
    *params->pnumWaitEvents = substitution->program_wait_count;
    free(substitution);
}

void timestamps_register(const struct ze_tracer *tracer) {
    ZE_TRACER_REGISTER(tracer, EventQueryKernelTimestamp, NULL, after_query);
    ZE_TRACER_REGISTER(tracer, EventQueryTimestampsExp, before_query_packets, after_query_packets);
    ZE_TRACER_REGISTER(tracer, EventQueryKernelTimestampsExt, before_query_synchronized,
                       after_query_synchronized);
    ZE_TRACER_REGISTER(tracer, CommandListAppendQueryKernelTimestamps, before_query_on_device,
                       after_query_on_device);
}
