/* The time split says how long each cause has lasted so far. At each call and each command, this file takes
 * what has been added since, as parts of the open gap. The parts count only once a command ends the gap. */
#include "report/scan/card_group.h"
#include "report/scan/launch_calls.h"
#include "report/scan/site_sums.h"

#define PARTS_MAX 1024
/* By the device's clock, a command may end this long after the wait for it has returned. */
#define CLOCK_SKEW_NS 20000

struct open_part {
    struct site_share share;
    struct site_share owner; /* If it is set, the part is a short step to or from this allocation or build. */
    int64_t end_ns;
    uint64_t idle_ns, asleep_ns;
    uint64_t long_parts, inner_calls;
};

struct noted_gap {
    int64_t start_ns;
    uint64_t duration_ns;
    struct gap_part part;
};

/* Most launches of a fast loop have no span of their own, and only a short gap before them. All such gaps
 * have the same two sites, so they are added up here, and charged together. */
struct plain_launches {
    struct site_share append; /* It is set while the latest command and the latest call are such a launch. */
    uint64_t count, time_ns, gaps;
    uint64_t outside_gaps, outside_ns, launching_gaps, launching_ns;
};

struct idle_scan {
    struct plain_launches plain;
    struct site_table *table;
    GHashTable *places; /* It maps the id of a stack to its struct place_key. */
    bool has_calls;
    uint16_t append_function, copy_function;

    struct host_call latest[IDLE_CAUSE_COUNT], last; /* These end last, of each cause and of all. */
    struct launch_calls launch_calls;

    uint64_t taken_ns[IDLE_CAUSE_COUNT]; /* The parts have this much of the time split's totals. */
    struct open_part *parts;
    unsigned part_count, part_capacity;
    uint64_t gap_count;
    struct site_share wait; /* If it is set, the GPU ran dry during this wait. */
    uint64_t kernels;       /* This many have run since the last such wait. */

    /* The rest describes the command that ends last. */
    int64_t busy_until_ns, submit_ns;
    struct site_share small_copy;
    struct site_share transfer; /* This one has the copying time, up to `transfer_until_ns`. */
    int64_t transfer_until_ns;

    struct gap_part latest_gap;
    struct noted_gap longest[LONGEST_GAPS_MAX];
    unsigned shortest; /* It is the index of the shortest of those. */
};

void idle_sites_init(struct process_scan *process) {
    if (!process->wanted || !process->card_group->site_symboliser)
        return;
    process->idle = g_new0(struct idle_scan, 1);
    process->idle->table = site_table_new();
    process->idle->busy_until_ns = process->idle->transfer_until_ns = INT64_MIN;
}

void idle_sites_clear(struct process_scan *process) {
    struct idle_scan *scan = process->idle;
    if (!scan)
        return;
    site_table_free(scan->table);
    g_clear_pointer(&scan->places, g_hash_table_unref);
    g_free(scan->parts);
    launch_calls_clear(&scan->launch_calls);
    g_clear_pointer(&process->idle, g_free);
}

static inline struct site_share share_of(struct idle_scan *scan, const struct host_call *call,
                                         enum idle_cause cause, unsigned traits) {
    traits |= call->site.flags & TRACE_SPAN_REPEATED ? SITE_REPEATED : 0;
    struct site_ids site = {call->site.stack, 0, call->site.function, (uint8_t)cause, (uint8_t)traits};
    return (struct site_share){site_table_find(scan->table, site),
                               (float)call->site.skipped / TRACE_SITE_WINDOW};
}

static int compare_parts(const void *left, const void *right) {
    const struct open_part *a = left, *b = right;
    uintptr_t a_key = (uintptr_t)a->share.sums + (a->long_parts > 0),
              b_key = (uintptr_t)b->share.sums + (b->long_parts > 0);
    return (a_key > b_key) - (a_key < b_key);
}

