/* Records one tile's stall samples, summed by address over intervals that grow with the run, so that memory
 * follows the number of addresses and the trace grows ever more slowly. It belongs to one thread. */
#pragma once

#include "tracer/metrics/stall_records.h"

/* The driver's IP counts 8-byte units, and has 29 bits on all but the newest devices. */
#define STALLS_ADDRESS_BITS 32
static inline uint32_t stalls_address(zet_typed_value_t ip) {
    return (uint32_t)(group_integer(ip) << 3);
}

struct stall_sum;

/* All zero while it is closed. */
struct stalls {
    struct stream stream;
    const struct ze_device *tile;
    int address_metric;
    struct stall_sum *sums;
    struct stall_sum **recent_sums; /* by the low bits of the IP; it is there while `layout` is in use */
    struct stall_layout layout;
    uint64_t decoded_bytes, unchecked_reads;
    uint64_t opened_ns;
    uint64_t start_ns, end_ns; /* the interval that the sums cover */
    uint64_t cut_ns;  /* If it is not 0, the interval ends once no sample from before then can come. */
    uint32_t unloads; /* It is kernels_unload_count() at the last cut. */
    uint64_t hurried_until_ns, calm_rest_ns; /* Until then it is read more often than its buffer needs. */
};

/* As stream_open(). */
ze_result_t stalls_open(struct stalls *stalls, ze_context_handle_t context, const struct ze_device *tile,
                        struct group *group, uint64_t period_ns);

/* Adds what is waiting to the sums, and records them if their interval is over. A failure is counted as a
 * loss. */
ze_result_t stalls_drain(struct stalls *stalls);

/* Records the sums now, as is right when addresses are about to change their meaning. */
void stalls_end_interval(struct stalls *stalls);

/* Drains, records and closes. Accepts closed stalls. */
void stalls_close(struct stalls *stalls);
