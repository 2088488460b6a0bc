#include "report/diff/kernels.h"

#include "report/diff/details.h"
#include "report/diff/totals.h"
#include "report/model/figures.h"

#include <math.h>

/* This many of the kernels with the most time show how noisy the passes are. */
#define PEERS_MAX 12

/* A pair of kernels while it is being judged. */
struct kernel_trial {
    const struct kernel_pair *pair;
    struct pass_launches launches;
    double metric_values[SIDE_COUNT], metric_noise; /* per launch, unless the diff is by time */
    struct kernel_diff *entry;
};

const struct metric *kernels_metric(const struct diff *diff, const struct analysed_kernel *kernel) {
    if (!kernel)
        return NULL;
    return g_str_equal(diff->metric, "cycles") ? figure_metric(&kernel->stats, FIGURE_CYCLES)
                                               : launch_stats_metric(&kernel->stats, diff->metric);
}

static const struct analysed_kernel *in_pass(const struct diff *diff, const struct kernel_pair *pair,
                                             enum diff_side side, unsigned pass) {
    const struct analysed_kernel *kernel = pair->kernels[side];
    return kernel ? analysis_find_kernel(diff->runs[side]->each->pdata[pass], kernel->symbol->hash) : NULL;
}

/* Half of the risk is shared by time, so that hundreds of small kernels do not blunt the test of a large one.
 * The share is that of the first run, which a kernel cannot raise by being slow. */
static double risk_of(const struct diff *diff, const struct kernel_pair *pair, unsigned pair_count) {
    const struct analysed_kernel *first = pair->kernels[BEFORE];
    double share = first ? (double)first->stats.total_ns / (double)MAX(diff->before->all.total_ns, 1) : 0;
    return FALSE_ALARM_RISK * (share + 1.0 / pair_count) / 2;
}

static void measure(const struct diff *diff, struct kernel_trial *trial, double risk) {
    struct pass_launches *launches = &trial->launches;
    pass_launches_init(launches, diff->runs);
    for (enum diff_side side = BEFORE; side < SIDE_COUNT; side++) {
        for (unsigned i = 0; i < launches->pass_counts[side]; i++) {
            const struct analysed_kernel *kernel = in_pass(diff, trial->pair, side, i);
            if (!kernel)
                continue;
            EACH (const struct analysed_variant, variant, kernel->variants)
                EACH (const struct analysed_shape, shape, variant->shapes)
                    g_array_append_vals(launches->parts, &(struct timed_part){shape->stats, shape, side, i},
                                        1);
        }
    }
    pass_launches_measure(launches, risk);
}

static bool adds_up(const char *unit) {
    return g_strv_contains((const char *const[]){"ns", "cycles", "bytes", "events", NULL}, unit);
}

/* Passes with other metric groups lack the counter. Returns NaN unless enough of them have it. */
static double metric_noise_of_passes(const struct diff *diff, const struct kernel_trial *trial, double risk) {
    struct pass_series series;
    pass_series_init(&series, trial->launches.pass_counts);
    for (enum diff_side side = BEFORE; side < SIDE_COUNT; side++) {
        for (unsigned i = 0; i < series.counts[side]; i++) {
            const struct metric *metric = kernels_metric(diff, in_pass(diff, trial->pair, side, i));
            series.values[side][i] = metric ? metric->value : NAN;
        }
    }
    double noise = pass_series_noise(&series, NULL, risk);
    pass_series_clear(&series);
    return noise;
}

/* A count per launch follows the mix of sizes as the time does, so it is reweighted by the same factor. */
static struct change judge_metric(const struct diff *diff, struct kernel_trial *trial, double risk) {
    const struct duration_comparison *durations = &trial->launches.durations;
    struct estimate estimates[SIDE_COUNT];
    bool reweights = trial->entry->time.reweighted && adds_up(diff->unit);
    double values[SIDE_COUNT];
    for (enum diff_side side = BEFORE; side < SIDE_COUNT; side++) {
        const struct analysed_kernel *kernel = trial->pair->kernels[side];
        estimates[side] = estimate_of_metric(kernel ? &kernel->stats : NULL, kernels_metric(diff, kernel));
        values[side] = trial->metric_values[side] = estimates[side].mean;
        if (reweights)
            values[side] *= pass_series_mean(&durations->whole.series, side) / durations->plain_ns[side];
    }
    trial->metric_noise = metric_noise_of_passes(diff, trial, risk);
    if (isnan(trial->metric_noise))
        trial->metric_noise = estimate_noise(estimates[trial->entry->before ? BEFORE : AFTER],
                                             estimates[trial->entry->after ? AFTER : BEFORE], risk);
    struct change change = metric_judge(kernels_metric(diff, trial->entry->kernel), values[BEFORE],
                                        values[AFTER], trial->metric_noise);
    change.reweighted = reweights;
    return change;
}

static void judge(struct diff *diff, struct kernel_trial *trial, const GPtrArray *peers) {
    const struct analysed_kernel *before = trial->pair->kernels[BEFORE], *after = trial->pair->kernels[AFTER];
    const struct pass_launches *launches = &trial->launches;
    struct kernel_diff *entry = trial->entry = g_new(struct kernel_diff, 1);
    *entry = (struct kernel_diff){
        .before = before,
        .after = after,
        .kernel = after ? after : before,
        .paired_by = trial->pair->basis,
        .launches = {launches->launches[BEFORE], launches->launches[AFTER]},
        .time = durations_judge(&launches->durations, peers),
        .total_ns = {pass_series_mean(&launches->time_ns, BEFORE),
                     pass_series_mean(&launches->time_ns, AFTER)},
        .clock_mhz = change_judge(NAN, NAN, NAN, true),
        .counters = g_array_new(false, false, sizeof(struct detail)),
        .code = g_array_new(false, false, sizeof(struct detail)),
        .stalls = g_array_new(false, false, sizeof(struct detail)),
        .properties = g_array_new(false, false, sizeof(struct detail)),
    };
    entry->change = diff->is_time ? entry->time : judge_metric(diff, trial, launches->durations.risk);
    change_mark_presence(&entry->time, before, after);
    change_mark_presence(&entry->change, before, after);
    if (trial->pair->unsure_group)
        entry->time.verdict = entry->change.verdict = VERDICT_UNJUDGED;
    if (before && after)
        details_compare(entry, launches->durations.risk);
    g_ptr_array_add(diff->kernels, entry);
}

