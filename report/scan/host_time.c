/* Adds up what a process's threads did inside Level Zero. Time in which zeprof made a thread wait is taken
 * out of any other span of that thread, whichever of the two was written first. */
#include "report/scan/card_group.h"

/* A span of the program is compared with this many of the thread's latest spans of zeprof, and the reverse.
 */
#define RECENT_SPANS 32

struct recent_spans {
    struct recent_span {
        int64_t start_ns, end_ns;
        enum trace_activity activity;
    } at[RECENT_SPANS];
    uint64_t count;
};

struct host_thread {
    struct recent_spans own, profiler;
};

void host_time_add(struct process_scan *process, uint64_t activity, uint64_t time_ns) {
    uint64_t *total_ns = &process->usage.host_ns[activity];
    *total_ns = (*total_ns == TRACE_UNKNOWN ? 0 : *total_ns) + time_ns;
}

static struct host_thread *thread_for(struct process_scan *process, uint32_t id) {
    if (!process->host_threads)
        process->host_threads = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    struct host_thread *thread = g_hash_table_lookup(process->host_threads, GUINT_TO_POINTER(id));
    if (!thread)
        g_hash_table_insert(process->host_threads, GUINT_TO_POINTER(id),
                            thread = g_new0(struct host_thread, 1));
    return thread;
}

/* A thread writes its spans in the order of their ends. */
static void take_out_overlaps(struct process_scan *process, const struct recent_spans *others,
                              const struct recent_span *span) {
    for (uint64_t i = others->count; i-- > 0 && others->count - i <= RECENT_SPANS;) {
        const struct recent_span *other = &others->at[i % RECENT_SPANS];
        if (other->end_ns <= span->start_ns)
            return;
        int64_t overlap_ns = MIN(other->end_ns, span->end_ns) - MAX(other->start_ns, span->start_ns);
        uint64_t *total_ns =
            &process->usage
                 .host_ns[span->activity == TRACE_ACTIVITY_PROFILER ? other->activity : span->activity];
        *total_ns -= MIN(*total_ns, (uint64_t)MAX(overlap_ns, 0));
    }
}

static struct span_site site_of(const struct trace_host_span *span) {
    return (struct span_site){.stack = span->stack < TRACE_ID_MAX ? (uint32_t)span->stack : 0,
                              .flags = (uint32_t)span->flags & 15,
                              .function = span->function < 1u << 12 ? (uint32_t)span->function : 0,
                              .skipped = (uint32_t)MIN(span->skipped, (1u << 13) - 1),
                              .asleep_percent = (uint32_t)MIN(span->asleep_percent, 100)};
}

void host_time_take_span(void *context, const struct span_event *event) {
    static const enum time_cause time_causes[ACTIVITY_COUNT] = {
        [TRACE_ACTIVITY_COMPILING] = CAUSE_COMPILING,   [TRACE_ACTIVITY_WAITING] = CAUSE_WAITING,
        [TRACE_ACTIVITY_ALLOCATING] = CAUSE_ALLOCATING, [TRACE_ACTIVITY_LAUNCHING] = CAUSE_LAUNCHING,
        [TRACE_ACTIVITY_PROFILER] = CAUSE_PROFILER,     [TRACE_ACTIVITY_MPI] = CAUSE_MPI};
    struct process_scan *process = context;
    struct recent_span span = {event->start_ns, event->start_ns + (int64_t)event->duration_ns,
                               event->activity};
    uint64_t time_ns = process_clip(process, &span.start_ns, &span.end_ns);
    host_time_add(process, span.activity, time_ns);
    /* A span of no length only brings a stack. */
    if (!time_ns && (event->duration_ns || span.start_ns != span.end_ns || !event->record->function))
        return;
    enum time_cause cause = time_causes[span.activity];
    struct interval *interval = card_group_put(process, &process->cause_sources[cause],
                                               INTERVAL_CAUSE + cause, process, span.start_ns);
    interval->end_ns = span.end_ns;
    interval->site = site_of(event->record);
    struct host_thread *thread = thread_for(process, event->thread);
    bool is_profiler = span.activity == TRACE_ACTIVITY_PROFILER;
    take_out_overlaps(process, is_profiler ? &thread->own : &thread->profiler, &span);
    struct recent_spans *recent = is_profiler ? &thread->profiler : &thread->own;
    recent->at[recent->count++ % RECENT_SPANS] = span;
}
