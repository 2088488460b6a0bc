#include "tracer/kernels/activity.h"

#include "tracer/base/pause.h"
#include "tracer/format/file.h"
#include "tracer/kernels/state.h"
#include "tracer/writer/trace.h"

static_assert(sizeof(void *) == sizeof(uint64_t), "a call's instance data holds a time");

void activity_begin(void **call) {
    if (!pause_covers(PAUSE_RECORDS))
        *call = (void *)trace_now_ns();
}

void activity_set_describer(void (*describe_span)(struct trace_host_span *span)) {
    kernels_inherited.describe_span = describe_span;
}

static void record(const struct trace_host_span *span) {
    if (!trace_write_host_span(trace_events(), span)) {
        kernels_state.dropped_activities[span->activity].total_ns += span->duration_ns;
        kernels_state.dropped_activities[span->activity].count++;
    }
}

static inline void end_span(uint64_t start_ns, enum trace_activity activity, unsigned flags) {
    struct trace_host_span span = {start_ns, trace_now_ns() - start_ns, activity, .flags = flags};
    void (*describe_span)(struct trace_host_span *) = kernels_inherited.describe_span;
    if (describe_span)
        describe_span(&span);
    record(&span);
}

void activity_end(void **call, enum trace_activity activity) {
    if (*call)
        end_span((uint64_t)*call, activity, 0);
}

void activity_end_build(void **call, const void *device, const void *input, size_t size_bytes) {
    bool is_repeated = false;
    if (input && size_bytes && kernels_inherited.describe_span) {
        uint64_t hash = trace_hash(input, size_bytes) + (uintptr_t)device * 0x9e3779b97f4a7c15u;
        is_repeated =
            atomic_exchange(&kernels_state.built_modules[(hash >> 32) % BUILT_MODULES_MAX], hash) == hash;
    }
    if (*call)
        end_span((uint64_t)*call, TRACE_ACTIVITY_COMPILING, is_repeated ? TRACE_SPAN_REPEATED : 0);
}

void activity_record_delay(uint64_t start_ns, uint64_t duration_ns) {
    if (!pause_covers(PAUSE_RECORDS))
        record(&(struct trace_host_span){start_ns, duration_ns, TRACE_ACTIVITY_PROFILER});
}

void activity_flush(void) {
    for (unsigned activity = 0; activity < ACTIVITIES; activity++) {
        uint64_t count = atomic_exchange(&kernels_state.dropped_activities[activity].count, 0);
        if (count)
            trace_define_host_totals(&(struct trace_host_totals){
                .activity = activity,
                .count = count,
                .total_ns = atomic_exchange(&kernels_state.dropped_activities[activity].total_ns, 0)});
    }
}
