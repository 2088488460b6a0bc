#include "report/read/chunks.h"
#include "report/scan/kernel_places.h"
#include "report/scan/pooling.h"

#include <inttypes.h>

/* These add up one kernel's launches in one process, without durations and metrics. */
struct symbol_total {
    struct launch_stats all, selected;
};

#define HOSTS_NAMED_MAX 16
/* Overlaps among launches without times may make the estimate of busy time too high by this share. */
#define MAX_UNSEEN_OVERLAP 0.1

static void finish_bucket(struct launch_bucket *bucket) {
    struct launch_stats *stats = &bucket->stats;
    const struct histogram *durations = &stats->durations;
    launch_stats_merge_counts(stats, &(struct launch_stats){.timed = durations->count,
                                                            .timed_ns = durations->total_ns,
                                                            .min_ns = durations->min_ns,
                                                            .max_ns = durations->max_ns});
    stats->launches = MAX(stats->launches, bucket->ended);
    stats->unfinished = stats->launches - bucket->ended;
    kernel_sensors_finish(bucket);
    if (bucket->process->card_group->has_stalls && bucket->key.kernel && !bucket->key.tile) {
        double kept = (double)stall_counts_total(&stats->stalls);
        double covered = fmin((double)bucket->stalls_covered_ns / (double)durations->total_ns, 1) *
                         (bucket->mixed_stalls ? kept / (kept + (double)bucket->mixed_stalls) : 1);
        stats->stalls_uncovered_ns = count_from((double)stats->timed_ns * (1 - covered));
    }
    reduction_run(bucket->process->card_group->reduction)->mixed_stalls += bucket->mixed_stalls;
}

static void add_variant_row(struct reduction *reduction, const struct launch_bucket *bucket) {
    const struct trace_kernel *kernel = &bucket->key.kernel->record;
    const struct trace_device *device = &bucket->key.device->record;
    reduction_add(reduction, TABLE_VARIANT_ROWS,
                  &(struct variant_row){bucket->key.kernel->symbol, kernel->code_hash, kernel->binary_hash,
                                        kernel->debug_hash, kernel->simd, kernel->registers,
                                        kernel->slm_bytes, kernel->spill_bytes, kernel->private_bytes,
                                        kernel->arguments, kernel->code_bytes, device->name, device->xe_cores,
                                        bucket->stats.timed_ns});
}

static void add_launch_row(const struct launch_bucket *bucket) {
    const struct card_group *card_group = bucket->process->card_group;
    const struct bucket_key *key = &bucket->key;
    const struct trace_shape *shape =
        key->shape ? &key->shape->record : &(struct trace_shape){.slm_bytes = TRACE_UNKNOWN};
    struct launch_row launch_row = {.range = key->range, .tile = key->tile, .stats = bucket->stats};
    if (key->kernel) {
        launch_row = (struct launch_row){key->kernel->symbol,
                                         key->kernel->record.code_hash,
                                         {shape->groups_x, shape->groups_y, shape->groups_z},
                                         {shape->local_x, shape->local_y, shape->local_z},
                                         shape->slm_bytes,
                                         .range = key->range,
                                         .tile = key->tile,
                                         .stats = bucket->stats};
        launch_row.stack =
            key->stack ? symboliser_describe(card_group->symboliser, bucket->process->file, key->stack)
                       : NULL;
        if (shape->label && *shape->label)
            launch_row.label = traces_intern(bucket->process->file->traces, shape->label);
        add_variant_row(card_group->reduction, bucket);
    } else if (key->shape) {
        launch_row.transfer = key->shape->transfer;
        launch_row.pageable = key->shape->pageable;
    }
    reduction_add(card_group->reduction, TABLE_LAUNCH_ROWS, &launch_row);
}

void fold_launch_rows(struct process_scan *process) {
    EACH (struct launch_bucket, bucket, process->buckets) {
        bool has_counters = strata_have_samples(&bucket->stats.strata);
        if (bucket->stats.launches || (has_counters && bucket->key.tile) ||
            (process->file->process.origin == TRACE_ORIGIN_IMPORTED &&
             (has_counters || stall_counts_total(&bucket->stats.stalls))))
            add_launch_row(bucket);
        bucket_free(bucket);
    }
    g_ptr_array_set_size(process->buckets, 0);
}

