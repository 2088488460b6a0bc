#include "tracer/session/collectors.h"

#include "tracer/base/pause.h"
#include "tracer/host/blocking_calls.h"
#include "tracer/host/calls.h"
#include "tracer/host/memory.h"
#include "tracer/host/ranges.h"
#include "tracer/host/sites.h"
#include "tracer/host/stacks.h"
#include "tracer/kernels/activity.h"
#include "tracer/launches/launches.h"
#include "tracer/metrics/metrics.h"
#include "tracer/session/state.h"
#include "tracer/telemetry/telemetry.h"
#include "tracer/ze/clock_pair.h"

#define TOTALS_PERIOD_NS 500000000u

void collectors_attach(const struct ze_tracer *tracer, const struct settings *settings) {
    launches_start(tracer, &(struct launches_options){.kernel_pattern = settings->kernel,
                                                      .exclude_pattern = settings->exclude,
                                                      .time_one_in = (uint32_t)settings->time_one_in});
    clock_pair_follow_program(tracer);
    stacks_prepare();
    kernels_set_stack_source(stacks_take);
    memory_start(tracer, kernels_define_device);
    if (settings->collect & TRACE_FEATURE_TELEMETRY)
        telemetry_before_driver();
}

static void device_used(struct ze_device *device, ze_context_handle_t context) {
    kernels_define_device(device);
    metrics_hooks.device_used(device, context);
    telemetry_add_device(device);
}

void collectors_begin(const struct settings *settings, const char *directory) {
    if (session_inherited.hooks.device_used) /* before a fork, and the options have stayed */
        return;
    metrics_start(&(struct metrics_options){.groups = settings->groups,
                                            .stream_period_ns = settings->stream_period_ns,
                                            .stall_period_ns = settings->stall_period_ns,
                                            .query_exclude = settings->query_exclude,
                                            .query_skip = settings->query_skip,
                                            .query_count = settings->query_count,
                                            .run_name = directory,
                                            .collect_launches = launches_collect});
    telemetry_start(&(struct telemetry_options){.period_ns = settings->telemetry_period_ns});
    session_inherited.hooks = metrics_hooks;
    session_inherited.hooks.device_used = device_used;
    launches_set_hooks(&session_inherited.hooks);
}

void collectors_record_state(unsigned features, bool paused, enum trace_capture_mark capture) {
    trace_define_collecting(&(struct trace_collecting){.time_ns = trace_now_ns(),
                                                       .features = paused ? 0 : features,
                                                       .time_one_in = session_inherited.settings.time_one_in,
                                                       .query_count = session_inherited.settings.query_count,
                                                       .chosen_features = features,
                                                       .capture = capture});
}

static void collect_on_host(unsigned features, bool paused) {
    unsigned active = paused ? 0 : features;
    calls_collect(active);
    memory_collect(features & TRACE_FEATURE_MEMORY);
    stacks_collect(active & TRACE_FEATURE_STACKS);
    blocking_calls_collect(active & TRACE_FEATURE_MPI);
    sites_collect(active & TRACE_FEATURE_SITES);
    activity_set_describer(active & TRACE_FEATURE_SITES ? calls_describe_span : NULL);
    launches_set_stack_source(active & TRACE_FEATURE_STACKS ? stacks_current : NULL);
    launches_set_sampling(features & TRACE_FEATURE_QUERY && features & TRACE_FEATURE_STREAM);
    launches_keep_binaries(features & TRACE_FEATURE_STALLS);
    collectors_record_state(features, paused, TRACE_CAPTURE_NONE);
    ranges_note_pause(paused);
    pause_set(PAUSE_RECORDS, paused);
    ranges_open();
}

void collectors_collect(unsigned features, bool paused) {
    /* Counters take milliseconds to start and to stop, and launches count only while they are ready. */
    if (paused)
        collect_on_host(features, true);
    if (!session_state.collectors.is_stopped) {
        metrics_collect(features, paused);
        session_state.collectors.wants_sensors = features & TRACE_FEATURE_TELEMETRY && !paused;
        telemetry_enable(session_state.collectors.wants_sensors);
    }
    if (!paused)
        collect_on_host(features, false);
}

void collectors_prepare_sensors(void) {
    if (session_state.collectors.wants_sensors && !session_state.collectors.is_stopped)
        telemetry_enable(true);
}

static void flush_host_totals(void) {
    calls_flush_totals();
    memory_flush_totals();
}

void collectors_tend(void) {
    launches_collect();
    uint64_t now_ns = trace_now_ns();
    if (now_ns - session_state.collectors.flushed_ns >= TOTALS_PERIOD_NS) {
        flush_host_totals();
        session_state.collectors.flushed_ns = now_ns;
    }
}

void collectors_stop(uint64_t patience_ns) {
    launches_finish(patience_ns);
    if (!session_state.collectors.is_stopped) {
        metrics_stop();
        telemetry_stop();
    }
    session_state.collectors.is_stopped = true;
}

void collectors_restart(void) {
    session_state.collectors.is_stopped = false;
}

void collectors_flush_totals(void) {
    launches_flush_totals();
    flush_host_totals();
}
