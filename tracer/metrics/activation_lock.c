#include "tracer/metrics/activation_lock.h"

#include "tracer/base/thread.h"
#include "tracer/metrics/budget.h"
#include "tracer/writer/trace.h"

#define CLOSED 0x80000000u
#define NAP_NS 10000000u
#define NAPS_MAX 200

static bool await_opening(struct activation_lock *activation_lock) {
    for (unsigned naps = 0; naps < NAPS_MAX && !activation_lock->jammed; naps++) {
        const uint32_t openings = activation_lock->openings;
        if (!(activation_lock->state & CLOSED))
            return true;
        trace_thread_sleep(&activation_lock->openings, openings, NAP_NS);
    }
    activation_lock->jammed = true;
    return false;
}

bool activation_lock_enter(struct activation_lock *activation_lock) {
    if (!(atomic_fetch_add(&activation_lock->state, 1) & CLOSED))
        return true;
    const uint64_t start_ns = trace_now_ns();
    const bool is_open = await_opening(activation_lock);
    budget_spend(start_ns, trace_now_ns() - start_ns);
    return is_open;
}

void activation_lock_leave(struct activation_lock *activation_lock) {
    atomic_fetch_sub(&activation_lock->state, 1);
}

bool activation_lock_try_close(struct activation_lock *activation_lock) {
    uint32_t empty = 0;
    activation_lock->jammed = false;
    return atomic_compare_exchange_strong(&activation_lock->state, &empty, CLOSED);
}

void activation_lock_open(struct activation_lock *activation_lock) {
    atomic_fetch_and(&activation_lock->state, ~CLOSED);
    trace_thread_wake(&activation_lock->openings);
}
