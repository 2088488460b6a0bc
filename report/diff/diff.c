#include "report/diff/diff.h"

#include "report/diff/significance.h"
#include "report/model/figures.h"

#include <math.h>

/* How often a whole diff of two equal runs may call a change, however many kernels it has. */
#define FALSE_ALARM_RISK 0.002

/* The smallest changes that are called, even among launches that are all alike. */
#define FLOOR_SHARE 0.01
#define TRIMMED_FLOOR_SHARE 0.02 /* more than a histogram's bucket */
#define TICK_FLOOR_NS 100        /* more than a tick of any device's timer */
#define COUNTER_FLOOR_POINTS 1
#define STALL_FLOOR_POINTS 3

/* The clock explains a change if no more than this share of it is left when time is counted in cycles. */
#define UNEXPLAINED_SHARE 0.25

const char *const verdict_names[VERDICT_COUNT] = {
    [VERDICT_UNCHANGED] = "unchanged", [VERDICT_WORSE] = "worse",     [VERDICT_BETTER] = "better",
    [VERDICT_ADDED] = "added",         [VERDICT_REMOVED] = "removed", [VERDICT_UNMEASURED] = "unmeasured",
    [VERDICT_UNJUDGED] = "unjudged",
};

static const struct estimate unmeasured = {NAN};

static bool more_is_better(const char *name) {
    static const char *const words[] = {"ACTIVE",      "Active", "BUSY",     "OCCUPANCY",
                                        "UTILIZATION", "_HIT",   "Frequency"};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        if (strstr(name, words[i]))
            return true;
    return false;
}

/* `noise` is in the figure's unit, or NaN if it is not known. */
static struct change judge(double before, double after, double noise, bool rise_is_good) {
    struct change change = {before, after, NAN, NAN, VERDICT_UNMEASURED};
    if (isnan(before) || isnan(after))
        return change;
    change.percent = after == before ? 0 : 100 * (after - before) / fabs(before);
    change.noise_percent = 100 * noise / fabs(before);
    if (isnan(noise))
        change.verdict = VERDICT_UNJUDGED;
    else if (fabs(after - before) <= noise)
        change.verdict = VERDICT_UNCHANGED;
    else
        change.verdict = (after > before) == rise_is_good ? VERDICT_BETTER : VERDICT_WORSE;
    return change;
}

static struct change compare(struct estimate before, struct estimate after, double risk, double least,
                             bool rise_is_good) {
    least = fmax(least, FLOOR_SHARE * fabs(before.mean));
    return judge(before.mean, after.mean, fmax(estimate_noise(before, after, risk), least), rise_is_good);
}

static double finished(const struct launch_stats *stats) {
    return stats ? (double)(stats->launches - stats->unfinished) : 0;
}

static struct estimate estimate_time(const struct launch_stats *stats) {
    if (!stats || stats->timed == 0)
        return unmeasured;
    const struct histogram *durations = &stats->durations;
    struct estimate estimate = estimate_of_extremes(launch_stats_mean_ns(stats), (double)stats->timed,
                                                    (double)stats->min_ns, (double)stats->max_ns);
    /* Some imports, and runs past their size limit, have totals in place of launches. */
    if (durations->count > 1 && durations->count >= stats->timed / 2) {
        estimate.deviation = histogram_deviation_ns(durations);
        struct estimate trimmed = estimate_trimmed(durations);
        estimate.bulk_deviation = isnan(trimmed.mean) ? estimate.deviation : trimmed.deviation;
    }
    return estimate;
}

/* A kernel that runs at several sizes is not noisy for that: only the spread within each size counts. */
static struct estimate within_shapes(const struct analysed_kernel *kernel, struct estimate whole) {
    double degrees = 0, scatter = 0, bulk_scatter = 0;
    EACH (struct analysed_variant, variant, kernel->variants) {
        EACH (struct analysed_shape, shape, variant->shapes) {
            struct estimate part = estimate_time(&shape->stats);
            if (part.count < 2)
                continue;
            degrees += part.count - 1;
            scatter += (part.count - 1) * pow(part.deviation, 2);
            bulk_scatter += (part.count - 1) * pow(part.bulk_deviation, 2);
        }
    }
    if (degrees > 0 && degrees >= whole.count / 2) {
        whole.deviation = sqrt(scatter / degrees);
        whole.bulk_deviation = sqrt(bulk_scatter / degrees);
    }
    return whole;
}