/* A gap may hold any number of calls, so parts that are alike are joined before they take much memory. */
static void join_parts(struct idle_scan *scan) {
    struct open_part *parts = scan->parts, *kept = parts;
    qsort(parts, scan->part_count, sizeof *parts, compare_parts);
    for (const struct open_part *part = parts + 1; part < parts + scan->part_count; part++) {
        if (compare_parts(kept, part) != 0) {
            *++kept = *part;
            continue;
        }
        kept->idle_ns += part->idle_ns;
        kept->asleep_ns += part->asleep_ns;
        kept->long_parts += part->long_parts;
        kept->inner_calls += part->inner_calls;
    }
    scan->part_count = (unsigned)(kept + 1 - parts);
}

static __attribute__((noinline)) void make_room(struct idle_scan *scan) {
    if (scan->part_count >= PARTS_MAX)
        join_parts(scan);
    if (2 * scan->part_count >= scan->part_capacity) {
        scan->part_capacity = MAX(16, 2 * scan->part_capacity);
        scan->parts = g_renew(struct open_part, scan->parts, scan->part_capacity);
    }
}

static inline struct open_part *add_part(struct idle_scan *scan, struct site_share share, uint64_t idle_ns) {
    if (scan->part_count == scan->part_capacity)
        make_room(scan);
    struct open_part *part = &scan->parts[scan->part_count++];
    *part = (struct open_part){share, .idle_ns = idle_ns};
    return part;
}

static bool is_avoidable(const struct host_call *call) {
    return call->is_known && (call->cause == IDLE_ALLOCATING || call->site.flags & TRACE_SPAN_REPEATED);
}

/* Host code needs the stacks of both its calls. Where chance gave only one, it joins the parts without any.
 */
static inline void add_host_code(struct idle_scan *scan, const struct host_call *next, uint64_t idle_ns) {
    const bool knows_last = !(next->site.flags & TRACE_SPAN_AFTER_UNSEEN);
    const struct host_call *last = &scan->last;
    struct site_ids site = {knows_last ? last->site.stack : 0, next->site.stack,
                            knows_last ? last->site.function : scan->append_function, IDLE_OUTSIDE};
    if (!site.stack && next->site.skipped)
        site.until_stack = 0;
    if (!next->site.stack && idle_ns < SITE_SAMPLE_MAX_NS)
        site.stack = 0;
    struct site_share share = {site_table_find(scan->table, site),
                               next->site.skipped * (1.0f / (TRACE_SITE_WINDOW - 1))};
    struct open_part *part = add_part(scan, share, idle_ns);
    part->end_ns = next->start_ns;
    part->long_parts = idle_ns >= SITE_HOST_CODE_NS && !(next->site.flags & TRACE_SPAN_AFTER_PREEMPTION);
    if (next->site.asleep_percent &&
        (!(next->site.flags & TRACE_SPAN_AFTER_TIMER) || idle_ns >= TRACE_CHOSEN_SLEEP_MAX_NS))
        part->asleep_ns = count_from((double)idle_ns * next->site.asleep_percent / 100);
    const struct host_call *owner = is_avoidable(next) || !knows_last ? next : last;
    if (is_avoidable(owner))
        part->owner = share_of(scan, owner, owner->cause, 0);
}

static inline uint64_t take_ns(struct process_scan *process, enum idle_cause cause) {
    enum time_cause time_cause = time_cause_of_idle[cause];
    uint64_t total_ns = process->split.spent_ns[time_cause] + process->split.gap_ns[time_cause];
    uint64_t added_ns = total_ns - process->idle->taken_ns[cause];
    process->idle->taken_ns[cause] = total_ns;
    return added_ns;
}

static inline void take_part(struct process_scan *process, enum idle_cause cause,
                             const struct host_call *call) {
    uint64_t idle_ns = take_ns(process, cause);
    if (idle_ns)
        add_part(process->idle, share_of(process->idle, call, cause, 0), idle_ns);
}

