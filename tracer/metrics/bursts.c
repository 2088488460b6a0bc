#include "tracer/metrics/bursts.h"

#include "tracer/base/chance.h"

#define MS INT64_C(1000000)

/* Bursts may take a hundredth of the time, and this much in advance. */
#define ADVANCE_NS (400 * MS)
#define TIME_DIVISOR 100

#define LENGTH_MIN_NS (20 * MS)
#define LENGTH_MAX_NS (100 * MS)
#define REST_NS (20 * MS)
#define SHARED_FIRST_INTERVAL_NS (50 * MS)
#define SHARED_INTERVAL_MAX_NS (10000 * MS)

static void account(struct bursts *bursts, uint64_t now_ns) {
    const int64_t passed_ns = bursts->accounted_ns ? (int64_t)(now_ns - bursts->accounted_ns) : 0;
    const int64_t spent_ns = bursts->spent_ns + (bursts->is_on ? passed_ns : 0) - passed_ns / TIME_DIVISOR;
    bursts->spent_ns = spent_ns > 0 ? spent_ns : 0;
    bursts->accounted_ns = now_ns;
}

static void plan_next_shared(struct bursts *bursts, uint64_t now_ns) {
    const uint64_t interval_ns = bursts->shared_interval_ns + bursts->shared_interval_ns / 3;
    bursts->shared_interval_ns = interval_ns == 0                       ? SHARED_FIRST_INTERVAL_NS
                                 : interval_ns < SHARED_INTERVAL_MAX_NS ? interval_ns
                                                                        : SHARED_INTERVAL_MAX_NS;
    bursts->shared_due_ns = now_ns + chance_around(bursts->shared_interval_ns);
}

bool bursts_tick(struct bursts *bursts, const struct burst_conditions *conditions, uint64_t now_ns) {
    account(bursts, now_ns);
    if (!conditions->is_shared)
        bursts->shared_due_ns = bursts->shared_interval_ns = 0;
    if (!bursts->is_on) {
        const bool is_due =
            conditions->is_needed || (conditions->is_shared && now_ns >= bursts->shared_due_ns);
        bursts->is_on = is_due && conditions->streams && now_ns >= bursts->rested_ns &&
                        bursts->spent_ns + LENGTH_MIN_NS <= ADVANCE_NS;
        if (bursts->is_on)
            bursts->changed_ns = now_ns;
        return false;
    }
    const int64_t length_ns = (int64_t)(now_ns - bursts->changed_ns);
    if (conditions->streams && length_ns < (conditions->is_needed ? LENGTH_MAX_NS : LENGTH_MIN_NS) &&
        bursts->spent_ns < ADVANCE_NS)
        return false;
    bursts->is_on = false;
    bursts->changed_ns = now_ns;
    bursts->rested_ns = now_ns + chance_around(REST_NS);
    plan_next_shared(bursts, now_ns);
    return true;
}
