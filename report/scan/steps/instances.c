/* Makes a step of each instance of the loop's ranges. The step has the commands that were submitted inside
 * the range, and ends when both they and the range have. It starts with the range, or when the thread's
 * previous step ends if the host has run ahead of the GPU. */
#include "report/scan/steps/steps.h"

/* The trace does not say when an instance has had all its commands. It is finished once this many later ones
 * have begun to run, or once this many wait in all. */
#define RUNNING_MAX 256
#define WAITING_INSTANCES_MAX 65536

struct step_instance {
    struct step_scan *scan;
    struct step_thread *thread;
    struct step_instance *earlier, *later; /* These are of the same thread. */
    int64_t push_ns, pop_ns;
    struct step_record record;
    bool has_run;
    bool is_swept; /* The sweep has passed its pop. */
};

struct step_thread {
    uint32_t id;
    struct step_instance *latest;
    struct step_instance *cursor; /* It had the thread's previous command. */
    struct step_edge previous_end;
};

struct step_instances {
    GQueue all; /* It holds the unfinished instances, by index. */
    unsigned running;
    GHashTable *threads;
    struct step_thread *busy_thread; /* It had the latest command. */
    struct order_source source;
    uint64_t early_ns[CAUSE_COUNT]; /* This time was spent in steps before the first command. */
};

struct step_instances *instances_new(void) {
    struct step_instances *instances = g_new0(struct step_instances, 1);
    instances->threads = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return instances;
}

static const struct range_path *step_range(const struct main_loop *loop, const struct range_path *range) {
    while (range && !(loop->family ? range->family == loop->family : range->is_step))
        range = range->parent;
    return range;
}

static void put_edge(struct step_instance *instance, int64_t time_ns, bool is_pop) {
    struct step_scan *scan = instance->scan;
    struct interval *edge = order_put(&scan->process->card_group->order, &scan->instances->source, time_ns);
    edge->subject = instance;
    edge->kind = INTERVAL_STEP_EDGE;
    edge->end_ns = is_pop;
}

static void push(struct step_scan *scan, struct step_thread *thread, const struct range_path *range,
                 int64_t time_ns) {
    struct step_instance *instance = g_new(struct step_instance, 1);
    *instance = (struct step_instance){scan,
                                       thread,
                                       thread->latest,
                                       NULL,
                                       time_ns,
                                       INT64_MAX,
                                       {.index = ++scan->begun, .end.time_ns = INT64_MIN, .range = range}};
    if (thread->latest)
        thread->latest->later = instance;
    else
        thread->cursor = instance;
    thread->latest = instance;
    g_queue_push_tail(&scan->instances->all, instance);
    put_edge(instance, time_ns, false);
}

void instances_note_switch(void *process, uint32_t id, const struct range_path *range, int64_t time_ns) {
    struct step_scan *scan = ((struct process_scan *)process)->steps;
    if (!scan || !scan->instances)
        return;
    range = step_range(&scan->loop, range);
    struct step_thread *thread = g_hash_table_lookup(scan->instances->threads, GUINT_TO_POINTER(id));
    struct step_instance *open = thread && thread->latest->pop_ns == INT64_MAX ? thread->latest : NULL;
    if (range == (open ? open->record.range : NULL))
        return;
    if (open)
        put_edge(open, open->pop_ns = MAX(time_ns, open->push_ns + 1), true);
    if (!thread) {
        thread = g_new(struct step_thread, 1);
        *thread = (struct step_thread){id, .previous_end.time_ns = INT64_MIN};
        g_hash_table_insert(scan->instances->threads, GUINT_TO_POINTER(id), thread);
    }
    if (range)
        push(scan, thread, range, time_ns);
}

/* The split of a process's time starts with its first command, and a step may start before that. */
void instances_note_early_cause(struct step_scan *scan, const struct interval *cause) {
    const struct step_instance *first = scan->instances ? g_queue_peek_head(&scan->instances->all) : NULL;
    if (first && first->push_ns <= cause->start_ns)
        scan->instances->early_ns[cause->kind - INTERVAL_CAUSE] +=
            (uint64_t)(cause->end_ns - cause->start_ns);
}

