/* Counters cover the whole tile, so the sweep finds out what ran during each row and each query. A sample
 * stays open on its timeline until the sweep has passed its end, and is judged then. */
#include "report/scan/card_group.h"

/* Open samples overlap only when queried launches are very short, and then there are far fewer than this. */
#define OPEN_MAX_SAMPLES 256
/* A program that was seen to use the tile is taken to go on for this long. */
#define FOREIGN_LASTS_NS 1000000000
/* A query with more idle time than this may have waited for the copy before its launch. */
#define OWN_COPY_IDLE_NS 20000

void sample_settle(struct sample *sample, enum sample_fault fault) {
    struct launch_stats *stats = &sample->launch.bucket->stats;
    if (sample->source == METRIC_FROM_STREAM && (fault == SAMPLE_VALID || fault == SAMPLE_SHARED))
        sampling_note_row(&sample->launch, (uint64_t)(sample->end_ns - sample->start_ns),
                          fault == SAMPLE_SHARED);
    if (fault == SAMPLE_VALID)
        sampling_add(sample);
    else
        (sample->source == METRIC_FROM_QUERY ? stats->dropped_queries : stats->dropped_rows)[fault]++;
    g_free(sample);
}

/* Taking the idle time out of a query may have made its values impossible. If another command overlapped it,
 * that is the better reason to give. */
static enum sample_fault judge(const struct sample *sample) {
    if (sample->overlap != OVERLAP_NONE || sample->source == METRIC_FROM_STREAM)
        return validity_of_overlap(sample->overlap);
    return validity_of_values(process_plan(sample->process, sample->group), (const double *)sample->data);
}

/* A row in which no recorded command ran shows whether the tile has other users, such as a rank that is not
 * recorded. */
static void settle_idle_row(struct sample *row) {
    struct device_timeline *timeline = row->timeline;
    struct counter_sample counters =
        counters_describe(process_plan(row->process, row->group), (const double *)row->data);
    double percent = counters.clocks > 0 ? counters.active_percent + counters.stall_percent : 0;
    if (row->overlap == OVERLAP_NONE && percent >= 0)
        timeline->foreign_percent = validity_foreign_percent(timeline->foreign_percent, percent,
                                                             (uint64_t)(row->end_ns - row->start_ns));
    if (validity_shows_foreign_work(timeline->foreign_percent) && row->overlap == OVERLAP_NONE)
        timeline->foreign_until_ns = row->end_ns + FOREIGN_LASTS_NS;
    g_free(row);
}

void overlap_close_samples(struct device_timeline *timeline, int64_t time_ns) {
    unsigned kept = 0;
    timeline->deadline_ns = INT64_MAX;
    EACH (struct sample, sample, timeline->open_samples) {
        if (sample->end_ns > time_ns) {
            timeline->deadline_ns = MIN(timeline->deadline_ns, sample->end_ns);
            timeline->open_samples->pdata[kept++] = sample;
        } else if (!sample->launch.bucket) {
            settle_idle_row(sample);
        } else {
            sample_settle(sample, judge(sample));
        }
    }
    g_ptr_array_set_size(timeline->open_samples, (int)kept);
}

static bool is_own_queue(const struct sample *sample, const struct process_scan *process, uint32_t queue) {
    return sample->launch.bucket && process == sample->launch.bucket->process &&
           queue == sample->launch.queue;
}

/* A query's Begin and End each wait for their queue, but not for a copy that the driver moved to a copy
 * engine. An unfinished command of the launch's own queue is taken to be waiting behind it, unless it is
 * another kernel and the launch is unfinished too. */
static bool may_overlap(const struct sample *sample, const struct running_command *other) {
    const struct launch_bucket *bucket = other->on_device->bucket;
    if (!is_own_queue(sample, bucket->process, other->queue))
        return true;
    if (sample->source == METRIC_FROM_QUERY)
        return !bucket->key.kernel && other->start_ns < sample->launch.start_ns &&
               sample->launch.start_ns - sample->start_ns > OWN_COPY_IDLE_NS;
    return (other->kind != INTERVAL_UNFINISHED ||
            (!sample->launch.is_timed && bucket != sample->launch.bucket));
}

static void meet_command(struct sample *sample, const struct running_command *command) {
    if (command->on_device->bucket == sample->launch.bucket && command->start_ns == sample->launch.start_ns)
        sample->launch.ordinal = command->ordinal;
    if (command->end_ns > sample->start_ns && may_overlap(sample, command))
        sample->overlap = OVERLAP_SEEN;
}

void overlap_note_command(struct device_timeline *timeline, const struct running_command *command) {
    if (command->start_ns >= timeline->deadline_ns)
        overlap_close_samples(timeline, command->start_ns);
    EACH (struct sample, sample, timeline->open_samples)
        meet_command(sample, command);
}

static void meet_unseen(struct sample *sample, const struct unseen_work *work) {
    if (!work->process || work->until_ns <= sample->start_ns || sample->overlap != OVERLAP_NONE)
        return;
    const struct recorded_queue *queue = recorded_file_find(work->process->file->queues, work->queue);
    if (!queue || !is_own_queue(sample, work->process, work->queue) ||
        (sample->source == METRIC_FROM_STREAM && !(queue->record.flags & TRACE_QUEUE_IN_ORDER)))
        sample->overlap = OVERLAP_UNSEEN;
}