/* Takes the parts up to the start of `next`. Time in which a launch was under way goes to `launch`. */
static inline void take_parts(struct process_scan *process, const struct host_call *next,
                              const struct host_call *launch) {
    struct idle_scan *scan = process->idle;
    if (next->start_ns > scan->busy_until_ns || next == launch) {
        take_part(process, IDLE_COMPILING, &scan->latest[IDLE_COMPILING]);
        take_part(process, IDLE_ALLOCATING, &scan->latest[IDLE_ALLOCATING]);
        take_part(process, IDLE_LAUNCHING, launch);
        take_part(process, IDLE_WAITING, &scan->latest[IDLE_WAITING]);
        take_part(process, IDLE_PROFILER, &scan->latest[IDLE_PROFILER]);
        take_part(process, IDLE_MPI, &scan->latest[IDLE_MPI]);
        uint64_t outside_ns = take_ns(process, IDLE_OUTSIDE);
        if (outside_ns)
            add_host_code(scan, next, outside_ns);
    }
    const struct host_call *wait = &scan->latest[IDLE_WAITING];
    if (!scan->wait.sums && wait->is_known && wait->end_ns <= next->start_ns &&
        wait->end_ns >= scan->submit_ns && wait->end_ns + CLOCK_SKEW_NS >= scan->busy_until_ns)
        scan->wait = share_of(scan, wait, IDLE_WAITING, 0);
}

static void charge_plain_launches(struct idle_scan *scan) {
    const struct plain_launches *plain = &scan->plain;
    if (plain->count) {
        scan->last.start_ns = scan->last.end_ns = scan->submit_ns;
        site_share_add(plain->append, SITE_CALLS, plain->count);
        site_share_add(plain->append, SITE_CALL_NS, plain->time_ns);
        site_share_add(plain->append, SITE_GAPS, plain->launching_gaps);
        site_share_add(plain->append, SITE_IDLE_NS, plain->launching_ns);
        site_share_add(plain->append, SITE_CAUSED_GAPS, plain->gaps);
        site_share_add(plain->append, SITE_CAUSED_NS, plain->outside_ns + plain->launching_ns);
    }
    if (plain->outside_gaps) {
        struct site_share outside = {
            site_table_find(scan->table, (struct site_ids){0, 0, scan->append_function, IDLE_OUTSIDE})};
        site_share_add(outside, SITE_GAPS, plain->outside_gaps);
        site_share_add(outside, SITE_IDLE_NS, plain->outside_ns);
    }
    scan->plain = (struct plain_launches){0};
}

__attribute__((flatten)) void idle_sites_note_call(struct process_scan *process,
                                                   const struct interval *span) {
    charge_plain_launches(process->idle);
    enum idle_cause cause = 0;
    while (cause < IDLE_CAUSE_COUNT && INTERVAL_CAUSE + time_cause_of_idle[cause] != span->kind)
        cause++;
    if (cause == IDLE_CAUSE_COUNT || cause == IDLE_PROFILER)
        return;
    struct idle_scan *scan = process->idle;
    const struct host_call call = {span->start_ns, span->end_ns, span->site, (uint8_t)cause, true};
    scan->has_calls = true;
    if (process->split.started)
        take_parts(process, &call, &scan->latest[IDLE_LAUNCHING]);
    if (!scan->latest[cause].is_known || call.end_ns >= scan->latest[cause].end_ns)
        scan->latest[cause] = call;
    if (!scan->last.is_known || call.end_ns >= scan->last.end_ns)
        scan->last = call;
    if (cause == IDLE_LAUNCHING) {
        launch_calls_add(&scan->launch_calls, &call);
        return;
    }
    struct site_share share = share_of(scan, &call, cause, 0);
    site_share_add(share, SITE_CALLS, 1);
    site_share_add(share, SITE_CALL_NS, (uint64_t)(call.end_ns - call.start_ns));
    if (cause == IDLE_ALLOCATING && process->split.started)
        add_part(scan, share, 0)->inner_calls = 1;
}

/* An import may have only commands. */
static bool knows_host(const struct process_scan *process) {
    return process->idle->has_calls || process->file->process.origin == TRACE_ORIGIN_RECORDED;
}

