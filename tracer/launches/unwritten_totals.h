/* Exact totals for one queue's commands that have no records of their own: those that --time-one-in passes
 * over, and those that the trace had no room for. Everything needs the queue's lock unless it says otherwise.
 */
#pragma once

#include "tracer/writer/trace.h"

#include <uthash.h>

struct unwritten_key {
    uint32_t shape, range, stack;
    uint32_t is_late; /* The trace was full when they were submitted. */
};

struct unwritten_total {
    struct unwritten_key key;
    _Atomic uint64_t skipped; /* only ever rises, by the appending thread and without the lock */
    uint64_t skipped_written;
    struct trace_totals unwritten;
    UT_hash_handle hh;
};

/* All zeros is empty. */
struct unwritten_totals {
    struct unwritten_total
        *skips; /* only the appending thread adds to this table, so it may search it unlocked */
    struct unwritten_total *drops;
    uint64_t dropped_records;
    const char *drop_reason;
};

struct unwritten_total *unwritten_total_find(struct unwritten_total *table, const struct unwritten_key *key);

/* NULL, with the command counted as lost, if there is no memory. */
struct unwritten_total *unwritten_total_add(struct unwritten_total **table, const struct unwritten_key *key);

/* `record_dropped` is false where the end was never offered to the trace, as its submission is not there. */
void unwritten_totals_add_submit(struct unwritten_totals *totals, const struct trace_submit *submit);
void unwritten_totals_add_end(struct unwritten_totals *totals, const struct trace_submit *submit,
                              const struct trace_end *end, uint32_t valid_bits, bool record_dropped);

/* Whether enough keys have come for a flush, which bounds their memory. */
bool unwritten_totals_are_many(const struct unwritten_total *table);

/* Writes what has been added since the last time. */
void unwritten_totals_flush(struct unwritten_totals *totals, uint32_t queue_id, uint32_t device_id);

void unwritten_totals_clear(struct unwritten_totals *totals);
