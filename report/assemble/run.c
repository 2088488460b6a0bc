#include "report/assemble/assemble.h"

#include <inttypes.h>
#include <string.h>

/* A job may have a warning of its own in each of thousands of files. */
#define UNFINISHED_NAMED_MAX 4

static GPtrArray *own_rows(struct analysis *analysis, enum table_id table) {
    return analysis_own_list(analysis, reduction_rows(analysis->reduction, table));
}

static int compare_processes(const void *left, const void *right) {
    const struct process *a = *(void *const *)left, *b = *(void *const *)right;
    return a->rank != b->rank ? COMPARE(a->rank, b->rank) : COMPARE(a->start_ns, b->start_ns);
}

static int compare_runs(const void *left, const void *right) {
    const struct process *a = *(void *const *)left, *b = *(void *const *)right;
    return a->run_ns != b->run_ns ? COMPARE(a->run_ns, b->run_ns) : COMPARE(a->pass, b->pass);
}

/* A summary has no start of its own, but has those of its processes. */
int64_t assemble_origin_ns(const struct analysis *analysis) {
    if (!traces_have_summary(analysis->traces))
        return traces_origin_ns(analysis->traces);
    int64_t origin_ns = INT64_MAX;
    EACH (const struct process, process, analysis->processes)
        origin_ns = MIN(origin_ns, process->start_ns);
    return origin_ns;
}

/* From the first start to the last end of each pass on each host. Where those overlap they count once, and
 * the hours between two passes or traces not at all. */
static uint64_t wall_ns_of(const struct analysis *analysis) {
    const struct selection *selection = traces_selection(analysis->traces);
    g_autoptr(GPtrArray) processes = g_ptr_array_sized_new(analysis->processes->len);
    for (unsigned i = 0; i < analysis->processes->len; i++)
        g_ptr_array_add(processes, analysis->processes->pdata[i]);
    g_ptr_array_sort(processes, compare_runs);
    uint64_t wall_ns = TRACE_UNKNOWN;
    int64_t first_ns = INT64_MAX, last_ns = INT64_MIN, counted_until_ns = INT64_MIN;
    for (unsigned i = 0; i < processes->len; i++) {
        const struct process *process = processes->pdata[i];
        if (process->usage.wall_ns != TRACE_UNKNOWN) {
            first_ns = MIN(first_ns, process->start_ns);
            last_ns = MAX(last_ns, process->end_ns);
        }
        bool pass_goes_on =
            i + 1 < processes->len && compare_runs(&processes->pdata[i], &processes->pdata[i + 1]) == 0;
        if (pass_goes_on || first_ns > last_ns)
            continue;
        first_ns = MAX(first_ns, counted_until_ns);
        counted_until_ns = MAX(counted_until_ns, last_ns);
        if (selection->has_from)
            first_ns = MAX(first_ns, traces_origin_ns(analysis->traces) + selection->from_ns);
        if (selection->has_to)
            last_ns = MIN(last_ns, traces_origin_ns(analysis->traces) + selection->to_ns);
        wall_ns = (wall_ns == TRACE_UNKNOWN ? 0 : wall_ns) +
                  (last_ns > first_ns ? (uint64_t)last_ns - (uint64_t)first_ns : 0);
        first_ns = INT64_MAX;
        last_ns = INT64_MIN;
    }
    return wall_ns;
}

static void add_usage(struct usage *sum, const struct usage *usage) {
    sum->paused_ns = MAX(sum->paused_ns, usage->paused_ns);
    sum->kernel_ns += usage->kernel_ns;
    sum->transfer_ns += usage->transfer_ns;
    sum->launches += usage->launches;
    sum->estimated |= usage->estimated;
    sum->filtered |= usage->filtered;
    sum->busy_unknown |= usage->busy_unknown;
    for (int cause = 0; cause < IDLE_CAUSE_COUNT; cause++)
        sum->idle_ns[cause] += usage->idle_ns[cause];
    for (int activity = 0; activity < ACTIVITY_COUNT; activity++)
        if (usage->host_ns[activity] != TRACE_UNKNOWN)
            sum->host_ns[activity] = usage->host_ns[activity] +
                                     (sum->host_ns[activity] == TRACE_UNKNOWN ? 0 : sum->host_ns[activity]);
    if (usage->longest_gap_ns > sum->longest_gap_ns) {
        sum->longest_gap_ns = usage->longest_gap_ns;
        sum->after_gap = usage->after_gap;
    }
}