static __attribute__((noinline)) struct long_gap_row row_of_gap(struct process_scan *process,
                                                                const struct noted_gap *gap) {
    const struct trace_process *record = &process->file->process;
    return (struct long_gap_row){~gap->duration_ns,
                                 process->card_group->origin_ns + (uint64_t)gap->start_ns,
                                 record->host,
                                 record->pid,
                                 record->rank,
                                 knows_host(process) ? idle_sites_describe(process, gap->part.site)
                                                     : (struct idle_site_key){TRACE_UNKNOWN},
                                 gap->part.idle_ns,
                                 gap->part.is_asleep ? gap->part.idle_ns : 0};
}

static void note_long_gap(struct process_scan *process, int64_t start_ns, uint64_t duration_ns) {
    struct idle_scan *scan = process->idle;
    const struct card_group *card_group = process->card_group;
    if (card_group->on_gap && duration_ns >= GAP_LISTED_NS) {
        struct long_gap_row row =
            row_of_gap(process, &(struct noted_gap){start_ns, duration_ns, scan->latest_gap});
        struct long_gap gap = long_gap_from(&row, card_group->origin_ns);
        card_group->on_gap(card_group->gap_context, &gap);
    }
    if (duration_ns <= scan->longest[scan->shortest].duration_ns)
        return;
    scan->longest[scan->shortest] = (struct noted_gap){start_ns, duration_ns, scan->latest_gap};
    for (unsigned i = 0; i < LONGEST_GAPS_MAX; i++)
        if (scan->longest[i].duration_ns < scan->longest[scan->shortest].duration_ns)
            scan->shortest = i;
}

/* Returns the call without which there would be no gap before the command that `next` submitted. */
static struct site_share culprit_of(const struct idle_scan *scan, struct site_share next) {
    return scan->small_copy.sums ? scan->small_copy : scan->wait.sums ? scan->wait : next;
}

/* Host code that follows the submission did not hold the command up. A pageable copy is staged before it
 * starts, so the time of launching it is its own. */
static void close_gap(struct process_scan *process, const struct interval *command, struct site_share next) {
    struct idle_scan *scan = process->idle;
    const struct open_part *parts = scan->parts, *end = parts + scan->part_count;
    uint64_t gap_ns = 0, profiler_ns = 0, asleep_ns = 0, caused_ns = 0;
    for (const struct open_part *part = parts; part < end; part++) {
        gap_ns += part->idle_ns;
        profiler_ns += part->share.sums->site.cause == IDLE_PROFILER ? part->idle_ns : 0;
        asleep_ns += part->end_ns <= command->submit_ns ? part->asleep_ns : 0;
    }
    const bool is_asleep = asleep_ns > (gap_ns - profiler_ns) / 2;
    scan->gap_count++;
    for (const struct open_part *part = parts; part < end; part++) {
        struct site_sums *sums = part->share.sums;
        const enum idle_cause cause = sums->site.cause;
        if (part->inner_calls)
            site_share_add(part->share, SITE_INNER_CALLS, part->inner_calls);
        if (!part->idle_ns)
            continue;
        site_share_add(part->share, SITE_GAPS, sums->latest_gap != scan->gap_count);
        site_share_add(part->share, SITE_IDLE_NS, part->idle_ns);
        sums->latest_gap = scan->gap_count;
        const bool was_asleep =
            is_asleep || (part->asleep_ns > part->idle_ns / 2 && part->end_ns <= command->submit_ns);
        if (part->idle_ns > scan->latest_gap.idle_ns)
            scan->latest_gap = (struct gap_part){sums->site, part->idle_ns, was_asleep};
        if (cause != IDLE_OUTSIDE && cause != IDLE_LAUNCHING && cause != IDLE_WAITING)
            continue;
        if (was_asleep) {
            site_share_add(part->share, SITE_ASLEEP_NS, part->idle_ns);
        } else if (part->long_parts && part->end_ns <= command->submit_ns) {
            site_share_add(part->share, SITE_LONG_GAPS, part->long_parts);
            site_share_add(part->share, SITE_LONG_NS, part->idle_ns);
        } else if (part->owner.sums || (cause == IDLE_LAUNCHING && next.sums->site.traits & SITE_PAGEABLE)) {
            site_share_add(part->owner.sums ? part->owner : next, SITE_CAUSED_NS, part->idle_ns);
        } else {
            caused_ns += part->idle_ns;
        }
    }
    struct site_share culprit = culprit_of(scan, next);
    if (caused_ns && !(culprit.sums->site.traits & SITE_PAGEABLE)) {
        site_share_add(culprit, SITE_CAUSED_GAPS, 1);
        site_share_add(culprit, SITE_CAUSED_NS, caused_ns);
        site_share_add(culprit, SITE_KERNELS, culprit.sums == scan->wait.sums ? scan->kernels : 0);
    }
    if (gap_ns && scan->wait.sums)
        scan->kernels = 0;
    note_long_gap(process, scan->busy_until_ns, gap_ns);
    scan->part_count = 0;
}

