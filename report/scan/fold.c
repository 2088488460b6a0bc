#include "report/read/chunks.h"
#include "report/scan/party.h"

#include <inttypes.h>

/* One kernel's launches in one member, without durations and metrics. */
struct symbol_total {
    struct tally all, selected;
};

#define HOSTS_NAMED_MAX 16
/* Overlaps among launches without times may make the estimate of busy time too high by this share. */
#define MAX_UNSEEN_OVERLAP 0.1

static void finish_cell(struct cell *cell) {
    struct tally *tally = &cell->tally;
    const struct histogram *durations = &tally->durations;
    tally_merge_counts(tally, &(struct tally){.timed = durations->count,
                                              .timed_ns = durations->total_ns,
                                              .min_ns = durations->min_ns,
                                              .max_ns = durations->max_ns});
    tally->launches = MAX(tally->launches, cell->ended);
    tally->unfinished = tally->launches - cell->ended;
    kernel_sensors_finish(cell);
    if (cell->member->party->has_stalls && cell->key.kernel && !cell->key.tile) {
        double kept = (double)stall_counts_total(&tally->stalls);
        double covered = fmin((double)cell->stalls_covered_ns / (double)durations->total_ns, 1) *
                         (cell->mixed_stalls ? kept / (kept + (double)cell->mixed_stalls) : 1);
        tally->stalls_uncovered_ns = count_from((double)tally->timed_ns * (1 - covered));
    }
    reduction_run(cell->member->party->reduction)->mixed_stalls += cell->mixed_stalls;
}

static void add_build(struct reduction *reduction, const struct cell *cell) {
    const struct trace_kernel *kernel = &cell->key.kernel->record;
    const struct trace_device *device = &cell->key.device->record;
    reduction_add(reduction, TABLE_BUILDS,
                  &(struct build_row){cell->key.kernel->symbol, kernel->code_hash, kernel->binary_hash,
                                      kernel->debug_hash, kernel->simd, kernel->registers, kernel->slm_bytes,
                                      kernel->spill_bytes, kernel->private_bytes, kernel->arguments,
                                      kernel->code_bytes, device->name, device->xe_cores,
                                      cell->tally.timed_ns});
}

static void add_leaf(const struct cell *cell) {
    const struct party *party = cell->member->party;
    const struct cell_key *key = &cell->key;
    const struct trace_shape *shape =
        key->shape ? &key->shape->record : &(struct trace_shape){.slm_bytes = TRACE_UNKNOWN};
    struct leaf_row leaf = {.range = key->range, .tile = key->tile, .tally = cell->tally};
    if (key->kernel) {
        leaf = (struct leaf_row){key->kernel->symbol,
                                 key->kernel->record.code_hash,
                                 {shape->groups_x, shape->groups_y, shape->groups_z},
                                 {shape->local_x, shape->local_y, shape->local_z},
                                 shape->slm_bytes,
                                 .range = key->range,
                                 .tile = key->tile,
                                 .tally = cell->tally};
        leaf.stack =
            key->stack ? symboliser_describe(party->symboliser, cell->member->recording, key->stack) : NULL;
        add_build(party->reduction, cell);
    } else if (key->shape) {
        leaf.transfer = key->shape->transfer;
        leaf.pageable = key->shape->pageable;
    }
    reduction_add(party->reduction, TABLE_LEAVES, &leaf);
}

static char *owner_key(const struct cell *cell, enum grouping grouping) {
    const struct trace_process *process = &cell->member->recording->process;
    if (grouping == BY_DEVICE)
        return g_strdup_printf("%s%s%s", process->host, *process->host ? ":" : "", cell->key.device->uuid);
    if (grouping == BY_PROCESS)
        return g_strdup_printf("%s%s%" PRIu64, process->host, *process->host ? ":" : "", process->pid);
    return process->rank == TRACE_UNKNOWN ? g_strdup("(no rank)")
                                          : g_strdup_printf("%" PRIu64, process->rank);
}

static struct strata *strata_of(struct party *party, struct owner_row *owner) {
    if (!party->owner_strata)
        party->owner_strata = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    struct strata *strata = g_hash_table_lookup(party->owner_strata, owner);
    if (!strata)
        g_hash_table_insert(party->owner_strata, owner, strata = g_new0(struct strata, 1));
    return strata;
}

