/* Everything about the counters of one device that the driver lists, with all its tiles. A query pool and a
 * streamer cannot have them together, so they are handed over between the two, on all tiles at once.
 * Its collector thread makes every hand-over (collector.h); the program's threads ask it for them.
 * Any thread may call the functions here. It lives as long as the process. */
#pragma once

#include "tracer/metrics/activation_lock.h"
#include "tracer/metrics/owner.h"
#include "tracer/metrics/queries.h"
#include "tracer/metrics/query_quotas.h"
#include "tracer/metrics/tile.h"
#include "tracer/metrics/windows.h"

/* A device handle that the program launches on: a tile, or a composite root that spans all. */
struct query_target {
    _Atomic bool used;
    _Atomic bool announced; /* the collector has had its chance to prepare for it */
    struct query_quotas quotas;
};

enum yield_stage {
    YIELD_NONE,
    YIELD_BEGUN, /* the program is about to activate groups of its own */
    YIELD_DONE,  /* it has, and any activation of ours would undo that */
};

struct device_counters {
    const struct ze_device *device;
    const struct plan *plan;
    struct activation_lock activation_lock;
    struct queries queries;
    struct windows windows;
    struct sampler *sampler;
    uint64_t created_ns;
    struct cost_estimate hand_over_price; /* to a launch that waits for a window */
    _Atomic int granted_group;            /* in which the sampler has granted queries, or WINDOWS_NONE */
    _Atomic enum counter_owner owner;     /* the state of owner.h; the group of its window is in `windows` */
    _Atomic bool is_shared;               /* other processes of the run depend on its rows */

    uint32_t tile_count; /* 1 for a device without tiles */
    struct tile tiles[GROUP_TILES_MAX];
    struct query_target tile_targets[GROUP_TILES_MAX];
    struct query_target root_target;
    struct loaded_groups root_loaded_groups;
    _Atomic uint32_t root_groups; /* those that the root can query; publishes `root_loaded_groups` */

    /* Requests to the collector. */
    _Atomic int wanted_group;          /* a window that a launch has asked for */
    _Atomic uint32_t waiting_launches; /* launches between asking for a window and using it */
    _Atomic enum yield_stage yield;
    _Atomic bool stopping;
    _Atomic uint32_t asked, answered, answer_signal;
    _Atomic bool unresponsive; /* a wait for an answer ran out, and nobody waits again until one comes */
    _Atomic bool holds_nothing, ever_enabled;

    pthread_mutex_t thread_lock;
    pthread_t thread;
    _Atomic bool running;
};

#define FOR_EACH_TILE(tile, counters) \
    for (struct tile *tile = (counters)->tiles; tile < (counters)->tiles + (counters)->tile_count; tile++)

/* NULL without memory, or for more tiles than any device has. */
struct device_counters *device_counters_create(const struct ze_device *device, const struct plan *plan);

/* Notes that the program uses the device or one of its tiles, and returns once collection has begun there. */
void device_counters_use(struct device_counters *counters, const struct ze_device *device);

static inline struct query_target *device_counters_target(struct device_counters *counters,
                                                          const struct ze_device *device) {
    return device->tile_count ? &counters->root_target
                              : &counters->tile_targets[device->parent ? device->tile_index : 0];
}

/* Both ask for a query window. The second returns once the collector has answered, or after a bounded wait.
 */
void device_counters_request_window(struct device_counters *counters, int group);
void device_counters_await_window(struct device_counters *counters, int group);

/* The groups that any of its tiles can query. */
uint32_t device_counters_queried_groups(const struct device_counters *counters);

/* How long the driver makes a submission to the device wait at this moment, because of a query window. */
uint64_t device_counters_configuring_ns(const struct device_counters *counters,
                                        const struct ze_device *device);

/* Returns once the collector has acted on the plan as it is now, or after a bounded wait. */
void device_counters_obey(struct device_counters *counters);

void device_counters_yield(struct device_counters *counters, const struct ze_device *device);

/* The first tells the collector to end, and the second waits for that. */
void device_counters_announce_stop(struct device_counters *counters);
void device_counters_stop(struct device_counters *counters);
