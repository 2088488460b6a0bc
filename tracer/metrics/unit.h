/* Everything about the counters of one device that the driver lists, with all its tiles. A query pool and a
 * streamer cannot have them together, so they are handed over between the two, on all tiles at once.
 * The unit's collector thread makes every hand-over (collector.h); the program's threads ask it for them.
 * Any thread may call the functions here. A unit lives as long as the process. */
#pragma once

#include "tracer/metrics/gate.h"
#include "tracer/metrics/owner.h"
#include "tracer/metrics/queries.h"
#include "tracer/metrics/tallies.h"
#include "tracer/metrics/tile.h"
#include "tracer/metrics/windows.h"

/* A device handle that the program launches on: a tile, or a composite root that spans all. */
struct lane {
    _Atomic bool used;
    _Atomic bool announced; /* the collector has had its chance to prepare for it */
    struct tallies tallies;
};

enum unit_ownership {
    UNIT_OURS,
    UNIT_YIELDING, /* the program is about to activate groups of its own */
    UNIT_YIELDED,  /* it has, and any activation of ours would undo that */
};

struct unit {
    const struct ze_device *device;
    const struct plan *plan;
    struct gate gate;
    struct queries queries;
    struct windows windows;
    struct sampler *sampler;
    uint64_t created_ns;
    struct price hand_over_price;     /* to a launch that waits for a window */
    _Atomic int granted_group;        /* in which the sampler has granted queries, or WINDOWS_NONE */
    _Atomic enum counter_owner owner; /* the state of owner.h; the group of its window is in `windows` */
    _Atomic bool is_shared;           /* other processes of the run depend on its rows */

    uint32_t tile_count; /* 1 for a device without tiles */
    struct tile tiles[GROUP_TILES_MAX];
    struct lane tile_lanes[GROUP_TILES_MAX];
    struct lane root_lane;
    struct selection root_selection;
    _Atomic uint32_t root_groups; /* those that the root can query; publishes `root_selection` */

    /* Requests to the collector. */
    _Atomic int wanted_group; /* a window that a launch has asked for */
    _Atomic uint32_t claims;  /* launches between asking for a window and using it */
    _Atomic enum unit_ownership ownership;
    _Atomic bool stopping;
    _Atomic uint32_t asked, answered, answer_signal;
    _Atomic bool unresponsive; /* a wait for an answer ran out, and nobody waits again until one comes */
    _Atomic bool holds_nothing, ever_enabled;

    pthread_mutex_t thread_lock;
    pthread_t thread;
    _Atomic bool running;
};

#define FOR_EACH_TILE(tile, unit) \
    for (struct tile *tile = (unit)->tiles; tile < (unit)->tiles + (unit)->tile_count; tile++)

/* NULL without memory, or for more tiles than any device has. */
struct unit *unit_create(const struct ze_device *device, const struct plan *plan);

/* Notes that the program uses the device or one of its tiles, and returns once collection has begun there. */
void unit_use(struct unit *unit, const struct ze_device *device);

static inline struct lane *unit_lane(struct unit *unit, const struct ze_device *device) {
    return device->tile_count ? &unit->root_lane : &unit->tile_lanes[device->parent ? device->tile_index : 0];
}

/* Both ask for a query window. The second returns once the collector has answered, or after a bounded wait.
 */
void unit_request_window(struct unit *unit, int group);
void unit_await_window(struct unit *unit, int group);

/* The groups that any of its tiles can query. */
uint32_t unit_queried_groups(const struct unit *unit);

/* How long the driver makes a submission to the device wait at this moment, because of a query window. */
uint64_t unit_configuring_ns(const struct unit *unit, const struct ze_device *device);

/* Returns once the collector has acted on the plan as it is now, or after a bounded wait. */
void unit_obey(struct unit *unit);

void unit_yield(struct unit *unit, const struct ze_device *device);

/* The first tells the collector to end, and the second waits for that. */
void unit_announce_stop(struct unit *unit);
void unit_stop(struct unit *unit);
