#include "report/diff/diff.h"

#include "report/diff/code.h"
#include "report/diff/completeness.h"
#include "report/diff/copies.h"
#include "report/diff/kernels.h"
#include "report/diff/series.h"
#include "report/diff/steps.h"

#include <math.h>

static double wall_ns(const struct analysis *analysis) {
    return analysis->summary.wall_ns == TRACE_UNKNOWN ? NAN : (double)analysis->summary.wall_ns;
}

static double busy_ns(const struct analysis *analysis) {
    const struct usage *usage = &analysis->summary;
    return usage->span_ns && !usage->filtered && !usage->busy_unknown ? (double)usage->busy_ns : NAN;
}

static double energy_j(const struct analysis *analysis) {
    return analysis->energy_j;
}

/* A pass has one value of such a figure, so only further passes show its noise. */
static struct change compare_runs(const struct diff *diff, double (*figure)(const struct analysis *)) {
    struct pass_series series;
    pass_series_init(&series, (unsigned[]){diff->runs[BEFORE]->each->len, diff->runs[AFTER]->each->len});
    for (enum diff_side side = BEFORE; side < SIDE_COUNT; side++)
        for (unsigned i = 0; i < series.counts[side]; i++)
            series.values[side][i] =
                figure(diff->runs[side]->each->pdata[i]) / passes_pooled(diff->runs[side]);
    double before = pass_series_mean(&series, BEFORE),
           noise = pass_series_noise(&series, NULL, FALSE_ALARM_RISK);
    struct change change = change_judge(before, pass_series_mean(&series, AFTER),
                                        isnan(noise) ? NAN : fmax(noise, CHANGE_FLOOR_SHARE * before), false);
    pass_series_clear(&series);
    return change;
}

static const char *device_name(const struct analysis *analysis) {
    EACH (struct device, device, analysis->devices) {
        if (device->launches)
            return device->properties.name;
    }
    return NULL;
}

static const char *command_of(const struct analysis *analysis) {
    return analysis->processes->len ? ((const struct process *)analysis->processes->pdata[0])->command : "";
}

static void warn_about_run(struct diff *diff, const struct passes *run) {
    const struct analysis *analysis = run->whole;
    const char *name = traces_name(analysis->traces);
    if (passes_pooled(run) > 1)
        g_ptr_array_add(diff->warnings,
                        g_strdup_printf("%s is a summary, which pools its passes. Compare the trace "
                                        "itself to have the noise between them measured.",
                                        name));
    bool commands_differ = false;
    EACH (const struct analysis, pass, run->each)
        commands_differ |= !g_str_equal(command_of(pass), command_of(run->each->pdata[0]));
    if (commands_differ)
        g_ptr_array_add(diff->warnings,
                        g_strdup_printf("The passes of %s ran different commands. They count as "
                                        "repeats, so their differences count as noise.",
                                        name));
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
    warn_about_run(diff, diff->runs[BEFORE]);
    warn_about_run(diff, diff->runs[AFTER]);
}

/* A run that was cut short did less, which is no gain, and makes the other run's total no loss. */
static void withhold_verdict(struct change *total) {
    if (total->verdict != VERDICT_UNMEASURED)
        *total = change_judge(total->before, total->after, NAN, false);
}

static void note_partial_runs(struct diff *diff) {
    completeness_check(diff->runs, diff->partial);
    if (!diff->partial->len)
        return;
    EACH (char, reason, diff->partial)
        g_ptr_array_add(diff->warnings, g_strdup(reason));
    struct change *totals[] = {&diff->kernels_total, &diff->copies_total_ns, &diff->wall_ns, &diff->busy_ns,
                               &diff->energy_j};
    for (size_t i = 0; i < G_N_ELEMENTS(totals); i++)
        withhold_verdict(totals[i]);
    EACH (struct unsure_group, group, diff->unsure)
        withhold_verdict(&group->total);
    diff->clock_explains = false;
}

/* A gate with nothing to compare must not pass. Returns the metric's unit. */
static const char *check_measured(const struct diff *diff, const struct analysis *analysis, GError **error) {
    EACH (struct analysed_kernel, kernel, analysis->kernels) {
        const struct metric *metric = diff->is_time ? NULL : kernels_metric(diff, kernel);
        if (diff->is_time ? kernel->stats.timed > 0 : metric && !isnan(metric->value))
            return diff->is_time ? "ns" : metric->unit;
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

struct diff *diff_new(const struct passes *before, const struct passes *after, const char *metric,
                      GError **error) {
    g_autoptr(diff_handle) diff = g_new(struct diff, 1);
    *diff = (struct diff){
        .runs = {before, after},
        .before = before->whole,
        .after = after->whole,
        .metric = metric,
        .is_time = g_str_equal(metric, "time"),
        .has_repeats = before->each->len > 1 || after->each->len > 1,
        .kernels = g_ptr_array_new_with_free_func(kernel_diff_free),
        .unsure = g_ptr_array_new_with_free_func(unsure_group_free),
        .transfers = g_ptr_array_new_with_free_func(g_free),
        .warnings = g_ptr_array_new_with_free_func(g_free),
        .partial = g_ptr_array_new_with_free_func(g_free),
    };
    if (!check_measured(diff, diff->before, error) ||
        !(diff->unit = check_measured(diff, diff->after, error)))
        return NULL;
    diff->wall_ns = compare_runs(diff, wall_ns);
    diff->busy_ns = compare_runs(diff, busy_ns);
    diff->energy_j = compare_runs(diff, energy_j);
    kernels_compare(diff);
    code_compare(diff);
    copies_compare(diff);
    steps_compare(diff);
    note_partial_runs(diff);
    add_warnings(diff);
    return g_steal_pointer(&diff);
}

void diff_free(struct diff *diff) {
    g_ptr_array_unref(diff->kernels);
    g_ptr_array_unref(diff->unsure);
    g_ptr_array_unref(diff->transfers);
    g_ptr_array_unref(diff->warnings);
    g_ptr_array_unref(diff->partial);
    g_free(diff);
}
