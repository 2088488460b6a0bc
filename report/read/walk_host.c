/* The walk's records about host threads: spans, calls, ranges and allocations. */
#include "report/read/chunks.h"
#include "report/read/walk.h"

struct open_ranges {
    const struct range_path *innermost;
    GArray *starts_ns; /* by depth */
};

static void open_ranges_free(void *data) {
    struct open_ranges *open = data;
    g_array_unref(open->starts_ns);
    g_free(open);
}

static bool range_holds(const struct range_path *outer, const struct range_path *inner) {
    while (inner && inner->depth > outer->depth)
        inner = inner->parent;
    return inner == outer;
}

static void switch_range(struct file_walk *walk, uint32_t thread, const struct range_path *next,
                         int64_t time_ns) {
    if (!walk->threads)
        walk->threads = g_hash_table_new_full(NULL, NULL, NULL, open_ranges_free);
    struct open_ranges *open = g_hash_table_lookup(walk->threads, GUINT_TO_POINTER(thread));
    if (!open) {
        open = g_new(struct open_ranges, 1);
        *open = (struct open_ranges){NULL, g_array_new(false, false, sizeof(int64_t))};
        g_hash_table_insert(walk->threads, GUINT_TO_POINTER(thread), open);
    }
    for (const struct range_path *range = open->innermost; range && !range_holds(range, next);
         range = range->parent) {
        int64_t start_ns = g_array_index(open->starts_ns, int64_t, range->depth);
        g_array_set_size(open->starts_ns, range->depth);
        walk->visitor->range(walk->context,
                             &(struct span_event){start_ns, (uint64_t)MAX(time_ns - start_ns, 0), thread,
                                                  range->name, .range = range});
    }
    while (next && open->starts_ns->len <= next->depth)
        g_array_append_val(open->starts_ns, time_ns);
    open->innermost = next;
    if (walk->visitor->range_switch)
        walk->visitor->range_switch(walk->context, thread, next, time_ns);
}

void walk_close_ranges(struct file_walk *walk) {
    if (!walk->threads)
        return;
    GHashTableIter threads;
    g_hash_table_iter_init(&threads, walk->threads);
    for (void *thread; g_hash_table_iter_next(&threads, &thread, NULL);)
        switch_range(walk, GPOINTER_TO_UINT(thread), NULL, MAX(walk->latest_ns, walk->file->end_ns));
    g_clear_pointer(&walk->threads, g_hash_table_unref);
}

static int64_t visit_span(struct file_walk *walk, const struct trace_host_span *span, uint32_t thread) {
    static const char *const names[] = {
        [TRACE_ACTIVITY_COMPILING] = "compiling",   [TRACE_ACTIVITY_WAITING] = "waiting",
        [TRACE_ACTIVITY_ALLOCATING] = "allocating", [TRACE_ACTIVITY_LAUNCHING] = "launching",
        [TRACE_ACTIVITY_PROFILER] = "profiler",     [TRACE_ACTIVITY_MPI] = "mpi"};
    int64_t start_ns = recorded_file_time_ns(walk->file, span->start_ns);
    uint64_t duration_ns = walk_duration_ns(span->duration_ns);
    if (span->activity >= G_N_ELEMENTS(names))
        walk->file->chunks->unknown++;
    else if (walk->visitor->host_span)
        walk->visitor->host_span(walk->context,
                                 &(struct span_event){start_ns, duration_ns, thread, names[span->activity],
                                                      (enum trace_activity)span->activity, .record = span});
    return start_ns + (int64_t)duration_ns;
}

static int64_t visit_call(struct file_walk *walk, const struct trace_api_call *call, uint32_t thread) {
    const struct trace_function *function = recorded_file_find(walk->file->functions, call->function);
    int64_t start_ns = recorded_file_time_ns(walk->file, call->start_ns);
    uint64_t duration_ns = walk_duration_ns(call->duration_ns);
    if (!function)
        walk->file->bad_records++;
    else if (walk->visitor->call)
        walk->visitor->call(walk->context, &(struct span_event){start_ns, duration_ns, thread, function->name,
                                                                .function = (uint32_t)call->function,
                                                                .result = (uint32_t)call->result});
    return start_ns + (int64_t)duration_ns;
}

int64_t walk_host_event(struct file_walk *walk, const struct trace_record *record, uint32_t thread) {
    struct recorded_file *file = walk->file;
    int64_t time_ns = -TIME_MAX_NS;
    switch (record->tag) {
    case TRACE_TAG_host_span:
        return visit_span(walk, &record->host_span, thread);
    case TRACE_TAG_api_call:
        return visit_call(walk, &record->api_call, thread);
    case TRACE_TAG_range_switch:
        time_ns = recorded_file_time_ns(file, record->range_switch.time_ns);
        if (walk->visitor->range)
            switch_range(walk, thread, recorded_file_find(file->ranges, record->range_switch.range), time_ns);
        break;
    case TRACE_TAG_allocation:
        time_ns = recorded_file_time_ns(file, record->allocation.time_ns);
        if (walk->visitor->allocation)
            walk->visitor->allocation(walk->context,
                                      &(struct allocation_event){time_ns, thread, &record->allocation});
        break;
    default:
        file->chunks->unknown++;
    }
    return time_ns;
}
