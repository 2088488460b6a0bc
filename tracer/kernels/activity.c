#include "tracer/kernels/activity.h"

#include "tracer/writer/trace.h"

#define ACTIVITIES (TRACE_ACTIVITY_PROFILER + 1)

static_assert(sizeof(void *) == sizeof(uint64_t), "a call's instance data holds a time");

static _Atomic bool is_paused;
static struct { _Atomic uint64_t count, total_ns; } dropped[ACTIVITIES];

void activity_begin(void **call) {
    if (!is_paused)
        *call = (void *)trace_now_ns();
}

static void record(enum trace_activity activity, uint64_t start_ns, uint64_t duration_ns) {
    if (!trace_write_host_span(trace_events(), &(struct trace_host_span){start_ns, duration_ns, activity})) {
        dropped[activity].total_ns += duration_ns;
        dropped[activity].count++;
    }
}

void activity_end(void **call, enum trace_activity activity) {
    if (*call)
        record(activity, (uint64_t)*call, trace_now_ns() - (uint64_t)*call);
}

void activity_record_delay(uint64_t start_ns, uint64_t duration_ns) {
    if (!is_paused)
        record(TRACE_ACTIVITY_PROFILER, start_ns, duration_ns);
}

void activity_set_paused(bool paused) {
    is_paused = paused;
}

void activity_flush(void) {
    for (unsigned activity = 0; activity < ACTIVITIES; activity++) {
        uint64_t count = atomic_exchange(&dropped[activity].count, 0);
        if (count)
            trace_define_host_totals(
                &(struct trace_host_totals){.activity = activity,
                                            .count = count,
                                            .total_ns = atomic_exchange(&dropped[activity].total_ns, 0)});
    }
}

void activity_forget(void) {
    for (unsigned activity = 0; activity < ACTIVITIES; activity++)
        dropped[activity].count = dropped[activity].total_ns = 0;
}