static void add_early_time(struct step_scan *scan, struct step_record *record) {
    const struct time_split *split = &scan->process->split;
    int64_t until_ns = split->started ? MIN(split->first_ns, record->end.time_ns) : record->end.time_ns;
    uint64_t left_ns = (uint64_t)MAX(until_ns - record->start.time_ns, 0);
    for (enum time_cause cause = CAUSE_PROFILER; left_ns && cause < CAUSE_COUNT; cause++) {
        uint64_t *early_ns = &scan->instances->early_ns[cause];
        uint64_t time_ns = cause == CAUSE_NONE ? left_ns : MIN(left_ns, *early_ns);
        record->end.spent_ns[cause] += time_ns;
        *early_ns -= MIN(*early_ns, time_ns);
        left_ns -= time_ns;
    }
}

static void finish_first(struct step_scan *scan) {
    struct step_instances *instances = scan->instances;
    struct step_instance *instance = g_queue_pop_head(&instances->all);
    struct step_thread *thread = instance->thread;
    struct step_record *record = &instance->record;
    if (thread->previous_end.time_ns > record->start.time_ns)
        record->start = thread->previous_end;
    if (record->start.time_ns > record->end.time_ns)
        record->end = record->start;
    thread->previous_end = record->end;
    add_early_time(scan, record);
    step_totals_add(scan, record);
    instances->running -= instance->has_run;
    if (instance->later) {
        instance->later->earlier = NULL;
        thread->cursor = thread->cursor == instance ? instance->later : thread->cursor;
    } else {
        instances->busy_thread = instances->busy_thread == thread ? NULL : instances->busy_thread;
        g_hash_table_remove(instances->threads, GUINT_TO_POINTER(thread->id));
    }
    g_free(record->parts);
    g_free(instance);
}

void instances_note_edge(const struct interval *edge) {
    struct step_instance *instance = edge->subject;
    struct step_scan *scan = instance->scan;
    struct step_instances *instances = scan->instances;
    instance->is_swept = edge->end_ns;
    struct step_edge *moment = instance->is_swept ? &instance->record.end : &instance->record.start;
    if (!instance->is_swept || edge->start_ns > moment->time_ns) {
        moment->time_ns = edge->start_ns;
        split_spent_at(scan->process, edge->start_ns, moment->spent_ns);
    }
    while ((instances->running > RUNNING_MAX || instances->all.length > WAITING_INSTANCES_MAX) &&
           ((struct step_instance *)g_queue_peek_head(&instances->all))->is_swept)
        finish_first(scan);
}

/* What a thread without such ranges submits belongs to the step that was open meanwhile. */
static struct step_instance *instance_of(struct step_instances *instances, const struct interval *command) {
    struct step_thread *thread = instances->busy_thread;
    if (!thread || thread->id != command->thread) {
        struct step_thread *own = g_hash_table_lookup(instances->threads, GUINT_TO_POINTER(command->thread));
        thread = own ? own : thread;
        if (!thread && !instances->all.length)
            return NULL;
        thread = thread ? thread : ((struct step_instance *)g_queue_peek_head(&instances->all))->thread;
        instances->busy_thread = thread;
    }
    struct step_instance *instance = thread->cursor;
    while (instance->later && instance->later->push_ns <= command->submit_ns)
        instance = instance->later;
    while (instance->earlier && instance->push_ns > command->submit_ns)
        instance = instance->earlier;
    thread->cursor = instance;
    return instance->push_ns <= command->submit_ns && command->submit_ns < instance->pop_ns ? instance : NULL;
}

void instances_note_command(struct step_scan *scan, const struct interval *command) {
    const struct recorded_kernel *kernel = ((const struct launch_bucket *)command->subject)->key.kernel;
    struct step_instance *instance = instance_of(scan->instances, command);
    if (!instance)
        return;
    struct step_record *record = &instance->record;
    step_record_add_gap(scan, record, command->start_ns - MAX(scan->busy_until_ns, instance->push_ns));
    if (instance->earlier)
        step_record_add_gap(scan, &instance->earlier->record,
                            instance->earlier->pop_ns - scan->busy_until_ns);
    scan->instances->running += !instance->has_run;
    instance->has_run = true;
    if (kernel)
        step_record_add(scan, record, kernel, (uint64_t)(command->end_ns - command->start_ns));
    if (command->end_ns <= MAX(record->end.time_ns, instance->pop_ns))
        return;
    record->end.time_ns = command->end_ns;
    if (kernel)
        memcpy(record->end.spent_ns, scan->process->split.spent_ns, sizeof record->end.spent_ns);
    else
        split_spent_at(scan->process, command->end_ns, record->end.spent_ns);
}

void instances_finish(struct step_scan *scan) {
    while (scan->instances->all.length)
        finish_first(scan);
    g_hash_table_unref(scan->instances->threads);
    g_clear_pointer(&scan->instances, g_free);
}
