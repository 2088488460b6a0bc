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
    if (!unit || !(unit->sampler = sampler_create())) {
        free(unit);
        return NULL;
    }
    unit->device = device;
    unit->plan = plan;
    unit->tile_count = device->tile_count ? device->tile_count : 1;
    for (uint32_t i = 0; i < unit->tile_count; i++)
        tile_init(&unit->tiles[i], device->tile_count ? device->tiles[i] : device, plan);
    unit->wanted_group = unit->granted_group = WINDOWS_NONE;
    unit->holds_nothing = true;
    queries_init(&unit->queries, unit->sampler);
    unit->created_ns = trace_now_ns();
    windows_init(&unit->windows, unit->created_ns);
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

void unit_use(struct unit *unit, const struct ze_device *device) {
    struct lane *lane = unit_lane(unit, device);
    const uint64_t start_ns = trace_now_ns();
    lane->used = true;
    unit_obey(unit);
    if (plan_now(unit->plan))
        budget_spend_on_start(start_ns, trace_now_ns() - start_ns);
    lane->announced = true;
}

void unit_request_window(struct unit *unit, int group) {
    unit->wanted_group = group;
    trace_thread_wake(&unit->asked);
}

void unit_await_window(struct unit *unit, int group) {
    const uint64_t start_ns = trace_now_ns();
    unit->wanted_group = group;
    ask(unit, HAND_OVER_NAPS);
    const uint64_t cost_ns = trace_now_ns() - start_ns;
    budget_spend(start_ns, cost_ns);
    price_update(&unit->hand_over_price, cost_ns);
}

uint32_t unit_queried_groups(const struct unit *unit) {
    uint32_t groups = 0;
    for (uint32_t i = 0; i < unit->tile_count; i++)
        groups |= unit->tiles[i].queried_groups;
    return groups;
}

uint64_t unit_configuring_ns(const struct unit *unit, const struct ze_device *device) {
    uint64_t total_ns = 0;
    for (const struct tile *tile = unit->tiles; tile < unit->tiles + unit->tile_count; tile++)
        if (tile->queried_group >= 0 && (!device->parent || tile->device == device))
            total_ns += tile->configuring_ns;
    return total_ns;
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
