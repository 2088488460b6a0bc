#include "report/read/walk.h"

#include "report/common/progress.h"
#include "report/read/chunks.h"

/* Samples are written some time after they were taken, so their cursor runs ahead of the events. */
#define SAMPLES_LEAD_NS 250000000

static inline void place(struct file_walk *walk, struct recorded_queue *queue, const struct end_half *end,
                         struct launch_event *event) {
    struct tick_hints hints = {event->submit_ns,
                               end->seen_ns ? recorded_file_time_ns(walk->file, end->seen_ns) : INT64_MIN,
                               queue->last_end_ns};
    struct tick_span span = tick_clock_place(&queue->device->clock, end->start_ticks, end->end_ticks, &hints);
    event->start_ns = span.start_ns;
    event->duration_ns = span.duration_ns;
    event->state = LAUNCH_TIMED;
    if (!end->tile)
        queue->last_end_ns = span.start_ns + (int64_t)span.duration_ns;
    walk->latest_ns = MAX(walk->latest_ns, queue->last_end_ns);
}

/* With no `end`, the command is unfinished. */
static inline void visit_launch(struct file_walk *walk, uint32_t queue_id, uint64_t sequence,
                                const struct submit_half *submit, const struct end_half *end) {
    struct recorded_file *file = walk->file;
    struct recorded_queue *queue = recorded_file_find(file->queues, queue_id);
    int64_t submit_ns = recorded_file_time_ns(file, submit->time_ns);
    struct launch_event event = {.queue = queue,
                                 .shape = recorded_file_find(file->shapes, submit->shape),
                                 .range = recorded_file_find(file->ranges, submit->range),
                                 .sequence = sequence,
                                 .submit_ns = submit_ns,
                                 .start_ns = submit_ns,
                                 .bytes = submit->bytes,
                                 .thread = submit->thread,
                                 .stack = submit->stack,
                                 .tile = end ? end->tile : 0,
                                 .state = end ? LAUNCH_UNTIMED : LAUNCH_UNFINISHED,
                                 .queried = submit->queried};
    if (!queue || !event.shape) {
        file->bad_records++;
        return;
    }
    if (end && end->refused)
        return;
    if (end && !end->untimed && queue->device->clock.tick_ns > 0)
        place(walk, queue, end, &event);
    if (event.shape->kernel)
        event.bytes = 0;
    void (*callback)(void *, const struct launch_event *) =
        event.tile ? walk->visitor->tile_part : walk->visitor->launch;
    if (callback)
        callback(walk->context, &event);
}

__attribute__((noinline)) static void give_up_waiting(struct file_walk *walk) {
    for (uint32_t index = 1; index <= walk->waiting.used; index++) {
        const struct half *half = &walk->waiting.halves[index];
        if (half->kind == HALF_SUBMIT)
            visit_launch(walk, half->queue, half->sequence, &half->submit, NULL);
        else if (half->kind == HALF_END && !half->end.tile && !half->end.refused)
            walk->file->orphans++;
    }
    waiting_clear(&walk->waiting);
}

static inline uint32_t *chain_for(struct file_walk *walk, uint32_t queue, uint64_t sequence) {
    if (walk->waiting.count + 1 >= WAITING_MAX)
        give_up_waiting(walk);
    waiting_reserve(&walk->waiting);
    return waiting_chain(&walk->waiting, queue, sequence);
}

static inline void take_submit(struct file_walk *walk, const struct trace_submit *record, uint32_t thread) {
    struct submit_half submit = {record->time_ns, record->bytes, record->shape,  record->range,
                                 record->stack,   thread,        record->queried};
    uint32_t *chain = chain_for(walk, record->queue, record->sequence);
    bool ended = false;
    for (struct half *half; (half = waiting_find(&walk->waiting, *chain, record->queue, record->sequence));) {
        bool is_end = half->kind == HALF_END;
        waiting_remove(&walk->waiting, chain, half);
        ended |= is_end && !half->end.tile;
        if (is_end)
            visit_launch(walk, record->queue, record->sequence, &submit, &half->end);
        else
            walk->file->bad_records++;
    }
    if (!ended)
        waiting_add(&walk->waiting, chain, record->queue, record->sequence, HALF_SUBMIT)->submit = submit;
}