static struct change compare_times(const struct launch_stats *before, const struct launch_stats *after,
                                   struct estimate first, struct estimate second, double risk) {
    struct change change = compare(first, second, risk, TICK_FLOOR_NS, false);
    if (change.verdict != VERDICT_UNCHANGED)
        return change;
    first = estimate_trimmed(&before->durations);
    second = estimate_trimmed(&after->durations);
    struct change trimmed =
        compare(first, second, risk, fmax(TRIMMED_FLOOR_SHARE * first.mean, TICK_FLOOR_NS), false);
    trimmed.trimmed = true;
    /* Only where outliers are what hid it: otherwise a second test would only double the false alarms. */
    return change_is_called(&trimmed) && 2 * trimmed.noise_percent < change.noise_percent ? trimmed : change;
}

static const struct launch_stats *stats_of(const struct analysed_kernel *kernel) {
    return kernel ? &kernel->stats : NULL;
}

static struct change compare_kernel_times(const struct analysed_kernel *before,
                                          const struct analysed_kernel *after, double risk) {
    struct estimate first = estimate_time(stats_of(before)), second = estimate_time(stats_of(after));
    /* With another number of launches, or a sample of them, the mix of sizes may differ by chance. */
    if (before && after && before->stats.launches == after->stats.launches &&
        before->stats.timed == before->stats.launches && after->stats.timed == after->stats.launches) {
        first = within_shapes(before, first);
        second = within_shapes(after, second);
    }
    return compare_times(stats_of(before), stats_of(after), first, second, risk);
}

static struct estimate estimate_metric(const struct launch_stats *stats, const struct metric *metric) {
    if (!metric)
        return unmeasured;
    if (metric->source == METRIC_FROM_STREAM && isnan(metric->deviation) && stats->timed_ns) {
        /* A streamed count is a rate times the mean duration, so it varies at least as durations do. */
        struct estimate time = estimate_time(stats);
        double scale = metric->value / time.mean;
        return (struct estimate){metric->value, fmin(time.count, (double)metric->samples),
                                 scale * time.deviation, scale * time.bulk_deviation};
    }
    return (struct estimate){metric->value, (double)metric->samples, metric->deviation, metric->deviation};
}

static bool is_percent(const char *unit) {
    return g_strcmp0(unit, "percent") == 0;
}

static struct change compare_metrics(const struct metric *like, struct estimate before, struct estimate after,
                                     double risk) {
    return compare(before, after, risk, like && is_percent(like->unit) ? COUNTER_FLOOR_POINTS : 0,
                   like && more_is_better(like->name));
}

static const struct metric *chosen_metric(const struct diff *diff, const struct analysed_kernel *kernel) {
    if (!kernel)
        return NULL;
    return g_str_equal(diff->metric, "cycles") ? figure_metric(&kernel->stats, FIGURE_CYCLES)
                                               : launch_stats_metric(&kernel->stats, diff->metric);
}

static struct estimate estimate_chosen(const struct diff *diff, const struct analysed_kernel *kernel) {
    return diff->is_time ? estimate_time(stats_of(kernel))
                         : estimate_metric(stats_of(kernel), chosen_metric(diff, kernel));
}

static bool is_headline(const char *name) {
    for (enum figure_kind kind = 0; kind < FIGURE_KIND_COUNT; kind++)
        if (figure_is_metric(kind, name))
            return true;
    return false;
}

static void compare_counters(GArray *details, const struct launch_stats *before,
                             const struct launch_stats *after, double risk) {
    for (size_t i = 0; i < after->metric_count; i++) {
        const struct metric *second = &after->metrics[i], *first = launch_stats_metric(before, second->name);
        if (!first)
            continue;
        struct detail detail = {second->name, second->unit,
                                compare_metrics(second, estimate_metric(before, first),
                                                estimate_metric(after, second),
                                                risk / (double)after->metric_count),
                                is_headline(second->name)};
        g_array_append_val(details, detail);
    }
}

static struct estimate estimate_share(const struct stall_counts *counts, enum stall_reason reason) {
    double samples = (double)stall_counts_total(counts), share = (double)counts->of[reason] / samples;
    return (struct estimate){100 * share, samples, samples > 1 ? 100 * sqrt(share * (1 - share)) : NAN, 0};
}

