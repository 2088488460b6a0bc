#include "tracer/metrics/device_counters.h"

#include "tracer/base/thread.h"
#include "tracer/metrics/collector.h"
#include "tracer/writer/trace.h"

#include <stdlib.h>
#include <string.h>

/* Waits are counted in naps. Listing a large device's groups takes seconds; a hand-over takes milliseconds,
 * unless the driver waits in it for work that the program has yet to release. */
#define NAP_NS 10000000u
#define START_NAPS 1000
#define HAND_OVER_NAPS 200
#define STOP_PATIENCE_NS UINT64_C(5000000000)

struct device_counters *device_counters_create(const struct ze_device *device, const struct plan *plan) {
    struct device_counters *counters =
        device->tile_count <= GROUP_TILES_MAX ? calloc(1, sizeof *counters) : NULL;
    if (!counters || !(counters->sampler = sampler_create())) {
        free(counters);
        return NULL;
    }
    counters->device = device;
    counters->plan = plan;
    counters->tile_count = device->tile_count ? device->tile_count : 1;
    for (uint32_t i = 0; i < counters->tile_count; i++)
        tile_init(&counters->tiles[i], device->tile_count ? device->tiles[i] : device, plan);
    counters->wanted_group = counters->granted_group = WINDOWS_NONE;
    counters->holds_nothing = true;
    queries_init(&counters->queries, counters->sampler);
    counters->created_ns = trace_now_ns();
    windows_init(&counters->windows, counters->created_ns);
    pthread_mutex_init(&counters->thread_lock, NULL);
    return counters;
}

static void start_collector(struct device_counters *counters) {
    pthread_mutex_lock(&counters->thread_lock);
    if (!counters->running && !counters->stopping) {
        const int error = trace_thread_start(&counters->thread, "zeprof-counters", collector_run, counters);
        counters->running = error == 0;
        if (error)
            trace_warn("no counters on %s: their thread would not start (%s). Timing continues.\n"
                       "  to get them: raise the limit on threads (ulimit -u)",
                       counters->device->properties.name, strerror(error));
    }
    pthread_mutex_unlock(&counters->thread_lock);
}

/* Returns once the collector has taken a whole step that began after this call. */
static void ask(struct device_counters *counters, unsigned naps) {
    trace_thread_wake(&counters->asked);
    const uint32_t ticket = counters->asked;
    for (; naps > 0 && !counters->unresponsive; naps--) {
        const uint32_t signal = counters->answer_signal;
        if (!counters->running || (int32_t)(counters->answered - ticket) >= 0)
            return;
        trace_thread_sleep(&counters->answer_signal, signal, NAP_NS);
    }
    if (naps == 0)
        counters->unresponsive = true;
}

void device_counters_obey(struct device_counters *counters) {
    if (plan_now(counters->plan))
        start_collector(counters);
    ask(counters, START_NAPS);
}

void device_counters_use(struct device_counters *counters, const struct ze_device *device) {
    struct query_target *target = device_counters_target(counters, device);
    const uint64_t start_ns = trace_now_ns();
    target->used = true;
    device_counters_obey(counters);
    if (plan_now(counters->plan))
        budget_spend_on_start(start_ns, trace_now_ns() - start_ns);
    target->announced = true;
}

void device_counters_request_window(struct device_counters *counters, int group) {
    counters->wanted_group = group;
    trace_thread_wake(&counters->asked);
}

void device_counters_await_window(struct device_counters *counters, int group) {
    const uint64_t start_ns = trace_now_ns();
    counters->wanted_group = group;
    ask(counters, HAND_OVER_NAPS);
    const uint64_t cost_ns = trace_now_ns() - start_ns;
    budget_spend(start_ns, cost_ns);
    cost_estimate_update(&counters->hand_over_price, cost_ns);
}

uint32_t device_counters_queried_groups(const struct device_counters *counters) {
    uint32_t groups = 0;
    for (uint32_t i = 0; i < counters->tile_count; i++)
        groups |= counters->tiles[i].queried_groups;
    return groups;
}

uint64_t device_counters_configuring_ns(const struct device_counters *counters,
                                        const struct ze_device *device) {
    uint64_t total_ns = 0;
    for (const struct tile *tile = counters->tiles; tile < counters->tiles + counters->tile_count; tile++)
        if (tile->queried_group >= 0 && (!device->parent || tile->device == device))
            total_ns += tile->configuring_ns;
    return total_ns;
}

void device_counters_yield(struct device_counters *counters, const struct ze_device *device) {
    enum yield_stage ours = YIELD_NONE;
    if (atomic_compare_exchange_strong(&counters->yield, &ours, YIELD_BEGUN) && counters->plan->features)
        trace_warn("no more counters on %s: the program collects metrics itself. Timing continues.\n"
                   "  to get them: switch the program's own collection off",
                   counters->device->properties.name);
    if (counters->yield == YIELD_DONE)
        return;
    ask(counters, START_NAPS);
    /* Queries in flight must end first. Those of a regular list never do. */
    for (unsigned naps = 0; naps < HAND_OVER_NAPS && counters->running && !counters->holds_nothing; naps++)
        nanosleep(&(struct timespec){.tv_nsec = NAP_NS}, NULL);
    counters->yield = YIELD_DONE;
    /* We may have disabled what the program had enabled. */
    if (counters->ever_enabled)
        catalog_enable(device);
}

void device_counters_announce_stop(struct device_counters *counters) {
    counters->stopping = true;
    trace_thread_wake(&counters->asked);
}

void device_counters_stop(struct device_counters *counters) {
    pthread_mutex_lock(&counters->thread_lock);
    /* A collector that is stuck in the driver keeps the counters for good. */
    if (counters->running && !trace_thread_join(counters->thread, STOP_PATIENCE_NS))
        counters->yield = YIELD_DONE;
    counters->running = false;
    pthread_mutex_unlock(&counters->thread_lock);
}
