/* Exact totals for one queue's commands that have no records of their own: those that --time-one-in passes
 * over, and those that the trace had no room for. Everything needs the queue's lock unless it says otherwise.
 */
#pragma once

#include "tracer/writer/trace.h"

#include <uthash.h>

struct tally_key {
    uint32_t shape, range, stack;
};

struct tally {
    struct tally_key key;
    _Atomic uint64_t skipped; /* only ever rises, by the appending thread and without the lock */
    uint64_t skipped_written;
    struct trace_totals unwritten;
    UT_hash_handle hh;
};

/* All zeros is empty. */
struct tallies {
    struct tally *skips; /* only the appending thread adds to this table, so it may search it unlocked */
    struct tally *drops;
    uint64_t dropped_records;
    const char *drop_reason;
};

struct tally *tally_find(struct tally *table, const struct tally_key *key);

/* NULL, with the command counted as lost, if there is no memory. */
struct tally *tally_add(struct tally **table, const struct tally_key *key);

/* `record_dropped` is false where the end was never offered to the trace, as its submission is not there. */
void tallies_add_submit(struct tallies *tallies, const struct trace_submit *submit);
void tallies_add_end(struct tallies *tallies, const struct trace_submit *submit, const struct trace_end *end,
                     uint32_t valid_bits, bool record_dropped);

/* Writes what has been added since the last time. */
void tallies_flush(struct tallies *tallies, uint32_t queue_id);

void tallies_clear(struct tallies *tallies);
