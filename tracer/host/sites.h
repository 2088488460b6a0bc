/* Says where the program's waits, copies, allocations, builds and launches come from, so that the report can
 * charge idle time to a line. It takes a call stack around each long pause, and for a sample of the other
 * calls. Each function runs on the thread that made the call, after the call. */
#pragma once

#include "tracer/host/state.h"

/* The time from which a call, or the time between two calls, always gets a stack. */
#define SITES_LONG_NS 200000u

extern _Thread_local struct site_sampler {
    uint64_t latest_ns;      /* The thread's latest call ended then. */
    uint32_t calls_to_skip;  /* The next window of sampled calls opens after this many. */
    uint8_t calls_to_follow; /* This many more get a stack, because a long pause came before them. */
    uint8_t flags;           /* These bits of enum trace_span_flag go into the next span. */
} sites_sampler;

void sites_collect(bool wanted);

static inline bool sites_are_wanted(void) {
    return atomic_load_explicit(&host_inherited.wants_sites, memory_order_relaxed);
}

/* Completes a span that is about to be written, and already has its times, its activity and its function. */
void sites_describe(struct trace_host_span *span);

/* Writes the span of a call outside Level Zero. `function` is the id of a function record. */
void sites_record(enum trace_activity activity, uint64_t function, uint64_t start_ns, uint64_t end_ns);

/* Returns whether an append that was too quick to be timed needs a span all the same. `submit_ns` is the time
 * of the thread's latest submission. */
static inline bool sites_want_append(uint64_t submit_ns) {
    struct site_sampler *sampler = &sites_sampler;
    if (submit_ns <= sampler->latest_ns)
        return false;
    if (!sampler->calls_to_skip || sampler->calls_to_follow ||
        submit_ns - sampler->latest_ns >= SITES_LONG_NS)
        return true;
    sampler->calls_to_skip--;
    sampler->latest_ns = submit_ns;
    sampler->flags = TRACE_SPAN_AFTER_UNSEEN;
    return false;
}

/* The thread is about to sleep for a set time. It is safe in a signal handler. */
static inline void sites_note_sleep(void) {
    sites_sampler.flags |= TRACE_SPAN_AFTER_TIMER;
}
