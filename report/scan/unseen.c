/* Finds the times in which a process may have run commands that the trace has no times for: during a pause,
 * under --kernel, --exclude or --time-one-in, and where times were lost. */
#include "report/scan/party.h"

/* A command that starts this long after its submission had to wait for others. */
#define QUEUED_NS 100000
/* A command whose times were lost is taken to have run at least this long. */
#define UNTIMED_MIN_NS 1000000

static void put_unseen(struct member_scan *member, uint64_t queue, int64_t from_ns, int64_t until_ns) {
    struct order *order = &member->party->order;
    if (!member->party->has_samples || until_ns <= from_ns)
        return;
    struct interval *interval = order_put(order, &member->unseen_strand, from_ns);
    interval->subject = member;
    interval->kind = INTERVAL_UNSEEN;
    interval->queue = (uint32_t)queue;
    interval->end_ns = until_ns;
}

static int64_t end_of(const struct recording *recording) {
    return recording->exited || recording->died ? recording->end_ns : TIME_MAX_NS;
}

void unseen_init(struct member_scan *member) {
    const struct recording *recording = member->recording;
    unsigned queues = 0;
    EACH (const struct recorded_queue, queue, recording->queues) {
        if (!queue)
            continue;
        member->stays[member->places[queue->device->record.id]->index].has_queue = true;
        member->only_queue = queues++ ? 0 : (uint32_t)queue->record.id;
    }
    if (member->party->is_crowded)
        put_unseen(member, 0, recording->start_ns, TIME_MAX_NS);
    g_autofree bool *skips = g_new0(bool, recording->queues->len);
    RECORDING_EACH (recording, totals, it)
        if (it->ended && !it->timed && recording_find(recording->queues, it->queue) && !skips[it->queue]) {
            skips[it->queue] = true;
            put_unseen(member, it->queue, recording->start_ns, end_of(recording));
        }
    RECORDING_EACH (recording, unmeasured, it)
        if (recording_find(recording->queues, it->queue))
            put_unseen(member, it->queue, recording_time_ns(recording, it->time_ns), end_of(recording));
    bool paused = false;
    RECORDING_EACH (recording, collecting, it) {
        int64_t time_ns = recording_time_ns(recording, it->time_ns);
        if (!paused && !it->features) {
            if (!member->pauses)
                member->pauses = g_array_new(false, false, sizeof(struct pause));
            g_array_append_vals(member->pauses, &(struct pause){time_ns, TIME_MAX_NS}, 1);
        } else if (paused && it->features) {
            g_array_index(member->pauses, struct pause, member->pauses->len - 1).until_ns = time_ns;
        }
        paused = !it->features;
    }
    if (member->pauses)
        member->pauses_seen = g_new0(unsigned, recording->queues->len);
}

bool unseen_is_paused(const struct member_scan *member, int64_t time_ns) {
    unsigned low = 0, high = member->pauses ? member->pauses->len : 0;
    while (low < high) {
        unsigned middle = low + (high - low) / 2;
        if (g_array_index(member->pauses, struct pause, middle).from_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 && time_ns < g_array_index(member->pauses, struct pause, low - 1).until_ns;
}

void unseen_put_pauses(struct member_scan *member, int64_t until_ns) {
    for (; member->pauses && member->pauses_put < member->pauses->len; member->pauses_put++) {
        const struct pause *pause = &g_array_index(member->pauses, struct pause, member->pauses_put);
        if (pause->from_ns > until_ns)
            return;
        struct pause selected = *pause;
        if (party_clip(member->party, &selected.from_ns, &selected.until_ns))
            party_put(member, &member->claim_strands[CLAIM_PAUSE], INTERVAL_CLAIM + CLAIM_PAUSE, member,
                      selected.from_ns)
                ->end_ns = selected.until_ns;
        put_unseen(member, member->only_queue, pause->from_ns,
                   MIN(pause->until_ns, end_of(member->recording)));
    }
}

/* What was submitted during a pause may run after it. A queue's first launch after the pause then has to
 * wait. */
void unseen_note_launch(struct member_scan *member, const struct launch_event *event) {
    unsigned *seen = &member->pauses_seen[event->queue->record.id];
    const struct pause *ended = NULL;
    while (*seen < member->pauses->len &&
           g_array_index(member->pauses, struct pause, *seen).until_ns <= event->submit_ns)
        ended = &g_array_index(member->pauses, struct pause, (*seen)++);
    if (ended && event->start_ns - event->submit_ns > QUEUED_NS)
        put_unseen(member, event->queue->record.id, ended->until_ns, event->start_ns);
}

void unseen_note_untimed(const struct cell *cell, const struct launch_event *event) {
    put_unseen(cell->member, event->queue->record.id, event->submit_ns,
               MAX(event->submit_ns, event->queue->last_end_ns) +
                   (int64_t)MAX(2 * cell->tally.durations.max_ns, UNTIMED_MIN_NS));
}