static char *owner_key(const struct launch_bucket *bucket, enum grouping grouping) {
    const struct trace_process *process = &bucket->process->file->process;
    if (grouping == BY_DEVICE)
        return g_strdup_printf("%s%s%s", process->host, *process->host ? ":" : "", bucket->key.device->uuid);
    /* An imported log may not give a pid. */
    if (grouping == BY_PROCESS && !process->pid && process->origin == TRACE_ORIGIN_IMPORTED)
        return g_path_get_basename(bucket->process->file->path);
    if (grouping == BY_PROCESS)
        return g_strdup_printf("%s%s%" PRIu64, process->host, *process->host ? ":" : "", process->pid);
    return process->rank == TRACE_UNKNOWN ? g_strdup("(no rank)")
                                          : g_strdup_printf("%" PRIu64, process->rank);
}

static struct strata *strata_of(struct card_group *card_group, struct owner_row *owner) {
    if (!card_group->owner_strata)
        card_group->owner_strata = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    struct strata *strata = g_hash_table_lookup(card_group->owner_strata, owner);
    if (!strata)
        g_hash_table_insert(card_group->owner_strata, owner, strata = g_new0(struct strata, 1));
    return strata;
}

/* Turns the owners' strata into estimates. Keeping the strata of every kernel in each of thousands of ranks
 * would take too much memory. */
void fold_owners(struct card_group *card_group) {
    g_autoptr(GHashTable) owners = g_steal_pointer(&card_group->owner_strata);
    if (!owners)
        return;
    GHashTableIter each;
    g_hash_table_iter_init(&each, owners);
    for (void *owner, *strata; g_hash_table_iter_next(&each, &owner, &strata);)
        counters_reduce(&((struct owner_row *)owner)->stats, strata);
}

/* An owner is a device, a process or a rank, as --by groups them. A summary may have very many, so it keeps
 * only their counts. */
static void add_to_owners(const struct launch_bucket *bucket) {
    const struct card_group *card_group = bucket->process->card_group;
    for (enum grouping grouping = BY_DEVICE; grouping <= BY_RANK; grouping++) {
        if (card_group->by != grouping && card_group->by != FOR_SUMMARY)
            continue;
        g_autofree char *key = owner_key(bucket, grouping);
        struct owner_row *owner =
            reduction_add(card_group->reduction, TABLE_OWNERS,
                          &(struct owner_row){grouping, traces_intern(bucket->process->file->traces, key)});
        launch_stats_merge_counts(&owner->stats, &bucket->stats);
        if (card_group->by == grouping) {
            histogram_merge(&owner->stats.durations, &bucket->stats.durations);
            strata_merge(strata_of(bucket->process->card_group, owner), &bucket->stats.strata, true);
        }
    }
}

static void add_ranks(const struct process_scan *process, GHashTable *totals) {
    uint64_t rank = process->file->process.rank;
    GHashTableIter kernels;
    g_hash_table_iter_init(&kernels, totals);
    for (void *symbol, *total; rank != TRACE_UNKNOWN && g_hash_table_iter_next(&kernels, &symbol, &total);) {
        const struct launch_stats *stats = &((struct symbol_total *)total)->selected;
        uint64_t time_ns = launch_stats_scaled_ns(stats);
        if (!stats->timed)
            continue;
        struct ranks_row *row =
            reduction_add(process->card_group->reduction, TABLE_RANKS,
                          &(struct ranks_row){symbol, (unsigned __int128)time_ns << 64 | ~rank});
        histogram_add(&row->totals, time_ns);
    }
}

/* Adds a bucket to its process's usage. Returns its time that the sweep could not see. */
static uint64_t add_to_usage(const struct launch_bucket *bucket, GHashTable *totals) {
    struct process_scan *process = bucket->process;
    const struct launch_stats *stats = &bucket->stats, *like = stats;
    if (bucket->key.kernel && !stats->timed && bucket->ended)
        like = &((struct symbol_total *)g_hash_table_lookup(totals, bucket->key.kernel->symbol))->all;
    uint64_t time_ns = stats->timed ? launch_stats_scaled_ns(stats)
                                    : count_from((double)bucket->ended * launch_stats_mean_ns(like));
    *(bucket->key.kernel ? &process->usage.kernel_ns : &process->usage.transfer_ns) += time_ns;
    process->usage.launches += bucket->key.kernel ? stats->launches : 0;
    struct device_use *use = &process->uses[bucket->timeline->index];
    use->launches += stats->launches;
    use->busy_ns += time_ns - stats->durations.total_ns;
    return time_ns - stats->durations.total_ns;
}

/* Dropping a sample because its kernel was not alone is routine. Only samples that the driver got wrong are
 * reported as lost. */
