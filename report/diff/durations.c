#include "report/diff/durations.h"

#include "report/diff/modes.h"
#include "report/diff/rare_sizes.h"

#include <math.h>

/* The bulk is known only to a histogram's bucket in each run, which may be 1.6% wide. */
#define BULK_FLOOR_SHARE 0.025
#define TICK_FLOOR_NS 100 /* more than a tick of any device's timer */
/* The bulk speaks for the kernel only if it changed by this many points more than all launches did. */
#define BULK_EXCESS_POINTS 1
/* A risk is set low to leave a margin for heavy tails, and for noise that is only assumed. The bulk of
 * several passes has neither, and with so few of them the margin would hide most slowdowns. */
#define MEASURED_BULK_RISK_FACTOR 11
/* Passes that are too noisy to show even this much gain nothing from the higher risk but false alarms. */
#define SMALL_SLOWDOWN_PERCENT 5
/* A lone launch is taken to vary by this share of its duration. */
#define LONE_DEVIATION_SHARE 0.03
/* A mean that is further than this from the report's is marked as reweighted. */
#define REWEIGHTED_SHARE 0.005

/* The sums over the cells of one mean, each weighed by its launches in the first run. A cell is a size, or
 * one mode of a size. */
struct cell_sums {
    struct pass_series *series;
    bool *has_pass[SIDE_COUNT];
    double launches, noise_squares, deviation, sampling_variance, bias;
};

static void sums_start(struct cell_sums *sums, struct pass_series *series,
                       const unsigned counts[SIDE_COUNT]) {
    pass_series_init(series, counts);
    *sums = (struct cell_sums){series};
    for (enum diff_side side = BEFORE; side < SIDE_COUNT; side++) {
        sums->has_pass[side] = g_new0(bool, counts[side]);
        for (unsigned i = 0; i < counts[side]; i++)
            series->values[side][i] = 0;
    }
}

/* Without `mode`, the cell has all launches of the size, and its mean is exact. */
static struct estimate estimate_cell(const struct launch_stats *stats, const struct mode_pair *mode,
                                     enum diff_side side) {
    return mode ? estimate_of_span(&stats->durations, mode->spans[side], true) : estimate_of_launches(stats);
}

static void add_cell(struct cell_sums *sums, const struct size_stratum *stratum, const struct mode_pair *mode,
                     double noise_ns) {
    const struct launch_stats *first = &stratum->runs[BEFORE];
    double weight = (double)first->launches;
    if (mode)
        weight *= (double)bucket_span_count(&first->durations, mode->spans[BEFORE]) /
                  (double)first->durations.count;
    sums->launches += weight;
    sums->noise_squares += pow(weight * noise_ns, 2);
    for (enum diff_side side = BEFORE; side < SIDE_COUNT; side++) {
        struct estimate run = estimate_cell(&stratum->runs[side], mode, side);
        double deviation = isnan(run.deviation) ? LONE_DEVIATION_SHARE * run.mean : run.deviation;
        sums->sampling_variance += pow(weight * deviation, 2) * stratum->pass_counts[side] / run.count / 2;
        for (unsigned i = 0; i < stratum->pass_counts[side]; i++) {
            double mean = estimate_cell(&stratum->passes[side][i], mode, side).mean;
            sums->has_pass[side][i] |= !isnan(mean);
            sums->series->values[side][i] += weight * (isnan(mean) ? run.mean : mean);
        }
    }
}

/* The cells of one run drift together, so that part of the noise does not fall with their number. */
static void add_drift(struct cell_sums *sums, double launches, struct estimate before,
                      struct estimate after) {
    double deviation = fmin(before.bulk_deviation, after.bulk_deviation);
    sums->deviation += isnan(deviation) ? 0 : launches * deviation;
}

static double sums_finish(struct cell_sums *sums, double risk) {
    struct pass_series *series = sums->series;
    for (enum diff_side side = BEFORE; side < SIDE_COUNT; side++) {
        for (unsigned i = 0; i < series->counts[side]; i++)
            series->values[side][i] =
                sums->has_pass[side][i] ? series->values[side][i] / sums->launches : NAN;
        g_free(sums->has_pass[side]);
    }
    double level = sums->launches * (pass_series_mean(series, BEFORE) + pass_series_mean(series, AFTER)) / 2;
    series->sampling_variance = level > 0 ? sums->sampling_variance / pow(level, 2) : 0;
    return fmax(sqrt(sums->noise_squares), run_to_run_noise(sums->deviation, risk)) / sums->launches;
}

/* A slow first launch weighs more in a run that has fewer launches. Returns by how much that can move the
 * mean. Such a launch is in every pass, so it is no longer than any pass's longest. */
