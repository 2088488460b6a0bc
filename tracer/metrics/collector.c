#include "tracer/metrics/collector.h"

#include "tracer/metrics/bursts.h"
#include "tracer/metrics/descriptors.h"
#include "tracer/metrics/unit.h"
#include "tracer/trace/log.h"
#include "tracer/trace/thread.h"
#include "tracer/trace/trace.h"

#include <inttypes.h>

#define MS UINT64_C(1000000)

/* Results are looked up in a ring that the hardware goes on overwriting. */
#define QUERYING_STEP_NS (5 * MS)
#define RESTING_STEP_NS (1000 * MS)
/* While sampling, a step follows within this part of the time so far, so that no phase which matters is
 * missed. */
#define STEP_DIVISOR 200

/* What a query is taken to cost until one has been measured, and the fewest that are worth a window. */
#define QUERY_PRICE_NS 600000
#define WINDOW_QUERIES_MIN 8
/* Further queries leave this much of the budget to the first ones of kernels that are yet to come. They get the
 * rest of the advance bit by bit, or a short run would have all its samples at the start. */
#define REPEAT_RESERVE_NS (8 * MS)
#define HELD_BACK_NS (35 * MS)
#define HELD_BACK_DIVISOR 12

/* A window ends when no launch has wanted it for this long, and counts as pinned if it still cannot then. */
#define QUIET_NS (10 * MS)
#define PINNED_NS (100 * MS)
#define WINDOW_NS (50 * MS)

/* Pauses end intervals of stall samples no more often than this. */
#define PAUSE_INTERVAL_NS (100 * MS)

/* Without queries, several groups take turns in the streamer. */
#define STREAM_TURN_NS (100 * MS)
#define STREAM_TURN_MAX_NS (1000 * MS)

/* A submission is usually over within microseconds. */
#define GATE_ATTEMPTS 20
#define GATE_NAP_NS 50000

struct collector {
    struct unit *unit;
    uint64_t now_ns;
    unsigned features, earlier_features;
    bool idle;   /* no query is in use */
    bool behind; /* the last hand-over could not be made */
    bool root_enabled, root_loaded;
    uint32_t begun, unloads;
    uint64_t begun_ns; /* when a query was last seen to begin */
    unsigned stream_turn;
    uint64_t stream_turn_end_ns;
    bool was_paused; /* as of `turned_ns` */
    uint64_t turned_ns;
    uint32_t begun_before_window;
    struct bursts bursts;
};

#define FOR_EACH_TILE(tile, unit) \
    for (struct tile *tile = (unit)->tiles; tile < (unit)->tiles + (unit)->tile_count; tile++)

static bool is_used(const struct unit *unit, const struct tile *tile) {
    return unit->root_lane.used || unit->tile_lanes[tile - unit->tiles].used;
}

/* Work that is scaled over the tiles takes the root's pools and groups. Activation is kept per tile in the
 * driver, and streams are opened per tile too: a root's stream loses whole buffers at an overflow. */
static void acquire_root(struct collector *collector) {
    struct unit *unit = collector->unit;
    if (!collector->root_enabled)
        collector->root_enabled = catalog_enable(unit->device) == ZE_RESULT_SUCCESS;
    if (collector->root_loaded || unit->root_groups)
        return;
    collector->root_loaded = true;
    const ze_result_t result = selection_load(&unit->root_selection, unit->device, unit->plan);
    unit->root_groups = unit->root_selection.queried_groups;
    if (result != ZE_RESULT_SUCCESS)
        trace_warn(
            "no queries for work that spans the tiles of %s: the driver failed to list its groups (%s).\n"
            "  to get them: set ZE_FLAT_DEVICE_HIERARCHY=FLAT",
            unit->device->properties.name, ze_result_name(result));
}

static void acquire(struct collector *collector) {
    struct unit *unit = collector->unit;
    uint32_t ready = 0;
    FOR_EACH_TILE (tile, unit) {
        ready += is_used(unit, tile) && tile_acquire(tile, collector->now_ns);
        if (tile->enabled)
            unit->ever_enabled = true;
    }
    if (ready == unit->tile_count && unit->root_lane.used && (collector->features & TRACE_FEATURE_QUERY))
        acquire_root(collector);
}

static void release(struct collector *collector) {
    struct unit *unit = collector->unit;
    const bool disable = !unit->plan->features && !catalog_enabled_by_variable();
    FOR_EACH_TILE (tile, unit)
        tile_release(tile, disable);
    if (disable && collector->root_enabled)
        collector->root_enabled = catalog_disable(unit->device) != ZE_RESULT_SUCCESS;
}

static bool is_sampling(const struct collector *collector) {
    return (collector->features & TRACE_FEATURE_QUERY) && (collector->features & TRACE_FEATURE_STREAM);
}

