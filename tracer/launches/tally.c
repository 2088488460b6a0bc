#include "tracer/launches/tally.h"

#include "tracer/launches/control.h"

static unsigned hash_of(const struct tally_key *key) {
    return key->shape + key->range * 0x9e3779b1u + key->stack * 0x85ebca6bu;
}

struct tally *tally_find(struct tally *table, const struct tally_key *key) {
    struct tally *tally;
    HASH_FIND_BYHASHVALUE(hh, table, key, sizeof *key, hash_of(key), tally);
    return tally;
}

struct tally *tally_add(struct tally **table, const struct tally_key *key) {
    struct tally *tally = calloc(1, sizeof *tally);
    if (tally) {
        tally->key = *key;
        HASH_ADD_BYHASHVALUE(hh, *table, key, sizeof *key, hash_of(key), tally);
        if (tally->hh.tbl)
            return tally;
    }
    free(tally);
    trace_count_loss("commands", WHY_NO_MEMORY, 1);
    return NULL;
}

static struct trace_totals *totals_of(struct tallies *tallies, const struct trace_submit *submit,
                                      bool record_dropped) {
    if (record_dropped) {
        tallies->dropped_records++;
        tallies->drop_reason = trace_drop_reason();
    }
    struct tally_key key = {submit->shape, submit->range, submit->stack};
    struct tally *tally = tally_find(tallies->drops, &key);
    if (!tally)
        tally = tally_add(&tallies->drops, &key);
    return tally ? &tally->unwritten : NULL;
}

void tallies_add_submit(struct tallies *tallies, const struct trace_submit *submit) {
    struct trace_totals *totals = totals_of(tallies, submit, true);
    if (totals) {
        totals->submitted++;
        totals->bytes += submit->bytes;
    }
}

void tallies_add_end(struct tallies *tallies, const struct trace_submit *submit, const struct trace_end *end,
                     uint32_t valid_bits, bool record_dropped) {
    struct trace_totals *totals = totals_of(tallies, submit, record_dropped);
    if (!totals)
        return;
    totals->ended++;
    if (end->untimed)
        return;
    uint64_t ticks = end->end_ticks - end->start_ticks;
    if (valid_bits > 0 && valid_bits < 64)
        ticks &= (UINT64_C(1) << valid_bits) - 1;
    if (totals->timed++ == 0 || ticks < totals->min_ticks)
        totals->min_ticks = ticks;
    if (ticks > totals->max_ticks)
        totals->max_ticks = ticks;
    totals->total_ticks += ticks;
}

static void flush_table(struct tally *table, uint32_t queue_id) {
    for (struct tally *tally = table; tally; tally = tally->hh.next) {
        struct trace_totals totals = tally->unwritten;
        uint64_t skipped = tally->skipped - tally->skipped_written;
        totals.submitted += skipped;
        totals.ended += skipped;
        if (totals.submitted == 0 && totals.ended == 0)
            continue;
        totals.queue = queue_id;
        totals.shape = tally->key.shape;
        totals.range = tally->key.range;
        totals.stack = tally->key.stack;
        trace_define_totals(&totals);
        tally->skipped_written += skipped;
        tally->unwritten = (struct trace_totals){0};
    }
}

void tallies_flush(struct tallies *tallies, uint32_t queue_id) {
    flush_table(tallies->skips, queue_id);
    flush_table(tallies->drops, queue_id);
    if (tallies->dropped_records)
        trace_count_loss("timeline entries (totals stay exact)", tallies->drop_reason,
                         tallies->dropped_records);
    tallies->dropped_records = 0;
}

static void clear_table(struct tally **table) {
    struct tally *tally, *next;
    HASH_ITER (hh, *table, tally, next) {
        HASH_DEL(*table, tally);
        free(tally);
    }
}

void tallies_clear(struct tallies *tallies) {
    clear_table(&tallies->skips);
    clear_table(&tallies->drops);
}
