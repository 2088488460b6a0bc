#include "tracer/metrics/gate.h"

#include "tracer/metrics/budget.h"
#include "tracer/trace/thread.h"
#include "tracer/trace/trace.h"

#define CLOSED 0x80000000u
#define NAP_NS 10000000u
#define NAPS_MAX 200

static bool await_opening(struct gate *gate) {
    for (unsigned naps = 0; naps < NAPS_MAX && !gate->jammed; naps++) {
        const uint32_t openings = gate->openings;
        if (!(gate->state & CLOSED))
            return true;
        trace_thread_sleep(&gate->openings, openings, NAP_NS);
    }
    gate->jammed = true;
    return false;
}

bool gate_enter(struct gate *gate) {
    if (!(atomic_fetch_add(&gate->state, 1) & CLOSED))
        return true;
    const uint64_t start_ns = trace_now_ns();
    const bool is_open = await_opening(gate);
    budget_spend(start_ns, trace_now_ns() - start_ns);
    return is_open;
}

void gate_leave(struct gate *gate) {
    atomic_fetch_sub(&gate->state, 1);
}

bool gate_try_close(struct gate *gate) {
    uint32_t empty = 0;
    gate->jammed = false;
    return atomic_compare_exchange_strong(&gate->state, &empty, CLOSED);
}

void gate_open(struct gate *gate) {
    atomic_fetch_and(&gate->state, ~CLOSED);
    trace_thread_wake(&gate->openings);
}