static void report_dropped(const struct launch_bucket *bucket) {
    static const char *const reasons[] = {[SAMPLE_IMPOSSIBLE] =
                                              "their values are impossible, such as a clock of 0 MHz",
                                          [SAMPLE_FLAGGED] = "the driver flagged them as doubtful"};
    struct reduction *reduction = bucket->process->card_group->reduction;
    for (int fault = SAMPLE_IMPOSSIBLE; bucket->selected && fault <= SAMPLE_FLAGGED; fault++) {
        reduction_lose(reduction, "queries", reasons[fault], bucket->stats.dropped_queries[fault]);
        reduction_lose(reduction, "counter rows", reasons[fault], bucket->stats.dropped_rows[fault]);
    }
}

/* Returns the device time that the sweep could not see. */
static uint64_t fold_buckets(struct process_scan *process) {
    g_autoptr(GHashTable) totals = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    bool needs_totals = process->file->process.rank != TRACE_UNKNOWN;
    EACH (struct launch_bucket, bucket, process->buckets) {
        finish_bucket(bucket);
        needs_totals |= bucket->key.kernel && !bucket->key.tile && !bucket->stats.timed && bucket->ended;
    }
    EACH (struct launch_bucket, bucket, process->buckets) {
        sampling_finish(bucket);
        report_dropped(bucket);
        if (!bucket->key.kernel || bucket->key.tile)
            continue;
        if (bucket->selected && bucket->stats.launches)
            add_to_owners(bucket);
        if (!needs_totals)
            continue;
        struct symbol_total *total = g_hash_table_lookup(totals, bucket->key.kernel->symbol);
        if (!total)
            g_hash_table_insert(totals, (void *)bucket->key.kernel->symbol,
                                total = g_new0(struct symbol_total, 1));
        launch_stats_merge_counts(&total->all, &bucket->stats);
        if (bucket->selected && bucket->stats.launches)
            launch_stats_merge_counts(&total->selected, &bucket->stats);
    }
    add_ranks(process, totals);
    uint64_t unseen_ns = 0;
    EACH (const struct launch_bucket, bucket, process->buckets)
        unseen_ns += bucket->key.tile ? 0 : add_to_usage(bucket, totals);
    return unseen_ns;
}

/* Processes that took turns as the collector share the time that the streamer could have covered. */
static void add_coverage(const struct process_scan *process, const struct device_timeline *timeline,
                         uint64_t covered_ns) {
    int64_t first_ns = timeline->first_row_ns, last_ns = timeline->last_row_ns;
    const struct device_timeline *user = timeline->was_busy || !timeline->card ? timeline : timeline->card;
    if (user->was_busy) {
        first_ns = MIN(first_ns, user->first_ns);
        last_ns = MAX(last_ns, user->busy_until_ns);
    }
    double span_ns =
        (double)(last_ns - first_ns) -
        (double)recorded_file_time_without(process->file, TRACE_FEATURE_STREAM, first_ns, last_ns);
    struct run_row *run = reduction_run(process->card_group->reduction);
    run->covered_ns += covered_ns;
    run->coverable_ns +=
        MAX(covered_ns, count_from(span_ns * ((double)covered_ns / (double)timeline->covered_ns)));
}

/* A device that has no row at all lowers the timeline's coverage too. */
static bool lacks_rows(const struct process_scan *process, const struct device_timeline *timeline) {
    bool has_rows = timeline->covered_ns || (timeline->card && timeline->card->covered_ns);
    EACH (const struct device_timeline, tile, timeline->tiles)
        has_rows |= tile->covered_ns > 0;
    RECORDED_EACH (process->file, collecting, it)
        if (it->features & TRACE_FEATURE_STREAM)
            return !has_rows;
    return false;
}

/* Nothing is known of what a process did while it was paused, so that time is no gap between processes. */
static void add_device_use(const struct process_scan *process, const struct recorded_device *device,
                           const struct device_use *use) {
    const struct recorded_file *file = process->file;
    int64_t first_ns = use->first_ns, last_ns = use->last_ns;
    if (!use->was_busy || file->process.origin != TRACE_ORIGIN_RECORDED)
        return;
    first_ns -= (int64_t)recorded_file_time_without(file, UINT64_MAX, file->start_ns, first_ns);
    last_ns += (int64_t)recorded_file_time_without(file, UINT64_MAX, last_ns, file->end_ns);
    uint64_t origin_ns = process->card_group->origin_ns;
    reduction_add(process->card_group->reduction, TABLE_DEVICE_USES,
                  &(struct device_use_row){
                      file->process.host, device->uuid, process->run_ns, origin_ns + (uint64_t)first_ns,
                      origin_ns + (uint64_t)MIN(use->span_from_ns, first_ns), origin_ns + (uint64_t)last_ns});
}