static void collect(struct collector *collector) {
    struct unit *unit = collector->unit;
    /* Another kernel may come to lie where one was unloaded. */
    const uint32_t unloads = kernels_unload_count();
    /* Samples of a pause that keeps the counters must not be mixed with those of the recording. */
    const bool is_paused = unit->plan->paused,
               turns = is_paused != collector->was_paused &&
                       collector->now_ns - collector->turned_ns >= PAUSE_INTERVAL_NS;
    if (turns) {
        collector->was_paused = is_paused;
        collector->turned_ns = collector->now_ns;
    }
    FOR_EACH_TILE (tile, unit) {
        if ((unloads != collector->unloads || turns) && tile->stalls.stream.handle)
            stalls_end_interval(&tile->stalls);
        tile_drain(tile, collector->now_ns);
    }
    collector->unloads = unloads;
    if (is_sampling(collector) && unit->windows.group != WINDOWS_NONE && !unit->stopping)
        unit->plan->collect_launches();
    if (unit->wanted_group != WINDOWS_NONE || collector->features != collector->earlier_features ||
        unit->stopping)
        queries_settle(&unit->queries);
    collector->idle = queries_collect(&unit->queries);
    if (collector->begun != unit->queries.begun) {
        collector->begun = unit->queries.begun;
        collector->begun_ns = collector->now_ns;
    }
}

static uint32_t queried_groups(const struct unit *unit) {
    uint32_t groups = 0;
    for (uint32_t i = 0; i < unit->tile_count; i++)
        groups |= unit->tiles[i].queried_groups;
    return groups;
}

static bool is_quiet(const struct collector *collector, uint64_t for_ns) {
    return collector->unit->claims == 0 && collector->now_ns - collector->begun_ns >= for_ns;
}

static bool is_pinned(const struct collector *collector) {
    return collector->unit->queries.in_regular_lists > 0 && is_quiet(collector, PINNED_NS);
}

static uint32_t affordable_queries(const struct unit *unit, int64_t reserve_ns) {
    const uint64_t price_ns = unit->queries.price.ns ? unit->queries.price.ns : QUERY_PRICE_NS;
    const int64_t count = (budget_left_ns() - reserve_ns) / (int64_t)price_ns;
    const int64_t least = unit->windows.group == WINDOWS_NONE ? WINDOW_QUERIES_MIN : 1;
    return count < least ? 0 : count > UINT16_MAX ? UINT16_MAX : (uint32_t)count;
}

/* A window that has had queries for a while makes way for the streamer, whatever it could still take. */
static bool is_spent(const struct collector *collector) {
    const struct windows *windows = &collector->unit->windows;
    return windows->group != WINDOWS_NONE && collector->begun != collector->begun_before_window &&
           collector->now_ns - windows->opened_ns >= WINDOW_NS;
}

static int64_t repeat_reserve_ns(const struct collector *collector) {
    const uint64_t released_ns = (collector->now_ns - collector->unit->created_ns) / HELD_BACK_DIVISOR;
    return (int64_t)(REPEAT_RESERVE_NS + (released_ns < HELD_BACK_NS ? HELD_BACK_NS - released_ns : 0));
}

/* Asks the sampler what the launches so far still need, and begins or ends a burst. */
static void plan_sampling(struct collector *collector) {
    struct unit *unit = collector->unit;
    const uint64_t usual_ns = unit->plan->stream_period_ns;
    struct sampler_conditions conditions = {.queried_groups = queried_groups(unit),
                                            .streamed_group = SAMPLER_NO_GROUP,
                                            .open_group = unit->windows.group,
                                            .usual_row_ns = usual_ns,
                                            .burst_row_ns =
                                                usual_ns < BURSTS_PERIOD_NS ? usual_ns : BURSTS_PERIOD_NS,
                                            .first_queries = affordable_queries(unit, 0),
                                            .repeat_queries = affordable_queries(unit, repeat_reserve_ns(collector)),
                                            .queries_in_flight = !collector->idle};
    struct burst_conditions burst = {0};
    FOR_EACH_TILE (tile, unit) {
        conditions.is_shared |= election_has_dependents(&tile->election);
        if (tile->selection.streamed_groups)
            conditions.streamed_group = plan_next_group(tile->selection.streamed_groups, 0);
        if (tile->rows.stream.handle)
            conditions.row_ns = tile->rows.stream.period_ns;
    }
    struct sampler_needs needs = {.group = SAMPLER_NO_GROUP};
    if (is_sampling(collector)) {
        needs = sampler_plan(unit->sampler, &conditions);
        burst.streams = conditions.row_ns > 0;
    }
    unit->granted_group = is_spent(collector) ? WINDOWS_NONE : needs.group;
    unit->is_shared = conditions.is_shared;
    burst.is_shared = conditions.is_shared && usual_ns > BURSTS_PERIOD_NS;
    burst.is_needed = needs.burst;
    if (bursts_tick(&collector->bursts, &burst, collector->now_ns))
        sampler_end_burst(unit->sampler);
}

