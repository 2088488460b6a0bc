/* An open metric streamer of one tile, for counters or for stalls. It belongs to one thread.
 * Nothing here writes to the trace. */
#pragma once

#include "tracer/metrics/group.h"

/* The kernel moves stall samples out of the hardware this often: 5 ms on xe, 10 ms on i915. */
#define STREAM_LATENCY_NS 10000000u

#define STREAM_REST_MAX_NS 100000000u

/* All zero while it is closed. */
struct stream {
    zet_metric_streamer_handle_t handle;
    struct group *group;
    uint32_t period_ns; /* as the driver rounded it */
    uint64_t rest_ns;   /* how long it can go unread; it shrinks at each overflow */
    bool behind;        /* the last drain gave up with data still waiting */
    uint8_t *raw;
    struct group_values values;
    /* If it is set, the taker is offered each read undecoded, and the driver decodes those that it declines.
     */
    bool (*take_raw)(void *taker, const uint8_t *raw, size_t raw_bytes);
};

/* What one read gave: rows in time order, or for stalls one row per address. */
struct stream_batch {
    const zet_typed_value_t *values;
    uint32_t rows;
    bool dropped; /* a buffer overflowed before or among these */
    const uint8_t *raw;
    size_t raw_bytes;
};

/* The group must be active. A period of 0 means the slowest stall sampling. After a failure, errno is what
 * the kernel told the driver, if anything. */
ze_result_t stream_open(struct stream *stream, ze_context_handle_t context, const struct ze_device *tile,
                        struct group *group, uint64_t period_ns);

/* Hands over what is waiting, in a bounded time. After a failure some data may be lost. */
ze_result_t stream_drain(struct stream *stream, void (*take)(void *taker, const struct stream_batch *batch),
                         void *taker);

/* Accepts a closed stream. False if the driver keeps it open, and its group must stay active. */
bool stream_close(struct stream *stream);
