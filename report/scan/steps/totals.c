/* Tells the warm-up from the steady state, and reduces the steady steps to a histogram and the slowest. */
#include "report/scan/steps/steps.h"

#include "tracer/format/file.h"

/* The warm-up is looked for among the first steps only. */
#define HELD_STEPS_MAX 128
#define HELD_PARTS_MAX 200000

/* Each step of the warm-up is this much slower than the median, and its last is than the steps that follow.
 */
#define WARM_UP_FACTOR 1.25
#define WARM_UP_DEVIATIONS 4
#define FOLLOWING_STEPS 5

/* Of more kernels than this, only those that take one part in as many of the steps' time get a row. */
#define LISTED_KERNELS_MAX 4096

static inline uint64_t duration_ns(const struct step_record *record) {
    return (uint64_t)(record->end.time_ns - record->start.time_ns);
}

/* An edge inside a gap does not know yet that a command has been submitted, so a cause can seem to shrink. */
static inline uint64_t spent_ns(const struct step_record *record, enum time_cause cause) {
    return record->end.spent_ns[cause] - MIN(record->start.spent_ns[cause], record->end.spent_ns[cause]);
}

static inline void add_idle(uint64_t idle_ns[IDLE_CAUSE_COUNT], const struct step_record *record) {
    for (enum idle_cause cause = 0; cause < IDLE_CAUSE_COUNT; cause++)
        idle_ns[cause] += cause == IDLE_BETWEEN_PROCESSES ? 0 : spent_ns(record, time_cause_of_idle[cause]);
}

static uint64_t count_launches(const struct step_record *record, uint64_t *kernel_ns) {
    uint64_t launches = 0;
    for (uint32_t i = 0; i < record->part_count; i++) {
        launches += record->parts[i].launches;
        *kernel_ns += record->parts[i].time_ns;
    }
    return launches;
}

static void copy_record(struct step_record *into, const struct step_record *from) {
    g_free(into->parts);
    *into = *from;
    into->parts = g_memdup2(from->parts, from->part_count * sizeof *from->parts);
    into->part_capacity = from->part_count;
}

static bool knows_idle(const struct process_scan *process) {
    return !process->file->lists[TRACE_TAG_unmeasured];
}

/* An import knows the causes only if it has spans of the host's threads. */
static bool knows_causes(const struct process_scan *process) {
    return knows_idle(process) &&
           (process->file->process.origin == TRACE_ORIGIN_RECORDED || process->host_threads);
}

static void report_step(const struct step_scan *scan, const struct step_record *record, bool is_partial) {
    const struct process_scan *process = scan->process;
    const struct recorded_file *file = process->file;
    struct step step = {file->index,
                        file->process.pid,
                        file->process.rank,
                        record->index,
                        record->start.time_ns,
                        duration_ns(record),
                        record->range,
                        .knows_idle = knows_idle(process) && !record->is_partial,
                        .knows_causes = knows_causes(process) && !record->is_partial,
                        .is_warm_up = record->index <= scan->warm_up,
                        .is_partial = is_partial};
    step.launches = count_launches(record, &step.kernel_ns);
    add_idle(step.idle_ns, record);
    process->card_group->on_step(process->card_group->step_context, &step);
}

static void vote_for_range(struct step_scan *scan, const struct range_path *range) {
    if (!scan->range_votes)
        scan->usual_range = range;
    bool agrees = range->family == scan->usual_range->family;
    scan->range_votes += agrees ? 1 : (uint64_t)-1;
    scan->ranges_differ |= agrees && range != scan->usual_range;
}

static void note_start_up(struct step_scan *scan, const struct step_record *first) {
    struct steps_row *row = &scan->row;
    row->steady_from_ns = scan->process->card_group->origin_ns + (uint64_t)first->start.time_ns;
    for (enum time_cause cause = 0; cause < CAUSE_COUNT; cause++)
        row->start_up_idle_ns +=
            cause == CAUSE_KERNEL || cause == CAUSE_PAUSE ? 0 : first->start.spent_ns[cause];
    row->start_up_ns = row->start_up_idle_ns + first->start.spent_ns[CAUSE_KERNEL];
    row->start_up_compile_ns = first->start.spent_ns[CAUSE_COMPILING];
}

static unsigned hash_site(const void *gap) {
    return (unsigned)trace_hash(&((const struct step_gap *)gap)->site, sizeof(struct site_ids));
}

static gboolean equal_sites(const void *a, const void *b) {
    return memcmp(&((const struct step_gap *)a)->site, &((const struct step_gap *)b)->site,
                  sizeof(struct site_ids)) == 0;
}

static void add_gap(struct step_scan *scan, const struct step_gap *gap) {
    if (!scan->site_totals)
        scan->site_totals = g_hash_table_new_full(hash_site, equal_sites, g_free, NULL);
    struct step_gap *total = g_hash_table_lookup(scan->site_totals, gap);
    if (total)
        total->idle_ns += gap->idle_ns;
    else
        g_hash_table_add(scan->site_totals, g_memdup2(gap, sizeof *gap));
}