/* Shares, not counts: equal runs can differ by a quarter in how many samples they get. */
static void compare_stalls(GArray *details, const struct stall_counts *before,
                           const struct stall_counts *after, double risk) {
    if (stall_counts_total(before) == 0 || stall_counts_total(after) == 0)
        return;
    for (enum stall_reason reason = 0; reason < STALL_REASON_COUNT; reason++) {
        struct detail detail = {stall_reason_names[reason], "percent",
                                compare(estimate_share(before, reason), estimate_share(after, reason),
                                        risk / STALL_REASON_COUNT, STALL_FLOOR_POINTS,
                                        reason == STALL_ACTIVE)};
        if (before->of[reason] || after->of[reason])
            g_array_append_val(details, detail);
    }
}

/* Of the binary that took the most time. */
static void compare_properties(GArray *details, const struct analysed_kernel *before,
                               const struct analysed_kernel *after) {
    const struct trace_kernel *first =
        &((const struct analysed_variant *)before->variants->pdata[0])->properties;
    const struct trace_kernel *second =
        &((const struct analysed_variant *)after->variants->pdata[0])->properties;
    const struct {
        const char *name, *unit;
        uint64_t before, after;
    } properties[] = {
        {"simd", "", first->simd, second->simd},
        {"registers", "", first->registers, second->registers},
        {"slm_bytes", "bytes", first->slm_bytes, second->slm_bytes},
        {"spill_bytes", "bytes", first->spill_bytes, second->spill_bytes},
        {"private_bytes", "bytes", first->private_bytes, second->private_bytes},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(properties); i++) {
        struct detail detail = {properties[i].name, properties[i].unit,
                                judge((double)properties[i].before, (double)properties[i].after, 0, i == 0)};
        if (properties[i].before != TRACE_UNKNOWN && properties[i].after != TRACE_UNKNOWN)
            g_array_append_val(details, detail);
    }
}

/* How much longer the same cycles take at the new clock, or 1 if the clock did not change. */
static double clock_factor(const struct kernel_diff *entry) {
    return change_is_called(&entry->clock_mhz) ? entry->clock_mhz.before / entry->clock_mhz.after : 1;
}

static bool clock_explains(const struct change *time, double expected) {
    return change_is_called(time) &&
           fabs(time->after - expected) <= UNEXPLAINED_SHARE * fabs(time->after - time->before);
}

static void compare_details(struct kernel_diff *entry, double risk) {
    const struct launch_stats *before = &entry->before->stats, *after = &entry->after->stats;
    compare_counters(entry->counters, before, after, risk);
    compare_stalls(entry->stalls, &before->stalls, &after->stalls, risk);
    compare_properties(entry->properties, entry->before, entry->after);
    double before_mhz = figure_of(before, FIGURE_CLOCK_MHZ).value;
    entry->clock_mhz =
        judge(before_mhz, figure_of(after, FIGURE_CLOCK_MHZ).value, FLOOR_SHARE * before_mhz, true);
    entry->clock_explains = clock_explains(&entry->time, entry->time.before * clock_factor(entry));
}

static void mark_presence(struct change *change, bool in_before, bool in_after) {
    if (in_before != in_after)
        change->verdict = in_after ? VERDICT_ADDED : VERDICT_REMOVED;
}

/* A run's total, built from its parts. */
struct run_total {
    double before, after;
    double variance; /* the parts' noise, squared */
    bool incomplete;
};

static void total_add(struct run_total *total, struct estimate before, double before_count,
                      struct estimate after, double after_count, double risk) {
    if ((before_count && isnan(before.mean)) || (after_count && isnan(after.mean))) {
        total->incomplete = true;
        return;
    }
    total->before += before_count ? before.mean * before_count : 0;
    total->after += after_count ? after.mean * after_count : 0;
    if (before_count || after_count)
        total->variance +=
            pow(fmax(before_count, after_count) *
                    estimate_noise(before_count ? before : after, after_count ? after : before, risk),
                2);
}

static struct change total_change(const struct run_total *total) {
    if (total->before == 0 && total->after == 0)
        return judge(NAN, NAN, NAN, false);
    return judge(total->before, total->after, fmax(sqrt(total->variance), FLOOR_SHARE * total->before),
                 false);
}

static double total_ns(const struct analysed_kernel *kernel) {
    return kernel ? (double)kernel->stats.total_ns : 0;
}

