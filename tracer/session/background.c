#include "tracer/session/background.h"

#include "tracer/base/thread.h"
#include "tracer/writer/trace.h"
#include "tracer/ze/callbacks.h"

/* Longer than the bounded waits inside any errand. */
#define ERRAND_PATIENCE_NS 15000000000u
#define POLL_NS 10000000u

typedef void errand_function(void);

static struct background {
    uint64_t (*round)(void);
    _Atomic bool is_running, is_reserved, is_stuck;
    _Atomic(errand_function *) errand;
    _Atomic uint32_t wakeups, errands_done;
} background;

static _Thread_local bool is_background_thread;

static void *run(void *unused) {
    is_background_thread = true;
    ze_own_calls++;
    while (background.is_running) {
        uint32_t wakeups = background.wakeups;
        errand_function *errand = atomic_exchange(&background.errand, NULL);
        if (errand) {
            errand();
            trace_thread_wake(&background.errands_done);
        } else {
            trace_thread_sleep(&background.wakeups, wakeups, background.round());
        }
        background.is_stuck = false;
    }
    return NULL;
}

int background_start(uint64_t (*round)(void)) {
    background.round = round;
    background.is_running = true;
    pthread_t thread;
    int error = trace_thread_start(&thread, "zeprof-run", run, NULL);
    if (error)
        background.is_running = false;
    else
        pthread_detach(thread);
    return error;
}

static void hand_over(errand_function *errand, uint64_t deadline_ns) {
    uint32_t done = background.errands_done;
    background.errand = errand;
    trace_thread_wake(&background.wakeups);
    while (background.errands_done == done && trace_now_ns() < deadline_ns)
        trace_thread_sleep(&background.errands_done, done, POLL_NS);
    background.errand = NULL;
    background.is_stuck = background.errands_done == done;
}

void background_run(errand_function *errand) {
    uint64_t deadline_ns = trace_now_ns() + ERRAND_PATIENCE_NS;
    while (atomic_exchange(&background.is_reserved, true)) {
        if (trace_now_ns() > deadline_ns || is_background_thread)
            return;
        trace_thread_sleep(&background.errands_done, background.errands_done, POLL_NS);
    }
    if (!background.is_running || is_background_thread) {
        ze_own_calls++;
        errand();
        ze_own_calls--;
    } else if (!background.is_stuck) {
        hand_over(errand, deadline_ns);
    }
    background.is_reserved = false;
}

void background_wake(void) {
    trace_thread_wake(&background.wakeups);
}

void background_end(void) {
    background.is_running = false;
}

void background_forget(void) {
    background = (struct background){0};
}
