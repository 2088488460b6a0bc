#include "tracer/kernels/activity.h"
#include "tracer/kernels/devices.h"
#include "tracer/kernels/modules.h"
#include "tracer/launches/commands.h"
#include "tracer/launches/counter_events.h"
#include "tracer/launches/events.h"
#include "tracer/launches/graphs.h"
#include "tracer/launches/state.h"

/* Often enough that clock drift is a straight line between two pairs. */
#define CLOCK_PERIOD_NS 250000000u
#define TOTALS_PERIOD_NS 100000000u
#define CONTEXT_PATIENCE_NS 1000000000u
#define DRAIN_POLL_NS 200000

struct launch_settings launch_settings;
_Thread_local uint32_t launches_range;

/* Collects until nothing is pending in the context, or in any if that is NULL, or the time is up. */
static void drain(ze_context_handle_t context, uint64_t patience_ns) {
    uint64_t deadline_ns = trace_now_ns() + patience_ns;
    while ((context ? queues_busy(context) : queues_collect(COLLECT_ALL, NULL)) &&
           trace_now_ns() < deadline_ns)
        nanosleep(&(struct timespec){.tv_nsec = DRAIN_POLL_NS}, NULL);
}

ZE_CALLBACK(after_device_get, ze_device_get_params_t) {
    ZE_CALLBACK_GUARD();
    if (result == ZE_RESULT_SUCCESS)
        ze_devices_add_driver(*params->phDriver);
}

ZE_CALLBACK(before_context_destroy, ze_context_destroy_params_t) {
    ZE_CALLBACK_GUARD();
    ze_context_handle_t context = *params->phContext;
    if (!context)
        return;
    drain(context, CONTEXT_PATIENCE_NS);
    queues_abandon(context, NULL, "their context was destroyed before they ended");
    graphs_end_context(context);
    lists_end_context(context);
    events_end_context(context);
    counter_events_end_context(context);
    modules_end_context(context);
    const struct launch_hooks *hooks = launch_settings.hooks;
    if (hooks)
        hooks->context_ends(context);
    timers_end_context(context);
}

void launches_start(const struct ze_tracer *tracer, const struct launches_options *options) {
    launch_settings.time_one_in = options->time_one_in;
    variants_set_filters(options->kernel_pattern, options->exclude_pattern);

    static void (*const families[])(const struct ze_tracer *) = {
        modules_register,    instances_register,     lists_register,   events_register,
        dispatches_register, transfers_register,     signals_register, executions_register,
        mutations_register,  graphs_register,        waits_register,   timestamps_register,
        extensions_register, counter_events_register};
    for (size_t i = 0; i < sizeof families / sizeof *families; i++)
        families[i](tracer);
    ZE_TRACER_REGISTER(tracer, DeviceGet, NULL, after_device_get);
    ZE_TRACER_REGISTER(tracer, ContextDestroy, before_context_destroy, NULL);
}

void launches_set_sampling(bool samples) {
    launch_settings.samples = samples;
}

void launches_keep_binaries(bool keep) {
    modules_keep_binaries(keep);
}

void launches_set_stack_source(uint32_t (*current_stack)(void)) {
    launch_settings.current_stack = current_stack;
}

void launches_set_hooks(const struct launch_hooks *hooks) {
    launch_settings.hooks = hooks;
}

void launches_flush_totals(void) {
    queues_flush_totals();
    holds_flush();
    activity_flush();
}

static bool is_due(_Atomic uint64_t *last_ns, uint64_t period_ns) {
    uint64_t now_ns = trace_now_ns();
    if (now_ns - *last_ns < period_ns)
        return false;
    *last_ns = now_ns;
    return true;
}

void launches_collect(void) {
    ze_own_calls++;
    queues_collect(COLLECT_QUIETLY, NULL);
    if (is_due(&launches_state.totals_written_ns, TOTALS_PERIOD_NS))
        launches_flush_totals();
    if (is_due(&launches_state.clocks_written_ns, CLOCK_PERIOD_NS))
        devices_write_clocks();
    ze_own_calls--;
}

bool launches_settle(void) {
    ze_own_calls++;
    bool is_pending = queues_collect(COLLECT_QUIETLY, NULL);
    devices_write_clocks();
    ze_own_calls--;
    return !is_pending;
}

void launches_finish(uint64_t patience_ns) {
    ze_own_calls++;
    drain(NULL, patience_ns);
    launches_flush_totals();
    devices_write_clocks();
    ze_own_calls--;
}
