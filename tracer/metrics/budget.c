#include "tracer/metrics/budget.h"

#include "tracer/kernels/activity.h"
#include "tracer/metrics/state.h"
#include "tracer/writer/trace.h"

/* Both are below the promise, which leaves room for the last expense and for closing the streams at exit. */
#define ADVANCE_NS 75000000
#define RUN_DIVISOR 110

#define START_CHARGE_MAX_NS 15000000u
/* Shorter waits would cost more to record than they explain. */
#define RECORDED_MIN_NS 10000u

void cost_estimate_update(struct cost_estimate *estimate, uint64_t cost_ns) {
    const uint64_t old_ns = estimate->ns;
    /* A thread that was preempted once says little about the next time. */
    estimate->ns = old_ns ? (3 * old_ns + (cost_ns < 4 * old_ns ? cost_ns : 4 * old_ns)) / 4 : cost_ns;
}

void budget_start(void) {
    metrics_state.budget.started_ns = trace_now_ns();
    metrics_state.budget.spent_ns = 0;
}

int64_t budget_left_ns(void) {
    return ADVANCE_NS + (int64_t)((trace_now_ns() - metrics_state.budget.started_ns) / RUN_DIVISOR) -
           (int64_t)metrics_state.budget.spent_ns;
}

void budget_spend(uint64_t start_ns, uint64_t duration_ns) {
    metrics_state.budget.spent_ns += duration_ns;
    if (duration_ns >= RECORDED_MIN_NS)
        activity_record_delay(start_ns, duration_ns);
}

void budget_spend_on_start(uint64_t start_ns, uint64_t duration_ns) {
    metrics_state.budget.spent_ns += duration_ns < START_CHARGE_MAX_NS ? duration_ns : START_CHARGE_MAX_NS;
    activity_record_delay(start_ns, duration_ns);
}
