#include "tracer/metrics/collector.h"

#include "tracer/base/thread.h"
#include "tracer/metrics/descriptors.h"
#include "tracer/metrics/pacing.h"
#include "tracer/writer/log.h"
#include "tracer/writer/trace.h"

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
#define CLOSING_ATTEMPTS 20
#define CLOSING_NAP_NS 50000

struct collector {
    struct device_counters *counters;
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

static bool is_used(const struct device_counters *counters, const struct tile *tile) {
    return counters->root_target.used || counters->tile_targets[tile - counters->tiles].used;
}

/* Work that is scaled over the tiles takes the root's pools and groups. Activation is kept per tile in the
 * driver, and streams are opened per tile too: a root's stream loses whole buffers at an overflow. */
static void acquire_root(struct collector *collector) {
    struct device_counters *counters = collector->counters;
    if (!collector->root_enabled)
        collector->root_enabled = catalog_enable(counters->device) == ZE_RESULT_SUCCESS;
    if (collector->root_loaded || counters->root_groups)
        return;
    collector->root_loaded = true;
    const ze_result_t result =
        loaded_groups_load(&counters->root_loaded_groups, counters->device, counters->plan);
    counters->root_groups = counters->root_loaded_groups.queried_groups;
    if (result != ZE_RESULT_SUCCESS)
        trace_warn(
            "no queries for work that spans the tiles of %s: the driver failed to list its groups (%s).\n"
            "  to get them: set ZE_FLAT_DEVICE_HIERARCHY=FLAT",
            counters->device->properties.name, ze_result_name(result));
}

static void acquire(struct collector *collector) {
    struct device_counters *counters = collector->counters;
    uint32_t ready = 0;
    FOR_EACH_TILE (tile, counters) {
        ready += is_used(counters, tile) && tile_acquire(tile, collector->now_ns);
        if (tile->enabled)
            counters->ever_enabled = true;
    }
    if (ready == counters->tile_count && counters->root_target.used &&
        (collector->features & TRACE_FEATURE_QUERY))
        acquire_root(collector);
}

static void release(struct collector *collector) {
    struct device_counters *counters = collector->counters;
    const bool disable = !counters->plan->features && !catalog_enabled_by_variable();
    FOR_EACH_TILE (tile, counters)
        tile_release(tile, disable);
    if (disable && collector->root_enabled)
        collector->root_enabled = catalog_disable(counters->device) != ZE_RESULT_SUCCESS;
}

static bool is_sampling(const struct collector *collector) {
    return (collector->features & TRACE_FEATURE_QUERY) && (collector->features & TRACE_FEATURE_STREAM);
}

static void collect(struct collector *collector) {
    struct device_counters *counters = collector->counters;
    /* Another kernel may come to lie where one was unloaded. */
    const uint32_t unloads = kernels_unload_count();
    /* Samples of a pause that keeps the counters must not be mixed with those of the recording. */
    const bool is_paused = pause_covers(PAUSE_COUNTERS),
               turns = is_paused != collector->was_paused &&
                       collector->now_ns - collector->turned_ns >= PAUSE_INTERVAL_NS;
    if (turns) {
        collector->was_paused = is_paused;
        collector->turned_ns = collector->now_ns;
    }
    FOR_EACH_TILE (tile, counters) {
        if ((unloads != collector->unloads || turns) && tile->stalls.stream.handle)
            stalls_end_interval(&tile->stalls);
        tile_drain(tile, collector->now_ns);
    }
    collector->unloads = unloads;
    if (is_sampling(collector) && counters->windows.group != WINDOWS_NONE && !counters->stopping)
        counters->plan->collect_launches();
    if (counters->wanted_group != WINDOWS_NONE || collector->features != collector->earlier_features ||
        counters->stopping)
        queries_settle(&counters->queries);
    collector->idle = queries_collect(&counters->queries);
    if (collector->begun != counters->queries.begun) {
        collector->begun = counters->queries.begun;
        collector->begun_ns = collector->now_ns;
    }
}

static bool is_quiet(const struct collector *collector, uint64_t for_ns) {
    return collector->counters->waiting_launches == 0 && collector->now_ns - collector->begun_ns >= for_ns;
}

static bool is_pinned(const struct collector *collector) {
    return collector->counters->queries.in_regular_lists > 0 && is_quiet(collector, PINNED_NS);
}

/* A window that has had queries for a while makes way for the streamer, whatever it could still take. */
static bool is_spent(const struct collector *collector) {
    const struct windows *windows = &collector->counters->windows;
    return windows->group != WINDOWS_NONE && collector->begun != collector->begun_before_window &&
           collector->now_ns - windows->opened_ns >= WINDOW_NS;
}

/* Whether an open window without a query in flight is likely to get another. */
static bool expects_queries(const struct collector *collector) {
    const struct device_counters *counters = collector->counters;
    if (counters->waiting_launches > 0)
        return true;
    if (counters->plan->query_count)
        return !is_quiet(collector, QUIET_NS);
    /* On xe, every submission pays for an open window. */
    if (budget_left_ns() <= 0 || counters->windows.credit_ns <= 0 || is_spent(collector))
        return false;
    return !is_quiet(collector, counters->granted_group == counters->windows.group
                                    ? counters->windows.patience_ns
                                    : QUIET_NS);
}

static unsigned choose_streamed_group(struct collector *collector) {
    if ((collector->features & (TRACE_FEATURE_QUERY | TRACE_FEATURE_STREAM)) != TRACE_FEATURE_STREAM)
        return 0;
    if (collector->now_ns >= collector->stream_turn_end_ns) {
        const uint64_t turn_ns = ++collector->stream_turn * STREAM_TURN_NS;
        collector->stream_turn_end_ns =
            collector->now_ns + (turn_ns < STREAM_TURN_MAX_NS ? turn_ns : STREAM_TURN_MAX_NS);
    }
    return (collector->stream_turn - 1) % collector->counters->plan->group_count;
}

static struct owner_state choose_state(struct collector *collector, int asked_group) {
    const struct device_counters *counters = collector->counters;
    const bool moves_on = counters->granted_group != counters->windows.group &&
                          counters->waiting_launches == 0 && counters->windows.credit_ns > 0 &&
                          collector->begun != collector->begun_before_window;
    const struct owner_facts facts = {
        .features = collector->features,
        .program_has_them = counters->yield == YIELD_DONE,
        .queries_in_use = !collector->idle,
        /* A list that was always reset after one execution may be kept, or executed again, after all. */
        .must_park = is_sampling(collector) && !counters->plan->query_count && budget_left_ns() <= 0 &&
                     counters->queries.in_regular_lists > 0 && counters->waiting_launches == 0,
        .expects_queries = expects_queries(collector),
        .wants_burst = collector->bursts.is_on,
        .asked_group = asked_group,
        .next_group = moves_on ? counters->granted_group : OWNER_NO_GROUP,
        .first_group = plan_next_group(device_counters_queried_groups(counters), 0),
        .streamed_group = (int)choose_streamed_group(collector)};
    return owner_next((struct owner_state){counters->owner, counters->windows.group}, &facts);
}

static struct tile_goal goal_in(const struct collector *collector, struct owner_state state) {
    const bool stalls = collector->features & TRACE_FEATURE_STALLS;
    switch (state.owner) {
    case OWNER_QUERIES:
        return (struct tile_goal){TRACE_HOLDER_QUERY, (unsigned)state.group, stalls};
    case OWNER_STREAMER:
        return (struct tile_goal){TRACE_HOLDER_STREAM, (unsigned)state.group, stalls,
                                  collector->counters->plan->stream_period_ns};
    case OWNER_BURST:
        return (struct tile_goal){TRACE_HOLDER_STREAM, (unsigned)state.group, stalls, BURSTS_PERIOD_NS};
    default:
        return (struct tile_goal){TRACE_HOLDER_NONE, 0, stalls};
    }
}

static bool is_at(const struct collector *collector, const struct tile_goal *goal) {
    FOR_EACH_TILE (tile, collector->counters)
        if (!tile_is_at(tile, goal, collector->now_ns))
            return false;
    return true;
}

static bool close_activation_lock(struct activation_lock *activation_lock) {
    for (unsigned attempt = 0; attempt < CLOSING_ATTEMPTS; attempt++) {
        if (activation_lock_try_close(activation_lock))
            return true;
        nanosleep(&(struct timespec){.tv_nsec = CLOSING_NAP_NS}, NULL);
    }
    return false;
}

/* With the activation lock closed. */
static void switch_tiles(struct collector *collector, const struct tile_goal *goal,
                         struct owner_state state) {
    struct device_counters *counters = collector->counters;
    const int window = owner_window(state);
    const bool changes_window = window != counters->windows.group;
    /* Only now is it certain that no query has begun since the last look. */
    if (changes_window &&
        (!queries_collect(&counters->queries) || (window == WINDOWS_NONE && counters->waiting_launches > 0)))
        return;
    counters->owner = state.owner;
    counters->queries.are_inactive = state.owner == OWNER_PARKED;
    TRACE_LOG("the counters of device %u go to %s, group %d; the budget has %" PRId64 " ns",
              counters->device->id, owner_name(state.owner), state.group, budget_left_ns());
    descriptors_watch();
    if (changes_window)
        queries_destroy_pools(&counters->queries, NULL);
    FOR_EACH_TILE (tile, counters)
        if (counters->yield != YIELD_DONE)
            tile_switch(tile, goal, collector->now_ns);
    descriptors_adopt();
    collector->now_ns = trace_now_ns();
    if (changes_window) {
        collector->begun_ns = collector->now_ns;
        if (window == WINDOWS_NONE)
            sampler_end_window(counters->sampler);
        windows_switch(&counters->windows, window, counters->queries.begun != collector->begun_before_window,
                       collector->now_ns);
        collector->begun_before_window = counters->queries.begun;
    }
}

static void hand_over(struct collector *collector) {
    struct device_counters *counters = collector->counters;
    const int wanted = atomic_exchange(&counters->wanted_group, WINDOWS_NONE);
    const struct owner_state state = choose_state(collector, wanted);
    const struct tile_goal goal = goal_in(collector, state);
    FOR_EACH_TILE (tile, counters)
        tile_close_unwanted(tile, &goal, collector->now_ns);
    const bool may_switch = counters->yield != YIELD_DONE && !is_at(collector, &goal);
    collector->behind =
        state.owner != counters->owner || owner_window(state) != counters->windows.group || may_switch;
    if (collector->behind && close_activation_lock(&counters->activation_lock)) {
        switch_tiles(collector, &goal, state);
        activation_lock_open(&counters->activation_lock);
        collector->behind = false;
    }
    if (wanted != WINDOWS_NONE && wanted != counters->windows.group)
        windows_refused(&counters->windows, collector->now_ns);
}

static void take_stock(struct collector *collector) {
    struct device_counters *counters = collector->counters;
    const uint32_t groups = device_counters_queried_groups(counters);
    const struct window_conditions conditions = {.permanent = plan_queries_every_launch(collector->features),
                                                 .several_groups = groups & (groups - 1),
                                                 .pinned = is_pinned(collector)};
    windows_tick(&counters->windows, &conditions, collector->now_ns);
    const struct tile_goal nothing = {.holder = TRACE_HOLDER_NONE};
    counters->holds_nothing = counters->windows.group == WINDOWS_NONE && is_at(collector, &nothing);
    /* After a yield the election is kept, or another process would take what the program is about to open. */
    if (!collector->features && counters->holds_nothing && counters->yield == YIELD_NONE)
        release(collector);
    FOR_EACH_TILE (tile, counters)
        if (is_used(counters, tile))
            tile_record_holder(tile, counters->yield != YIELD_NONE,
                               conditions.pinned && !conditions.permanent);
}

static void step(struct collector *collector, bool last) {
    struct device_counters *counters = collector->counters;
    collector->earlier_features = collector->features;
    collector->features = last || counters->yield != YIELD_NONE ? 0 : plan_kept(counters->plan);
    collector->now_ns = trace_now_ns();
    if (collector->features)
        acquire(collector);
    collect(collector);
    pacing_step(counters, &collector->bursts,
                &(struct pacing_moment){collector->now_ns, is_sampling(collector), !collector->idle,
                                        is_spent(collector)});
    hand_over(collector);
    take_stock(collector);
}

static uint64_t rest_ns(struct collector *collector) {
    struct device_counters *counters = collector->counters;
    if (!collector->features && (counters->holds_nothing || counters->yield == YIELD_DONE))
        return RESTING_STEP_NS;
    /* A hand-over that found a thread in the activation lock is soon tried again. */
    const bool urgent =
        collector->behind || counters->owner == OWNER_BURST || counters->owner == OWNER_QUERIES;
    const uint64_t sampling_ns = QUERYING_STEP_NS + (collector->now_ns - counters->created_ns) / STEP_DIVISOR;
    uint64_t shortest_ns = urgent                                                       ? QUERYING_STEP_NS
                           : is_sampling(collector) && sampling_ns < STREAM_REST_MAX_NS ? sampling_ns
                                                                                        : STREAM_REST_MAX_NS;
    FOR_EACH_TILE (tile, counters)
        if (tile_rest_ns(tile) < shortest_ns)
            shortest_ns = tile_rest_ns(tile);
    return shortest_ns;
}

void *collector_run(void *argument) {
    struct device_counters *counters = argument;
    struct collector collector = {.counters = counters};
    ze_own_calls++;
    for (bool last = false; !last;) {
        const uint32_t asked = counters->asked;
        last = counters->stopping;
        step(&collector, last);
        counters->unresponsive = false;
        if (counters->answered != asked) {
            counters->answered = asked;
            trace_thread_wake(&counters->answer_signal);
        }
        if (!last)
            trace_thread_sleep(&counters->asked, asked, rest_ns(&collector));
    }
    return NULL;
}
