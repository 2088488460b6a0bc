#include "report/import/processes.h"

#include "report/common/units.h"

#include <math.h>

/* A time since 1970 is later than this, which is in 2001. */
#define EPOCH_MIN_NS INT64_C(1000000000000000000)
#define START_MAX_NS (IMPORT_TIME_MAX_NS / 2)

bool process_has(const struct import_process *process, enum table_kind kind) {
    PROCESS_EACH_SOURCE(process, source)
    if (source_used_part(source, kind))
        return true;
    return false;
}

static bool differ(uint64_t a, uint64_t b) {
    return a != b && a != TRACE_UNKNOWN && b != TRACE_UNKNOWN;
}

/* A process prints each of these once, but it may have any number of tables of counters. */
static bool is_once_per_process(enum table_kind kind) {
    return table_has_events(kind) || kind == TABLE_TIMING || kind == TABLE_SUBMISSION || kind == TABLE_API;
}

static bool has_only_samples(const struct import_source *source) {
    for (enum table_kind kind = 0; kind < TABLE_STREAM; kind++)
        if (source_part(source, kind))
            return false;
    return !source->start_ns;
}

static const struct import_source *copy_in(const struct import_process *process,
                                           const struct import_source *source, enum table_kind kind) {
    PROCESS_EACH_SOURCE(process, other)
    if (other->path != source->path && source_part(other, kind) && !other->parts[kind]->copy &&
        other->parts[kind]->fingerprint == source->parts[kind]->fingerprint)
        return other;
    return NULL;
}

static uint64_t timeline_rows(const struct import_process *process) {
    uint64_t rows[2] = {0};
    PROCESS_EACH_SOURCE(process, source) {
        rows[0] +=
            source_used_part(source, TABLE_JSON_TIMELINE) ? source->parts[TABLE_JSON_TIMELINE]->rows : 0;
        rows[1] += source_used_part(source, TABLE_TIMELINE) ? source->parts[TABLE_TIMELINE]->rows : 0;
    }
    return rows[0] ? rows[0] : rows[1];
}

/* Returns the number of commands that a source's totals count, or 0. */
static double counted_commands(const struct import_source *source) {
    const struct import_part *timing = source_part(source, TABLE_TIMING);
    const struct import_part *part = timing ? timing : source_part(source, TABLE_SUBMISSION);
    return part ? part->calls : 0;
}

enum kinship {
    KINSHIP_NONE,
    KINSHIP_POSSIBLE,
    KINSHIP_SAME_COUNT, /* The source counts as many commands as the process's timeline has. */
    KINSHIP_SURE,
};

static enum kinship kinship_of(const struct import_process *process, const struct import_source *source) {
    const struct process_identity *a = &process->identity, *b = &source->identity;
    bool has_rank = a->rank != TRACE_UNKNOWN && a->rank == b->rank;
    /* Older versions of unitrace name a file of samples by the pid of the launcher. */
    if (differ(a->rank, b->rank) || (differ(a->pid, b->pid) && !has_only_samples(source)) ||
        (!has_rank && a->host && b->host && a->host != b->host))
        return KINSHIP_NONE;
    bool has_pid = a->pid != TRACE_UNKNOWN && a->pid == b->pid, has_copy = false, has_rival = false;
    PROCESS_EACH_SOURCE(process, other) {
        if (other->path == source->path && (source->previous_run || other->previous_run) &&
            other->identity.rank == b->rank)
            return KINSHIP_NONE;
        has_rival |= differ(other->wall_ns ? other->wall_ns : TRACE_UNKNOWN,
                            source->wall_ns ? source->wall_ns : TRACE_UNKNOWN) &&
                     counted_commands(other) && counted_commands(source);
    }
    for (enum table_kind kind = 0; kind < TABLE_KIND_COUNT; kind++) {
        if (!source_part(source, kind) || !process_has(process, kind))
            continue;
        bool is_copy = copy_in(process, source, kind);
        has_copy |= is_copy && kind != TABLE_PROPERTIES;
        /* A process's devices are sources of their own in JSON, and PyTorch writes a file for each cycle. */
        has_rival |= !is_copy && is_once_per_process(kind) && !(table_is_json(kind) && (has_pid || has_rank));
    }
    if (has_rival)
        return KINSHIP_NONE;
    if (has_pid || has_copy || (source->wall_ns && source->wall_ns == process->wall_ns))
        return KINSHIP_SURE;
    double commands = counted_commands(source);
    return commands && commands == (double)timeline_rows(process) ? KINSHIP_SAME_COUNT : KINSHIP_POSSIBLE;
}

