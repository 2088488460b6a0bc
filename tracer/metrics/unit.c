#include "tracer/metrics/unit.h"

#include "tracer/metrics/collector.h"
#include "tracer/trace/thread.h"
#include "tracer/trace/trace.h"

#include <stdlib.h>
#include <string.h>

/* Waits are counted in naps. Listing a large device's groups takes seconds; a hand-over takes milliseconds,
 * unless the driver waits in it for work that the program has yet to release. */
#define NAP_NS 10000000u
#define START_NAPS 1000
#define HAND_OVER_NAPS 200
#define STOP_PATIENCE_NS UINT64_C(5000000000)

struct unit *unit_create(const struct ze_device *device, const struct plan *plan) {
    struct unit *unit = device->tile_count <= GROUP_TILES_MAX ? calloc(1, sizeof *unit) : NULL;
    if (!unit)
        return NULL;
    unit->device = device;
    unit->plan = plan;
    unit->tile_count = device->tile_count ? device->tile_count : 1;
    for (uint32_t i = 0; i < unit->tile_count; i++)
        tile_init(&unit->tiles[i], device->tile_count ? device->tiles[i] : device, plan);
    unit->wanted_group = WINDOWS_NONE;
    unit->holds_nothing = true;
    queries_init(&unit->queries);
    windows_init(&unit->windows, trace_now_ns());
    pthread_mutex_init(&unit->thread_lock, NULL);
    return unit;
}

static void start_collector(struct unit *unit) {
    pthread_mutex_lock(&unit->thread_lock);
    if (!unit->running && !unit->stopping) {
        const int error = trace_thread_start(&unit->thread, "zeprof-counters", collector_run, unit);
        unit->running = error == 0;
        if (error)
            trace_warn("no counters on %s: their thread would not start (%s). Timing continues.\n"
                       "  to get them: raise the limit on threads (ulimit -u)",
                       unit->device->properties.name, strerror(error));
    }
    pthread_mutex_unlock(&unit->thread_lock);
}

/* Returns once the collector has taken a whole step that began after this call. */
static void ask(struct unit *unit, unsigned naps) {
    trace_thread_wake(&unit->asked);
    const uint32_t ticket = unit->asked;
    for (; naps > 0 && !unit->unresponsive; naps--) {
        const uint32_t signal = unit->answer_signal;
        if (!unit->running || (int32_t)(unit->answered - ticket) >= 0)
            return;
        trace_thread_sleep(&unit->answer_signal, signal, NAP_NS);
    }
    if (naps == 0)
        unit->unresponsive = true;
}

void unit_obey(struct unit *unit) {
    if (plan_now(unit->plan))
        start_collector(unit);
    ask(unit, START_NAPS);
}

static struct lane *lane_of(struct unit *unit, const struct ze_device *device) {
    return device->tile_count ? &unit->root_lane : &unit->tile_lanes[device->parent ? device->tile_index : 0];
}

void unit_use(struct unit *unit, const struct ze_device *device) {
    struct lane *lane = lane_of(unit, device);
    lane->used = true;
    unit_obey(unit);
    lane->announced = true;
}

/* The tiles that a launch runs on. */
static struct tile *first_tile(struct unit *unit, const struct ze_device *device, uint32_t *count) {
    *count = device->tile_count ? unit->tile_count : 1;
    return &unit->tiles[device->parent ? device->tile_index : 0];
}

static uint32_t queried_groups(struct unit *unit, const struct ze_device *device) {
    uint32_t count, groups = device->tile_count ? unit->root_groups : UINT32_MAX;
    const struct tile *tiles = first_tile(unit, device, &count);
    for (uint32_t i = 0; i < count; i++)
        groups &= tiles[i].queried_groups;
    return groups;
}