static void add_to_total(const struct diff *diff, struct run_total *total, const struct kernel_trial *trial) {
    if (diff->is_time)
        run_total_add_time(total, &trial->launches);
    else
        run_total_add_count(total, &trial->launches, trial->metric_values, trial->metric_noise);
}

static struct change finish_total(const struct diff *diff, struct run_total *total) {
    struct change change = run_total_finish(total, diff->is_time);
    return adds_up(diff->unit) ? change : change_judge(NAN, NAN, NAN, false);
}

static void sum_kernels(struct diff *diff, const struct kernel_trial *trials, unsigned count) {
    struct run_total total;
    run_total_init(&total, diff->runs);
    double clock_shift_ns = 0;
    for (unsigned i = 0; i < count; i++) {
        add_to_total(diff, &total, &trials[i]);
        clock_shift_ns += fmax(trials[i].entry->total_ns[BEFORE], 0) * (clock_factor(trials[i].entry) - 1);
    }
    diff->kernels_total = finish_total(diff, &total);
    diff->clock_explains =
        diff->is_time && clock_explains(&diff->kernels_total, diff->kernels_total.before + clock_shift_ns);
    if (total.incomplete)
        g_ptr_array_add(diff->warnings,
                        g_strdup_printf("Some kernels have no %s in one of the runs. They are not "
                                        "judged, and the total leaves them out.",
                                        diff->metric));
}

static void add_unsure_group(struct diff *diff, const GPtrArray *trials) {
    struct unsure_group *group = g_new(struct unsure_group, 1);
    const struct kernel_trial *first = trials->pdata[0];
    *group = (struct unsure_group){pairing_unnumbered(first->entry->kernel->label), g_ptr_array_new()};
    struct run_total total;
    run_total_init(&total, diff->runs);
    EACH (const struct kernel_trial, trial, trials) {
        enum diff_side side = trial->entry->after ? AFTER : BEFORE;
        trial->entry->group = group;
        g_ptr_array_add(group->members, trial->entry);
        group->counts[side]++;
        group->launches[side] += trial->entry->launches[side];
        add_to_total(diff, &total, trial);
    }
    group->total = finish_total(diff, &total);
    if (total.incomplete)
        group->total = change_judge(NAN, NAN, NAN, false);
    g_ptr_array_add(diff->unsure, group);
    g_ptr_array_add(
        diff->warnings,
        g_strdup_printf("The pairing of %s is unsure. Neither code, place nor sizes say which of its %u "
                        "before is which of its %u after, so only their total is judged. Kernels that "
                        "have names keep them when a lambda is added.",
                        group->label, group->counts[BEFORE], group->counts[AFTER]));
}

static void add_unsure_groups(struct diff *diff, struct kernel_trial *trials, unsigned count) {
    g_autoptr(GPtrArray) groups = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    for (unsigned i = 0; i < count; i++) {
        unsigned number = trials[i].pair->unsure_group;
        while (groups->len < number)
            g_ptr_array_add(groups, g_ptr_array_new());
        if (number)
            g_ptr_array_add(groups->pdata[number - 1], &trials[i]);
    }
    EACH (const GPtrArray, group, groups)
        add_unsure_group(diff, group);
}

static double weight_of(const struct kernel_diff *entry) {
    return fabs(fmax(entry->total_ns[AFTER], 0) - fmax(entry->total_ns[BEFORE], 0));
}

static int by_weight(const void *a, const void *b) {
    double first = weight_of(*(void *const *)a), second = weight_of(*(void *const *)b);
    return (first < second) - (first > second);
}

void kernels_compare(struct diff *diff) {
    g_autoptr(GArray) pairs = pairing_find(diff->runs);
    g_autofree struct kernel_trial *trials = g_new0(struct kernel_trial, pairs->len);
    g_autoptr(GPtrArray) peers = g_ptr_array_new();
    for (unsigned i = 0; i < pairs->len; i++) {
        trials[i].pair = &g_array_index(pairs, struct kernel_pair, i);
        measure(diff, &trials[i], risk_of(diff, trials[i].pair, pairs->len));
        if (trials[i].pair->basis != PAIRED_NOT && peers->len < PEERS_MAX)
            g_ptr_array_add(peers, &trials[i].launches.durations.bulk.series);
    }
    for (unsigned i = 0; i < pairs->len; i++)
        judge(diff, &trials[i], peers);
    sum_kernels(diff, trials, pairs->len);
    add_unsure_groups(diff, trials, pairs->len);
    for (unsigned i = 0; i < pairs->len; i++)
        pass_launches_clear(&trials[i].launches);
    g_ptr_array_sort(diff->kernels, by_weight);
}

void kernel_diff_free(void *data) {
    struct kernel_diff *entry = data;
    g_array_unref(entry->counters);
    g_array_unref(entry->stalls);
    g_array_unref(entry->code);
    g_array_unref(entry->properties);
    g_free(entry);
}

void unsure_group_free(void *data) {
    struct unsure_group *group = data;
    g_free(group->label);
    g_ptr_array_unref(group->members);
    g_free(group);
}