static inline void add_steady(struct step_scan *scan, const struct step_record *record) {
    struct steps_row *row = &scan->row;
    if (!row->durations.count)
        note_start_up(scan, record);
    if (!row->durations.count || duration_ns(record) > row->durations.max_ns)
        copy_record(&scan->slowest, record);
    histogram_add(&row->durations, duration_ns(record));
    add_idle(row->idle_ns, record);
    for (uint32_t i = 0; i < record->gap_count; i++)
        add_gap(scan, &record->gaps[i]);
    row->steady_to_ns = scan->process->card_group->origin_ns + (uint64_t)record->end.time_ns;
    step_totals_add_kernels(scan, record);
}

void step_totals_begin_routine(struct step_scan *scan) {
    scan->is_routine = !scan->held && scan->row.durations.count && !scan->is_selective && !scan->has_pauses &&
                       !scan->process->card_group->on_step;
    scan->routine_start = scan->open.start;
}

void step_totals_end_routine(struct step_scan *scan) {
    if (!scan->is_routine)
        return;
    add_idle(scan->row.idle_ns, &(struct step_record){.start = scan->routine_start, .end = scan->open.start});
    scan->row.steady_to_ns = scan->process->card_group->origin_ns + (uint64_t)scan->open.start.time_ns;
    scan->is_routine = false;
}

static bool is_selected(const struct selection *selection, const struct step_record *record) {
    return (!selection->has_from || record->start.time_ns >= selection->from_ns) &&
           (!selection->has_to || record->end.time_ns <= selection->to_ns);
}

static bool is_partial(const struct step_scan *scan, const struct step_record *record) {
    return record->is_partial ||
           (record->lacks_gap && scan->row.durations.count &&
            duration_ns(record) < scan->row.durations.min_ns) ||
           (scan->has_pauses && recorded_file_time_without(scan->process->file, UINT64_MAX,
                                                           record->start.time_ns, record->end.time_ns));
}

static inline void count_step(struct step_scan *scan, const struct step_record *record) {
    struct steps_row *row = &scan->row;
    if (scan->is_selective && !is_selected(scan->process->selection, record))
        return;
    if (!row->count++)
        row->first_index = record->index;
    if (record->range)
        vote_for_range(scan, record->range);
    bool is_left_out = is_partial(scan, record);
    if (record->index <= scan->warm_up)
        row->warm_up++;
    else if (!is_left_out)
        add_steady(scan, record);
    if (scan->process->card_group->on_step)
        report_step(scan, record, is_left_out);
}

