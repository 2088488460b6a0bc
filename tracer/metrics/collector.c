#include "tracer/metrics/collector.h"

#include "tracer/metrics/descriptors.h"
#include "tracer/metrics/pacing.h"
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

static bool is_quiet(const struct collector *collector, uint64_t for_ns) {
    return collector->unit->claims == 0 && collector->now_ns - collector->begun_ns >= for_ns;
}

static bool is_pinned(const struct collector *collector) {
    return collector->unit->queries.in_regular_lists > 0 && is_quiet(collector, PINNED_NS);
}

/* A window that has had queries for a while makes way for the streamer, whatever it could still take. */
static bool is_spent(const struct collector *collector) {
    const struct windows *windows = &collector->unit->windows;
    return windows->group != WINDOWS_NONE && collector->begun != collector->begun_before_window &&
           collector->now_ns - windows->opened_ns >= WINDOW_NS;
}

/* Whether an open window without a query in flight is likely to get another. */
static bool expects_queries(const struct collector *collector) {
    const struct unit *unit = collector->unit;
    if (unit->claims > 0)
        return true;
    if (unit->plan->query_count)
        return !is_quiet(collector, QUIET_NS);
    /* On xe, every submission pays for an open window. */
    if (budget_left_ns() <= 0 || unit->windows.credit_ns <= 0 || is_spent(collector))
        return false;
    return !is_quiet(collector,
                     unit->granted_group == unit->windows.group ? unit->windows.patience_ns : QUIET_NS);
}

static unsigned choose_streamed_group(struct collector *collector) {
    if ((collector->features & (TRACE_FEATURE_QUERY | TRACE_FEATURE_STREAM)) != TRACE_FEATURE_STREAM)
        return 0;
    if (collector->now_ns >= collector->stream_turn_end_ns) {
        const uint64_t turn_ns = ++collector->stream_turn * STREAM_TURN_NS;
        collector->stream_turn_end_ns =
            collector->now_ns + (turn_ns < STREAM_TURN_MAX_NS ? turn_ns : STREAM_TURN_MAX_NS);
    }
    return (collector->stream_turn - 1) % collector->unit->plan->group_count;
}

static struct owner_state choose_state(struct collector *collector, int asked_group) {
    const struct unit *unit = collector->unit;
    const bool moves_on = unit->granted_group != unit->windows.group && unit->claims == 0 &&
                          unit->windows.credit_ns > 0 && collector->begun != collector->begun_before_window;
    const struct owner_facts facts = {
        .features = collector->features,
        .program_has_them = unit->ownership == UNIT_YIELDED,
        .queries_in_use = !collector->idle,
        /* A list that was always reset after one execution may be kept, or executed again, after all. */
        .must_park = is_sampling(collector) && !unit->plan->query_count && budget_left_ns() <= 0 &&
                     unit->queries.in_regular_lists > 0 && unit->claims == 0,
        .expects_queries = expects_queries(collector),
        .wants_burst = collector->bursts.is_on,
        .asked_group = asked_group,
        .next_group = moves_on ? unit->granted_group : OWNER_NO_GROUP,
        .first_group = plan_next_group(unit_queried_groups(unit), 0),
        .streamed_group = (int)choose_streamed_group(collector)};
    return owner_next((struct owner_state){unit->owner, unit->windows.group}, &facts);
}

static struct tile_goal goal_in(const struct collector *collector, struct owner_state state) {
    const bool stalls = collector->features & TRACE_FEATURE_STALLS;
    switch (state.owner) {
    case OWNER_QUERIES:
        return (struct tile_goal){TRACE_HOLDER_QUERY, (unsigned)state.group, stalls};
    case OWNER_STREAMER:
        return (struct tile_goal){TRACE_HOLDER_STREAM, (unsigned)state.group, stalls,
                                  collector->unit->plan->stream_period_ns};
    case OWNER_BURST:
        return (struct tile_goal){TRACE_HOLDER_STREAM, (unsigned)state.group, stalls, BURSTS_PERIOD_NS};
    default:
        return (struct tile_goal){TRACE_HOLDER_NONE, 0, stalls};
    }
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
static void switch_tiles(struct collector *collector, const struct tile_goal *goal,
                         struct owner_state state) {
    struct unit *unit = collector->unit;
    const int window = owner_window(state);
    const bool changes_window = window != unit->windows.group;
    /* Only now is it certain that no query has begun since the last look. */
    if (changes_window && (!queries_collect(&unit->queries) || (window == WINDOWS_NONE && unit->claims > 0)))
        return;
    unit->owner = state.owner;
    unit->queries.are_inactive = state.owner == OWNER_PARKED;
    TRACE_LOG("the counters of device %u go to %s, group %d; the budget has %" PRId64 " ns", unit->device->id,
              owner_name(state.owner), state.group, budget_left_ns());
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
    const struct owner_state state = choose_state(collector, wanted);
    const struct tile_goal goal = goal_in(collector, state);
    FOR_EACH_TILE (tile, unit)
        tile_close_unwanted(tile, &goal, collector->now_ns);
    const bool may_switch = unit->ownership != UNIT_YIELDED && !is_at(collector, &goal);
    collector->behind =
        state.owner != unit->owner || owner_window(state) != unit->windows.group || may_switch;
    if (collector->behind && close_gate(&unit->gate)) {
        switch_tiles(collector, &goal, state);
        gate_open(&unit->gate);
        collector->behind = false;
    }
    if (wanted != WINDOWS_NONE && wanted != unit->windows.group)
        windows_refused(&unit->windows, collector->now_ns);
}

static void take_stock(struct collector *collector) {
    struct unit *unit = collector->unit;
    const uint32_t groups = unit_queried_groups(unit);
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
    pacing_step(unit, &collector->bursts,
                &(struct pacing_moment){collector->now_ns, is_sampling(collector), !collector->idle,
                                        is_spent(collector)});
    hand_over(collector);
    take_stock(collector);
}

static uint64_t rest_ns(struct collector *collector) {
    struct unit *unit = collector->unit;
    if (!collector->features && (unit->holds_nothing || unit->ownership == UNIT_YIELDED))
        return RESTING_STEP_NS;
    /* A hand-over that found a thread in the gate is soon tried again. */
    const bool urgent = collector->behind || unit->owner == OWNER_BURST || unit->owner == OWNER_QUERIES;
    const uint64_t sampling_ns = QUERYING_STEP_NS + (collector->now_ns - unit->created_ns) / STEP_DIVISOR;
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
