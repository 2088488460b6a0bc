#include "report/scan/card_group.h"

#include "report/read/catalog.h"
#include "report/read/chunks.h"
#include "report/reduce/summary.h"
#include "report/scan/pooling.h"
#include "report/scan/steps/steps.h"

/* The sweep starts only once this much is waiting, so a file may be this far out of order before its
 * intervals come too late. That is far more than a writer's ring holds back at the launch rates of a real
 * GPU. */
#define HELD_MAX_INTERVALS 100000
#define HELD_MAX_BYTES (32u << 20)

static inline void sweep_one(struct card_group *card_group) {
    const struct interval *interval = order_take(&card_group->order);
    if (interval->kind <= INTERVAL_OUTSIDE) {
        struct launch_bucket *bucket = interval->subject;
        if (card_group->selection->has_from || card_group->selection->has_to)
            split_note_clipped(interval);
        else if (interval->kind == INTERVAL_COMMAND)
            split_note_command(interval);
        if (bucket->process->steps)
            steps_note_command(bucket->process->steps, interval);
        for (unsigned i = 0; i < bucket->device_count; i++)
            timeline_note_command(&bucket->on_devices[i], interval);
        if (card_group->has_counters && interval->kind == INTERVAL_COMMAND && bucket->key.kernel)
            sampling_note_launch(bucket, (uint64_t)(interval->end_ns - interval->start_ns));
    } else if (interval->kind >= INTERVAL_CAUSE) {
        split_note_cause(interval->subject, interval->kind - INTERVAL_CAUSE, interval->start_ns,
                         interval->end_ns);
        struct process_scan *process = interval->subject;
        if (process->idle)
            idle_sites_note_call(process, interval);
        if (!process->split.started && process->steps)
            instances_note_early_cause(process->steps, interval);
    } else if (interval->kind == INTERVAL_STEP_EDGE) {
        instances_note_edge(interval);
    } else if (interval->kind == INTERVAL_READING) {
        telemetry_take(interval);
    } else if (interval->kind == INTERVAL_UNSEEN) {
        overlap_note_unseen(interval);
    } else {
        struct sample *sample = interval->subject;
        card_group->held_bytes -= sample->size_bytes;
        (interval->kind == INTERVAL_COUNTERS ? overlap_open_sample : attribute_stalls)(sample);
    }
}

static struct process_scan *furthest_behind(const struct card_group *card_group) {
    struct process_scan *behind = NULL;
    int64_t least_ns = INT64_MAX;
    EACH (struct process_scan, process, card_group->processes) {
        int64_t progress_ns = walk_progress_ns(&process->walk);
        if (progress_ns < least_ns) {
            least_ns = progress_ns;
            behind = process;
        }
    }
    return behind;
}

__attribute__((flatten)) static void read_side_by_side(struct card_group *card_group) {
    for (struct process_scan *process; (process = furthest_behind(card_group));) {
        walk_step(&process->walk);
        unseen_put_pauses(process, process->walk.latest_ns);
        while (card_group->order.count > HELD_MAX_INTERVALS || card_group->held_bytes > HELD_MAX_BYTES)
            sweep_one(card_group);
    }
    EACH (struct process_scan, process, card_group->processes) {
        process->latest_ns = MAX(process->latest_ns, process->walk.latest_ns);
        walk_finish(&process->walk);
        unseen_put_pauses(process, INT64_MAX);
        queries_give_up(process);
    }
    while (card_group->order.count)
        sweep_one(card_group);
    EACH (struct device_timeline, timeline, card_group->timelines)
        overlap_close_samples(timeline, INT64_MAX);
    split_flush_trend(card_group);
}

static bool has_samples(const struct recorded_file *file) {
    for (unsigned i = 0; i < file->chunks->index->len; i++)
        if (g_array_index(file->chunks->index, struct chunk, i).kind == TRACE_CHUNK_SAMPLES)
            return true;
    return false;
}

static bool has_group(const struct recorded_file *file, bool for_stalls) {
    RECORDED_EACH (file, group, it)
        if ((it->sampling == TRACE_SAMPLING_STALLS) == for_stalls)
            return file->process.origin != TRACE_ORIGIN_IMPORTED;
    return false;
}

static void admit(struct card_group *card_group, const struct trace_entry *entry) {
    g_autoptr(GError) error = NULL;
    struct recorded_file *file = recorded_file_load(reduction_traces(card_group->reduction), entry, &error);
    if (!file) {
        if (entry->wanted)
            reduction_warn(card_group->reduction, "%s. The report is partial.", error->message);
    } else if (file->lists[TRACE_TAG_summary]) {
        if (entry->wanted)
            summary_load(card_group->reduction, file);
        recorded_file_free(file);
    } else {
        struct process_scan *process = g_new(struct process_scan, 1);
        *process = (struct process_scan){card_group, file, entry->wanted, entry->run_ns,
                                         .latest_ns = file->start_ns};
        process->selection = entry->wanted && !card_group->skips_steps
                                 ? traces_file_selection(file->traces, entry->index)
                                 : card_group->selection;
        card_group->is_crowded |= entry->is_crowded;
        card_group->has_samples |= has_samples(file) && !card_group->on_step && !card_group->on_gap;
        card_group->has_counters |= has_group(file, false);
        card_group->has_stalls |= has_group(file, true);
        g_ptr_array_add(card_group->processes, process);
    }
}

void card_group_scan(struct card_group *card_group, const GPtrArray *entries) {
    card_group->processes = g_ptr_array_new_with_free_func(g_free);
    card_group->unseen = g_ptr_array_new();
    EACH (const struct trace_entry, entry, entries)
        admit(card_group, entry);
    timelines_init(card_group);
    EACH (struct process_scan, process, card_group->processes) {
        buckets_init(process);
        pooling_init(process);
        codes_init(process);
        telemetry_init(process);
        unseen_init(process);
        intake_definitions(process);
        idle_sites_init(process);
        steps_init(process);
        walk_init(&process->walk, process->file, &intake_visitor, process);
        if (card_group->on_step || card_group->on_gap)
            process->walk.samples.progress_ns = INT64_MAX;
    }
    read_side_by_side(card_group);
    order_clear(&card_group->order);
    EACH (struct process_scan, process, card_group->processes) {
        codes_fold(process);
        telemetry_fold(process);
        steps_finish(process);
        if (process->wanted)
            fold_process(process);
        if (process->steps)
            step_totals_fold(process->steps);
        steps_clear(process);
    }
    fold_owners(card_group);
    EACH (struct process_scan, process, card_group->processes) {
        if (process->wanted)
            fold_launch_rows(process);
        idle_sites_clear(process);
        pooling_clear(process);
        buckets_clear(process);
        recorded_file_free(process->file);
    }
    timelines_clear(card_group);
    g_ptr_array_unref(card_group->unseen);
    g_ptr_array_unref(card_group->processes);
}
