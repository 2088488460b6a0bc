/* The table in which totals add up once the trace is full. It lies in blocks of the ring, which has little
 * else to hold by then, so that it outlives a process that is killed. The caller holds the lock of the
 * definitions. */
#pragma once

#include "tracer/writer/ring.h"

/* Adds a record of totals, host_totals, api_totals or memory_totals to the entry with its key. A new entry is
 * made only while the table has fewer than `entries_max`. False if there is none. */
bool sums_add(struct ring *ring, unsigned tag, const void *record, uint32_t entries_max);

/* Whether sums_add() could make a new entry. */
static inline bool sums_have_room(const struct ring *ring, uint32_t entries_max) {
    return ring->sum_count < entries_max;
}

/* Writes what entries from `*next` on have gained, and empties them. If the stream fails, it returns false,
 * and
 * `*next` says where to go on. It also serves the ring of a dead process, without the lock. */
bool sums_write(struct ring *ring, struct trace_stream *stream, uint32_t *next);