static void take_copying(struct process_scan *process) {
    uint64_t copying_ns = take_ns(process, IDLE_COPYING);
    if (copying_ns && process->idle->transfer.sums) {
        site_share_add(process->idle->transfer, SITE_GAPS, 1);
        site_share_add(process->idle->transfer, SITE_IDLE_NS, copying_ns);
    }
}

static unsigned traits_of(const struct interval *command) {
    const struct recorded_shape *shape = ((const struct launch_bucket *)command->subject)->key.shape;
    if (!shape || shape->record.command != TRACE_COMMAND_COPY)
        return 0;
    return command->is_small ? SITE_SMALL : shape->pageable ? SITE_PAGEABLE : 0;
}

__attribute__((noinline, flatten)) static void note_any_command(struct process_scan *process,
                                                                const struct interval *command) {
    struct idle_scan *scan = process->idle;
    charge_plain_launches(scan);
    const struct launch_bucket *bucket = command->subject;
    uint16_t *function = bucket->key.kernel ? &scan->append_function : &scan->copy_function;
    const struct host_call *append,
        *found = launch_calls_find(&scan->launch_calls, process->file, command->submit_ns, bucket->key.kernel,
                                   &append);
    struct host_call call = {
        command->submit_ns, command->submit_ns, {.function = *function}, IDLE_LAUNCHING, true};
    call.site = found ? found->site : call.site;
    call.site.stack = call.site.stack ? call.site.stack : bucket->key.stack;
    *function = call.site.function;
    struct site_share share =
        share_of(scan, append != found ? append : &call, bucket->key.kernel ? IDLE_LAUNCHING : IDLE_COPYING,
                 traits_of(command));

    scan->latest_gap.idle_ns = 0;
    if (command->start_ns > scan->busy_until_ns && scan->busy_until_ns != INT64_MIN)
        take_parts(process, &call, &call);
    if (scan->part_count)
        close_gap(process, command, share);
    scan->wait.sums = NULL;
    if (!found && (!scan->last.is_known || call.end_ns > scan->last.end_ns))
        scan->last = call;
    if (command->kind == INTERVAL_COMMAND) {
        site_share_add(share, SITE_CALLS, 1);
        site_share_add(share, SITE_CALL_NS, (uint64_t)(command->end_ns - command->start_ns));
    }
    scan->kernels += bucket->key.kernel != NULL;
    if (!bucket->key.kernel && command->end_ns > scan->transfer_until_ns) {
        take_copying(process);
        scan->transfer = share;
        scan->transfer_until_ns = command->end_ns;
    }
    if (command->end_ns >= scan->busy_until_ns) {
        scan->busy_until_ns = command->end_ns;
        scan->submit_ns = command->submit_ns;
        scan->small_copy = share.sums->site.traits & SITE_SMALL ? share : (struct site_share){0};
        if (bucket->key.kernel && !call.site.stack && process->split.host_until_ns < command->submit_ns &&
            scan->last.end_ns == command->submit_ns && !scan->last.site.stack &&
            scan->last.site.function == scan->append_function)
            scan->plain.append = share;
    }
}

