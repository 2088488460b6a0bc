/* Times the program's Level Zero calls: every one under `api`, and otherwise those that allocate or launch,
 * which explain idle time. The first two functions run inside callbacks; any thread may call the others. */
#pragma once

#include "tracer/host/functions.h"
#include "tracer/host/state.h"
#include "tracer/writer/trace.h"
#include "tracer/ze/api.h"

/* Bits that say why a function's calls are timed. */
enum call_interest {
    CALL_API = 1,
    CALL_ALLOCATES = 2,
    CALL_APPENDS = 4,
    CALL_SUBMITS = 8,
};

/* Appends of this thread that are still to go untimed. */
extern _Thread_local unsigned calls_appends_to_skip;

/* The call that this thread is returning from. */
extern _Thread_local enum host_function calls_current;

/* The time at which a call starts, or 0 if it is not to be timed. */
static inline uint64_t calls_begin(enum host_function function) {
    unsigned interest = atomic_load_explicit(&host_inherited.calls.interest[function], memory_order_relaxed);
    if (!interest)
        return 0;
    if (interest == CALL_APPENDS && calls_appends_to_skip) {
        calls_appends_to_skip--;
        return 0;
    }
    return trace_now_ns();
}

static inline bool calls_is_append(enum host_function function) {
    return atomic_load_explicit(&host_inherited.calls.interest[function], memory_order_relaxed) ==
           CALL_APPENDS;
}

/* For each call that calls_begin() gave a time. */
void calls_record(enum host_function function, uint64_t start_ns, uint64_t duration_ns, ze_result_t result);

/* Gives a span of the current call its function, and perhaps its stack. Only `sites` needs that. */
void calls_describe_span(struct trace_host_span *span);

/* Writes a span of no length for the current call, which is an append that was not timed. */
void calls_mark_append(uint64_t submit_ns);

/* Writes a span, or adds it to the totals if the trace has no room. */
void calls_write_span(const struct trace_host_span *span);

/* "MemFree", without the "ze". */
const char *calls_name(enum host_function function);

/* `features` are enum trace_feature bits; none while paused. */
void calls_collect(unsigned features);

/* Writes the totals of what had no record of its own since the last time. */
void calls_flush_totals(void);