/* The strata of every kernel in each of thousands of ranks would take too much memory, so they end here. */
void fold_owners(struct party *party) {
    g_autoptr(GHashTable) owners = g_steal_pointer(&party->owner_strata);
    if (!owners)
        return;
    GHashTableIter each;
    g_hash_table_iter_init(&each, owners);
    for (void *owner, *strata; g_hash_table_iter_next(&each, &owner, &strata);)
        counters_reduce(&((struct owner_row *)owner)->tally, strata);
}

/* A summary has such a row for each of very many ranks, so there it keeps only the counts. */
static void add_to_owners(const struct cell *cell) {
    const struct party *party = cell->member->party;
    for (enum grouping grouping = BY_DEVICE; grouping <= BY_RANK; grouping++) {
        if (party->by != grouping && party->by != FOR_SUMMARY)
            continue;
        g_autofree char *key = owner_key(cell, grouping);
        struct owner_row *owner =
            reduction_add(party->reduction, TABLE_OWNERS,
                          &(struct owner_row){grouping, traces_intern(cell->member->recording->traces, key)});
        tally_merge_counts(&owner->tally, &cell->tally);
        if (party->by == grouping) {
            histogram_merge(&owner->tally.durations, &cell->tally.durations);
            strata_merge(strata_of(cell->member->party, owner), &cell->tally.strata, true);
        }
    }
}

static void add_ranks(const struct member_scan *member, GHashTable *totals) {
    uint64_t rank = member->recording->process.rank;
    GHashTableIter kernels;
    g_hash_table_iter_init(&kernels, totals);
    for (void *symbol, *total; rank != TRACE_UNKNOWN && g_hash_table_iter_next(&kernels, &symbol, &total);) {
        const struct tally *tally = &((struct symbol_total *)total)->selected;
        uint64_t time_ns = tally_scaled_ns(tally);
        if (!tally->timed)
            continue;
        struct ranks_row *row =
            reduction_add(member->party->reduction, TABLE_RANKS,
                          &(struct ranks_row){symbol, (unsigned __int128)time_ns << 64 | ~rank});
        histogram_add(&row->totals, time_ns);
    }
}

/* Adds a cell to its member's usage. Returns its time that the sweep could not see. */
static uint64_t add_to_usage(const struct cell *cell, GHashTable *totals) {
    struct member_scan *member = cell->member;
    const struct tally *tally = &cell->tally, *like = tally;
    if (cell->key.kernel && !tally->timed)
        like = &((struct symbol_total *)g_hash_table_lookup(totals, cell->key.kernel->symbol))->all;
    uint64_t time_ns =
        tally->timed ? tally_scaled_ns(tally) : count_from((double)cell->ended * tally_mean_ns(like));
    *(cell->key.kernel ? &member->usage.kernel_ns : &member->usage.transfer_ns) += time_ns;
    member->usage.launches += cell->key.kernel ? tally->launches : 0;
    struct stay *stay = &member->stays[cell->place->index];
    stay->launches += tally->launches;
    stay->busy_ns += time_ns - tally->durations.total_ns;
    return time_ns - tally->durations.total_ns;
}

/* A sample that was not its kernel's alone is routine. One that the driver got wrong is a loss. */
static void report_dropped(const struct cell *cell) {
    static const char *const reasons[] = {[SAMPLE_IMPOSSIBLE] =
                                              "their values are impossible, such as a clock of 0 MHz",
                                          [SAMPLE_FLAGGED] = "the driver flagged them as doubtful"};
    struct reduction *reduction = cell->member->party->reduction;
    for (int fault = SAMPLE_IMPOSSIBLE; cell->selected && fault <= SAMPLE_FLAGGED; fault++) {
        reduction_lose(reduction, "queries", reasons[fault], cell->tally.dropped_queries[fault]);
        reduction_lose(reduction, "counter rows", reasons[fault], cell->tally.dropped_rows[fault]);
    }
}