static double first_launch_bias_ns(const struct size_stratum *stratum) {
    double longest_ns = INFINITY, shares[SIDE_COUNT];
    for (enum diff_side side = BEFORE; side < SIDE_COUNT; side++) {
        unsigned passes = 0;
        for (unsigned i = 0; i < stratum->pass_counts[side]; i++) {
            const struct launch_stats *pass = &stratum->passes[side][i];
            passes += pass->timed > 0;
            longest_ns = pass->timed && side == AFTER ? fmin(longest_ns, (double)pass->max_ns) : longest_ns;
        }
        shares[side] = passes / (double)stratum->runs[side].launches;
    }
    return fmax(longest_ns - launch_stats_mean_ns(&stratum->runs[AFTER]), 0) *
           fabs(shares[AFTER] - shares[BEFORE]);
}

/* A size is not noisy for having several modes. Its noise is that within them, plus whatever a change in
 * their shares accounts for. */
static void add_whole(struct cell_sums *sums, const struct size_stratum *stratum, double risk) {
    const struct launch_stats *runs = stratum->runs;
    struct estimate before = estimate_of_launches(&runs[BEFORE]), after = estimate_of_launches(&runs[AFTER]);
    double noise_ns = estimate_noise(before, after, risk), squares = 0, mix_ns = 0;
    struct mode_pair modes[MODES_MAX];
    unsigned count = modes_match_all(stratum, modes);
    if (count < 2)
        add_drift(sums, (double)runs[BEFORE].launches, before, after);
    for (unsigned i = 0; count >= 2 && i < count; i++) {
        before = estimate_of_span(&runs[BEFORE].durations, modes[i].spans[BEFORE], false);
        after = estimate_of_span(&runs[AFTER].durations, modes[i].spans[AFTER], false);
        double share = before.count / (double)runs[BEFORE].durations.count;
        squares += pow(share * fmax(estimate_noise(before, after, risk), BULK_FLOOR_SHARE * before.mean), 2);
        mix_ns += (after.count / (double)runs[AFTER].durations.count - share) * after.mean;
    }
    sums->bias += (double)runs[BEFORE].launches * first_launch_bias_ns(stratum);
    add_cell(sums, stratum, NULL, count < 2 ? noise_ns : fmin(noise_ns, sqrt(squares) + fabs(mix_ns)));
}

static void add_bulk(struct cell_sums *sums, const struct size_stratum *stratum, double risk) {
    const struct launch_stats *runs = stratum->runs;
    struct mode_pair modes[MODES_MAX];
    unsigned count = modes_match_crowds(stratum, modes);
    if (!count)
        modes[count++] = (struct mode_pair){{ALL_BUCKETS, ALL_BUCKETS}};
    for (unsigned i = 0; i < count; i++) {
        const struct mode_pair *mode =
            has_durations(&runs[BEFORE]) && has_durations(&runs[AFTER]) ? &modes[i] : NULL;
        struct estimate before = estimate_cell(&runs[BEFORE], mode, BEFORE);
        struct estimate after = estimate_cell(&runs[AFTER], mode, AFTER);
        double launches = sums->launches;
        add_cell(sums, stratum, mode, estimate_noise(before, after, risk));
        add_drift(sums, sums->launches - launches, before, after);
    }
}

static void add_rare(struct cell_sums *sums, const GPtrArray *rare, double risk) {
    EACH (const struct size_stratum, stratum, rare) {
        struct estimate before = estimate_of_launches(&stratum->runs[BEFORE]);
        struct estimate after = estimate_of_launches(&stratum->runs[AFTER]);
        double launches = (double)stratum->runs[BEFORE].launches;
        sums->launches += launches;
        sums->noise_squares += pow(launches * estimate_noise(before, after, risk), 2);
        add_drift(sums, launches, before, after);
    }
    sums->sampling_variance += rare_sizes_add(rare, sums->series);
    for (enum diff_side side = BEFORE; side < SIDE_COUNT; side++)
        for (unsigned i = 0; i < sums->series->counts[side]; i++)
            sums->has_pass[side][i] = true;
}

static double plain_mean_ns(const GArray *parts, enum diff_side side) {
    double time_ns = 0, launches = 0;
    for (unsigned i = 0; i < parts->len; i++) {
        const struct timed_part *part = &g_array_index(parts, struct timed_part, i);
        if (part->side == side && part->stats->timed) {
            time_ns += (double)launch_stats_scaled_ns(part->stats);
            launches += (double)MAX(part->stats->launches - part->stats->unfinished, part->stats->timed);
        }
    }
    return launches ? time_ns / launches : NAN;
}

