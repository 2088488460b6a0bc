#include "tracer/writer/sums.h"

#include "tracer/format/file.h"
#include "tracer/writer/state.h"

#include <stdlib.h>
#include <string.h>

#define INDEX_SLOTS (2 * RING_SUMS_MAX)

/* These records are all numbers: first their key, and then their values. */
static const struct sum_layout {
    unsigned tag, key_words, words;
} layouts[] = {
#define SUM_LAYOUT(name, key_words) \
    { TRACE_TAG_##name, key_words, sizeof(struct trace_##name) / sizeof(uint64_t) }
    SUM_LAYOUT(totals, 4), SUM_LAYOUT(host_totals, 1), SUM_LAYOUT(api_totals, 2),
    SUM_LAYOUT(memory_totals, 2)};

static_assert(sizeof(union ring_record) == sizeof((union ring_record *)0)->words, "a record fits an entry");

static const struct sum_layout *layout_of(unsigned tag) {
    for (size_t i = 0; i < sizeof layouts / sizeof *layouts; i++)
        if (layouts[i].tag == tag)
            return &layouts[i];
    return NULL;
}

static struct ring_sum *entry_at(struct ring *ring, uint32_t index) {
    unsigned block = ring->sum_blocks[index / RING_SUMS_PER_BLOCK] % RING_BLOCKS;
    return (struct ring_sum *)(void *)ring->data[block] + index % RING_SUMS_PER_BLOCK;
}

static void add_launches(struct trace_totals *sum, const struct trace_totals *more) {
    if (more->timed && (!sum->timed || more->min_ticks < sum->min_ticks))
        sum->min_ticks = more->min_ticks;
    if (more->max_ticks > sum->max_ticks)
        sum->max_ticks = more->max_ticks;
    sum->submitted += more->submitted;
    sum->ended += more->ended;
    sum->timed += more->timed;
    sum->total_ticks += more->total_ticks;
    sum->bytes += more->bytes;
}

static void add_to(struct ring_sum *entry, const struct sum_layout *layout, const union ring_record *record) {
    if (!entry->is_unwritten || layout->tag == TRACE_TAG_memory_totals) /* Of those, the last one stands. */
        entry->record = *record;
    else if (layout->tag == TRACE_TAG_totals)
        add_launches(&entry->record.totals, &record->totals);
    else
        for (unsigned i = layout->key_words; i < layout->words; i++)
            entry->record.words[i] += record->words[i];
    entry->is_unwritten = true;
}

bool sums_add(struct ring *ring, unsigned tag, const void *given, uint32_t entries_max) {
    uint32_t **index = &writer_state.limit.sum_index;
    if (!*index && !(*index = calloc(INDEX_SLOTS, sizeof **index)))
        return false;
    const struct sum_layout *layout = layout_of(tag);
    union ring_record record = {0};
    memcpy(&record, given, layout->words * sizeof(uint64_t));
    size_t key_bytes = layout->key_words * sizeof(uint64_t),
           slot = trace_hash(&record, key_bytes) % INDEX_SLOTS;
    for (; (*index)[slot]; slot = (slot + 1) % INDEX_SLOTS) {
        struct ring_sum *entry = entry_at(ring, (*index)[slot] - 1);
        if (entry->tag == tag && memcmp(&entry->record, &record, key_bytes) == 0) {
            add_to(entry, layout, &record);
            return true;
        }
    }
    uint32_t count = ring->sum_count;
    if (count >= entries_max || count >= RING_SUMS_MAX ||
        (count % RING_SUMS_PER_BLOCK == 0 &&
         !ring_set_aside(ring, &ring->sum_blocks[count / RING_SUMS_PER_BLOCK])))
        return false;
    *entry_at(ring, count) = (struct ring_sum){tag, true, record};
    (*index)[slot] = count + 1;
    ring->sum_count = count + 1;
    return true;
}

static bool write_entry(struct trace_stream *stream, const struct ring_sum *entry) {
    switch (entry->tag) {
    case TRACE_TAG_totals:
        return trace_write_totals(stream, &entry->record.totals);
    case TRACE_TAG_host_totals:
        return trace_write_host_totals(stream, &entry->record.host_totals);
    case TRACE_TAG_api_totals:
        return trace_write_api_totals(stream, &entry->record.api_totals);
    case TRACE_TAG_memory_totals:
        return trace_write_memory_totals(stream, &entry->record.memory_totals);
    default: /* The program has written over it. */
        return true;
    }
}

bool sums_write(struct ring *ring, struct trace_stream *stream, uint32_t *next) {
    for (; *next < ring->sum_count && *next < RING_SUMS_MAX; ++*next) {
        struct ring_sum *entry = entry_at(ring, *next);
        if (entry->is_unwritten && !write_entry(stream, entry))
            return false;
        entry->is_unwritten = 0;
    }
    return true;
}
