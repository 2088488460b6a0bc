/* A step of a loop of kernels lasts from the start of its first kernel to the start of the next step's. */
#include "report/scan/steps/steps.h"

void steps_init(struct process_scan *process) {
    struct main_loop loop = {LOOP_NONE};
    if (process->wanted && !process->card_group->skips_steps)
        main_loop_find(&loop, process->file);
    if (loop.kind == LOOP_NONE) {
        main_loop_clear(&loop);
        return;
    }
    struct step_scan *scan = process->steps = g_new(struct step_scan, 1);
    *scan = (struct step_scan){process,
                               loop,
                               g_new0(struct step_slot, process->file->kernels->len),
                               .instances = loop.kind == LOOP_OF_RANGES ? instances_new() : NULL,
                               .held = g_array_new(false, false, sizeof(struct step_record)),
                               .has_pauses = process->pauses != NULL,
                               .is_selective = process->selection->has_from || process->selection->has_to};
}

void steps_clear(struct process_scan *process) {
    struct step_scan *scan = g_steal_pointer(&process->steps);
    if (!scan)
        return;
    main_loop_clear(&scan->loop);
    histogram_clear(&scan->row.durations);
    g_clear_pointer(&scan->site_totals, g_hash_table_unref);
    g_free(scan->slowest.parts);
    g_free(scan->open.parts);
    g_free(scan->slots);
    g_free(scan);
}

static int compare_parts(const void *left, const void *right) {
    const struct step_part *a = left, *b = right;
    return (a->kernel > b->kernel) - (a->kernel < b->kernel);
}

void step_record_compact(struct step_scan *scan, struct step_record *record) {
    if (!record->part_count)
        return;
    qsort(record->parts, record->part_count, sizeof *record->parts, compare_parts);
    uint32_t last = 0;
    for (uint32_t i = 0; i < record->part_count; i++) {
        scan->slots[record->parts[i].kernel].index = 0;
        if (record->parts[i].kernel != record->parts[last].kernel) {
            record->parts[++last] = record->parts[i];
        } else if (i != last) {
            record->parts[last].launches += record->parts[i].launches;
            record->parts[last].time_ns += record->parts[i].time_ns;
        }
    }
    record->part_count = last + 1;
}

/* Steps that overlap take a kernel's slot from each other, and so repeat their parts. */
void step_record_grow(struct step_scan *scan, struct step_record *record) {
    if (record->part_count >= 4 * scan->process->file->kernels->len) {
        step_record_compact(scan, record);
        return;
    }
    record->part_capacity = MAX(2 * record->part_capacity, 4);
    record->parts = g_renew(struct step_part, record->parts, record->part_capacity);
}

void step_record_add_gap(struct step_scan *scan, struct step_record *record, int64_t most_ns) {
    if (most_ns < STEP_GAP_MIN_NS || !scan->process->idle)
        return;
    struct gap_part part = idle_sites_latest_gap(scan->process);
    struct step_gap gap = {part.site, MIN(part.idle_ns, (uint64_t)most_ns)}, *shortest = record->gaps;
    for (struct step_gap *it = record->gaps; it < record->gaps + record->gap_count; it++) {
        if (memcmp(&it->site, &gap.site, sizeof gap.site) == 0) {
            it->idle_ns += gap.idle_ns;
            return;
        }
        shortest = it->idle_ns < shortest->idle_ns ? it : shortest;
    }
    if (record->gap_count < STEP_GAPS_MAX)
        record->gaps[record->gap_count++] = gap;
    else if (gap.idle_ns > shortest->idle_ns)
        *shortest = gap;
}

static inline void set_edge(struct step_edge *edge, const struct step_scan *scan, int64_t time_ns) {
    edge->time_ns = time_ns;
    memcpy(edge->spent_ns, scan->process->split.spent_ns, sizeof edge->spent_ns);
}

__attribute__((noinline)) static void end_notable_step(struct step_scan *scan, int64_t time_ns) {
    step_totals_end_routine(scan);
    set_edge(&scan->open.end, scan, time_ns);
    if (scan->begun)
        step_totals_add(scan, &scan->open);
    scan->open.start = scan->open.end;
    step_totals_begin_routine(scan);
}

static inline void begin_step(struct step_scan *scan, const struct interval *command) {
    struct step_record *open = &scan->open;
    uint64_t duration_ns = (uint64_t)(command->start_ns - open->start.time_ns);
    if (scan->is_routine && duration_ns <= scan->row.durations.max_ns && !open->gap_count) {
        scan->row.count++;
        histogram_add(&scan->row.durations, duration_ns);
        step_totals_add_kernels(scan, open);
        set_edge(&open->start, scan, open->end.time_ns = command->start_ns);
    } else {
        end_notable_step(scan, command->start_ns);
    }
    open->index = ++scan->begun;
    open->part_count = open->gap_count = 0;
    scan->marks = scan->late_openers = 0;
}

/* A step that lacks its opener still ends when the marker comes again. */
static inline void note_kernel(struct step_scan *scan, const struct interval *command,
                               const struct recorded_kernel *kernel) {
    const struct main_loop *loop = &scan->loop;
    uint16_t token = loop->tokens[kernel->record.id];
    scan->history = scan->history << 16 | token;
    bool is_marker = (scan->history & loop->marker_mask) == loop->marker, is_opener = token == loop->opener;
    if (scan->marks >= loop->marks) {
        if (is_marker || (is_opener && scan->late_openers++ == loop->late_openers))
            begin_step(scan, command);
    } else if (!scan->begun) {
        if (!is_opener && loop->first_ns == INT64_MIN)
            return;
        begin_step(scan, command);
    }
    scan->marks += is_marker;
    step_record_add(scan, &scan->open, kernel, (uint64_t)(command->end_ns - command->start_ns));
    scan->open.end.time_ns = MAX(scan->open.end.time_ns, command->end_ns);
    if (command->start_ns == loop->last_ns) {
        set_edge(&scan->open.end, scan, scan->open.end.time_ns);
        scan->has_ended = true;
    }
}

void steps_note_command(struct step_scan *scan, const struct interval *command) {
    const struct main_loop *loop = &scan->loop;
    const struct recorded_kernel *kernel = ((const struct launch_bucket *)command->subject)->key.kernel;
    if (command->kind == INTERVAL_UNFINISHED)
        return;
    if (scan->instances) {
        instances_note_command(scan, command);
    } else if (command->start_ns >= loop->first_ns && command->start_ns <= loop->last_ns) {
        if (command->start_ns - scan->busy_until_ns >= STEP_GAP_MIN_NS)
            step_record_add_gap(scan, &scan->open, command->start_ns - scan->busy_until_ns);
        if (kernel && (!loop->has_thread || command->thread == loop->thread))
            note_kernel(scan, command, kernel);
    }
    scan->busy_until_ns = MAX(scan->busy_until_ns, command->end_ns);
}

void steps_finish(struct process_scan *process) {
    struct step_scan *scan = process->steps;
    if (!scan)
        return;
    step_totals_end_routine(scan);
    if (scan->instances) {
        instances_finish(scan);
    } else if (scan->marks >= scan->loop.marks) {
        scan->open.lacks_gap = true;
        scan->open.is_partial = !scan->has_ended;
        step_totals_add(scan, &scan->open);
    }
    step_totals_flush(scan);
}