void durations_measure(struct duration_comparison *comparison, const GArray *parts,
                       const unsigned pass_counts[SIDE_COUNT], double risk) {
    *comparison = (struct duration_comparison){
        risk, .plain_ns = {plain_mean_ns(parts, BEFORE), plain_mean_ns(parts, AFTER)}};
    g_autoptr(GPtrArray) strata = sizes_match(parts, pass_counts);
    g_autoptr(GPtrArray) rare = rare_sizes_find(strata);
    struct cell_sums whole, bulk;
    sums_start(&whole, &comparison->whole.series, pass_counts);
    sums_start(&bulk, &comparison->bulk.series, pass_counts);
    EACH (const struct size_stratum, stratum, strata) {
        add_whole(&whole, stratum, risk);
        if (!g_ptr_array_find(rare, stratum, NULL))
            add_bulk(&bulk, stratum, risk);
    }
    if (rare->len)
        add_rare(&bulk, rare, risk);
    double launches[SIDE_COUNT] = {0};
    for (unsigned i = 0; i < parts->len; i++) {
        const struct timed_part *part = &g_array_index(parts, struct timed_part, i);
        launches[part->side] += (double)part->stats->timed;
    }
    const struct size_stratum *first = strata->len ? strata->pdata[0] : NULL;
    comparison->has_sizes = first && ((double)first->runs[BEFORE].timed < launches[BEFORE] ||
                                      (double)first->runs[AFTER].timed < launches[AFTER]);
    comparison->whole.assumed_noise_ns = sums_finish(&whole, risk);
    comparison->whole.bias_ns = strata->len ? whole.bias / whole.launches : 0;
    comparison->bulk.series.least_share = BULK_FLOOR_SHARE;
    comparison->bulk.assumed_noise_ns = sums_finish(&bulk, risk);
}

void durations_clear(struct duration_comparison *comparison) {
    pass_series_clear(&comparison->whole.series);
    pass_series_clear(&comparison->bulk.series);
}

static struct change judge_mean(const struct mean_duration *mean, const GPtrArray *peers, double risk) {
    double before = pass_series_mean(&mean->series, BEFORE),
           noise_ns = pass_series_noise(&mean->series, peers, risk);
    noise_ns =
        (isnan(noise_ns) ? fmax(mean->assumed_noise_ns, mean->series.least_share * before) : noise_ns) +
        mean->bias_ns;
    return change_judge(before, pass_series_mean(&mean->series, AFTER),
                        fmax(noise_ns, fmax(CHANGE_FLOOR_SHARE * before, TICK_FLOOR_NS)), false);
}

/* The bulk leaves launches out, and those may hold the time. So it never overrules a gain of all launches,
 * and never calls a kernel faster whose launches together are not. */
static bool bulk_decides(const struct change *whole, const struct change *bulk) {
    if (bulk->verdict == VERDICT_BETTER)
        return whole->verdict == VERDICT_UNCHANGED && whole->percent < bulk->percent / 2;
    return bulk->verdict == VERDICT_WORSE &&
           (whole->verdict == VERDICT_UNCHANGED ||
            (whole->verdict == VERDICT_WORSE && bulk->percent > whole->percent + BULK_EXCESS_POINTS));
}

struct change durations_judge(const struct duration_comparison *comparison, const GPtrArray *peers) {
    g_autoptr(GPtrArray) others = g_ptr_array_new();
    for (unsigned i = 0; peers && i < peers->len; i++)
        if (peers->pdata[i] != &comparison->bulk.series)
            g_ptr_array_add(others, peers->pdata[i]);
    struct change whole = judge_mean(&comparison->whole, others, comparison->risk);
    const double *plain_ns = comparison->plain_ns;
    if (whole.verdict == VERDICT_UNMEASURED)
        return change_judge(plain_ns[BEFORE], plain_ns[AFTER], NAN, false);
    struct change bulk = judge_mean(&comparison->bulk, others, MEASURED_BULK_RISK_FACTOR * comparison->risk);
    if (bulk.noise_percent > SMALL_SLOWDOWN_PERCENT)
        bulk = judge_mean(&comparison->bulk, others, comparison->risk);
    bulk.trimmed = true;
    bulk.reweighted = whole.reweighted =
        comparison->has_sizes && (fabs(whole.before / plain_ns[BEFORE] - 1) > REWEIGHTED_SHARE ||
                                  fabs(whole.after / plain_ns[AFTER] - 1) > REWEIGHTED_SHARE);
    struct change chosen = bulk_decides(&whole, &bulk) ? bulk : whole;
    /* Where both agree, outliers hid nothing, and the exact means can be shown with the smaller noise. */
    struct change exact = change_judge(
        whole.before, whole.after, whole.before * fmin(whole.noise_percent, bulk.noise_percent) / 100, false);
    exact.reweighted = whole.reweighted;
    return fabs(whole.percent - bulk.percent) <= BULK_EXCESS_POINTS && exact.verdict == chosen.verdict
               ? exact
               : chosen;
}
