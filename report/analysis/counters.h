/* How hardware counters add up over launches and rows. The driver's metric type does not tell: percentages
 * are "durations" and frequencies "events". Unit and name do. One thread at a time. */
#pragma once

#include "report/analysis/exact.h"
#include "report/analysis/tally.h"
#include "report/read/recording.h"

/* One metric from one source. Texts are interned. */
struct metric_sum {
    const char *name, *unit;
    uint64_t source; /* enum metric_source */
    uint64_t reports;
    exact_sum numerator, denominator;
    exact_sum time_ns, samples;
    exact_sum plain, squares; /* of each report's own value */
    double min, max;
};

/* What to do with each metric of a group. Free it with g_free(). */
struct counter_plan;
struct counter_plan *counter_plan_new(const struct recorded_group *group);

/* Adds one report. A launch that spans `tiles` has as many reports. One with no clocks adds nothing. */
void counters_add(GArray **sums, const struct counter_plan *plan, const double *values,
                  enum metric_source source, unsigned tiles);

/* A percentage, or for a bandwidth its bytes, in one report. NaN if the report has none. */
double counters_figure(const struct counter_plan *plan, const double *values, unsigned figure_kind);

/* The flags by which the driver casts doubt on a query. */
#define COUNTER_FLAW_COUNT 4
extern const struct counter_flaw { const char *flag, *meaning; } counter_flaws[COUNTER_FLAW_COUNT];

/* A bit for each of them that one report carries. */
unsigned counters_find_flaws(const struct counter_plan *plan, const double *values);

/* With `only_figures`, leaves out the metrics that no headline figure uses. */
void counters_merge(GArray **into, const GArray *from, bool only_figures);

/* For a row that mixes kernels: `from` weighs by `time_ns`, for which its launches ran, and not by how much
 * of that was sampled. */
void counters_merge_scaled(GArray **into, const GArray *from, uint64_t time_ns, bool only_figures);

/* Puts the sums in an order that does not depend on how they came together. */
void counters_sort(GArray *sums);

/* Makes a tally's metrics, and frees its sums. */
void counters_finish(struct tally *tally);
