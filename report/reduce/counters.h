/* How hardware counters add up over launches and rows. The driver's metric type does not tell: percentages
 * are "durations" and frequencies "events". Unit and name do. One thread at a time. */
#pragma once

#include "report/model/exact.h"
#include "report/read/recorded_file.h"
#include "report/reduce/stats_merge.h"

/* The samples of one metric from one source. A sample's level is its value, or for a count its value per
 * nanosecond. Texts are interned. */
struct metric_sum {
    const char *name, *unit;
    uint64_t source; /* enum metric_source */
    uint64_t reports;
    exact_sum samples;        /* It counts launches queried, or rows streamed. */
    exact_sum plain, squares; /* These sum each report's own value. */
    double min, max;

    /* These weigh each sample by the time that it stands for. */
    exact_sum numerator, denominator;
    exact_sum time_ns;
    exact_sum level;

    /* counters_weigh() makes the rest, with times in microseconds where they are squared. */
    exact_sum
        scatter; /* It sums time x the variance of levels. Before weighing it sums time x level squared. */
    exact_sum variance; /* It is that of `level`, and 0 if every launch was sampled. */
    exact_sum doubt;    /* It is what `variance` would be if levels had a variance of 1. */
    exact_sum launches; /* It counts the launches that the samples came from. */
};

/* The launches that the samples of one stratum stand for. */
struct metric_population {
    double launches, time_ns, distant_ns, unreached_ns;
    bool is_whole;          /* Nothing is known of launches besides the samples. */
    bool has_other_sizes;   /* Some have another size than the sampled ones, and so other counts. */
    double least_deviation; /* The levels are taken to vary by at least this. */
};

/* One metric over any number of strata. Estimates add up exactly. */
struct metric_estimate {
    const char *name, *unit;
    exact_sum numerator, denominator, level;
    exact_sum variance; /* It is that of `level`, with times in microseconds. */
    exact_sum distant_ns, unreached_ns;
    bool lacks_launches; /* Some samples come from launches that the trace does not have. */
    struct metric_origin {
        exact_sum time_ns; /* The samples of this source stand for this much time. */
        uint64_t reports;
        exact_sum samples, plain, squares;
        double min, max;
    } from[METRIC_SOURCE_COUNT];
};

/* What to do with each metric of a group. Free it with g_free(). */
struct counter_plan;
struct counter_plan *counter_plan_new(const struct recorded_group *group);

/* What a report says about itself. A number that it lacks is NaN. */
struct counter_sample {
    double time_ns, clocks;
    double active_percent, stall_percent, occupancy_percent;
    bool flagged; /* The driver marked it as wrong or doubtful. */
};
struct counter_sample counters_describe(const struct counter_plan *plan, const double *values);

/* A percentage, or for a bandwidth its bytes, in one report. NaN if the report has none. */
double counters_figure(const struct counter_plan *plan, const double *values, unsigned figure_kind);

bool counters_unit_is_percent(const char *unit);

/* Turns a query that held idle time around its launch into one of the launch alone. Counts stay, and what was
 * divided by time or clocks rises. */
void counters_remove_idle(const struct counter_plan *plan, double *values, uint64_t launch_ns);

/* Adds one report, which lasts `duration_ns` unless it has a GpuTime. A launch that spans `tiles` has as many
 * reports. Returns the launch's time that the report covers. */
double counters_add(GArray **sums, const struct counter_plan *plan, const double *values,
                    enum metric_source source, unsigned tiles, uint64_t duration_ns);

/* With `only_figures`, leaves out the metrics that no headline figure uses. */
void counters_merge(GArray **into, const GArray *from, bool only_figures);

/* Makes samples that cover `sampled_ns` of `launches` launches stand for `time_ns`. `earlier` has the weighed
 * samples that came just before, or is NULL: a change since then shows that the launches between them vary.
 */
void counters_weigh(GArray *sums, const GArray *earlier, double sampled_ns, double launches, double time_ns);

/* The sum of the same metric as `like` from this source, or NULL. `hint` speeds up the next search. */
const struct metric_sum *counters_find(const GArray *sums, const struct metric_sum *like,
                                       enum metric_source source, unsigned *hint);

/* Puts the sums in an order that does not depend on how they came together. */
void counters_sort(GArray *sums);

/* In estimates.c. `sums` has one metric's sum from each source, of which one may be NULL. */

/* How many launches, drawn at random, would give as exact a mean for `time_ns` of launches. */
double counters_independent_samples(const struct metric_sum *const sums[METRIC_SOURCE_COUNT], double time_ns);

double counters_sampled_launches(const struct metric_sum *const sums[METRIC_SOURCE_COUNT]);
double counters_mean_level(const struct metric_sum *const sums[METRIC_SOURCE_COUNT]);

/* Adds one stratum to a list of struct metric_estimate. */
void counters_estimate(GArray **estimates, const struct metric_sum *const sums[METRIC_SOURCE_COUNT],
                       const struct metric_population *population);

void counters_merge_estimates(GArray **into, const GArray *from);

/* Adds strata to `stats` as estimates, which take less memory, and frees them. */
void counters_reduce(struct launch_stats *stats, struct strata *strata);

/* Makes the metrics of `stats` from its strata and estimates, and frees those. */
void counters_finish(struct launch_stats *stats);

/* For estimates.c: whether a metric is a count, which is given per launch, or a flag, given as a share. */
bool counters_is_count(const char *name, const char *unit);
bool counters_is_flag(const char *name, const char *unit);