/* A timeline remembers only the two queues whose unseen work lasts longest. That is enough, since at least
 * one of the two is not a sample's own queue. */
static void note_unseen_at(struct device_timeline *timeline, struct unseen_work work, int64_t from_ns) {
    overlap_close_samples(timeline, from_ns);
    EACH (struct sample, sample, timeline->open_samples)
        meet_unseen(sample, &work);
    struct unseen_work *known = timeline->unseen_work, *slot = &known[known[1].until_ns < known[0].until_ns];
    for (int i = 0; i < 2; i++)
        slot = known[i].process == work.process && known[i].queue == work.queue ? &known[i] : slot;
    if (work.until_ns > slot->until_ns)
        *slot = work;
}

static void note_unseen_around(struct device_timeline *timeline, struct unseen_work work, int64_t from_ns) {
    note_unseen_at(timeline, work, from_ns);
    if (timeline->card)
        note_unseen_at(timeline->card, work, from_ns);
    EACH (struct device_timeline, tile, timeline->tiles)
        note_unseen_at(tile, work, from_ns);
}

void overlap_note_unseen(const struct interval *interval) {
    struct process_scan *process = interval->subject;
    const struct recorded_queue *queue = recorded_file_find(process->file->queues, interval->queue);
    struct unseen_work work = {process, interval->queue, interval->end_ns};
    if (queue) {
        note_unseen_around(process->timelines[queue->device->record.id], work, interval->start_ns);
        return;
    }
    EACH (struct device_timeline, timeline, process->card_group->timelines)
        if (process->uses[timeline->index].has_queue)
            note_unseen_around(timeline, work, interval->start_ns);
}

static bool holds_row(const struct running_command *command, const struct sample *row) {
    int64_t margin_ns = (int64_t)validity_row_margin_ns((uint64_t)(row->end_ns - row->start_ns));
    return command->kind != INTERVAL_OUTSIDE && command->on_device->bucket->key.kernel &&
           command->start_ns + margin_ns <= row->start_ns && row->end_ns + margin_ns <= command->end_ns;
}

static struct sampled_launch launch_of(const struct running_command *command) {
    return (struct sampled_launch){command->on_device->bucket,
                                   command->start_ns,
                                   (uint64_t)(command->end_ns - command->start_ns),
                                   command->queue,
                                   command->kind == INTERVAL_COMMAND,
                                   command->ordinal};
}

/* Returns the launch that the row lies wholly inside, or NULL. A row is never divided among launches. */
static const struct running_command *find_launch_of(struct sample *row) {
    const struct device_timeline *timeline = row->timeline;
    const struct running_command *found = NULL;
    for (const struct running_command *it = timeline->running;
         it < timeline->running + timeline->running_count; it++) {
        if (!holds_row(it, row))
            continue;
        if (!found || (found->kind == INTERVAL_UNFINISHED && it->kind == INTERVAL_COMMAND)) {
            found = it;
        } else if (it->kind == INTERVAL_COMMAND) {
            const struct sampled_launch other = launch_of(it);
            other.bucket->stats.dropped_rows[SAMPLE_SHARED]++;
            sampling_note_row(&other, (uint64_t)(row->end_ns - row->start_ns), true);
        }
    }
    if (found)
        row->launch = launch_of(found);
    return found;
}

void overlap_open_sample(struct sample *sample) {
    struct device_timeline *timeline = sample->timeline;
    const struct running_command *own = NULL;
    overlap_close_samples(timeline, sample->start_ns);
    if (sample->source == METRIC_FROM_STREAM) {
        own = timeline->running_count ? find_launch_of(sample) : NULL;
        if (!own && (timeline->present_until_ns > sample->start_ns ||
                     timeline->open_samples->len == OPEN_MAX_SAMPLES)) {
            g_free(sample);
            return;
        }
        enum sample_fault fault =
            validity_of_values(process_plan(sample->process, sample->group), (const double *)sample->data);
        if (own && fault != SAMPLE_VALID) {
            /* An unfinished launch may not have started yet, and an idle tile's clock stands still. */
            sample_settle(sample, sample->launch.is_timed ? fault : SAMPLE_UNCHECKED);
            return;
        }
    }
    for (unsigned i = 0; i < timeline->running_count; i++)
        if (&timeline->running[i] != own)
            meet_command(sample, &timeline->running[i]);
    meet_unseen(sample, &timeline->unseen_work[0]);
    meet_unseen(sample, &timeline->unseen_work[1]);
    if (sample->launch.bucket && sample->overlap == OVERLAP_NONE &&
        sample->start_ns < timeline->foreign_until_ns)
        sample->overlap = OVERLAP_UNSEEN;
    if (timeline->open_samples->len == OPEN_MAX_SAMPLES) {
        sample_settle(sample, SAMPLE_UNCHECKED);
        return;
    }
    g_ptr_array_add(timeline->open_samples, sample);
    timeline->deadline_ns = MIN(timeline->deadline_ns, sample->end_ns);
}