static void join(struct import_process *process, struct import_source *source) {
    struct process_identity *identity = &process->identity;
    for (enum table_kind kind = 0; kind < TABLE_KIND_COUNT; kind++)
        if (source_part(source, kind))
            source->parts[kind]->copy = copy_in(process, source, kind);
    identity->rank = MIN(identity->rank, source->identity.rank);
    identity->pid = identity->pid == TRACE_UNKNOWN ? source->identity.pid : identity->pid;
    identity->host = identity->host ? identity->host : source->identity.host;
    process->world_size = MIN(process->world_size, source->world_size);
    process->wall_ns = MAX(process->wall_ns, source->wall_ns);
    source->process = process;
    struct import_source **end = &process->sources;
    while (*end)
        end = &(*end)->next_of_process;
    *end = source;
}

/* Returns the list of a key, which is made if there is none. */
static GPtrArray *list_for(GHashTable *lists, uint64_t key) {
    GPtrArray *list = g_hash_table_lookup(lists, GSIZE_TO_POINTER(key));
    if (!list)
        g_hash_table_insert(lists, GSIZE_TO_POINTER(key), list = g_ptr_array_new());
    return list;
}

static void place_source(GPtrArray *processes, GHashTable *by_rank, struct import_source *source) {
    uint64_t rank = source->identity.rank;
    GPtrArray *candidates = rank == TRACE_UNKNOWN ? processes : list_for(by_rank, rank);
    struct import_process *best = NULL;
    enum kinship best_kinship = KINSHIP_NONE;
    for (unsigned i = 0; i < candidates->len && best_kinship != KINSHIP_SURE; i++) {
        enum kinship kinship = kinship_of(candidates->pdata[i], source);
        best = kinship > best_kinship ? candidates->pdata[i] : best;
        best_kinship = MAX(best_kinship, kinship);
    }
    if (!best) {
        best = g_new(struct import_process, 1);
        *best = (struct import_process){source->identity, TRACE_UNKNOWN};
        g_ptr_array_add(processes, best);
        if (candidates != processes)
            g_ptr_array_add(candidates, best);
    }
    join(best, source);
}

/* The sources that say most about their process come first, so that the others find it. */
static unsigned turn_of(const struct import_source *source) {
    return 4 * (source->identity.rank == TRACE_UNKNOWN) + 2 * has_only_samples(source) +
           (source->identity.pid == TRACE_UNKNOWN);
}

static void leave_out(const struct import_process *process, enum table_kind kind, enum table_kind better) {
    bool has_better = kind != better && process_has(process, better);
    PROCESS_EACH_SOURCE(process, source)
    if (has_better && source_used_part(source, kind))
        source->parts[kind]->better = table_kind_name(better);
}

/* Ranks without labels print all their timelines first, and then all their totals. Those totals look like
 * later runs, but count launches that the first run's timeline has. */
static void leave_out_covered_runs(const struct import_store *store) {
    g_autoptr(GHashTable) surpluses = g_hash_table_new(NULL, NULL);
    for (unsigned i = 0; i < store->sources->len; i++) {
        struct import_source *source = store->sources->pdata[i];
        const struct import_part *timeline = source_part(source, TABLE_TIMELINE);
        double surplus = (double)GPOINTER_TO_SIZE(g_hash_table_lookup(surpluses, source->previous_run));
        for (enum table_kind kind = TABLE_TIMING; kind <= TABLE_SUBMISSION && surplus > 0; kind++)
            if (source_part(source, kind))
                source->parts[kind]->better = table_kind_name(TABLE_TIMELINE);
        surplus += (timeline ? (double)timeline->rows : 0) - counted_commands(source);
        if (surplus > 0)
            g_hash_table_insert(surpluses, source, GSIZE_TO_POINTER((size_t)surplus));
    }
}

static void note_short_timeline(struct import_store *store, const struct import_process *process) {
    uint64_t rows = timeline_rows(process);
    PROCESS_EACH_SOURCE(process, source) {
        const struct import_part *timing = source_used_part(source, TABLE_TIMING);
        if (!rows || !timing || timing->calls <= (double)rows || source->previous_run)
            continue;
        g_autofree char *note = g_strdup_printf("The imported timeline has %s commands, but the totals "
                                                "beside it count %s. The figures are the timeline's.",
                                                format_count(rows).text,
                                                format_count((uint64_t)fmin(timing->calls, 0x1p62)).text);
        source_add_note(source, store_text(store, note));
    }
}

