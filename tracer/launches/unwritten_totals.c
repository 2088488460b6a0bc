#include "tracer/launches/unwritten_totals.h"

#include "tracer/launches/launch_settings.h"

#define KEYS_BEFORE_FLUSH 16384

static unsigned hash_of(const struct unwritten_key *key) {
    return key->shape + key->range * 0x9e3779b1u + key->stack * 0x85ebca6bu;
}

struct unwritten_total *unwritten_total_find(struct unwritten_total *table, const struct unwritten_key *key) {
    struct unwritten_total *total;
    HASH_FIND_BYHASHVALUE(hh, table, key, sizeof *key, hash_of(key), total);
    return total;
}

struct unwritten_total *unwritten_total_add(struct unwritten_total **table, const struct unwritten_key *key) {
    struct unwritten_total *total = calloc(1, sizeof *total);
    if (total) {
        total->key = *key;
        HASH_ADD_BYHASHVALUE(hh, *table, key, sizeof *key, hash_of(key), total);
        if (total->hh.tbl)
            return total;
    }
    free(total);
    trace_count_loss("commands", WHY_NO_MEMORY, 1);
    return NULL;
}

static struct trace_totals *totals_of(struct unwritten_totals *totals, const struct trace_submit *submit,
                                      bool record_dropped) {
    if (record_dropped) {
        totals->dropped_records++;
        totals->drop_reason = trace_drop_reason();
    }
    uint64_t full_since_ns = trace_full_since_ns();
    struct unwritten_key key = {submit->shape, submit->range, submit->stack,
                                full_since_ns && submit->time_ns >= full_since_ns};
    struct unwritten_total *total = unwritten_total_find(totals->drops, &key);
    if (!total)
        total = unwritten_total_add(&totals->drops, &key);
    return total ? &total->unwritten : NULL;
}

void unwritten_totals_add_submit(struct unwritten_totals *totals, const struct trace_submit *submit) {
    struct trace_totals *sums = totals_of(totals, submit, true);
    if (sums) {
        sums->submitted++;
        sums->bytes += submit->bytes;
    }
}

void unwritten_totals_add_end(struct unwritten_totals *totals, const struct trace_submit *submit,
                              const struct trace_end *end, uint32_t valid_bits, bool record_dropped) {
    struct trace_totals *sums = totals_of(totals, submit, record_dropped);
    if (!sums)
        return;
    sums->ended++;
    if (end->untimed)
        return;
    uint64_t ticks = end->end_ticks - end->start_ticks;
    if (valid_bits > 0 && valid_bits < 64)
        ticks &= (UINT64_C(1) << valid_bits) - 1;
    if (sums->timed++ == 0 || ticks < sums->min_ticks)
        sums->min_ticks = ticks;
    if (ticks > sums->max_ticks)
        sums->max_ticks = ticks;
    sums->total_ticks += ticks;
}

static void clear_table(struct unwritten_total **table) {
    struct unwritten_total *total, *next;
    HASH_ITER (hh, *table, total, next) {
        HASH_DEL(*table, total);
        free(total);
    }
}

bool unwritten_totals_are_many(const struct unwritten_total *table) {
    return HASH_COUNT(table) >= KEYS_BEFORE_FLUSH;
}

static void flush_table(struct unwritten_total *table, uint32_t queue_id, uint32_t device_id) {
    for (struct unwritten_total *total = table; total; total = total->hh.next) {
        struct trace_totals totals = total->unwritten;
        uint64_t skipped = total->skipped - total->skipped_written;
        totals.submitted += skipped;
        totals.ended += skipped;
        if (totals.submitted == 0 && totals.ended == 0)
            continue;
        totals.queue = queue_id;
        totals.shape = total->key.shape;
        totals.range = total->key.range;
        totals.stack = total->key.stack;
        trace_add_totals(&totals, device_id, total->key.is_late || skipped);
        total->skipped_written += skipped;
    }
}

void unwritten_totals_flush(struct unwritten_totals *totals, uint32_t queue_id, uint32_t device_id) {
    flush_table(totals->skips, queue_id, device_id);
    flush_table(totals->drops, queue_id, device_id);
    clear_table(&totals->drops);
    if (totals->dropped_records)
        trace_count_loss("timeline entries (totals stay exact)", totals->drop_reason,
                         totals->dropped_records);
    totals->dropped_records = 0;
}

void unwritten_totals_clear(struct unwritten_totals *totals) {
    clear_table(&totals->skips);
    clear_table(&totals->drops);
}
