/* Finds the times in which a process may have run commands that the trace has no times for: during a pause,
 * under --kernel, --exclude or --time-one-in, and where times were lost. */
#include "report/scan/card_group.h"

/* A command that starts this long after its submission had to wait for others. */
#define QUEUED_NS 100000
/* A command whose times were lost is taken to have run at least this long. */
#define UNTIMED_MIN_NS 1000000

static void put_unseen(struct process_scan *process, uint64_t queue, int64_t from_ns, int64_t until_ns) {
    struct order *order = &process->card_group->order;
    if (!process->card_group->has_samples || until_ns <= from_ns)
        return;
    struct interval *interval = order_put(order, &process->unseen_source, from_ns);
    interval->subject = process;
    interval->kind = INTERVAL_UNSEEN;
    interval->queue = (uint32_t)queue;
    interval->end_ns = until_ns;
}

static int64_t end_of(const struct recorded_file *file) {
    return file->exited || file->died ? file->end_ns : TIME_MAX_NS;
}

void unseen_init(struct process_scan *process) {
    const struct recorded_file *file = process->file;
    unsigned queues = 0;
    EACH (const struct recorded_queue, queue, file->queues) {
        if (!queue)
            continue;
        process->uses[process->timelines[queue->device->record.id]->index].has_queue = true;
        process->only_queue = queues++ ? 0 : (uint32_t)queue->record.id;
    }
    if (process->card_group->is_crowded)
        put_unseen(process, 0, file->start_ns, TIME_MAX_NS);
    g_autofree bool *skips = g_new0(bool, file->queues->len);
    RECORDED_EACH (file, totals, it)
        if (it->ended && !it->timed && recorded_file_find(file->queues, it->queue) && !skips[it->queue]) {
            skips[it->queue] = true;
            put_unseen(process, it->queue, file->start_ns, end_of(file));
        }
    RECORDED_EACH (file, unmeasured, it)
        if (recorded_file_find(file->queues, it->queue))
            put_unseen(process, it->queue, recorded_file_time_ns(file, it->time_ns), end_of(file));
    bool paused = false;
    RECORDED_EACH (file, collecting, it) {
        int64_t time_ns = recorded_file_time_ns(file, it->time_ns);
        if (!paused && !it->features) {
            if (!process->pauses)
                process->pauses = g_array_new(false, false, sizeof(struct pause));
            g_array_append_vals(process->pauses, &(struct pause){time_ns, TIME_MAX_NS}, 1);
        } else if (paused && it->features) {
            g_array_index(process->pauses, struct pause, process->pauses->len - 1).until_ns = time_ns;
        }
        paused = !it->features;
    }
    if (process->pauses)
        process->pauses_seen = g_new0(unsigned, file->queues->len);
}

bool unseen_is_paused(const struct process_scan *process, int64_t time_ns) {
    unsigned low = 0, high = process->pauses ? process->pauses->len : 0;
    while (low < high) {
        unsigned middle = low + (high - low) / 2;
        if (g_array_index(process->pauses, struct pause, middle).from_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 && time_ns < g_array_index(process->pauses, struct pause, low - 1).until_ns;
}

void unseen_put_pauses(struct process_scan *process, int64_t until_ns) {
    for (; process->pauses && process->pauses_put < process->pauses->len; process->pauses_put++) {
        const struct pause *pause = &g_array_index(process->pauses, struct pause, process->pauses_put);
        if (pause->from_ns > until_ns)
            return;
        struct pause selected = *pause;
        if (process_clip(process, &selected.from_ns, &selected.until_ns))
            card_group_put(process, &process->cause_sources[CAUSE_PAUSE], INTERVAL_CAUSE + CAUSE_PAUSE,
                           process, selected.from_ns)
                ->end_ns = selected.until_ns;
        put_unseen(process, process->only_queue, pause->from_ns, MIN(pause->until_ns, end_of(process->file)));
    }
}

/* Commands that were submitted during a pause may run after it. The sign of that is that the queue's first
 * launch after the pause has to wait. */
void unseen_note_launch(struct process_scan *process, const struct launch_event *event) {
    unsigned *seen = &process->pauses_seen[event->queue->record.id];
    const struct pause *ended = NULL;
    while (*seen < process->pauses->len &&
           g_array_index(process->pauses, struct pause, *seen).until_ns <= event->submit_ns)
        ended = &g_array_index(process->pauses, struct pause, (*seen)++);
    if (ended && event->start_ns - event->submit_ns > QUEUED_NS)
        put_unseen(process, event->queue->record.id, ended->until_ns, event->start_ns);
}

void unseen_note_untimed(const struct launch_bucket *bucket, const struct launch_event *event) {
    put_unseen(bucket->process, event->queue->record.id, event->submit_ns,
               MAX(event->submit_ns, event->queue->last_end_ns) +
                   (int64_t)MAX(2 * bucket->stats.durations.max_ns, UNTIMED_MIN_NS));
}
