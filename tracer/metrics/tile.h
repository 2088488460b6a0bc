/* The counter unit and the stall stream of one tile, or of a device without tiles: winning them, pointing
 * them at a goal, and giving them back. What fails is reported once and tried again ever more rarely. A tile
 * belongs to its device's collector; other threads only read the atomics, and what those publish. */
#pragma once

#include "tracer/metrics/election.h"
#include "tracer/metrics/loaded_groups.h"
#include "tracer/metrics/rows.h"
#include "tracer/metrics/stalls.h"

struct tile_goal {
    enum trace_holder_kind holder; /* none, query or stream */
    unsigned group;                /* for a stream, the first that the tile has from here on */
    bool stalls;
    uint64_t period_ns; /* of a stream */
};

struct retry {
    uint64_t due_ns, delay_ns;
    unsigned failed_reads;
};

struct tile {
    const struct ze_device *device;
    const struct plan *plan;
    ze_context_handle_t context;     /* ours */
    _Atomic uint32_t queried_groups; /* those that a window may be asked for; publishes `groups` */
    _Atomic int queried_group;       /* the one that is active for queries, or -1 */
    struct election election;
    bool enabled, loaded, hopeless, warned, held_by_stranger;
    struct loaded_groups groups;
    struct group *active_counters, *active_stalls;
    struct group
        *stuck_counters; /* their streamer could not be closed, so they stay active, and no others can be */
    _Atomic uint64_t configuring_ns; /* what each submission waits while a group is active for queries */
    uint64_t rows_period_ns;         /* as it was asked for */
    struct rows rows;
    struct stalls stalls;
    struct retry election_retry, query_retry, stream_retry, stall_retry;
    struct trace_holder recorded;
};

void tile_init(struct tile *tile, const struct ze_device *device, const struct plan *plan);

/* Stands for election, enables metrics and loads the groups, as far as that is not done. True if all is. */
bool tile_acquire(struct tile *tile, uint64_t now_ns);

/* Records what the streams hold. */
void tile_drain(struct tile *tile, uint64_t now_ns);

/* How long the streams can go without that. */
uint64_t tile_rest_ns(const struct tile *tile);

/* Closes the streams that the goal does not have. Unlike tile_switch(), this is safe at any time. */
void tile_close_unwanted(struct tile *tile, const struct tile_goal *goal, uint64_t now_ns);

bool tile_is_at(const struct tile *tile, const struct tile_goal *goal, uint64_t now_ns);

/* Only while the device's activation lock is closed, and with no query pool left unless the goal keeps its
 * group. */
void tile_switch(struct tile *tile, const struct tile_goal *goal, uint64_t now_ns);

/* With nothing active: lets another process have the tile, and perhaps disables its metrics again. */
void tile_release(struct tile *tile, bool disable);

/* Writes who holds the counters, if that has changed. */
void tile_record_holder(struct tile *tile, bool yielded, bool pinned);
