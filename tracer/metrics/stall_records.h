/* Reads raw stall records without the driver, whose decoder looks each one up in a tree, twice, and cannot
 * keep up cheaply with a busy GPU (stallIpDataMapUpdateFromData). The driver still says what a record means:
 * the layout is learned from its answers, and checked against them again and again. It belongs to one thread.
 */
#pragma once

#include "tracer/metrics/stream.h"

#include <string.h>

#define STALL_RECORD_BYTES 64
#define STALL_RECORD_IP_BITS 29
#define STALL_RECORD_COUNTS_MAX 12

/* A record begins with its IP, and a byte for each count follows. */
struct stall_layout {
    uint32_t count_places; /* 0 if the driver's records are not like that */
    uint8_t
        reasons[STALL_RECORD_COUNTS_MAX]; /* of each place: the index of its metric, with the IP left out */
    bool flags_overflow;
};

/* Has the driver decode made-up records. `values` is room for its answers. */
struct stall_layout stall_records_learn(const struct group *group, int address_metric,
                                        struct group_values *values);

/* Whether one of the records says that the hardware's buffer has overflowed. */
bool stall_records_overflowed(const struct stall_layout *layout, const uint8_t *raw, size_t raw_bytes);

/* Whether the layout gives the same sums as the driver has for this batch. */
bool stall_records_agree(const struct stall_layout *layout, const struct stream_batch *batch,
                         int address_metric);

/* The IP, and above it the counts. */
static inline unsigned __int128 stall_record_bits(const uint8_t *record) {
    unsigned __int128 bits;
    memcpy(&bits, record, sizeof bits);
    return bits;
}

static inline uint32_t stall_record_ip(unsigned __int128 bits) {
    return (uint32_t)bits & ((1u << STALL_RECORD_IP_BITS) - 1);
}

/* Adds the record's counts to those of its reasons. */
static inline void stall_record_add(const struct stall_layout *layout, unsigned __int128 bits,
                                    uint64_t *counts) {
    uint8_t places[sizeof bits];
    bits >>= STALL_RECORD_IP_BITS;
    memcpy(places, &bits, sizeof bits);
    for (uint32_t place = 0; place < layout->count_places; place++)
        counts[layout->reasons[place]] += places[place];
}
