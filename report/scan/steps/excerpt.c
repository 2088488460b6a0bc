/* Reads a bounded excerpt of a file: all of a short one, and a few parts of a long one, with both its ends.
 */
#include "report/read/chunks.h"
#include "report/read/walk.h"
#include "report/scan/steps/loop.h"

/* A part holds 20,000 to 60,000 launches. */
#define PART_BYTES (320u << 10)
#define PARTS 4

struct excerpt_reader {
    struct excerpt *excerpt;
    const uint16_t *tokens;
};

static void add(struct excerpt *excerpt, struct excerpt_launch launch) {
    launch.part = (uint8_t)excerpt->parts;
    g_array_append_val(excerpt->launches, launch);
}

static void note_launch(void *context, const struct launch_event *event) {
    const struct excerpt_reader *reader = context;
    const struct recorded_shape *shape = event->shape;
    bool reads_back =
        shape->record.command == TRACE_COMMAND_COPY && (shape->record.target_memory == TRACE_MEMORY_HOST ||
                                                        shape->record.target_memory == TRACE_MEMORY_PAGEABLE);
    if (event->state == LAUNCH_TIMED && (shape->kernel || reads_back))
        add(reader->excerpt,
            (struct excerpt_launch){event->submit_ns, event->start_ns, event->duration_ns, event->sequence,
                                    event->range, event->thread, (uint32_t)event->queue->record.id,
                                    shape->kernel ? reader->tokens[shape->kernel->record.id] : 0,
                                    .is_wait = !shape->kernel});
}

static void note_span(void *context, const struct span_event *event) {
    if (event->activity == TRACE_ACTIVITY_WAITING)
        add(((const struct excerpt_reader *)context)->excerpt,
            (struct excerpt_launch){event->start_ns, INT64_MAX, .thread = event->thread, .is_wait = true});
}

static void note_range(void *context, const struct span_event *event) {
    GHashTable *instances = ((const struct excerpt_reader *)context)->excerpt->instances;
    void *family = (void *)event->range->family;
    g_hash_table_insert(instances, family,
                        GUINT_TO_POINTER(GPOINTER_TO_UINT(g_hash_table_lookup(instances, family)) + 1));
}

/* All commands of one executed list have the same time of submission. */
static int compare_submissions(const void *left, const void *right) {
    const struct excerpt_launch *a = left, *b = right;
    if (a->part != b->part)
        return a->part - b->part;
    if (a->submit_ns != b->submit_ns)
        return a->submit_ns < b->submit_ns ? -1 : 1;
    if (a->start_ns != b->start_ns)
        return a->start_ns < b->start_ns ? -1 : 1;
    return (a->sequence > b->sequence) - (a->sequence < b->sequence);
}

static void sort_launches(GArray *launches) {
    const struct excerpt_launch *all = (const void *)launches->data;
    for (unsigned i = 1; i < launches->len; i++) {
        if (compare_submissions(&all[i - 1], &all[i]) > 0) {
            g_array_sort(launches, compare_submissions);
            return;
        }
    }
}

/* Token 0 stands for no kernel. Beyond 65,535 kernels, several share a token. */
static void give_tokens(struct excerpt *excerpt, const struct recorded_file *file, uint16_t *tokens) {
    g_autoptr(GHashTable) known = g_hash_table_new(NULL, NULL);
    g_array_set_size(excerpt->hashes, 1);
    for (unsigned id = 0; id < file->kernels->len; id++) {
        const struct recorded_kernel *kernel = file->kernels->pdata[id];
        if (!kernel)
            continue;
        unsigned token = GPOINTER_TO_UINT(g_hash_table_lookup(known, kernel->symbol));
        if (!token) {
            token = g_hash_table_size(known) % UINT16_MAX + 1;
            g_hash_table_insert(known, (void *)kernel->symbol, GUINT_TO_POINTER(token));
        }
        if (token == excerpt->hashes->len)
            g_array_append_val(excerpt->hashes, kernel->symbol->hash);
        tokens[id] = (uint16_t)token;
    }
}

static void read_part(struct excerpt_reader *reader, struct recorded_file *file, unsigned first,
                      unsigned end) {
    static const struct visitor visitor = {
        .launch = note_launch, .host_span = note_span, .range = note_range};
    struct file_walk walk;
    walk_init(&walk, file, &visitor, reader);
    walk.events.next = first;
    while (walk_progress_ns(&walk) != INT64_MAX && walk.events.next < end)
        walk_step(&walk);
    walk_finish(&walk);
    reader->excerpt->parts++;
}

static uint64_t event_bytes(const GArray *index, unsigned at) {
    const struct chunk *chunk = &g_array_index(index, struct chunk, at);
    return chunk->kind == TRACE_CHUNK_EVENTS ? chunk->size_bytes : 0;
}

static void read_parts(struct excerpt_reader *reader, struct recorded_file *file) {
    const GArray *index = file->chunks->index;
    uint64_t total_bytes = 0, passed_bytes = 0, read_bytes = 0;
    for (unsigned at = 0; at < index->len; at++)
        total_bytes += event_bytes(index, at);
    bool is_short = total_bytes <= 2 * PARTS * PART_BYTES;
    for (unsigned part = 0, at = 0; part < (is_short ? 1 : PARTS); part++) {
        uint64_t from_bytes = is_short ? 0 : (total_bytes - PART_BYTES) * part / (PARTS - 1);
        while (at < index->len && passed_bytes + event_bytes(index, at) <= from_bytes)
            passed_bytes += event_bytes(index, at++);
        unsigned first = at;
        for (; at < index->len && (is_short || passed_bytes < from_bytes + PART_BYTES); at++) {
            passed_bytes += event_bytes(index, at);
            read_bytes += event_bytes(index, at);
        }
        read_part(reader, file, first, at);
    }
    reader->excerpt->share = total_bytes ? (double)read_bytes / (double)total_bytes : 1;
}

void excerpt_read(struct excerpt *excerpt, struct recorded_file *file, uint16_t *tokens) {
    *excerpt = (struct excerpt){g_array_new(false, false, sizeof(struct excerpt_launch)),
                                g_hash_table_new(NULL, NULL), g_array_new(false, true, sizeof(uint64_t))};
    give_tokens(excerpt, file, tokens);
    /* The scan reads the same chunks again, and must find the file as it was. */
    const struct recorded_file before = *file;
    const struct chunks chunks_before = *file->chunks;
    g_autofree int64_t *last_ends_ns = g_new0(int64_t, file->queues->len);
    for (unsigned id = 0; id < file->queues->len; id++)
        if (file->queues->pdata[id])
            last_ends_ns[id] = ((struct recorded_queue *)file->queues->pdata[id])->last_end_ns;
    read_parts(&(struct excerpt_reader){excerpt, tokens}, file);
    for (unsigned id = 0; id < file->queues->len; id++)
        if (file->queues->pdata[id])
            ((struct recorded_queue *)file->queues->pdata[id])->last_end_ns = last_ends_ns[id];
    file->bad_records = before.bad_records;
    file->orphans = before.orphans;
    file->chunks->damaged = chunks_before.damaged;
    file->chunks->unknown = chunks_before.unknown;
    sort_launches(excerpt->launches);
}

void excerpt_clear(struct excerpt *excerpt) {
    g_array_unref(excerpt->launches);
    g_hash_table_unref(excerpt->instances);
    g_array_unref(excerpt->hashes);
}