static void add_kernel(struct diff *diff, const struct analysed_kernel *before,
                       const struct analysed_kernel *after, double risk) {
    struct kernel_diff *entry = g_new(struct kernel_diff, 1);
    *entry = (struct kernel_diff){
        .before = before,
        .after = after,
        .kernel = after ? after : before,
        .time = compare_kernel_times(before, after, risk),
        .clock_mhz = judge(NAN, NAN, NAN, true),
        .weight = fabs(total_ns(after) - total_ns(before)),
        .counters = g_array_new(false, false, sizeof(struct detail)),
        .stalls = g_array_new(false, false, sizeof(struct detail)),
        .properties = g_array_new(false, false, sizeof(struct detail)),
    };
    mark_presence(&entry->time, before, after);
    entry->change = diff->is_time
                        ? entry->time
                        : compare_metrics(chosen_metric(diff, entry->kernel), estimate_chosen(diff, before),
                                          estimate_chosen(diff, after), risk);
    mark_presence(&entry->change, before, after);
    if (before && after)
        compare_details(entry, risk);
    g_ptr_array_add(diff->kernels, entry);
}

static int by_weight(const void *a, const void *b) {
    const struct kernel_diff *first = *(void *const *)a, *second = *(void *const *)b;
    return (first->weight < second->weight) - (first->weight > second->weight);
}

static bool adds_up(const char *unit) {
    return g_strv_contains((const char *const[]){"ns", "cycles", "bytes", "events", NULL}, unit);
}

static void sum_kernels(struct diff *diff, double risk) {
    struct run_total total = {0};
    double clock_shift_ns = 0;
    EACH (struct kernel_diff, entry, diff->kernels) {
        total_add(&total, estimate_chosen(diff, entry->before), finished(stats_of(entry->before)),
                  estimate_chosen(diff, entry->after), finished(stats_of(entry->after)), risk);
        clock_shift_ns += total_ns(entry->before) * (clock_factor(entry) - 1);
    }
    diff->kernels_total = adds_up(diff->unit) ? total_change(&total) : judge(NAN, NAN, NAN, false);
    diff->clock_explains =
        diff->is_time && clock_explains(&diff->kernels_total, total.before + clock_shift_ns);
    if (total.incomplete)
        g_ptr_array_add(diff->warnings,
                        g_strdup_printf("Some kernels have no %s in one of the runs. They are not "
                                        "judged, and the total leaves them out.",
                                        diff->metric));
}

static void compare_kernels(struct diff *diff) {
    double risk = FALSE_ALARM_RISK / MAX(diff->after->kernels->len, 1);
    EACH (struct analysed_kernel, after, diff->after->kernels) {
        add_kernel(diff, analysis_find_kernel(diff->before, after->symbol->hash), after, risk);
    }
    EACH (struct analysed_kernel, before, diff->before->kernels) {
        if (!analysis_find_kernel(diff->after, before->symbol->hash))
            add_kernel(diff, before, NULL, risk);
    }
    g_ptr_array_sort(diff->kernels, by_weight);
    sum_kernels(diff, risk);
}

static const struct transfer *find_transfer(const struct analysis *analysis, const struct transfer *like) {
    EACH (struct transfer, transfer, analysis->transfers) {
        if (g_str_equal(transfer->kind, like->kind) && transfer->pageable == like->pageable)
            return transfer;
    }
    return NULL;
}

static void add_transfer(struct diff *diff, const struct transfer *before, const struct transfer *after,
                         struct run_total *total) {
    double risk = FALSE_ALARM_RISK / MAX(diff->after->transfers->len, 1);
    const struct launch_stats *first = before ? &before->stats : NULL, *second = after ? &after->stats : NULL;
    struct transfer_diff *entry = g_new(struct transfer_diff, 1);
    *entry = (struct transfer_diff){
        before, after, after ? after : before,
        compare_times(first, second, estimate_time(first), estimate_time(second), risk)};
    mark_presence(&entry->time, before, after);
    total_add(total, estimate_time(first), finished(first), estimate_time(second), finished(second), risk);
    g_ptr_array_add(diff->transfers, entry);
}

static void compare_transfers(struct diff *diff) {
    struct run_total total = {0};
    EACH (struct transfer, after, diff->after->transfers) {
        add_transfer(diff, find_transfer(diff->before, after), after, &total);
    }
    EACH (struct transfer, before, diff->before->transfers) {
        if (!find_transfer(diff->after, before))
            add_transfer(diff, before, NULL, &total);
    }
    diff->copies_total_ns = total_change(&total);
}

static double wall_ns(const struct analysis *analysis) {
    return analysis->summary.wall_ns == TRACE_UNKNOWN ? NAN : (double)analysis->summary.wall_ns;
}