/* Whether an open window without a query in flight is likely to get another. */
static bool expects_queries(const struct collector *collector) {
    const struct unit *unit = collector->unit;
    if (unit->claims > 0)
        return true;
    if (unit->plan->query_count)
        return !is_quiet(collector, QUIET_NS);
    /* On xe, every submission pays for an open window. */
    if (budget_left_ns() <= 0 || unit->windows.credit_ns <= 0 || unit->is_parked || is_spent(collector))
        return false;
    return !is_quiet(collector,
                     unit->granted_group == unit->windows.group ? unit->windows.patience_ns : QUIET_NS);
}

/* The group of the window that should be open now, or WINDOWS_NONE. */
static int choose_window(const struct collector *collector, int wanted) {
    const struct unit *unit = collector->unit;
    const int open = unit->windows.group;
    if (open != WINDOWS_NONE && !collector->idle)
        return open;
    if (!(collector->features & TRACE_FEATURE_QUERY))
        return WINDOWS_NONE;
    if (wanted != WINDOWS_NONE)
        return wanted;
    if (plan_queries_every_launch(collector->features))
        return open != WINDOWS_NONE ? open : plan_next_group(queried_groups(unit), 0);
    if (open == WINDOWS_NONE)
        return WINDOWS_NONE;
    /* The sampler has gone on to its next group. */
    if (unit->granted_group != WINDOWS_NONE && unit->granted_group != open && unit->claims == 0 &&
        unit->windows.credit_ns > 0 && collector->begun != collector->begun_before_window)
        return unit->granted_group;
    return expects_queries(collector) ? open : WINDOWS_NONE;
}

/* A list that was always reset after one execution may be kept, or executed again, after all. */
static bool should_park(const struct collector *collector) {
    const struct unit *unit = collector->unit;
    return unit->is_parked || (is_sampling(collector) && !unit->plan->query_count && budget_left_ns() <= 0 &&
                               unit->queries.in_regular_lists > 0 && unit->claims == 0);
}

static unsigned choose_streamed_group(struct collector *collector) {
    if (collector->features & TRACE_FEATURE_QUERY)
        return 0;
    if (collector->now_ns >= collector->stream_turn_end_ns) {
        const uint64_t turn_ns = ++collector->stream_turn * STREAM_TURN_NS;
        collector->stream_turn_end_ns =
            collector->now_ns + (turn_ns < STREAM_TURN_MAX_NS ? turn_ns : STREAM_TURN_MAX_NS);
    }
    return (collector->stream_turn - 1) % collector->unit->plan->group_count;
}

static struct tile_goal choose_goal(struct collector *collector, int window) {
    const bool stalls = collector->features & TRACE_FEATURE_STALLS;
    if (window != WINDOWS_NONE && window == collector->unit->windows.group && should_park(collector))
        return (struct tile_goal){TRACE_HOLDER_NONE, 0, stalls};
    if (window != WINDOWS_NONE)
        return (struct tile_goal){TRACE_HOLDER_QUERY, (unsigned)window, stalls};
    if (collector->features & TRACE_FEATURE_STREAM)
        return (struct tile_goal){TRACE_HOLDER_STREAM, choose_streamed_group(collector), stalls,
                                  collector->bursts.is_on ? BURSTS_PERIOD_NS
                                                          : collector->unit->plan->stream_period_ns};
    return (struct tile_goal){TRACE_HOLDER_NONE, 0, stalls};
}

static bool is_at(const struct collector *collector, const struct tile_goal *goal) {
    FOR_EACH_TILE (tile, collector->unit)
        if (!tile_is_at(tile, goal, collector->now_ns))
            return false;
    return true;
}

static bool close_gate(struct gate *gate) {
    for (unsigned attempt = 0; attempt < GATE_ATTEMPTS; attempt++) {
        if (gate_try_close(gate))
            return true;
        nanosleep(&(struct timespec){.tv_nsec = GATE_NAP_NS}, NULL);
    }
    return false;
}

