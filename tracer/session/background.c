#include "tracer/session/background.h"

#include "tracer/base/thread.h"
#include "tracer/session/state.h"
#include "tracer/writer/trace.h"
#include "tracer/ze/callbacks.h"

/* Longer than the bounded waits inside any task. */
#define TASK_PATIENCE_NS 15000000000u
#define POLL_NS 10000000u

static _Thread_local bool is_background_thread;

static void *run(void *unused) {
    is_background_thread = true;
    ze_own_calls++;
    while (session_state.background.is_running) {
        uint32_t wakeups = session_state.background.wakeups;
        task_function *task = atomic_exchange(&session_state.background.task, NULL);
        if (task) {
            task();
            trace_thread_wake(&session_state.background.tasks_done);
        } else {
            trace_thread_sleep(&session_state.background.wakeups, wakeups, session_state.background.round());
        }
        session_state.background.is_stuck = false;
    }
    return NULL;
}

int background_start(uint64_t (*round)(void)) {
    session_state.background.round = round;
    session_state.background.is_running = true;
    pthread_t thread;
    int error = trace_thread_start(&thread, "zeprof-run", run, NULL);
    if (error)
        session_state.background.is_running = false;
    else
        pthread_detach(thread);
    return error;
}

static void hand_over(task_function *task, uint64_t deadline_ns) {
    uint32_t done = session_state.background.tasks_done;
    session_state.background.task = task;
    trace_thread_wake(&session_state.background.wakeups);
    while (session_state.background.tasks_done == done && trace_now_ns() < deadline_ns)
        trace_thread_sleep(&session_state.background.tasks_done, done, POLL_NS);
    session_state.background.task = NULL;
    session_state.background.is_stuck = session_state.background.tasks_done == done;
}

void background_run(task_function *task) {
    uint64_t deadline_ns = trace_now_ns() + TASK_PATIENCE_NS;
    while (atomic_exchange(&session_state.background.is_reserved, true)) {
        if (trace_now_ns() > deadline_ns || is_background_thread)
            return;
        trace_thread_sleep(&session_state.background.tasks_done, session_state.background.tasks_done,
                           POLL_NS);
    }
    if (!session_state.background.is_running || is_background_thread) {
        ze_own_calls++;
        task();
        ze_own_calls--;
    } else if (!session_state.background.is_stuck) {
        hand_over(task, deadline_ns);
    }
    session_state.background.is_reserved = false;
}

void background_wake(void) {
    trace_thread_wake(&session_state.background.wakeups);
}

void background_end(void) {
    session_state.background.is_running = false;
}