static double busy_ns(const struct analysis *analysis) {
    const struct usage *usage = &analysis->summary;
    return usage->span_ns && !usage->filtered && !usage->busy_unknown ? (double)usage->busy_ns : NAN;
}

static const char *device_name(const struct analysis *analysis) {
    EACH (struct device, device, analysis->devices) {
        if (device->launches)
            return device->properties.name;
    }
    return NULL;
}

static void warn_about_run(struct diff *diff, const struct analysis *analysis) {
    const char *name = traces_name(analysis->traces);
    bool finished_all = true;
    EACH (struct process, process, analysis->processes) {
        finished_all &= process->finished;
    }
    if (!finished_all)
        g_ptr_array_add(diff->warnings,
                        g_strdup_printf("%s did not finish, so its totals are partial.", name));
    if (analysis->losses->len)
        g_ptr_array_add(diff->warnings, g_strdup_printf("%s has losses, which zeprof report lists.", name));
    EACH (char, warning, analysis->warnings) {
        g_ptr_array_add(diff->warnings, g_strdup_printf("%s: %s", name, warning));
    }
}

static void add_warnings(struct diff *diff) {
    const char *first = device_name(diff->before), *second = device_name(diff->after);
    if (first && second && !g_str_equal(first, second))
        g_ptr_array_add(diff->warnings,
                        g_strdup_printf("The runs used different devices: %s and %s.", first, second));
    warn_about_run(diff, diff->before);
    warn_about_run(diff, diff->after);
}

/* A gate with nothing to compare must not pass. Returns the metric's unit. */
static const char *check_measured(const struct diff *diff, const struct analysis *analysis, GError **error) {
    EACH (struct analysed_kernel, kernel, analysis->kernels) {
        if (!isnan(estimate_chosen(diff, kernel).mean))
            return diff->is_time ? "ns" : chosen_metric(diff, kernel)->unit;
    }
    const char *name = traces_name(analysis->traces);
    if (analysis->kernels->len == 0 || diff->is_time)
        g_set_error(error, TRACES_ERROR, 0, "%s has no timed kernel to compare%s", name,
                    selection_has_patterns(traces_selection(analysis->traces)) ? " in the selection" : "");
    else
        g_set_error(
            error, TRACES_ERROR, 0,
            "no kernel of %s has the metric %s\n  zeprof report --kernel PATTERN lists what was measured",
            name, diff->metric);
    return NULL;
}

static void kernel_diff_free(void *data) {
    struct kernel_diff *entry = data;
    g_array_unref(entry->counters);
    g_array_unref(entry->stalls);
    g_array_unref(entry->properties);
    g_free(entry);
}

struct diff *diff_new(const struct analysis *before, const struct analysis *after, const char *metric,
                      GError **error) {
    g_autoptr(diff_handle) diff = g_new(struct diff, 1);
    *diff = (struct diff){
        .before = before,
        .after = after,
        .metric = metric,
        .is_time = g_str_equal(metric, "time"),
        .wall_ns = judge(wall_ns(before), wall_ns(after), NAN, false),
        .busy_ns = judge(busy_ns(before), busy_ns(after), NAN, false),
        .energy_j = judge(before->energy_j, after->energy_j, NAN, false),
        .kernels = g_ptr_array_new_with_free_func(kernel_diff_free),
        .transfers = g_ptr_array_new_with_free_func(g_free),
        .warnings = g_ptr_array_new_with_free_func(g_free),
    };
    if (!check_measured(diff, before, error) || !(diff->unit = check_measured(diff, after, error)))
        return NULL;
    compare_kernels(diff);
    compare_transfers(diff);
    add_warnings(diff);
    return g_steal_pointer(&diff);
}

void diff_free(struct diff *diff) {
    g_ptr_array_unref(diff->kernels);
    g_ptr_array_unref(diff->transfers);
    g_ptr_array_unref(diff->warnings);
    g_free(diff);
}

bool change_fails(const struct change *change, double limit_percent) {
    return change->verdict == VERDICT_WORSE && fabs(change->percent) > limit_percent;
}

unsigned diff_failures(const struct diff *diff, struct gate gate) {
    unsigned failures = change_fails(&diff->kernels_total, gate.kernels_percent) +
                        change_fails(&diff->copies_total_ns, gate.copies_percent);
    EACH (struct kernel_diff, entry, diff->kernels) {
        failures += change_fails(&entry->change, gate.kernels_percent);
    }
    EACH (struct transfer_diff, entry, diff->transfers) {
        failures += change_fails(&entry->time, gate.copies_percent);
    }
    return failures;
}
