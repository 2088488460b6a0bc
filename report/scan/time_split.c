/* Gives each moment of a process to the first enum time_cause that applies, and each moment of a device to
 * the command that made it busy. Intervals come in order of their start. */
#include "report/scan/card_group.h"

/* Moves the cursor to `time_ns`. Every cause that is known started before the cursor, so each applies from
 * there to its own end. */
static inline void advance(struct time_split *split, int64_t time_ns) {
    for (enum time_cause cause = 0; split->cursor_ns < time_ns; cause++) {
        int64_t until_ns = cause == CAUSE_NONE ? time_ns : MIN(split->until_ns[cause], time_ns);
        if (until_ns > split->cursor_ns) {
            (cause <= CAUSE_TRANSFER ? split->spent_ns : split->gap_ns)[cause] +=
                (uint64_t)(until_ns - split->cursor_ns);
            split->cursor_ns = until_ns;
        }
    }
}

void split_spent_at(const struct process_scan *process, int64_t time_ns, uint64_t spent_ns[CAUSE_COUNT]) {
    struct time_split split = process->split;
    int64_t from_ns = split.cursor_ns;
    process_clip(process, &from_ns, &time_ns);
    if (split.started)
        advance(&split, time_ns);
    for (enum time_cause cause = 0; cause < CAUSE_COUNT; cause++)
        spent_ns[cause] = split.spent_ns[cause] + split.gap_ns[cause];
}

void split_note_cause(struct process_scan *process, enum time_cause cause, int64_t start_ns, int64_t end_ns) {
    struct time_split *split = &process->split;
    if (split->started)
        advance(split, start_ns);
    split->until_ns[cause] = MAX(split->until_ns[cause], end_ns);
    split->host_until_ns = MAX(split->host_until_ns, end_ns);
}

static inline void note_gap(struct process_scan *process, const struct launch_bucket *next,
                            uint64_t idle_ns) {
    if (idle_ns > process->usage.longest_gap_ns) {
        process->usage.longest_gap_ns = idle_ns;
        process->usage.after_gap = next->key.kernel ? next->key.kernel->symbol : NULL;
    }
}

/* Ends the gap before a command, and returns how much of it was paused. */
static uint64_t close_gap(struct process_scan *process, const struct interval *command) {
    struct time_split *split = &process->split;
    advance(split, command->submit_ns);
    split->until_ns[CAUSE_LAUNCHING] = MAX(split->until_ns[CAUSE_LAUNCHING], command->start_ns);
    advance(split, command->start_ns);
    uint64_t paused_ns = split->gap_ns[CAUSE_PAUSE], idle_ns = 0;
    split->gap_ns[CAUSE_PAUSE] = 0;
    for (enum time_cause cause = CAUSE_PAUSE + 1; cause < CAUSE_COUNT; cause++) {
        idle_ns += cause == CAUSE_PROFILER ? 0 : split->gap_ns[cause];
        split->spent_ns[cause] += split->gap_ns[cause];
        split->gap_ns[cause] = 0;
    }
    note_gap(process, command->subject, idle_ns);
    return paused_ns;
}

/* Does what close_gap() does in fewer steps, for the usual gap that holds no pause and no host span. */
static inline void close_plain_gap(struct process_scan *process, const struct interval *command,
                                   int64_t from_ns) {
    struct time_split *split = &process->split;
    int64_t kernels_end_ns = MAX(split->until_ns[CAUSE_KERNEL], split->cursor_ns);
    int64_t submit_ns = MAX(command->submit_ns, from_ns);
    split->spent_ns[CAUSE_KERNEL] += (uint64_t)(kernels_end_ns - split->cursor_ns);
    split->spent_ns[CAUSE_TRANSFER] += (uint64_t)(from_ns - kernels_end_ns);
    split->spent_ns[CAUSE_NONE] += (uint64_t)(submit_ns - from_ns);
    split->spent_ns[CAUSE_LAUNCHING] += (uint64_t)(command->start_ns - submit_ns);
    split->cursor_ns = command->start_ns;
    note_gap(process, command->subject, (uint64_t)(command->start_ns - from_ns));
}

void split_flush_trend(struct card_group *card_group) {
    struct busy_batch *batch = &card_group->batch;
    if (batch->covered_ns) {
        struct trend *trend = &reduction_run(card_group->reduction)->trend;
        trend_cover(trend, batch->first_ns, batch->end_ns);
        struct trend_bin *bin = trend_bin(trend, batch->first_ns);
        bin->sums[TREND_BUSY] += exact_from(100) * batch->busy_ns;
        bin->covered_ns[TREND_BUSY] += batch->covered_ns;
    }
    *batch = (struct busy_batch){0};
}

/* A device was idle from `idle_ns`, then busy from `start_ns` to `end_ns`. */
static inline void add_to_trend(struct card_group *card_group, uint64_t idle_ns, uint64_t start_ns,
                                uint64_t end_ns) {
    struct busy_batch *batch = &card_group->batch;
    if (idle_ns >= batch->first_ns && end_ns <= batch->bin_last_ns && idle_ns <= start_ns &&
        start_ns < end_ns) {
        batch->end_ns = MAX(batch->end_ns, end_ns);
        batch->busy_ns += end_ns - start_ns;
        batch->covered_ns += end_ns - idle_ns;
        return;
    }
    struct trend *trend = &reduction_run(card_group->reduction)->trend;
    split_flush_trend(card_group);
    trend_add(trend, TREND_BUSY, idle_ns, start_ns, 0);
    trend_add(trend, TREND_BUSY, start_ns, end_ns, 100);
    if (start_ns < end_ns) {
        uint64_t within_bin = (UINT64_C(1) << trend->shift) - 1;
        *batch = (struct busy_batch){MAX((end_ns - 1) & ~within_bin, trend->first_ns), end_ns,
                                     (end_ns - 1) | within_bin};
    }
}

