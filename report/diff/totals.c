#include "report/diff/totals.h"

#include <math.h>

/* However noisy its launches are, a kernel that only one run has adds this much less than its whole time. */
#define ONE_RUN_NOISE_SHARE 0.5

void pass_launches_init(struct pass_launches *launches, const struct passes *const runs[SIDE_COUNT]) {
    *launches = (struct pass_launches){runs,
                                       g_array_new(false, false, sizeof(struct timed_part)),
                                       {runs[BEFORE]->each->len, runs[AFTER]->each->len}};
    pass_series_init(&launches->finished, launches->pass_counts);
    pass_series_init(&launches->time_ns, launches->pass_counts);
}

static void add_to(double *sum, double value) {
    *sum = isnan(*sum) ? value : *sum + value;
}

/* A pass that lacks the launches did not make them, unless it was recorded with --kernel or --exclude. */
static void fill_absent(struct pass_series *series, const struct passes *run, enum diff_side side,
                        double usual) {
    for (unsigned i = 0; i < series->counts[side]; i++)
        if (isnan(series->values[side][i]))
            series->values[side][i] =
                ((const struct analysis *)run->each->pdata[i])->summary.filtered ? usual : 0;
}

static void sum_passes(struct pass_launches *launches) {
    for (unsigned i = 0; i < launches->parts->len; i++) {
        const struct timed_part *part = &g_array_index(launches->parts, struct timed_part, i);
        double pooled = passes_pooled(launches->runs[part->side]);
        double finished = (double)(part->stats->launches - part->stats->unfinished);
        double time_ns = part->stats->timed || !finished
                             ? (double)launch_stats_scaled_ns(part->stats)
                             : finished * launches->durations.plain_ns[part->side];
        launches->launches[part->side] += part->stats->launches;
        add_to(&launches->finished.values[part->side][part->pass], finished / pooled);
        add_to(&launches->time_ns.values[part->side][part->pass], time_ns / pooled);
    }
    for (enum diff_side side = BEFORE; side < SIDE_COUNT; side++) {
        struct pass_series *finished = &launches->finished, *time_ns = &launches->time_ns;
        fill_absent(finished, launches->runs[side], side, fmax(pass_series_mean(finished, side), 0));
        if (!launches->launches[side] || !isnan(launches->durations.plain_ns[side]))
            fill_absent(time_ns, launches->runs[side], side, fmax(pass_series_mean(time_ns, side), 0));
        else
            for (unsigned i = 0; i < time_ns->counts[side]; i++)
                time_ns->values[side][i] = NAN;
    }
}

/* Launches that only one run has are compared with themselves. */
static double noise_of_one_run(const struct pass_launches *launches, enum diff_side side, double risk) {
    g_autoptr(GArray) twice = g_array_new(false, false, sizeof(struct timed_part));
    for (unsigned i = 0; i < SIDE_COUNT * launches->parts->len; i++) {
        struct timed_part part = g_array_index(launches->parts, struct timed_part, i / SIDE_COUNT);
        part.side = i % SIDE_COUNT;
        g_array_append_val(twice, part);
    }
    struct duration_comparison same;
    durations_measure(&same, twice, (unsigned[]){launches->pass_counts[side], launches->pass_counts[side]},
                      risk);
    durations_clear(&same);
    return fmin(same.whole.assumed_noise_ns, ONE_RUN_NOISE_SHARE * same.plain_ns[side]);
}

void pass_launches_measure(struct pass_launches *launches, double risk) {
    durations_measure(&launches->durations, launches->parts, launches->pass_counts, risk);
    sum_passes(launches);
    launches->noise_ns = launches->launches[BEFORE] && launches->launches[AFTER]
                             ? launches->durations.whole.assumed_noise_ns
                         : launches->launches[BEFORE] ? noise_of_one_run(launches, BEFORE, risk)
                         : launches->launches[AFTER]  ? noise_of_one_run(launches, AFTER, risk)
                                                      : 0;
}

void pass_launches_clear(struct pass_launches *launches) {
    g_array_unref(launches->parts);
    pass_series_clear(&launches->finished);
    pass_series_clear(&launches->time_ns);
    durations_clear(&launches->durations);
}

void run_total_init(struct run_total *total, const struct passes *const runs[SIDE_COUNT]) {
    *total = (struct run_total){0};
    pass_series_init(&total->series, (unsigned[]){runs[BEFORE]->each->len, runs[AFTER]->each->len});
}

static void add_series(struct run_total *total, const struct pass_launches *launches,
                       const struct pass_series *series, const double factors[SIDE_COUNT], double noise) {
    double counts[SIDE_COUNT];
    for (enum diff_side side = BEFORE; side < SIDE_COUNT; side++) {
        counts[side] = pass_series_mean(&launches->finished, side);
        if (counts[side] && isnan(factors[side] * pass_series_mean(series, side))) {
            total->incomplete = true;
            return;
        }
    }
    for (enum diff_side side = BEFORE; side < SIDE_COUNT; side++)
        for (unsigned i = 0; i < series->counts[side]; i++)
            add_to(&total->series.values[side][i],
                   counts[side] ? factors[side] * series->values[side][i] : 0);
    total->noise_squares += isnan(noise) ? 0 : pow(fmax(counts[BEFORE], counts[AFTER]) * noise, 2);
}

void run_total_add_time(struct run_total *total, const struct pass_launches *launches) {
    add_series(total, launches, &launches->time_ns, (double[]){1, 1}, launches->noise_ns);
}

void run_total_add_count(struct run_total *total, const struct pass_launches *launches,
                         const double values[SIDE_COUNT], double noise) {
    add_series(total, launches, &launches->finished, values, noise);
}

struct change run_total_finish(struct run_total *total, bool may_use_passes) {
    double before = pass_series_mean(&total->series, BEFORE), after = pass_series_mean(&total->series, AFTER);
    double noise = may_use_passes ? pass_series_noise(&total->series, NULL, FALSE_ALARM_RISK) : NAN;
    pass_series_clear(&total->series);
    if (before == 0 && after == 0)
        return change_judge(NAN, NAN, NAN, false);
    return change_judge(before, after,
                        fmax(isnan(noise) ? sqrt(total->noise_squares) : noise, CHANGE_FLOOR_SHARE * before),
                        false);
}