/* Returns the device time that the sweep could not see. */
static uint64_t fold_cells(struct member_scan *member) {
    g_autoptr(GHashTable) totals = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    EACH (struct cell, cell, member->cells)
        finish_cell(cell);
    EACH (struct cell, cell, member->cells) {
        sampling_finish(cell);
        report_dropped(cell);
        bool has_counters = strata_have_samples(&cell->tally.strata);
        if (cell->tally.launches || (has_counters && cell->key.tile) ||
            (member->recording->process.origin == TRACE_ORIGIN_IMPORTED &&
             (has_counters || stall_counts_total(&cell->tally.stalls))))
            add_leaf(cell);
        if (!cell->key.kernel || cell->key.tile)
            continue;
        struct symbol_total *total = g_hash_table_lookup(totals, cell->key.kernel->symbol);
        if (!total)
            g_hash_table_insert(totals, (void *)cell->key.kernel->symbol,
                                total = g_new0(struct symbol_total, 1));
        tally_merge_counts(&total->all, &cell->tally);
        if (cell->selected && cell->tally.launches) {
            tally_merge_counts(&total->selected, &cell->tally);
            add_to_owners(cell);
        }
    }
    add_ranks(member, totals);
    uint64_t unseen_ns = 0;
    EACH (const struct cell, cell, member->cells)
        unseen_ns += cell->key.tile ? 0 : add_to_usage(cell, totals);
    return unseen_ns;
}

/* Members that took turns as the collector share the time that the streamer could have covered. */
static void add_coverage(const struct member_scan *member, const struct place *place, uint64_t covered_ns) {
    int64_t first_ns = place->first_row_ns, last_ns = place->last_row_ns;
    const struct place *user = place->was_busy || !place->card ? place : place->card;
    if (user->was_busy) {
        first_ns = MIN(first_ns, user->first_ns);
        last_ns = MAX(last_ns, user->busy_until_ns);
    }
    double span_ns =
        (double)(last_ns - first_ns) -
        (double)recording_time_without(member->recording, TRACE_FEATURE_STREAM, first_ns, last_ns);
    struct run_row *run = reduction_run(member->party->reduction);
    run->covered_ns += covered_ns;
    run->coverable_ns +=
        MAX(covered_ns, count_from(span_ns * ((double)covered_ns / (double)place->covered_ns)));
}

/* A device that has no row at all lowers the timeline's coverage too. */
static bool lacks_rows(const struct member_scan *member, const struct place *place) {
    bool has_rows = place->covered_ns || (place->card && place->card->covered_ns);
    EACH (const struct place, tile, place->tiles)
        has_rows |= tile->covered_ns > 0;
    RECORDING_EACH (member->recording, collecting, it)
        if (it->features & TRACE_FEATURE_STREAM)
            return !has_rows;
    return false;
}

/* Nothing is known of what a process did while it was paused, so that time is no gap between processes. */
static void add_visit(const struct member_scan *member, const struct recorded_device *device,
                      const struct stay *stay) {
    const struct recording *recording = member->recording;
    int64_t first_ns = stay->first_ns, last_ns = stay->last_ns;
    if (!stay->was_busy || recording->process.origin != TRACE_ORIGIN_RECORDED)
        return;
    first_ns -= (int64_t)recording_time_without(recording, UINT64_MAX, recording->start_ns, first_ns);
    last_ns += (int64_t)recording_time_without(recording, UINT64_MAX, last_ns, recording->end_ns);
    uint64_t origin_ns = member->party->origin_ns;
    reduction_add(member->party->reduction, TABLE_VISITS,
                  &(struct visit_row){recording->process.host, device->uuid, member->run_ns,
                                      origin_ns + (uint64_t)first_ns,
                                      origin_ns + (uint64_t)MIN(stay->span_from_ns, first_ns),
                                      origin_ns + (uint64_t)last_ns});
}