/* Single launches are worth more than their totals, and timestamps more than a query's GpuTime. */
static void choose_parts(struct import_process *process) {
    static const enum table_kind best_first[] = {TABLE_JSON_TIMELINE, TABLE_TIMELINE,   TABLE_INTERVALS,
                                                 TABLE_TIMING,        TABLE_SUBMISSION, TABLE_QUERY,
                                                 TABLE_AGGREGATED};
    size_t best = 0;
    while (best + 1 < G_N_ELEMENTS(best_first) && !process_has(process, best_first[best]))
        best++;
    process->launch_source = best_first[best];
    PROCESS_EACH_SOURCE(process, source)
    if (best_first[best] >= TABLE_QUERY && counted_commands(source))
        process->launch_source = TABLE_TIMELINE; /* It is that of an earlier run. */
    for (size_t i = best + 1;
         i < G_N_ELEMENTS(best_first) && best_first[i] != TABLE_QUERY && best_first[i] != TABLE_AGGREGATED;
         i++)
        leave_out(process, best_first[i], best_first[best]);
    leave_out(process, TABLE_AGGREGATED, TABLE_QUERY);
    leave_out(process, TABLE_RAW_STREAM, TABLE_STREAM);
    leave_out(process, TABLE_STALL_SHARES, TABLE_STALLS);
    if (process->launch_source == TABLE_TIMELINE)
        leave_out(process, TABLE_JSON_CALLS, TABLE_CALL_LOG);
    leave_out(process, TABLE_CALL_LOG, TABLE_JSON_CALLS);
}

/* Returns the earliest time on the clock of JSON files or of logs, or INT64_MAX. */
static int64_t earliest_ns(const struct import_process *process, bool is_json) {
    int64_t first_ns = INT64_MAX;
    PROCESS_EACH_SOURCE(process, source) {
        if (is_json && source->start_ns)
            first_ns = MIN(first_ns, source->start_ns);
        for (enum table_kind kind = 0; table_has_events(kind); kind++)
            if (table_is_json(kind) == is_json && source_used_part(source, kind))
                first_ns = MIN(first_ns, source->parts[kind]->first_ns + source->base_ns);
    }
    return first_ns;
}

int64_t process_shift_ns(const struct import_process *process, const struct import_source *source,
                         enum table_kind kind) {
    return table_is_json(kind) ? process->json_shift_ns + source->base_ns : process->log_shift_ns;
}

/* JSON has times since 1970, which all processes share. A log has the uptime of a node that it does not name,
 * so its processes are taken to start together, except that a later run follows the one before it. */
static void place_in_time(struct import_process *process, int64_t json_origin_ns) {
    const struct import_source *first = process->sources;
    const struct import_process *previous = first->previous_run ? first->previous_run->process : NULL;
    int64_t json_ns = earliest_ns(process, true), log_ns = earliest_ns(process, false),
            commands_ns = INT64_MAX;
    process->start_ns = json_ns != INT64_MAX ? 1 + json_ns - json_origin_ns
                        : previous           ? MAX(previous->end_ns, 1)
                                             : 1;
    process->start_ns = MIN(process->start_ns, START_MAX_NS);
    process->epoch_ns = json_origin_ns >= EPOCH_MIN_NS && json_origin_ns != INT64_MAX ? json_origin_ns : 0;
    process->json_shift_ns = json_ns == INT64_MAX ? 0 : process->start_ns - json_ns;
    process->log_shift_ns = log_ns == INT64_MAX ? 0 : process->start_ns - log_ns;
    process->end_ns = process->start_ns + (int64_t)process->wall_ns;
    process->device_origin_ns = NAN;
    PROCESS_EACH_SOURCE(process, source) {
        for (enum table_kind kind = 0; kind < TABLE_KIND_COUNT; kind++) {
            const struct import_part *part = source_used_part(source, kind);
            if (part)
                process->device_origin_ns = fmin(process->device_origin_ns, part->device_origin_ns);
            if (!part || !table_has_events(kind))
                continue;
            int64_t shift_ns = process_shift_ns(process, source, kind);
            process->end_ns =
                process->wall_ns ? process->end_ns : MAX(process->end_ns, part->last_ns + shift_ns);
            commands_ns =
                kind == process->launch_source ? MIN(commands_ns, part->first_ns + shift_ns) : commands_ns;
        }
    }
    process->device_start_ns = commands_ns == INT64_MAX ? process->start_ns : commands_ns;
}

GPtrArray *processes_form(struct import_store *store) {
    GPtrArray *processes = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) by_rank =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    for (unsigned turn = 0; turn < 8; turn++) {
        for (unsigned i = 0; i < store->sources->len; i++) {
            struct import_source *source = store->sources->pdata[i];
            if (turn_of(source) == turn && (source_has_rows(source) || source->start_ns))
                place_source(processes, by_rank, source);
        }
    }
    leave_out_covered_runs(store);
    int64_t json_origin_ns = INT64_MAX;
    for (unsigned i = 0; i < processes->len; i++) {
        note_short_timeline(store, processes->pdata[i]);
        choose_parts(processes->pdata[i]);
        json_origin_ns = MIN(json_origin_ns, earliest_ns(processes->pdata[i], true));
    }
    for (unsigned i = 0; i < processes->len; i++)
        place_in_time(processes->pdata[i], json_origin_ns);
    return processes;
}