static inline void occupy_timeline(const struct launch_bucket *bucket, int64_t start_ns, int64_t end_ns,
                                   uint64_t paused_ns) {
    struct device_timeline *timeline = bucket->timeline;
    struct process_scan *process = bucket->process;
    if (!timeline->was_busy) {
        timeline->was_busy = true;
        timeline->first_ns = timeline->busy_until_ns = start_ns;
    }
    struct device_use *use = &process->uses[timeline->index];
    if (!use->was_busy) {
        use->was_busy = true;
        use->span_from_ns = MIN(timeline->busy_until_ns, start_ns);
        use->first_ns = use->last_ns = start_ns;
    }
    use->last_ns = MAX(use->last_ns, end_ns);
    if (end_ns <= timeline->busy_until_ns)
        return;
    start_ns = MAX(start_ns, timeline->busy_until_ns);
    uint64_t gap_ns = (uint64_t)(start_ns - timeline->busy_until_ns), busy_ns = (uint64_t)(end_ns - start_ns);
    gap_ns -= MIN(gap_ns, paused_ns);
    timeline->busy_until_ns = end_ns;
    use->busy_ns += busy_ns;
    use->span_ns += gap_ns + busy_ns;
    uint64_t from_ns = process->card_group->origin_ns + (uint64_t)start_ns;
    if (process->wanted)
        add_to_trend(process->card_group, from_ns - gap_ns, from_ns, from_ns + busy_ns);
}

void split_note_command(const struct interval *command) {
    const struct launch_bucket *bucket = command->subject;
    struct process_scan *process = bucket->process;
    struct time_split *split = &process->split;
    if (!split->started) {
        split->started = true;
        split->first_ns = split->cursor_ns = command->start_ns;
    }
    uint64_t paused_ns = 0;
    int64_t busy_until_ns = MAX(split->until_ns[CAUSE_KERNEL], split->until_ns[CAUSE_TRANSFER]);
    if (command->start_ns <= busy_until_ns)
        advance(split, command->start_ns);
    else if (MAX(split->cursor_ns, split->host_until_ns) <= busy_until_ns)
        close_plain_gap(process, command, busy_until_ns);
    else
        paused_ns = close_gap(process, command);
    int64_t *until_ns = &split->until_ns[bucket->key.kernel ? CAUSE_KERNEL : CAUSE_TRANSFER];
    *until_ns = MAX(*until_ns, command->end_ns);
    occupy_timeline(bucket, command->start_ns, command->end_ns, paused_ns);
    if (process->idle)
        idle_sites_note_command(process, command);
}

/* A command outside the selected time shrinks to its edge, so that the gap up to there still counts. */
void split_note_clipped(const struct interval *command) {
    const struct selection *selection = ((const struct launch_bucket *)command->subject)->process->selection;
    int64_t from_ns = selection->has_from ? selection->from_ns : INT64_MIN;
    int64_t to_ns = selection->has_to ? MAX(selection->to_ns, from_ns) : INT64_MAX;
    struct interval clipped = *command;
    clipped.submit_ns = CLAMP(command->submit_ns, from_ns, to_ns);
    clipped.start_ns = CLAMP(command->start_ns, from_ns, to_ns);
    clipped.end_ns = CLAMP(command->end_ns, from_ns, to_ns);
    if (command->kind != INTERVAL_UNFINISHED)
        split_note_command(&clipped);
}

/* Short appends and delays are only totalled. They are taken to be spread evenly over the run. */
static double share_without_spans(const struct process_scan *process, enum trace_activity activity) {
    double total_ns = 0;
    RECORDED_EACH (process->file, host_totals, it)
        total_ns += it->activity == activity ? (double)it->total_ns : 0;
    return fmin(total_ns / (double)process->usage.span_ns, 1);
}

static void move_idle(uint64_t *idle_ns, enum idle_cause from, enum idle_cause to, double share) {
    uint64_t moved_ns = MIN(count_from((double)idle_ns[from] * share), idle_ns[from]);
    idle_ns[from] -= moved_ns;
    idle_ns[to] += moved_ns;
}

void split_spread_totals(const struct process_scan *process, uint64_t idle_ns[IDLE_CAUSE_COUNT]) {
    if (process->selection->has_from || process->selection->has_to || !process->usage.span_ns)
        return;
    move_idle(idle_ns, IDLE_OUTSIDE, IDLE_LAUNCHING, share_without_spans(process, TRACE_ACTIVITY_LAUNCHING));
    double delayed = share_without_spans(process, TRACE_ACTIVITY_PROFILER);
    move_idle(idle_ns, IDLE_OUTSIDE, IDLE_PROFILER, delayed);
    move_idle(idle_ns, IDLE_LAUNCHING, IDLE_PROFILER, delayed);
}

void split_finish(struct process_scan *process) {
    struct time_split *split = &process->split;
    struct usage *usage = &process->usage;
    if (split->started)
        advance(split, MAX(split->until_ns[CAUSE_KERNEL], split->until_ns[CAUSE_TRANSFER]));
    usage->busy_ns = split->spent_ns[CAUSE_KERNEL] + split->spent_ns[CAUSE_TRANSFER];
    usage->span_ns = split->spent_ns[CAUSE_KERNEL];
    for (int cause = 0; cause < IDLE_CAUSE_COUNT; cause++)
        if (cause != IDLE_BETWEEN_PROCESSES)
            usage->span_ns += usage->idle_ns[cause] = split->spent_ns[time_cause_of_idle[cause]];
    split_spread_totals(process, usage->idle_ns);
}