static void add_devices(const struct member_scan *member, uint64_t extra_span_ns) {
    const struct recording *recording = member->recording;
    EACH (const struct recorded_device, device, recording->devices) {
        if (!device)
            continue;
        const struct place *place = member->places[device->record.id];
        struct stay stay = member->stays[place->index];
        member->stays[place->index] = (struct stay){0};
        struct device row = {recording->process.host,
                             device->uuid,
                             device->parent ? device->parent->uuid : NULL,
                             device->record,
                             stay.launches,
                             stay.busy_ns,
                             stay.span_ns + (stay.span_ns ? extra_span_ns : 0)};
        reduction_add(member->party->reduction, TABLE_DEVICES, &row);
        if (stay.covered_ns && place->covered_ns)
            add_coverage(member, place, stay.covered_ns);
        else if (lacks_rows(member, place))
            reduction_run(member->party->reduction)->coverable_ns += stay.span_ns;
        /* Launches that were only counted may have run up to the end of the process. */
        stay.last_ns += (int64_t)extra_span_ns;
        add_visit(member, device, &stay);
    }
}

/* Launches that a full disk or ring left in the totals ran after the last one with a record, too. */
static uint64_t span_beyond_records(const struct member_scan *member, int64_t end_ns) {
    bool cut_short = false;
    RECORDING_EACH (member->recording, totals, it)
        cut_short |= it->timed > 0;
    int64_t last_ns = MAX(member->split.until_ns[CLAIM_KERNEL], member->split.until_ns[CLAIM_TRANSFER]);
    if (!cut_short || !member->split.started || end_ns <= last_ns)
        return 0;
    return (uint64_t)(end_ns - last_ns) -
           recording_time_without(member->recording, UINT64_MAX, last_ns, end_ns);
}

/* Launches without times are taken to have run one after another. That is no estimate if the timed ones show
 * that they overlap, or if some may lie outside --from and --to. */
static bool busy_is_unknown(const struct member_scan *member, uint64_t unseen_ns) {
    const struct selection *selection = member->party->selection;
    const struct usage *usage = &member->usage;
    uint64_t unplaced = 0, timed_ns = 0;
    bool is_misplaced = member->party->is_crowded;
    EACH (const struct place, place, member->party->places)
        is_misplaced |= member->stays[place->index].was_busy && place_missed_commands(place);
    if (is_misplaced)
        return true;
    RECORDING_EACH (member->recording, totals, it)
        unplaced += it->ended;
    if (selection->has_from || selection->has_to)
        return unplaced > usage->launches / 100;
    EACH (const struct cell, cell, member->cells)
        timed_ns += cell->key.tile ? 0 : cell->tally.durations.total_ns;
    /* Two launches are both timed only in the square of the share of launches that are. */
    double timed_share = (double)timed_ns / ((double)timed_ns + (double)unseen_ns);
    double overlap_share = (1 - (double)usage->busy_ns / (double)timed_ns) / timed_share;
    return (1 - timed_share) * overlap_share > MAX_UNSEEN_OVERLAP;
}

static void add_process(struct member_scan *member, uint64_t unseen_ns) {
    const struct recording *recording = member->recording;
    const struct trace_process *record = &recording->process;
    struct usage *usage = &member->usage;
    int64_t end_ns = recording->exited ? recording->end_ns : MAX(recording->end_ns, member->latest_ns);
    int64_t from_ns = recording->start_ns, to_ns = end_ns;
    bool has_wall =
        record->origin == TRACE_ORIGIN_RECORDED ? record->start_ns != 0 : recording->end_ns > from_ns;
    usage->wall_ns = party_clip(member->party, &from_ns, &to_ns);
    usage->wall_ns = has_wall ? usage->wall_ns : TRACE_UNKNOWN;
    usage->paused_ns = recording_time_without(recording, UINT64_MAX, from_ns, to_ns);
    uint64_t extra_span_ns = unseen_ns ? span_beyond_records(member, to_ns) : 0;
    usage->estimated = unseen_ns > usage->busy_ns / 100;
    usage->filtered = recording->lists[TRACE_TAG_unmeasured] != NULL;
    usage->busy_unknown = busy_is_unknown(member, unseen_ns);
    usage->span_ns += extra_span_ns;
    usage->busy_ns = usage->span_ns ? MIN(usage->busy_ns + unseen_ns, usage->span_ns) : unseen_ns;
    add_devices(member, extra_span_ns);

    struct process process = {.host = record->host,
                              .pid = record->pid,
                              .start_ns = (int64_t)(member->party->origin_ns + (uint64_t)recording->start_ns),
                              .file = traces_intern(recording->traces, basename(recording->path)),
                              .file_bytes = recording->chunks->size_bytes,
                              .command = record->command,
                              .rank = record->rank,
                              .world_size = record->world_size,
                              .pass = record->pass,
                              .origin = record->origin,
                              .finished = recording->exited || record->origin == TRACE_ORIGIN_IMPORTED,
                              .signal = recording->died && !recording->exited ? recording->death.signal
                                                                              : TRACE_UNKNOWN,
                              .end_ns = (int64_t)(member->party->origin_ns + (uint64_t)end_ns),
                              .recorded_ranks = record->recorded_ranks,
                              .recorded_local_ranks = record->recorded_local_ranks,
                              .usage = *usage,
                              .run_ns = member->run_ns,
                              .copies = 1};
    RECORDING_EACH (recording, collecting, it)
        process.features |= it->features;
    reduction_add(member->party->reduction, TABLE_PROCESSES, &process);
}

