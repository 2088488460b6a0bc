/* Writes a process's events in the order of their times, which a reader of traces needs and the profilers do
 * not keep: unitrace writes all commands of one thread, then all its calls, and then those of the next. */
#include "report/import/writing.h"

/* A command finds its submission among this many of the latest ids. */
#define SUBMISSION_SLOTS (1u << 18)
/* Each change of thread starts a chunk, so this many records are gathered and then written thread by thread.
 */
#define BATCH_RECORDS 16384
#define RANGE_MAX_DEPTH 64
#define MAX_THREADS 100000
#define THREAD_MASK 0x3fffff

struct event_cursor {
    struct spool_cursor *extent;
    struct timed_event event; /* It is the next one, on the trace's clock. */
    int64_t shift_ns;
    bool is_on_command_clock, has_some_calls;
};

struct known_submission {
    uint64_t id;
    int64_t time_ns;
    uint32_t thread, range;
};

struct entered_range {
    uint32_t id;
    int64_t end_ns;
};

struct batched_record {
    uint32_t thread;
    enum {
        BATCHED_SUBMIT,
        BATCHED_END,
        BATCHED_CALL,
        BATCHED_SPAN,
        BATCHED_SWITCH
    } kind;
    union {
        struct trace_submit submit;
        struct trace_end end;
        struct trace_api_call call;
        struct trace_host_span span;
        struct trace_range_switch range_switch;
    };
};

struct timeline_writer {
    const struct process_writing *writing;
    struct trace_stream *definitions;
    GArray *batch;
    uint64_t *sequences; /* They are by queue. */
    struct known_submission *submissions;
    GHashTable *open_ranges; /* It has a list of struct entered_range for each thread. */
    GHashTable *range_ids;   /* They are by parent and label. */
    uint64_t lost_ranges;
    struct trace_host_totals unplaced[TRACE_ACTIVITY_PROFILER];
};

static int compare_threads(const void *left, const void *right) {
    const struct batched_record *a = left, *b = right;
    return (a->thread > b->thread) - (a->thread < b->thread);
}

static void write_batch(struct timeline_writer *writer) {
    struct trace_builder *builder = writer->writing->builder;
    struct trace_stream *events = trace_builder_stream(builder, TRACE_CHUNK_EVENTS);
    const struct batched_record *first = (const struct batched_record *)writer->batch->data;
    for (unsigned i = 1; i < writer->batch->len; i++) {
        if (first[i].thread != first->thread) {
            g_array_sort(writer->batch, compare_threads); /* GLib's sort is stable. */
            break;
        }
    }
    for (unsigned i = 0; i < writer->batch->len; i++) {
        const struct batched_record *record = &first[i];
        trace_builder_set_thread(builder, record->thread);
        if (record->kind == BATCHED_SUBMIT)
            trace_write_submit(events, &record->submit);
        else if (record->kind == BATCHED_END)
            trace_write_end(events, &record->end);
        else if (record->kind == BATCHED_CALL)
            trace_write_api_call(events, &record->call);
        else if (record->kind == BATCHED_SPAN)
            trace_write_host_span(events, &record->span);
        else
            trace_write_range_switch(events, &record->range_switch);
    }
    g_array_set_size(writer->batch, 0);
}

static void put(struct timeline_writer *writer, struct batched_record record) {
    record.thread &= THREAD_MASK;
    g_array_append_val(writer->batch, record);
    if (writer->batch->len >= BATCH_RECORDS)
        write_batch(writer);
}

static struct entered_range innermost(const GArray *open) {
    return open && open->len ? g_array_index(open, struct entered_range, open->len - 1)
                             : (struct entered_range){0, INT64_MAX};
}

/* Ends the thread's ranges that are over by this time, and returns the one that it is then in. */
static struct entered_range leave_ranges(struct timeline_writer *writer, uint32_t thread, int64_t time_ns) {
    GArray *open = g_hash_table_lookup(writer->open_ranges, GUINT_TO_POINTER(thread));
    struct entered_range range;
    while ((range = innermost(open)).id && range.end_ns <= time_ns) {
        g_array_set_size(open, open->len - 1);
        put(writer, (struct batched_record){thread, BATCHED_SWITCH,
                                            .range_switch = {(uint64_t)range.end_ns, innermost(open).id}});
    }
    return range;
}

