/* The checks that measure: how the counters' clock lies against the kernels', and what counters cost in time.
 */
#include "report/views/format.h"
#include "tools/zeprof/gpu/gpus.h"
#include "tools/zeprof/selftest/checks.h"
#include "tools/zeprof/selftest/counters.h"
#include "tracer/metrics/row_clock.h"
#include "tracer/writer/trace.h"

#include <glib.h>
#include <math.h>

#define TRIALS 9
#define HAND_OVER_TRIALS 3

/* The copy takes a millisecond or more, and has to span several rows. */
#define FINE_PERIOD_NS 50000u
#define COARSE_PERIOD_NS 250000u
#define IDLE_US 1000
/* The tile counts as busy with the copy from this share of its busiest row on. */
#define BUSY_SHARE_MIN 0.02
/* Starting and retiring a kernel's threads takes some microseconds, which the measurement cannot see past. */
#define SKEW_MAX_NS 20e3

#define QUERY_EXCESS_SHARE_MAX 0.05
#define QUERY_EXCESS_MIN_NS 50e3
/* Linux may wait for two ticks of a 100 Hz timer whenever a query configures the counters. */
#define QUERY_COST_MAX_NS 25e6
#define HAND_OVER_MAX_NS 500e6

static int compare_reals(const void *left, const void *right) {
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* Sorts the values, so that the least comes first. */
static double median_of(double *values, size_t count) {
    qsort(values, count, sizeof *values, compare_reals);
    return values[count / 2];
}

/* `names` are those of one metric in each generation of GPUs, and end with NULL. */
static int find_metric(const struct rig *rig, const struct group *group, const char *const *names) {
    int metric = -1;
    for (const char *const *name = names; *name && metric < 0; name++)
        metric = group_find(group, *name);
    if (metric < 0)
        rig_conclude(rig, RESULT_SKIPPED, "%s has no metric %s", group->name, names[0]);
    return metric;
}
#define FIND_METRIC(rig, group, ...) find_metric(rig, group, (const char *const[]){__VA_ARGS__, NULL})

/* A row of the streamer, and the share of it in which the XVEs held threads. */
struct busy_row {
    double end_ns, duration_ns, busy_percent;
};

struct kept_rows {
    const struct group *group;
    GArray *values; /* zet_typed_value_t, row after row */
};

static void keep_rows(void *taker, const struct stream_batch *batch) {
    struct kept_rows *kept = taker;
    g_array_append_vals(kept->values, batch->values, batch->rows * kept->group->metric_count);
}

/* Streams one launch. Its rows' ends count from its start by its own timestamps. Both are placed by one
 * reading of the device's clock, so that the host's clock plays no part. */
static GArray *stream_busy_rows(struct rig *rig, struct group *group, uint64_t period_ns) {
    const int active = find_metric(rig, group, known_metric_names(KNOWN_ACTIVE)),
              stalled = find_metric(rig, group, known_metric_names(KNOWN_STALL)),
              duration = FIND_METRIC(rig, group, "GpuTime");
    g_autoptr(GArray) values = g_array_new(false, false, sizeof(zet_typed_value_t));
    struct stream stream;
    struct row_clock clock;
    counters_open_stream(rig, &rig->session, &stream, group, period_ns);
    g_usleep(IDLE_US);
    rig_launch(rig, true, NULL);
    counters_drain(rig, &stream, keep_rows, &(struct kept_rows){group, values});
    row_clock_init(&clock, rig->tile, group);
    struct clock_pair pair;
    if (!clock_pair_read(rig->tile, &pair) || !row_clock_synchronize(&clock, &pair))
        rig_conclude(rig, RESULT_FAILED, "the driver gives no clock to place rows by");
    const double age_ns = rig_ticks_between_ns(rig, rig_kernel_times(rig).kernelStart, pair.device_ticks);
    GArray *rows = g_array_new(false, false, sizeof(struct busy_row));
    for (size_t at = 0; at < values->len; at += group->metric_count) {
        const zet_typed_value_t *row = &g_array_index(values, zet_typed_value_t, at);
        const struct busy_row busy = {
            age_ns + (double)(int64_t)(row_clock_end_ns(&clock, row) - clock.host_ns),
            group_real(row[duration]), group_real(row[active]) + group_real(row[stalled])};
        g_array_append_val(rows, busy);
    }
    return rows;
}

static double share_of(const struct busy_row *row, const struct busy_row *full) {
    return fmin(1, row->busy_percent / full->busy_percent);
}

/* How much later the counters see the middle of a launch than its timestamps do. The first and the last busy
 * row are as much less busy than their neighbours as they lie outside the kernel, which places its two ends
 * within them. NaN if the launch does not show as one stretch of several rows. */
static double measure_skew_ns(struct rig *rig, struct group *group, uint64_t period_ns) {
    g_autoptr(GArray) rows = stream_busy_rows(rig, group, period_ns);
    const struct busy_row *all = (struct busy_row *)rows->data, *end = all + rows->len, *first = all;
    for (const struct busy_row *row = all; row < end; row++)
        first = row->busy_percent > first->busy_percent ? row : first;
    if (rows->len == 0 || !(first->busy_percent > 0))
        return NAN;
    const struct busy_row *last = first;
    const double least_percent = BUSY_SHARE_MIN * first->busy_percent;
    while (first > all && first[-1].busy_percent >= least_percent)
        first--;
    while (last + 1 < end && last[1].busy_percent >= least_percent)
        last++;
    if (first == all || last + 1 == end || last - first < 2)
        return NAN;
    const double start_ns = first->end_ns - first->duration_ns * share_of(first, first + 1);
    const double end_ns = last->end_ns - last->duration_ns * (1 - share_of(last, last - 1));
    return (start_ns + end_ns - rig_kernel_ns(rig)) / 2;
}

static double median_skew_ns(struct rig *rig, uint64_t period_ns, double *spread_ns) {
    struct group *group = counters_load_group(rig, &rig->session, GPUS_BASIC_GROUP, STREAMED);
    double skews_ns[TRIALS];
    size_t count = 0;
    for (int i = 0; i < TRIALS; i++)
        if (isfinite(skews_ns[count] = measure_skew_ns(rig, group, period_ns)))
            count++;
    if (count <= TRIALS / 2)
        rig_conclude(rig, RESULT_FAILED, "only %zu of %d launches stood out in the rows; is the GPU busy?",
                     count, TRIALS);
    const double median_ns = median_of(skews_ns, count);
    *spread_ns = skews_ns[count - 1] - skews_ns[0];
    return median_ns;
}

/* If a row's timestamp were its start, rows would seem one period early. The driver rounds a period down by
 * up to half. */
void check_row_ends(struct rig *rig) {
    double spread_ns;
    const double skew_ns = median_skew_ns(rig, COARSE_PERIOD_NS, &spread_ns);
    const bool holds = fabs(skew_ns) < 0.4 * COARSE_PERIOD_NS;
    rig_conclude(rig, holds ? RESULT_PASSED : RESULT_FAILED,
                 "long rows lie %+.1f us from their kernel, if their timestamps are their ends",
                 skew_ns / 1e3);
}

void check_clock_skew(struct rig *rig) {
    double spread_ns;
    const double skew_ns = median_skew_ns(rig, FINE_PERIOD_NS, &spread_ns);
    rig_conclude(rig, fabs(skew_ns) <= SKEW_MAX_NS ? RESULT_PASSED : RESULT_FAILED,
                 "the counters see a kernel %+.1f us from its timestamps; launches differ by %.1f us",
                 skew_ns / 1e3, spread_ns / 1e3);
}

/* On a regular list, so that no delay of this thread falls inside the query. */
void check_query_times(struct rig *rig) {
    struct query_pool *pool = counters_open_queries(rig, NULL, false);
    const int time_metric = FIND_METRIC(rig, pool->layout.group, "GpuTime");
    double excesses_ns[TRIALS];
    for (int i = 0; i < TRIALS; i++) {
        const double query_ns = group_real(rig_query(rig, pool)[time_metric]);
        excesses_ns[i] = query_ns - rig_kernel_ns(rig);
    }
    const double excess_ns = median_of(excesses_ns, TRIALS), kernel_ns = rig_kernel_ns(rig);
    const bool holds = fabs(excess_ns) <= fmax(QUERY_EXCESS_MIN_NS, QUERY_EXCESS_SHARE_MAX * kernel_ns);
    rig_conclude(rig, holds ? RESULT_PASSED : RESULT_FAILED,
                 "a query lasts %+.1f us longer than its kernel of %s", excess_ns / 1e3,
                 format_ns(kernel_ns).text);
}

/* The time from the first call to the end of the wait, beyond the kernel's own. */
static void time_launches(struct rig *rig, bool immediate, struct query_pool *pool, double *extras_ns) {
    for (int i = 0; i < TRIALS; i++) {
        if (pool)
            rig_query(rig, pool);
        else
            rig_launch(rig, immediate, NULL);
        extras_ns[i] = (double)rig->launch_ns - rig_kernel_ns(rig);
    }
}

/* A busy host only adds time, so the verdict goes by the fastest trial. */
void check_query_cost(struct rig *rig) {
    double plain_ns[2][TRIALS], queried_ns[2][TRIALS], costs_ns[2], least_ns = 0;
    for (int immediate = 0; immediate < 2; immediate++)
        time_launches(rig, immediate, NULL, plain_ns[immediate]);
    for (int immediate = 0; immediate < 2; immediate++) {
        time_launches(rig, immediate, counters_open_queries(rig, NULL, immediate), queried_ns[immediate]);
        costs_ns[immediate] =
            fmax(0, median_of(queried_ns[immediate], TRIALS) - median_of(plain_ns[immediate], TRIALS));
        least_ns = fmax(least_ns, queried_ns[immediate][0] - plain_ns[immediate][0]);
    }
    rig_conclude(rig, least_ns <= QUERY_COST_MAX_NS ? RESULT_PASSED : RESULT_FAILED,
                 "a query adds %s to a launch on an immediate list, and %s on a regular one",
                 format_ns(costs_ns[1]).text, format_ns(costs_ns[0]).text);
}

void check_hand_over_cost(struct rig *rig) {
    struct group *streamed = counters_load_group(rig, &rig->session, GPUS_BASIC_GROUP, STREAMED);
    double to_queries_ns[HAND_OVER_TRIALS], to_streamer_ns[HAND_OVER_TRIALS];
    struct stream stream;
    counters_open_stream(rig, &rig->session, &stream, streamed, ROW_PERIOD_NS);
    for (int i = 0; i < HAND_OVER_TRIALS; i++) {
        const uint64_t first_ns = trace_now_ns();
        stream_close(&stream);
        struct query_pool *pool = counters_open_queries(rig, NULL, true);
        const uint64_t second_ns = trace_now_ns();
        query_pool_destroy(pool);
        counters_open_stream(rig, &rig->session, &stream, streamed, ROW_PERIOD_NS);
        to_queries_ns[i] = (double)(second_ns - first_ns);
        to_streamer_ns[i] = (double)(trace_now_ns() - second_ns);
    }
    const double there_ns = median_of(to_queries_ns, HAND_OVER_TRIALS),
                 back_ns = median_of(to_streamer_ns, HAND_OVER_TRIALS);
    rig_conclude(
        rig, fmax(to_queries_ns[0], to_streamer_ns[0]) <= HAND_OVER_MAX_NS ? RESULT_PASSED : RESULT_FAILED,
        "passing the counters to queries takes %s, and back to the streamer %s", format_ns(there_ns).text,
        format_ns(back_ns).text);
}