/* With the gate closed. */
static void switch_tiles(struct collector *collector, const struct tile_goal *goal, int window) {
    struct unit *unit = collector->unit;
    const bool changes_window = window != unit->windows.group;
    /* Only now is it certain that no query has begun since the last look. */
    if (changes_window && (!queries_collect(&unit->queries) || (window == WINDOWS_NONE && unit->claims > 0)))
        return;
    unit->is_parked = unit->queries.are_inactive =
        window != WINDOWS_NONE && goal->holder == TRACE_HOLDER_NONE;
    TRACE_LOG("the counters of device %u go to holder %d, window %d, period %" PRIu64
              " ns; the budget has %" PRId64 " ns",
              unit->device->id, goal->holder, window, goal->period_ns, budget_left_ns());
    descriptors_watch();
    if (changes_window)
        queries_destroy_pools(&unit->queries, NULL);
    FOR_EACH_TILE (tile, unit)
        if (unit->ownership != UNIT_YIELDED)
            tile_switch(tile, goal, collector->now_ns);
    descriptors_claim();
    collector->now_ns = trace_now_ns();
    if (changes_window) {
        collector->begun_ns = collector->now_ns;
        if (window == WINDOWS_NONE)
            sampler_end_window(unit->sampler);
        windows_switch(&unit->windows, window, unit->queries.begun != collector->begun_before_window,
                       collector->now_ns);
        collector->begun_before_window = unit->queries.begun;
    }
}

static void hand_over(struct collector *collector) {
    struct unit *unit = collector->unit;
    const int wanted = atomic_exchange(&unit->wanted_group, WINDOWS_NONE);
    const int window = choose_window(collector, wanted);
    const struct tile_goal goal = choose_goal(collector, window);
    FOR_EACH_TILE (tile, unit)
        tile_close_unwanted(tile, &goal, collector->now_ns);
    const bool may_switch = unit->ownership != UNIT_YIELDED && !is_at(collector, &goal);
    collector->behind = window != unit->windows.group || may_switch;
    if (collector->behind && close_gate(&unit->gate)) {
        switch_tiles(collector, &goal, window);
        gate_open(&unit->gate);
        collector->behind = false;
    }
    if (wanted != WINDOWS_NONE && wanted != unit->windows.group)
        windows_refused(&unit->windows, collector->now_ns);
}

static void take_stock(struct collector *collector) {
    struct unit *unit = collector->unit;
    const uint32_t groups = queried_groups(unit);
    const struct window_conditions conditions = {.permanent = plan_queries_every_launch(collector->features),
                                                 .several_groups = groups & (groups - 1),
                                                 .pinned = is_pinned(collector)};
    windows_tick(&unit->windows, &conditions, collector->now_ns);
    const struct tile_goal nothing = {.holder = TRACE_HOLDER_NONE};
    unit->holds_nothing = unit->windows.group == WINDOWS_NONE && is_at(collector, &nothing);
    /* After a yield the election is kept, or another process would take what the program is about to open. */
    if (!collector->features && unit->holds_nothing && unit->ownership == UNIT_OURS)
        release(collector);
    FOR_EACH_TILE (tile, unit)
        if (is_used(unit, tile))
            tile_record_holder(tile, unit->ownership != UNIT_OURS,
                               conditions.pinned && !conditions.permanent);
}

static void step(struct collector *collector, bool last) {
    struct unit *unit = collector->unit;
    collector->earlier_features = collector->features;
    collector->features = last || unit->ownership != UNIT_OURS ? 0 : plan_kept(unit->plan);
    collector->now_ns = trace_now_ns();
    if (collector->features)
        acquire(collector);
    collect(collector);
    plan_sampling(collector);
    hand_over(collector);
    take_stock(collector);
}

static uint64_t rest_ns(struct collector *collector) {
    struct unit *unit = collector->unit;
    if (!collector->features && (unit->holds_nothing || unit->ownership == UNIT_YIELDED))
        return RESTING_STEP_NS;
    /* A hand-over that found a thread in the gate is soon tried again. */
    const bool urgent = collector->behind || collector->bursts.is_on ||
                        (unit->windows.group != WINDOWS_NONE && !unit->is_parked);
    const uint64_t sampling_ns =
        QUERYING_STEP_NS + (collector->now_ns - unit->created_ns) / STEP_DIVISOR;
    uint64_t shortest_ns = urgent                                                       ? QUERYING_STEP_NS
                           : is_sampling(collector) && sampling_ns < STREAM_REST_MAX_NS ? sampling_ns
                                                                                        : STREAM_REST_MAX_NS;
    FOR_EACH_TILE (tile, unit)
        if (tile_rest_ns(tile) < shortest_ns)
            shortest_ns = tile_rest_ns(tile);
    return shortest_ns;
}

void *collector_run(void *argument) {
    struct unit *unit = argument;
    struct collector collector = {.unit = unit};
    ze_own_calls++;
    for (bool last = false; !last;) {
        const uint32_t asked = unit->asked;
        last = unit->stopping;
        step(&collector, last);
        unit->unresponsive = false;
        if (unit->answered != asked) {
            unit->answered = asked;
            trace_thread_wake(&unit->answer_signal);
        }
        if (!last)
            trace_thread_sleep(&unit->asked, asked, rest_ns(&collector));
    }
    return NULL;
}