static void add_devices(const struct process_scan *process, uint64_t extra_span_ns) {
    const struct recorded_file *file = process->file;
    EACH (const struct recorded_device, device, file->devices) {
        if (!device)
            continue;
        const struct device_timeline *timeline = process->timelines[device->record.id];
        struct device_use use = process->uses[timeline->index];
        process->uses[timeline->index] = (struct device_use){0};
        struct device row = {
            file->process.host, device->uuid, device->parent ? device->parent->uuid : NULL,   device->record,
            use.launches,       use.busy_ns,  use.span_ns + (use.span_ns ? extra_span_ns : 0)};
        reduction_add(process->card_group->reduction, TABLE_DEVICES, &row);
        if (use.covered_ns && timeline->covered_ns)
            add_coverage(process, timeline, use.covered_ns);
        else if (lacks_rows(process, timeline))
            reduction_run(process->card_group->reduction)->coverable_ns += use.span_ns;
        /* Launches that were only counted may have run up to the end of the process. */
        use.last_ns += (int64_t)extra_span_ns;
        add_device_use(process, device, &use);
    }
}

/* When the disk or the ring is full, launches are only totalled, so some ran after the last launch that has a
 * record. Returns how much longer the span may therefore be. */
static uint64_t span_beyond_records(const struct process_scan *process, int64_t end_ns) {
    bool cut_short = false;
    RECORDED_EACH (process->file, totals, it)
        cut_short |= it->timed > 0;
    int64_t last_ns = MAX(process->split.until_ns[CAUSE_KERNEL], process->split.until_ns[CAUSE_TRANSFER]);
    if (!cut_short || !process->split.started || end_ns <= last_ns)
        return 0;
    return (uint64_t)(end_ns - last_ns) -
           recorded_file_time_without(process->file, UINT64_MAX, last_ns, end_ns);
}

/* Launches without times are taken to have run one after another. That is no estimate if the timed ones show
 * that they overlap, or if some may lie outside --from and --to. */
static bool busy_is_unknown(const struct process_scan *process, uint64_t unseen_ns) {
    const struct selection *selection = process->selection;
    const struct usage *usage = &process->usage;
    uint64_t unplaced = 0, timed_ns = 0;
    bool is_misplaced = process->card_group->is_crowded;
    EACH (const struct device_timeline, timeline, process->card_group->timelines)
        is_misplaced |= process->uses[timeline->index].was_busy && timeline_missed_commands(timeline);
    if (is_misplaced)
        return true;
    RECORDED_EACH (process->file, totals, it)
        unplaced += it->ended;
    if (selection->has_from || selection->has_to)
        return unplaced > usage->launches / 100;
    EACH (const struct launch_bucket, bucket, process->buckets)
        timed_ns += bucket->key.tile ? 0 : bucket->stats.durations.total_ns;
    /* Two launches are both timed only in the square of the share of launches that are. */
    double timed_share = (double)timed_ns / ((double)timed_ns + (double)unseen_ns);
    double overlap_share = (1 - (double)usage->busy_ns / (double)timed_ns) / timed_share;
    return (1 - timed_share) * overlap_share > MAX_UNSEEN_OVERLAP;
}

static void add_process(struct process_scan *process, uint64_t unseen_ns) {
    const struct recorded_file *file = process->file;
    const struct trace_process *record = &file->process;
    struct usage *usage = &process->usage;
    int64_t end_ns = file->exited ? file->end_ns : MAX(file->end_ns, process->latest_ns);
    bool is_captured = !file->exited && !file->died && recorded_file_covers_selection(file);
    end_ns = is_captured ? MAX(end_ns, process->selection->to_ns) : end_ns;
    int64_t from_ns = file->start_ns, to_ns = end_ns;
    bool has_wall = record->origin == TRACE_ORIGIN_RECORDED ? record->start_ns != 0 : file->end_ns > from_ns;
    usage->wall_ns = process_clip(process, &from_ns, &to_ns);
    usage->wall_ns = has_wall ? usage->wall_ns : TRACE_UNKNOWN;
    usage->paused_ns = recorded_file_time_without(file, UINT64_MAX, from_ns, to_ns);
    uint64_t extra_span_ns = unseen_ns ? span_beyond_records(process, to_ns) : 0;
    usage->estimated = unseen_ns > usage->busy_ns / 100;
    usage->filtered = file->lists[TRACE_TAG_unmeasured] != NULL;
    usage->busy_unknown = busy_is_unknown(process, unseen_ns);
    usage->span_ns += extra_span_ns;
    usage->busy_ns = usage->span_ns ? MIN(usage->busy_ns + unseen_ns, usage->span_ns) : unseen_ns;
    add_devices(process, extra_span_ns);

    struct process row = {.host = record->host,
                          .pid = record->pid,
                          .start_ns = (int64_t)(process->card_group->origin_ns + (uint64_t)file->start_ns),
                          .file = traces_intern(file->traces, basename(file->path)),
                          .file_bytes = file->chunks->size_bytes,
                          .command = record->command,
                          .rank = record->rank,
                          .world_size = record->world_size,
                          .pass = record->pass,
                          .origin = record->origin,
                          .finished = file->exited || is_captured || record->origin == TRACE_ORIGIN_IMPORTED,
                          .signal = file->died && !file->exited ? file->death.signal : TRACE_UNKNOWN,
                          .end_ns = (int64_t)(process->card_group->origin_ns + (uint64_t)end_ns),
                          .recorded_ranks = record->recorded_ranks,
                          .recorded_local_ranks = record->recorded_local_ranks,
                          .usage = *usage,
                          .run_ns = process->run_ns,
                          .copies = 1};
    RECORDED_EACH (file, collecting, it)
        row.features |= it->features;
    reduction_add(process->card_group->reduction, TABLE_PROCESSES, &row);
}