void idle_sites_note_command(struct process_scan *process, const struct interval *command) {
    struct idle_scan *scan = process->idle;
    struct plain_launches *plain = &scan->plain;
    const struct launch_bucket *bucket = command->subject;
    int64_t gap_ns = command->start_ns - (plain->append.sums ? scan->busy_until_ns : command->start_ns);
    if (!plain->append.sums || !bucket->key.kernel || bucket->key.stack ||
        command->kind != INTERVAL_COMMAND || command->submit_ns < scan->submit_ns ||
        command->end_ns < scan->busy_until_ns || gap_ns >= SITE_HOST_CODE_NS ||
        gap_ns > (int64_t)scan->longest[scan->shortest].duration_ns) {
        note_any_command(process, command);
        return;
    }
    uint64_t outside_ns = take_ns(process, IDLE_OUTSIDE), launching_ns = take_ns(process, IDLE_LAUNCHING);
    plain->count++;
    plain->time_ns += (uint64_t)(command->end_ns - command->start_ns);
    plain->gaps += outside_ns + launching_ns > 0;
    plain->outside_gaps += outside_ns > 0;
    plain->outside_ns += outside_ns;
    plain->launching_gaps += launching_ns > 0;
    plain->launching_ns += launching_ns;
    scan->latest_gap.idle_ns = 0;
    scan->kernels++;
    scan->busy_until_ns = command->end_ns;
    scan->submit_ns = command->submit_ns;
}

struct gap_part idle_sites_latest_gap(const struct process_scan *process) {
    return process->idle->latest_gap;
}

static struct place_key place_of(struct process_scan *process, uint32_t stack) {
    struct idle_scan *scan = process->idle;
    if (!stack)
        return (struct place_key){0};
    if (!scan->places)
        scan->places = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    struct place_key *key = g_hash_table_lookup(scan->places, GUINT_TO_POINTER(stack));
    if (!key) {
        struct place place = symboliser_place(process->card_group->site_symboliser, process->file, stack);
        key = g_memdup2(&(struct place_key){place.file, place.line, place.function}, sizeof *key);
        g_hash_table_insert(scan->places, GUINT_TO_POINTER(stack), key);
    }
    return *key;
}

struct idle_site_key idle_sites_describe(struct process_scan *process, struct site_ids site) {
    const struct trace_function *function = recorded_file_find(process->file->functions, site.function);
    return (struct idle_site_key){
        site.cause, function ? traces_intern(process->file->traces, function->name) : NULL,
        place_of(process, site.stack), place_of(process, site.until_stack), site.traits};
}

void idle_sites_fold(struct process_scan *process) {
    struct idle_scan *scan = process->idle;
    struct reduction *reduction = process->card_group->reduction;
    if (!scan || !usage_knows_gaps(&process->usage) || process->card_group->on_gap)
        return;
    for (const struct noted_gap *gap = scan->longest; gap < scan->longest + LONGEST_GAPS_MAX; gap++) {
        if (!gap->duration_ns)
            continue;
        struct long_gap_row row = row_of_gap(process, gap);
        reduction_add(reduction, TABLE_LONG_GAPS, &row);
    }
    charge_plain_launches(scan);
    take_copying(process);
    const GPtrArray *sites = site_table_finish(scan->table, process->usage.idle_ns, scan->append_function);
    EACH (const struct site_sums, sums, sites) {
        const uint64_t *of = sums->of;
        if (!(of[SITE_IDLE_NS] || of[SITE_CALLS] || of[SITE_CAUSED_NS]) ||
            (!knows_host(process) && sums->site.cause != IDLE_COPYING))
            continue;
        struct idle_site_row row = {idle_sites_describe(process, sums->site)};
        memcpy(row.sums, of, sizeof row.sums);
        reduction_add(reduction, TABLE_IDLE_SITES, &row);
    }
}