/* Processes that ran one after another were read apart, so no device's span has the time between them yet. */
static void add_gaps_between_processes(struct analysis *analysis) {
    g_autoptr(GPtrArray) device_uses = reduction_rows(analysis->reduction, TABLE_DEVICE_USES);
    const struct device_use_row *previous = NULL;
    uint64_t until_ns = 0;
    EACH (const struct device_use_row, use, device_uses) {
        struct device *device = (struct device *)analysis_find_device(analysis, use->host, use->uuid);
        if (!previous || previous->host != use->host || previous->uuid != use->uuid ||
            previous->run_ns != use->run_ns)
            until_ns = use->first_ns;
        if (device && use->first_ns > until_ns)
            analysis->summary.idle_ns[IDLE_BETWEEN_PROCESSES] += use->first_ns - until_ns;
        if (device && use->span_from_ns > until_ns) {
            device->span_ns += use->span_from_ns - until_ns;
            trend_add(&reduction_run(analysis->reduction)->trend, TREND_BUSY, until_ns, use->span_from_ns, 0);
        }
        until_ns = MAX(until_ns, use->last_ns);
        previous = use;
    }
}

static void assemble_summary(struct analysis *analysis) {
    struct usage *summary = &analysis->summary;
    summary->wall_ns = wall_ns_of(analysis);
    for (int activity = 0; activity < ACTIVITY_COUNT; activity++)
        summary->host_ns[activity] = TRACE_UNKNOWN;
    EACH (const struct process, process, analysis->processes) {
        add_usage(summary, &process->usage);
        analysis->features |=
            process->features & TRACE_FEATURE_STACKS && process->usage.launches ? TRACE_FEATURE_STACKS : 0;
        uint64_t mpi_ns = process->usage.host_ns[TRACE_ACTIVITY_MPI];
        analysis->features |= mpi_ns && mpi_ns != TRACE_UNKNOWN ? TRACE_FEATURE_MPI : 0;
    }
    /* If one imported process has only totals, the others' timelines do not span all the busy time. */
    bool has_only_totals = false;
    EACH (const struct process, process, analysis->processes)
        has_only_totals |=
            process->origin == TRACE_ORIGIN_IMPORTED && process->usage.busy_ns && !process->usage.span_ns;
    EACH (struct device, device, analysis->devices)
        device->span_ns = has_only_totals ? 0 : device->span_ns;
    EACH (struct device, device, analysis->devices)
        device->busy_ns = device->span_ns ? MIN(device->busy_ns, device->span_ns) : device->busy_ns;
    add_gaps_between_processes(analysis);
    EACH (struct device, device, analysis->devices) {
        summary->busy_ns += device->busy_ns;
        summary->span_ns += device->span_ns;
        analysis->features |= device->launches ? TRACE_FEATURE_TIMING : 0;
    }
}

static bool is_energy(const struct sensor_series *series) {
    return series->cumulative && strcmp(series->name, TRACE_SENSOR_ENERGY) == 0 && series->covered_ns;
}

/* A card's counter includes its tiles, so a tile counts only if its card has none. */
static void assemble_telemetry(struct analysis *analysis) {
    g_autoptr(GHashTable) metered = g_hash_table_new(NULL, NULL);
    analysis->telemetry = own_rows(analysis, TABLE_SENSORS);
    analysis->energy_j = analysis->power_w = NAN;
    EACH (struct sensor_series, series, analysis->telemetry) {
        double integral = exact_value(series->integral);
        series->mean = series->covered_ns ? integral / (double)series->covered_ns : series->min;
        series->total = series->cumulative ? integral / 1e9 : NAN;
        if (is_energy(series))
            g_hash_table_add(metered,
                             (void *)analysis_find_device(analysis, series->host, series->device_uuid));
    }
    EACH (const struct sensor_series, series, analysis->telemetry) {
        const struct device *device =
            is_energy(series) ? analysis_find_device(analysis, series->host, series->device_uuid) : NULL;
        if (!device || (device->parent_uuid &&
                        g_hash_table_contains(
                            metered, analysis_find_device(analysis, device->host, device->parent_uuid))))
            continue;
        analysis->energy_j = fmax(analysis->energy_j, 0) + series->total;
        analysis->power_w = fmax(analysis->power_w, 0) + series->mean;
    }
}

static void api_function_free(void *data) {
    struct api_function *function = data;
    histogram_clear(&function->durations);
    g_array_unref(function->errors);
    g_free(function);
}

static int compare_functions(const void *left, const void *right) {
    const struct api_function *a = *(void *const *)left, *b = *(void *const *)right;
    return COMPARE(b->total_ns, a->total_ns);
}

static void assemble_api(struct analysis *analysis) {
    g_autoptr(GPtrArray) rows = reduction_rows(analysis->reduction, TABLE_CALLS);
    analysis->api = analysis_own_list(analysis, g_ptr_array_new_with_free_func(api_function_free));
    struct api_function *function = NULL;
    EACH (const struct call_row, row, rows) {
        if (!function || function->name != row->name) {
            function = g_new(struct api_function, 1);
            *function = (struct api_function){row->name,
                                              .errors = g_array_new(false, false, sizeof(struct api_error))};
            g_ptr_array_add(analysis->api, function);
        }
        function->count += row->count;
        function->total_ns += row->total_ns;
        histogram_merge(&function->durations, &row->durations);
        if (row->result)
            g_array_append_vals(function->errors, &(struct api_error){row->result, row->count}, 1);
    }
    g_ptr_array_sort(analysis->api, compare_functions);
}