static void add_memory(const struct process_scan *process) {
    const GArray *list = process->file->lists[TRACE_TAG_memory_totals];
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (unsigned i = list ? list->len : 0; i-- > 0;) {
        const struct trace_memory_totals *it = &g_array_index(list, struct trace_memory_totals, i);
        if (it->memory <= TRACE_MEMORY_IMAGE && (it->memory || !it->device) &&
            g_hash_table_add(seen, GSIZE_TO_POINTER(it->device << 8 | it->memory)))
            reduction_add(process->card_group->reduction, TABLE_MEMORY,
                          &(struct memory_use){it->memory, it->allocations, it->allocated_bytes,
                                               it->peak_bytes, it->live_allocations, it->live_bytes});
    }
}

static void report_doubts(const struct process_scan *process) {
    static const struct loss late[LATE_COUNT] = {
        [LATE_COMMAND] = {"start times of commands",
                          "they were written too far out of order; the table has them in full, but if they "
                          "took long, busy time and counters are not known"},
        [LATE_CAUSE] = {"start times of host calls", "they were written too far out of order, so the idle "
                                                     "time during those calls may have the wrong cause"},
        [LATE_SAMPLE] = {
            "start times of samples",
            "they were written too far out of order, so they may go to the wrong kernel or to none"}};
    struct reduction *reduction = process->card_group->reduction;
    for (int kind = 0; kind < LATE_COUNT; kind++)
        reduction_lose(reduction, late[kind].what, late[kind].why, process->late[kind]);
}

/* A file with neither an exit nor a death was never finished from its ring. A large job gets one line for all
 * its hosts. */
static void report_missing_end(const struct process_scan *process) {
    const struct recorded_file *file = process->file;
    const struct trace_process *record = &file->process;
    if (file->exited || file->died || record->origin != TRACE_ORIGIN_RECORDED || !*record->host ||
        recorded_file_covers_selection(file))
        return;
    bool names_host = record->rank == TRACE_UNKNOWN || record->world_size <= HOSTS_NAMED_MAX;
    g_autofree char *why = g_strdup_printf(
        "a process that is killed, or is still running, has its last records only in its node's memory; to "
        "add "
        "them after its end, run `zeprof report` on %s, before that node restarts or clears /dev/shm",
        names_host ? record->host : "each node of the job");
    reduction_lose(process->card_group->reduction, "ends of trace files", why, 1);
}

void fold_process(struct process_scan *process) {
    struct reduction *reduction = process->card_group->reduction;
    const struct recorded_file *file = process->file;
    split_finish(process);
    add_process(process, fold_buckets(process));
    idle_sites_fold(process);
    if (process->card_group->site_symboliser)
        kernel_places_fold(process->card_group->reduction, process->card_group->site_symboliser,
                           process->file);
    pooling_fold(process);
    add_memory(process);
    report_doubts(process);
    report_missing_end(process);
    RECORDED_EACH (file, loss, it)
        reduction_lose(reduction, it->what, it->why, it->count);
    RECORDED_EACH (file, warning, it)
        reduction_add(reduction, TABLE_MESSAGES, &(struct message_row){it->text, it->quiet != 0});
    RECORDED_EACH (file, holder, it)
        reduction_run(reduction)->pinned |= it->holder == TRACE_HOLDER_PINNED_QUERY;
    reduction_note_damage(reduction, file);
}