static inline void take_end(struct file_walk *walk, const struct trace_end *record) {
    struct end_half end = {record->start_ticks, record->end_ticks, record->seen_ns,
                           record->tile,        record->untimed,   record->refused};
    uint32_t *chain = chain_for(walk, record->queue, record->sequence);
    struct half *half = waiting_find(&walk->waiting, *chain, record->queue, record->sequence);
    while (half && half->kind == HALF_END && half->end.tile != end.tile)
        half = waiting_find(&walk->waiting, half->next, record->queue, record->sequence);
    if (end.tile > RECORDED_MAX_TILES || (half && half->kind == HALF_END)) {
        walk->file->bad_records++;
    } else if (half) {
        if (!end.tile)
            waiting_remove(&walk->waiting, chain, half);
        visit_launch(walk, record->queue, record->sequence, &half->submit, &end);
    } else {
        waiting_add(&walk->waiting, chain, record->queue, record->sequence, HALF_END)->end = end;
    }
}

/* Flattened, since it runs for every launch and calls were a good part of its cost. */
__attribute__((flatten)) static void read_events(struct file_walk *walk, struct trace_decoder *decoder,
                                                 uint32_t thread) {
    for (struct trace_record record; trace_decode(decoder, &record);) {
        if (record.tag == TRACE_TAG_SUBMIT) {
            take_submit(walk, record.submit, thread);
        } else if (record.tag == TRACE_TAG_END) {
            take_end(walk, record.end);
        } else {
            int64_t time_ns = walk_host_event(walk, &record, thread);
            walk->latest_ns = MAX(walk->latest_ns, time_ns);
        }
    }
    if (decoder->deltas.submit.time_ns)
        walk->latest_ns =
            MAX(walk->latest_ns, recorded_file_time_ns(walk->file, decoder->deltas.submit.time_ns));
    walk->events.progress_ns = walk->latest_ns;
}

static void read_samples(struct file_walk *walk, struct trace_decoder *decoder) {
    for (struct trace_record record; trace_decode(decoder, &record);) {
        int64_t time_ns = walk_sample(walk, &record) - SAMPLES_LEAD_NS;
        walk->samples.progress_ns = MAX(walk->samples.progress_ns, time_ns);
    }
}

static void seek(const struct file_walk *walk, struct walk_cursor *cursor, enum trace_chunk_kind kind) {
    const GArray *index = walk->file->chunks->index;
    while (cursor->next < index->len && g_array_index(index, struct chunk, cursor->next).kind != kind)
        cursor->next++;
    if (cursor->next == index->len)
        cursor->progress_ns = INT64_MAX;
}

void walk_init(struct file_walk *walk, struct recorded_file *file, const struct visitor *visitor,
               void *context) {
    *walk = (struct file_walk){.file = file,
                               .visitor = visitor,
                               .context = context,
                               .events.progress_ns = -TIME_MAX_NS,
                               .samples.progress_ns = -TIME_MAX_NS,
                               .latest_ns = -TIME_MAX_NS,
                               .values = g_array_new(false, false, sizeof(double))};
    seek(walk, &walk->events, TRACE_CHUNK_EVENTS);
    seek(walk, &walk->samples, TRACE_CHUNK_SAMPLES);
    if (!visitor->row && !visitor->query && !visitor->stalls && !visitor->reading)
        walk->samples.progress_ns = INT64_MAX;
}

int64_t walk_progress_ns(const struct file_walk *walk) {
    return MIN(walk->events.progress_ns, walk->samples.progress_ns);
}

void walk_step(struct file_walk *walk) {
    struct chunks *chunks = walk->file->chunks;
    struct walk_cursor *cursor =
        walk->events.progress_ns <= walk->samples.progress_ns ? &walk->events : &walk->samples;
    const struct chunk *chunk = &g_array_index(chunks->index, struct chunk, cursor->next++);
    struct trace_decoder decoder = chunks_read(chunks, chunk);
    if (chunk->kind == TRACE_CHUNK_EVENTS)
        read_events(walk, &decoder, chunk->thread);
    else
        read_samples(walk, &decoder);
    chunks->damaged += decoder.cursor.broken;
    progress_advance(chunk->size_bytes);
    seek(walk, cursor, chunk->kind);
}

void walk_finish(struct file_walk *walk) {
    give_up_waiting(walk);
    walk_close_ranges(walk);
    g_array_unref(walk->values);
}