static void warn_of_processes(struct analysis *analysis) {
    unsigned unfinished = 0, repeated = 0;
    EACH (const struct process, process, analysis->processes) {
        repeated += process->copies > 1;
        if (process->finished || unfinished++ >= UNFINISHED_NAMED_MAX)
            continue;
        g_autofree char *rank = process->rank == TRACE_UNKNOWN
                                    ? g_strdup("")
                                    : g_strdup_printf(" (rank %" PRIu64 ")", process->rank);
        g_autofree char *fate =
            process->signal != TRACE_UNKNOWN && process->signal
                ? g_strdup_printf("was killed by signal %" PRIu64 " (%s)", process->signal,
                                  g_strsignal((int)MIN(process->signal, 999)))
                : g_strdup("did not reach a normal exit: it ended abruptly, is still running, or its file is "
                           "cut off");
        g_ptr_array_add(
            analysis->warnings,
            g_strdup_printf("Process %" PRIu64 "%s %s. The report is partial.", process->pid, rank, fate));
    }
    if (unfinished > UNFINISHED_NAMED_MAX)
        g_ptr_array_add(analysis->warnings,
                        g_strdup_printf("%u more process%s did not reach a normal exit.",
                                        unfinished - UNFINISHED_NAMED_MAX,
                                        unfinished - UNFINISHED_NAMED_MAX == 1 ? "" : "es"));
    if (repeated)
        g_ptr_array_add(
            analysis->warnings,
            g_strdup_printf("The traces overlap: the launches of %u process%s count more than once.",
                            repeated, repeated == 1 ? "" : "es"));
}

static void assemble_messages(struct analysis *analysis) {
    g_autoptr(GPtrArray) messages = reduction_rows(analysis->reduction, TABLE_MESSAGES);
    analysis->warnings = analysis_own_list(analysis, g_ptr_array_new_with_free_func(g_free));
    analysis->notes = analysis_own_list(analysis, g_ptr_array_new_with_free_func(g_free));
    warn_of_processes(analysis);
    EACH (const struct message_row, message, messages)
        g_ptr_array_add(message->quiet ? analysis->notes : analysis->warnings, g_strdup(message->text));
}

/* A command that was held back has its times, so it is no loss of data. */
static void state_held_back(struct analysis *analysis) {
    for (unsigned i = analysis->losses->len; i-- > 0;) {
        const struct loss *loss = analysis->losses->pdata[i];
        if (!g_str_equal(loss->what, TRACE_LOSS_OVERLAPS))
            continue;
        g_ptr_array_add(analysis->warnings,
                        g_strdup_printf("Up to %" PRIu64
                                        " command%s held back, and could not overlap the one before: %s.",
                                        loss->count, loss->count == 1 ? " was" : "s were", loss->why));
        g_ptr_array_remove_index(analysis->losses, i);
    }
}

void assemble_run(struct analysis *analysis) {
    const struct run_row *run = reduction_run(analysis->reduction);
    analysis->processes = own_rows(analysis, TABLE_PROCESSES);
    analysis->devices = own_rows(analysis, TABLE_DEVICES);
    analysis->memory = own_rows(analysis, TABLE_MEMORY);
    analysis->losses = own_rows(analysis, TABLE_LOSSES);
    g_ptr_array_sort(analysis->processes, compare_processes);
    assemble_summary(analysis);
    assemble_telemetry(analysis);
    assemble_api(analysis);
    assemble_messages(analysis);
    state_held_back(analysis);
    analysis->unattributed = run->unattributed;
    analysis->ambiguous = run->ambiguous;
    analysis->mixed_stalls = run->mixed_stalls;
    analysis->stall_reasons = (unsigned)run->stall_reasons;
    analysis->timeline.samples = run->rows;
    analysis->timeline.covered_ns = run->covered_ns;
    analysis->timeline.span_ns = run->rows ? run->coverable_ns : analysis->summary.span_ns;
    analysis->timeline.pinned = run->pinned;
    analysis->features |= run->features | (run->stall_reasons ? TRACE_FEATURE_STALLS : 0) |
                          (analysis->telemetry->len ? TRACE_FEATURE_TELEMETRY : 0) |
                          (analysis->api->len ? TRACE_FEATURE_API : 0) |
                          (analysis->memory->len ? TRACE_FEATURE_MEMORY : 0);
}