static void add_memory(const struct member_scan *member) {
    const GArray *list = member->recording->lists[TRACE_TAG_memory_totals];
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (unsigned i = list ? list->len : 0; i-- > 0;) {
        const struct trace_memory_totals *it = &g_array_index(list, struct trace_memory_totals, i);
        if (it->memory <= TRACE_MEMORY_IMAGE && (it->memory || !it->device) &&
            g_hash_table_add(seen, GSIZE_TO_POINTER(it->device << 8 | it->memory)))
            reduction_add(member->party->reduction, TABLE_MEMORY,
                          &(struct memory_use){it->memory, it->allocations, it->allocated_bytes,
                                               it->peak_bytes, it->live_allocations, it->live_bytes});
    }
}

static void report_doubts(const struct member_scan *member) {
    static const struct loss late[LATE_COUNT] = {
        [LATE_COMMAND] = {"commands' places in time",
                          "they were written too far out of order; the table has them in full, but if they "
                          "took long, busy time and counters are not known"},
        [LATE_CLAIM] = {"host spans' places in time",
                        "they were written too far out of order, so idle time may have the wrong cause"},
        [LATE_SAMPLE] = {
            "samples' places in time",
            "they were written too far out of order, so they may go to the wrong kernel or to none"}};
    struct reduction *reduction = member->party->reduction;
    for (int kind = 0; kind < LATE_COUNT; kind++)
        reduction_lose(reduction, late[kind].what, late[kind].why, member->late[kind]);
}

/* A file with neither an exit nor a death was never finished from its ring. A large job gets one line for all
 * its hosts. */
static void report_missing_end(const struct member_scan *member) {
    const struct recording *recording = member->recording;
    const struct trace_process *process = &recording->process;
    if (recording->exited || recording->died || process->origin != TRACE_ORIGIN_RECORDED || !*process->host)
        return;
    bool names_host = process->rank == TRACE_UNKNOWN || process->world_size <= HOSTS_NAMED_MAX;
    g_autofree char *why = g_strdup_printf(
        "a process that is killed, or is still running, has its last records only in its node's memory; to "
        "add "
        "them after its end, run `zeprof report` on %s, before that node restarts or clears /dev/shm",
        names_host ? process->host : "each node of the job");
    reduction_lose(member->party->reduction, "ends of trace files", why, 1);
}

void fold_member(struct member_scan *member) {
    struct reduction *reduction = member->party->reduction;
    const struct recording *recording = member->recording;
    split_finish(member);
    add_process(member, fold_cells(member));
    add_memory(member);
    report_doubts(member);
    report_missing_end(member);
    RECORDING_EACH (recording, loss, it)
        reduction_lose(reduction, it->what, it->why, it->count);
    RECORDING_EACH (recording, warning, it)
        reduction_add(reduction, TABLE_MESSAGES, &(struct message_row){it->text, it->quiet != 0});
    RECORDING_EACH (recording, holder, it)
        reduction_run(reduction)->pinned |= it->holder == TRACE_HOLDER_PINNED_QUERY;
    reduction_note_damage(reduction, recording);
}