static int compare_numbers(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static double median(const double *values, unsigned count) {
    double sorted[HELD_STEPS_MAX];
    memcpy(sorted, values, count * sizeof *values);
    qsort(sorted, count, sizeof *sorted, compare_numbers);
    return sorted[count / 2];
}

/* Steps that only get shorter, as those of a factorisation do, have no warm-up. */
static unsigned find_warm_up(const struct step_record *held, unsigned count) {
    double durations_ns[HELD_STEPS_MAX], deviations_ns[HELD_STEPS_MAX];
    count -= count > 2 && held[count - 1].lacks_gap;
    for (unsigned i = 0; i < count; i++)
        durations_ns[i] = (double)duration_ns(&held[i]);
    unsigned half = count / 2, warm_up = 0;
    double usual_ns = median(durations_ns + half, count - half);
    for (unsigned i = half; i < count; i++)
        deviations_ns[i] = fabs(durations_ns[i] - usual_ns);
    double bar_ns = fmax(WARM_UP_FACTOR * usual_ns,
                         usual_ns + WARM_UP_DEVIATIONS * median(deviations_ns + half, count - half));
    for (unsigned i = 0; i < half && durations_ns[i] > bar_ns; i++)
        if (durations_ns[i] >
            WARM_UP_FACTOR * median(durations_ns + i + 1, MIN(FOLLOWING_STEPS, count - i - 1)))
            warm_up = i + 1;
    return warm_up;
}

void step_totals_flush(struct step_scan *scan) {
    g_autoptr(GArray) held = g_steal_pointer(&scan->held);
    if (!held || !held->len)
        return;
    struct step_record *records = (struct step_record *)held->data;
    scan->warm_up = find_warm_up(records, held->len);
    double launches[HELD_STEPS_MAX];
    for (unsigned i = 0; i < held->len; i++) {
        launches[i] = (double)count_launches(&records[i], &(uint64_t){0});
        count_step(scan, &records[i]);
        g_free(records[i].parts);
    }
    scan->row.launches =
        scan->loop.kind == LOOP_OF_KERNELS
            ? scan->loop.launches
            : (uint64_t)median(launches + scan->warm_up, held->len - (unsigned)scan->warm_up);
}

void step_totals_add(struct step_scan *scan, const struct step_record *record) {
    if (!scan->held) {
        count_step(scan, record);
        return;
    }
    struct step_record copy = {0};
    copy_record(&copy, record);
    g_array_append_val(scan->held, copy);
    scan->held_parts += record->part_count;
    if (scan->held->len == HELD_STEPS_MAX || scan->held_parts > HELD_PARTS_MAX)
        step_totals_flush(scan);
}

static const char *site_text(struct process_scan *process, struct site_ids ids) {
    struct idle_site_key key = idle_sites_describe(process, ids);
    struct idle_site site = idle_site_from(&key);
    g_autofree char *place = place_text(&site.place), *until = place_text(&site.until);
    if (!place && !until)
        return NULL;
    const char *word = !place                       ? "before"
                       : site.cause == IDLE_OUTSIDE ? "after"
                       : site.place.file            ? "at"
                                                    : "in";
    g_autofree char *text = g_strconcat(word, " ", place ? place : until, NULL);
    return traces_intern(process->file->traces, text);
}

static void find_slowest_site(struct step_scan *scan, double others) {
    struct slowest_step *slowest = &scan->row.slowest;
    for (uint32_t i = 0; i < scan->slowest.gap_count; i++) {
        const struct step_gap *gap = &scan->slowest.gaps[i],
                              *total = g_hash_table_lookup(scan->site_totals, gap);
        double excess_ns = (double)gap->idle_ns - (double)(total->idle_ns - gap->idle_ns) / others;
        if (excess_ns > (double)slowest->site_excess_ns) {
            slowest->site = site_text(scan->process, gap->site);
            slowest->site_cause = gap->site.cause;
            slowest->site_excess_ns = count_from(excess_ns);
        }
    }
}

/* The slowest step is compared with the mean of the others. */
static void describe_slowest(struct step_scan *scan) {
    struct step_record *record = &scan->slowest;
    struct slowest_step *slowest = &scan->row.slowest;
    double others = (double)MAX(scan->row.durations.count - 1, 1), most_ns = 0;
    *slowest = (struct slowest_step){
        record->index, scan->process->card_group->origin_ns + (uint64_t)record->start.time_ns, record->range};
    count_launches(record, &slowest->kernels_ns);
    add_idle(slowest->idle_ns, record);
    find_slowest_site(scan, others);
    step_record_compact(scan, record);
    for (uint32_t i = 0; i < record->part_count; i++) {
        const struct step_part *part = &record->parts[i];
        const struct step_slot *slot = &scan->slots[part->kernel];
        double excess_ns = (double)part->time_ns - (double)(slot->time_ns - part->time_ns) / others;
        if (excess_ns > most_ns) {
            most_ns = excess_ns;
            slowest->kernel =
                ((const struct recorded_kernel *)scan->process->file->kernels->pdata[part->kernel])->symbol;
            slowest->kernel_excess_ns = count_from(excess_ns);
            slowest->kernel_launches = part->launches;
            slowest->kernel_usual_launches = count_from((double)(slot->launches - part->launches) / others);
        }
    }
}

void step_totals_fold(struct step_scan *scan) {
    struct process_scan *process = scan->process;
    struct card_group *card_group = process->card_group;
    const struct recorded_file *file = process->file;
    struct steps_row *row = &scan->row;
    /* Launches without times may be whole steps, or parts of any. */
    if (!row->count || process->usage.estimated || process->usage.busy_unknown)
        return;
    row->host = file->process.host;
    row->pid = file->process.pid;
    row->start_ns = card_group->origin_ns + (uint64_t)file->start_ns;
    row->rank = file->process.rank;
    row->span_ns = process->usage.span_ns;
    row->knows_idle = knows_idle(process);
    row->knows_causes = knows_causes(process);
    row->identity = scan->loop.identity;
    if (scan->usual_range) {
        const char *family = scan->usual_range->family->path;
        row->range = scan->ranges_differ ? family : scan->usual_range->path;
        row->identity = trace_hash(family, strlen(family));
    }
    if (row->durations.count)
        describe_slowest(scan);
    uint64_t least_ns =
        file->kernels->len > LISTED_KERNELS_MAX ? row->durations.total_ns / LISTED_KERNELS_MAX : 0;
    for (unsigned id = 0; id < file->kernels->len; id++) {
        const struct step_slot *slot = &scan->slots[id];
        row->kernels_ns += slot->time_ns;
        if (slot->launches && slot->time_ns >= least_ns)
            reduction_add(
                card_group->reduction, TABLE_STEP_KERNELS,
                &(struct step_kernel_row){row->identity,
                                          ((const struct recorded_kernel *)file->kernels->pdata[id])->symbol,
                                          slot->launches, slot->time_ns});
    }
    split_spread_totals(process, row->idle_ns);
    split_spread_totals(process, row->slowest.idle_ns);
    g_hash_table_insert(card_group->steps_rows, GUINT_TO_POINTER(file->index),
                        reduction_add(card_group->reduction, TABLE_STEPS, row));
}