/* Inside the gate. False unless the group is active on all the tiles. */
static bool lay_out(struct unit *unit, const struct ze_device *device, int group,
                    struct answer_layout *layout) {
    const struct tile *tiles = first_tile(unit, device, &layout->tile_count);
    for (uint32_t i = 0; i < layout->tile_count; i++) {
        if (tiles[i].queried_group != group)
            return false;
        layout->tiles[i].device = tiles[i].device->id;
        layout->tiles[i].group = tiles[i].selection.queried[group]->trace_id;
    }
    layout->group = (device->tile_count ? &unit->root_selection : &tiles->selection)->queried[group];
    return true;
}

/* False if the group's window is not open. */
static bool try_query(struct unit *unit, const struct launch_site *site, int group, struct query **query) {
    struct answer_layout layout = {0};
    const bool open = gate_enter(&unit->gate) && lay_out(unit, site->device, group, &layout);
    if (open)
        *query = queries_begin(&unit->queries, site, &layout);
    gate_leave(&unit->gate);
    return open;
}

/* Returns the group of the window that was open in the end, or WINDOWS_NONE. */
static int query_after_hand_over(struct unit *unit, const struct launch_site *site, int group,
                                 uint32_t groups, struct query **query) {
    unit->claims++;
    unit->wanted_group = group;
    ask(unit, HAND_OVER_NAPS);
    group = unit->windows.group;
    const bool open = group != WINDOWS_NONE && (groups >> group & 1) && try_query(unit, site, group, query);
    unit->claims--;
    return open ? group : WINDOWS_NONE;
}

struct query *unit_query(struct unit *unit, const struct launch_site *site, unsigned features) {
    struct lane *lane = lane_of(unit, site->device);
    if (!lane->announced)
        unit_use(unit, site->device);
    const uint32_t groups = queried_groups(unit, site->device);
    struct tally *tally = groups ? tallies_admit(&lane->tallies, unit->plan, site->kernel) : NULL;
    if (!tally || unit->ownership != UNIT_OURS || unit->stopping)
        return NULL;
    const struct window_candidate candidate = {
        .groups = groups,
        .missing = groups & ~tally->groups,
        .shape = site->shape * (GROUP_TILES_MAX + 1) + site->device->id - unit->device->id,
        .insists = plan_queries_every_launch(features) || unit->plan->query_count,
        .idle = unit->queries.in_lists == 0};
    int group = windows_choose(&unit->windows, &candidate);
    struct query *query = NULL;
    if (group != WINDOWS_NONE && !try_query(unit, site, group, &query))
        group = query_after_hand_over(unit, site, group, groups, &query);
    if (group == WINDOWS_NONE && candidate.insists)
        trace_count_loss("queries", "the counters were changing hands", 1);
    if (group != WINDOWS_NONE && (candidate.missing >> group & 1))
        tally->groups |= 1u << group;
    return query;
}

void unit_yield(struct unit *unit, const struct ze_device *device) {
    enum unit_ownership ours = UNIT_OURS;
    if (atomic_compare_exchange_strong(&unit->ownership, &ours, UNIT_YIELDING) && unit->plan->features)
        trace_warn("no more counters on %s: the program collects metrics itself. Timing continues.\n"
                   "  to get them: switch the program's own collection off",
                   unit->device->properties.name);
    if (unit->ownership == UNIT_YIELDED)
        return;
    ask(unit, START_NAPS);
    /* Queries in flight must end first. Those of a regular list never do. */
    for (unsigned naps = 0; naps < HAND_OVER_NAPS && unit->running && !unit->holds_nothing; naps++)
        nanosleep(&(struct timespec){.tv_nsec = NAP_NS}, NULL);
    unit->ownership = UNIT_YIELDED;
    /* We may have disabled what the program had enabled. */
    if (unit->ever_enabled)
        catalog_enable(device);
}

void unit_announce_stop(struct unit *unit) {
    unit->stopping = true;
    trace_thread_wake(&unit->asked);
}

void unit_stop(struct unit *unit) {
    pthread_mutex_lock(&unit->thread_lock);
    /* A collector that is stuck in the driver keeps the unit for good. */
    if (unit->running && !trace_thread_join(unit->thread, STOP_PATIENCE_NS))
        unit->ownership = UNIT_YIELDED;
    unit->running = false;
    pthread_mutex_unlock(&unit->thread_lock);
}