/* Returns 0 past the limit. */
static uint32_t range_id(struct timeline_writer *writer, uint32_t parent, const struct import_label *label) {
    g_autofree char *key = g_strdup_printf("%u %p", parent, (const void *)label);
    uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(writer->range_ids, key));
    if (id || g_hash_table_size(writer->range_ids) >= IMPORT_MAX_RANGES)
        return id;
    id = g_hash_table_size(writer->range_ids) + 1;
    g_hash_table_insert(writer->range_ids, g_steal_pointer(&key), GUINT_TO_POINTER(id));
    trace_write_range(writer->definitions, &(struct trace_range){id, parent, label->text});
    return id;
}

static void take_range(struct timeline_writer *writer, const struct timed_event *event) {
    struct entered_range parent = leave_ranges(writer, event->thread, event->time_ns);
    GArray *open = g_hash_table_lookup(writer->open_ranges, GUINT_TO_POINTER(event->thread));
    if (!open && g_hash_table_size(writer->open_ranges) < MAX_THREADS)
        g_hash_table_insert(writer->open_ranges, GUINT_TO_POINTER(event->thread),
                            open = g_array_new(false, false, sizeof(struct entered_range)));
    struct entered_range range = {
        open && open->len < RANGE_MAX_DEPTH ? range_id(writer, parent.id, event->label) : 0,
        MIN(parent.end_ns, event->time_ns + (int64_t)event->duration_ns)};
    writer->lost_ranges += !range.id;
    if (!range.id)
        return;
    g_array_append_val(open, range);
    put(writer, (struct batched_record){event->thread, BATCHED_SWITCH,
                                        .range_switch = {(uint64_t)event->time_ns, range.id}});
}

/* PyTorch runs the backward pass on threads of its own, while the main thread waits inside the user's range.
 */
static void take_submission(struct timeline_writer *writer, const struct event_cursor *cursor) {
    const struct timed_event *event = &cursor->event;
    if (!writer->submissions)
        writer->submissions = g_new0(struct known_submission, SUBMISSION_SLOTS);
    uint32_t range = leave_ranges(writer, event->thread, event->time_ns).id;
    if (!range && cursor->has_some_calls)
        range = leave_ranges(writer, (uint32_t)writer->writing->process->identity.pid, event->time_ns).id;
    writer->submissions[event->id % SUBMISSION_SLOTS] =
        (struct known_submission){event->id, event->time_ns, event->thread, range};
}

/* A call gives a gap its cause only if it is on the clock of the commands, and all such calls are there. */
static void take_call(struct timeline_writer *writer, const struct event_cursor *cursor) {
    const struct timed_event *event = &cursor->event;
    struct imported_function *function = command_table_function(writer->writing->commands, event->label);
    uint64_t start_ns = (uint64_t)event->time_ns;
    function->has_events = true;
    put(writer, (struct batched_record){event->thread, BATCHED_CALL,
                                        .call = {start_ns, event->duration_ns, function->id, event->value}});
    if (!function->has_activity || cursor->has_some_calls)
        return;
    if (cursor->is_on_command_clock) {
        put(writer, (struct batched_record){
                        event->thread, BATCHED_SPAN,
                        .span = {start_ns, event->duration_ns, function->activity, function->id}});
    } else {
        writer->unplaced[function->activity].count++;
        writer->unplaced[function->activity].total_ns += event->duration_ns;
    }
}

static void take_command(struct timeline_writer *writer, const struct timed_event *event) {
    const struct import_track *track = event->track;
    const struct imported_command *entry =
        command_table_find(writer->writing->commands, event->label, track->backends);
    if (!entry->shape.id)
        return;
    struct known_submission submission = {.time_ns = event->time_ns - (int64_t)event->delay_ns,
                                          .thread = event->thread ? event->thread : track->thread};
    if (event->id && writer->submissions && writer->submissions[event->id % SUBMISSION_SLOTS].id == event->id)
        submission = writer->submissions[event->id % SUBMISSION_SLOTS];
    uint64_t start_ns = (uint64_t)event->time_ns + (event->tile ? event->delay_ns : 0);
    struct trace_end end = {.queue = track->queue_id,
                            .tile = event->tile,
                            .sequence = writer->sequences[track->queue_id] + 1,
                            .start_ticks = start_ns,
                            .end_ticks = start_ns + event->duration_ns};
    if (!event->tile)
        put(writer, (struct batched_record){submission.thread, BATCHED_SUBMIT,
                                            .submit = {.queue = track->queue_id,
                                                       .shape = (uint32_t)entry->shape.id,
                                                       .sequence = ++writer->sequences[track->queue_id],
                                                       .time_ns = (uint64_t)submission.time_ns,
                                                       .bytes = entry->kernel ? 0 : event->value,
                                                       .range = submission.range}});
    put(writer, (struct batched_record){submission.thread, BATCHED_END, .end = end});
}

