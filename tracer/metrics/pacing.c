#include "tracer/metrics/pacing.h"

#define MS UINT64_C(1000000)

/* What a query is taken to cost until one has been measured, and the fewest that are worth a window. */
#define QUERY_PRICE_NS 600000
#define WINDOW_QUERIES_MIN 8
/* Further queries leave this much of the budget to the first ones of kernels that are yet to come. They get
 * the rest of the advance bit by bit, or a short run would have all its samples at the start. */
#define REPEAT_RESERVE_NS (8 * MS)
#define HELD_BACK_NS (35 * MS)
#define HELD_BACK_DIVISOR 12

static uint32_t affordable_queries(const struct device_counters *counters, int64_t reserve_ns) {
    const uint64_t price_ns = counters->queries.price.ns ? counters->queries.price.ns : QUERY_PRICE_NS;
    const int64_t count = (budget_left_ns() - reserve_ns) / (int64_t)price_ns;
    const int64_t least = counters->windows.group == WINDOWS_NONE ? WINDOW_QUERIES_MIN : 1;
    return count < least ? 0 : count > UINT16_MAX ? UINT16_MAX : (uint32_t)count;
}

static int64_t repeat_reserve_ns(const struct device_counters *counters, uint64_t now_ns) {
    const uint64_t released_ns = (now_ns - counters->created_ns) / HELD_BACK_DIVISOR;
    return (int64_t)(REPEAT_RESERVE_NS + (released_ns < HELD_BACK_NS ? HELD_BACK_NS - released_ns : 0));
}

void pacing_step(struct device_counters *counters, struct bursts *bursts,
                 const struct pacing_moment *moment) {
    const uint64_t usual_ns = counters->plan->stream_period_ns;
    struct sampler_conditions conditions = {
        .queried_groups = device_counters_queried_groups(counters),
        .streamed_group = SAMPLER_NO_GROUP,
        .open_group = counters->windows.group,
        .usual_row_ns = usual_ns,
        .burst_row_ns = usual_ns < BURSTS_PERIOD_NS ? usual_ns : BURSTS_PERIOD_NS,
        .first_queries = affordable_queries(counters, 0),
        .repeat_queries = affordable_queries(counters, repeat_reserve_ns(counters, moment->now_ns)),
        .queries_in_flight = moment->queries_in_use};
    struct burst_conditions burst = {0};
    FOR_EACH_TILE (tile, counters) {
        conditions.is_shared |= election_has_dependents(&tile->election);
        if (tile->groups.streamed_groups)
            conditions.streamed_group = plan_next_group(tile->groups.streamed_groups, 0);
        if (tile->rows.stream.handle)
            conditions.row_ns = tile->rows.stream.period_ns;
    }
    struct sampler_needs needs = {.group = SAMPLER_NO_GROUP};
    if (moment->is_sampling) {
        needs = sampler_plan(counters->sampler, &conditions);
        burst.streams = conditions.row_ns > 0;
    }
    counters->granted_group = moment->window_is_spent ? WINDOWS_NONE : needs.group;
    counters->is_shared = conditions.is_shared;
    burst.is_shared = conditions.is_shared && usual_ns > BURSTS_PERIOD_NS;
    burst.is_needed = needs.burst;
    if (bursts_tick(bursts, &burst, moment->now_ns))
        sampler_end_burst(counters->sampler);
}
