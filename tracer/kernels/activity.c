#include "tracer/kernels/activity.h"

#include "tracer/base/pause.h"
#include "tracer/kernels/state.h"
#include "tracer/writer/trace.h"

static_assert(sizeof(void *) == sizeof(uint64_t), "a call's instance data holds a time");

void activity_begin(void **call) {
    if (!pause_covers(PAUSE_RECORDS))
        *call = (void *)trace_now_ns();
}

static void record(enum trace_activity activity, uint64_t start_ns, uint64_t duration_ns) {
    if (!trace_write_host_span(trace_events(), &(struct trace_host_span){start_ns, duration_ns, activity})) {
        kernels_state.dropped_activities[activity].total_ns += duration_ns;
        kernels_state.dropped_activities[activity].count++;
    }
}

void activity_end(void **call, enum trace_activity activity) {
    if (*call)
        record(activity, (uint64_t)*call, trace_now_ns() - (uint64_t)*call);
}

void activity_record_delay(uint64_t start_ns, uint64_t duration_ns) {
    if (!pause_covers(PAUSE_RECORDS))
        record(TRACE_ACTIVITY_PROFILER, start_ns, duration_ns);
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