static bool advance(struct event_cursor *cursor) {
    const struct timed_event *event = spool_take(cursor->extent, sizeof *event);
    if (event) {
        cursor->event = *event;
        cursor->event.time_ns += cursor->shift_ns;
    }
    return event;
}

static void free_cursor(void *cursor) {
    g_free(((struct event_cursor *)cursor)->extent);
    g_free(cursor);
}

static int compare_cursors(const void *left, const void *right, void *unused) {
    return timed_event_compare(&((const struct event_cursor *)left)->event,
                               &((const struct event_cursor *)right)->event);
}

static void open_part(GSequence *cursors, const struct process_writing *writing,
                      const struct import_source *source, enum table_kind kind) {
    const struct import_process *process = writing->process;
    const struct spool_lane *lane = source->parts[kind]->lane;
    for (unsigned i = 0; i < spool_extent_count(lane); i++) {
        struct event_cursor *cursor = g_new(struct event_cursor, 1);
        *cursor = (struct event_cursor){.extent = spool_open_extent(writing->spool, lane, i),
                                        .shift_ns = process_shift_ns(process, source, kind),
                                        .is_on_command_clock =
                                            process->launch_source ==
                                            (table_is_json(kind) ? TABLE_JSON_TIMELINE : TABLE_TIMELINE),
                                        .has_some_calls = source->has_some_calls};
        if (advance(cursor))
            g_sequence_insert_sorted(cursors, cursor, compare_cursors, NULL);
        else
            free_cursor(cursor);
    }
}

static void take_event(struct timeline_writer *writer, const struct event_cursor *cursor) {
    if (cursor->event.kind == TIMED_COMMAND)
        take_command(writer, &cursor->event);
    else if (cursor->event.kind == TIMED_CALL)
        take_call(writer, cursor);
    else if (cursor->event.kind == TIMED_SUBMISSION)
        take_submission(writer, cursor);
    else
        take_range(writer, &cursor->event);
}

/* Each extent of the spool is sorted, so the earliest of their next events is the next of all. */
static void merge_events(struct timeline_writer *writer) {
    g_autoptr(GSequence) cursors = g_sequence_new(free_cursor);
    PROCESS_EACH_SOURCE(writer->writing->process, source)
    for (enum table_kind kind = 0; table_has_events(kind); kind++)
        if (source_used_part(source, kind))
            open_part(cursors, writer->writing, source, kind);
    while (!g_sequence_is_empty(cursors)) {
        GSequenceIter *first = g_sequence_get_begin_iter(cursors);
        struct event_cursor *cursor = g_sequence_get(first);
        take_event(writer, cursor);
        if (advance(cursor))
            g_sequence_sort_changed(first, compare_cursors, NULL);
        else
            g_sequence_remove(first);
    }
}

void timeline_write(const struct process_writing *writing) {
    struct timeline_writer writer = {
        .writing = writing,
        .definitions = trace_builder_stream(writing->builder, TRACE_CHUNK_DEFINITIONS),
        .batch = g_array_new(false, false, sizeof(struct batched_record)),
        .sequences = g_new0(uint64_t, writing->devices->last_queue + 1),
        .open_ranges = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
        .range_ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    merge_events(&writer);
    GHashTableIter threads;
    g_hash_table_iter_init(&threads, writer.open_ranges);
    for (void *thread; g_hash_table_iter_next(&threads, &thread, NULL);)
        leave_ranges(&writer, GPOINTER_TO_UINT(thread), INT64_MAX);
    write_batch(&writer);
    trace_builder_set_thread(writing->builder, 0);
    for (size_t activity = 0; activity < G_N_ELEMENTS(writer.unplaced); activity++) {
        writer.unplaced[activity].activity = activity;
        if (writer.unplaced[activity].count)
            trace_write_host_totals(writer.definitions, &writer.unplaced[activity]);
    }
    if (writer.lost_ranges)
        trace_write_loss(writer.definitions,
                         &(struct trace_loss){"imported rows", LOST_RANGES, writer.lost_ranges});
    g_array_unref(writer.batch);
    g_free(writer.sequences);
    g_free(writer.submissions);
    g_hash_table_unref(writer.open_ranges);
    g_hash_table_unref(writer.range_ids);
}
