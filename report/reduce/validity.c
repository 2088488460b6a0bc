#include "report/reduce/validity.h"

#include "report/model/figures.h"

#include <string.h>

/* No GPU executes a kernel at a clock outside this range. */
#define SLOWEST_MHZ 50
#define FASTEST_MHZ 10000
/* Percentages that must add up to 100 at most may pass it by this much, since counters are not read at once.
 */
#define MAX_PERCENT 110

/* A query holds some idle time around its launch, which counters_remove_idle() takes out again. With more
 * than this, the clock may have changed meanwhile. */
#define QUERY_IDLE_NS 50e3
#define QUERY_IDLE_SHARE 0.25
/* A launch's timestamps may be written just outside its query. */
#define QUERY_SHORT_NS 1e3
#define QUERY_SHORT_SHARE 0.1

/* Before Xe2 the counters of clocks and bytes have 32 bits, and Intel's library bridges their wraps only
 * every 3.5 s.
 */
#define IP_MAJOR_SHIFT 22
#define XE2_MAJOR 20
#define NARROW_QUERY_MAX_NS 1000000000

/* The clocks of rows and of launches may be this far apart, which may put this share of a row outside. */
#define CLOCK_SKEW_NS 2500
#define ROW_OUTSIDE_SHARE 0.005

/* A desktop keeps a tile that runs no recorded command less active than this, over about this much idle time.
 */
#define FOREIGN_PERCENT 10
#define FOREIGN_MEMORY_NS 100e6

/* Samples from less than this part of a kernel's time may all show a warm-up. */
#define REACH_FACTOR 8
/* This many launches, drawn at random, share a stride once in a hundred times. */
#define IN_STEP_LAUNCHES 8
/* A single sample among this many launches leaves this share of their time in doubt. */
#define LONE_SAMPLE_LAUNCHES 8
#define LONE_SAMPLE_DOUBT 0.25

/* A figure is shown if it is very probably within these bounds. */
#define MAX_ERROR_POINTS 5
#define MAX_ERROR_SHARE 0.1
/* Twice the standard error must fit the bound. */
#define STANDARD_ERRORS 2
/* Launches without a sample, with this share of the time, move a percentage by 5 points if they differ by
 * 80. */
#define MAX_UNCOVERED 0.0625
/* Traffic has no scale of its own: launches without a sample may differ from the others by this much. */
#define TRAFFIC_SWING_GBPS 400
/* Launches are seldom alone if less than this share of their rows is, and fewer than this many have such a
 * row. */
#define SELDOM_SHARE 0.1
#define SELDOM_LAUNCHES 3
/* It takes this many launches in each turn of a loop to tell that one turn is alone most of the time, and
 * another less often by this factor. */
#define TURN_LAUNCHES 12
#define TURN_FACTOR 3
#define LONGEST_LOOP 4
/* Errors below these rates matter to nobody. */
#define NEGLIGIBLE_GBPS 2
#define NEGLIGIBLE_EVENTS_PER_NS 1e-3

enum sample_fault validity_of_values(const struct counter_plan *plan, const double *values) {
    const struct counter_sample sample = counters_describe(plan, values);
    double mhz = 1000 * sample.clocks / sample.time_ns;
    if (sample.flagged)
        return SAMPLE_FLAGGED;
    if (sample.time_ns <= 0 || sample.clocks <= 0 || mhz < SLOWEST_MHZ || mhz > FASTEST_MHZ ||
        sample.active_percent + sample.stall_percent > MAX_PERCENT || sample.active_percent > MAX_PERCENT ||
        sample.occupancy_percent > MAX_PERCENT)
        return SAMPLE_IMPOSSIBLE;
    return SAMPLE_VALID;
}

enum sample_fault validity_of_query(const struct counter_plan *plan, const double *values, uint64_t launch_ns,
                                    const struct trace_device *device) {
    enum sample_fault fault = validity_of_values(plan, values);
    double idle_ns = counters_describe(plan, values).time_ns - (double)launch_ns;
    if (fault == SAMPLE_VALID &&
        (!launch_ns || idle_ns > QUERY_IDLE_NS + QUERY_IDLE_SHARE * (double)launch_ns ||
         -idle_ns > QUERY_SHORT_NS + QUERY_SHORT_SHARE * (double)launch_ns))
        return SAMPLE_MISTIMED;
    uint64_t generation = device->ip_version >> IP_MAJOR_SHIFT;
    if (fault == SAMPLE_VALID && generation && generation < XE2_MAJOR && launch_ns > NARROW_QUERY_MAX_NS)
        return SAMPLE_WRAPPED;
    return fault;
}

enum sample_fault validity_of_overlap(enum overlap overlap) {
    return overlap == OVERLAP_SEEN     ? SAMPLE_SHARED
           : overlap == OVERLAP_UNSEEN ? SAMPLE_UNCHECKED
                                       : SAMPLE_VALID;
}

double validity_foreign_percent(double mean_percent, double row_percent, uint64_t row_ns) {
    return mean_percent +
           (fmin(row_percent, 100) - mean_percent) * fmin((double)row_ns / FOREIGN_MEMORY_NS, 1);
}

bool validity_shows_foreign_work(double mean_percent) {
    return mean_percent > FOREIGN_PERCENT;
}

uint64_t validity_row_margin_ns(uint64_t row_ns) {
    return count_from(CLOCK_SKEW_NS - ROW_OUTSIDE_SHARE * (double)row_ns);
}

double validity_share_out_of_reach(uint64_t sampled_at_ns, uint64_t total_ns) {
    return fmax(1 - REACH_FACTOR * (double)sampled_at_ns / (double)total_ns, 0);
}

/* One sample cannot disagree with itself. */
double validity_share_in_doubt(double sampled_launches, double launches) {
    return sampled_launches < 1.5 && launches >= LONE_SAMPLE_LAUNCHES ? LONE_SAMPLE_DOUBT : 0;
}

bool validity_in_step(uint64_t sampled_launches, uint64_t sampled_stride, uint64_t stride) {
    return sampled_launches >= IN_STEP_LAUNCHES && sampled_stride > 1 && stride % sampled_stride != 0;
}

/* The share of the time in those turns of a loop that are far less often alone than the best one. */
static double share_in_crowded_turns(const struct row_company *company, unsigned period) {
    double lone_ns[COMPANY_TURNS] = {0}, all_ns[COMPANY_TURNS] = {0}, best = 0, total_ns = 0, crowded_ns = 0;
    for (unsigned turn = 0; turn < COMPANY_TURNS; turn++) {
        lone_ns[turn % period] += company->lone_ns[turn];
        all_ns[turn % period] += company->lone_ns[turn] + company->shared_ns[turn];
    }
    for (unsigned turn = 0; turn < period; turn++) {
        best = fmax(best, lone_ns[turn] / all_ns[turn]);
        total_ns += all_ns[turn];
    }
    for (unsigned turn = 0; best > 0.5 && turn < period; turn++)
        crowded_ns += TURN_FACTOR * lone_ns[turn] < best * all_ns[turn] ? all_ns[turn] : 0;
    return crowded_ns ? crowded_ns / total_ns : 0;
}

/* A few moments of a kernel that is never alone for a whole launch show only how it starts or ends. And if
 * other work comes at the same point of each step, the launches that it meets may have a role of their own.
 */
double validity_share_in_company(const struct row_company *company, const struct company_counts *counts) {
    double lone_ns = 0, all_ns = 0, share = 0;
    for (unsigned turn = 0; turn < COMPANY_TURNS; turn++) {
        lone_ns += company->lone_ns[turn];
        all_ns += company->lone_ns[turn] + company->shared_ns[turn];
    }
    if (!counts->lone_launches && counts->sampled_launches < SELDOM_LAUNCHES &&
        lone_ns < SELDOM_SHARE * all_ns)
        return 1 - lone_ns / all_ns;
    for (unsigned period = 2; period <= LONGEST_LOOP && counts->launches / period >= TURN_LAUNCHES; period++)
        share = fmax(share, share_in_crowded_turns(company, period));
    return share;
}

/* A coverage that is not known passes: the samples are then all that is known of the kernel. */
static bool covers_enough(double coverage) {
    return !(1 - coverage > MAX_UNCOVERED);
}

bool validity_of_traffic(double gbps, double error_gbps, double coverage) {
    double uncovered_gbps = isnan(coverage) ? 0 : (1 - coverage) * TRAFFIC_SWING_GBPS;
    return covers_enough(coverage) && !(hypot(STANDARD_ERRORS * error_gbps, uncovered_gbps) >
                                        fmax(MAX_ERROR_SHARE * gbps, NEGLIGIBLE_GBPS));
}

bool validity_of_metric(const struct metric *metric) {
    if (figure_is_metric(FIGURE_READ_GBPS, metric->name) || figure_is_metric(FIGURE_WRITE_GBPS, metric->name))
        return validity_of_traffic(metric->per_ns, metric->error, metric->coverage);
    bool is_bytes = strcmp(metric->unit, "bytes") == 0 || strcmp(metric->unit, "GBpS") == 0;
    double level = isnan(metric->per_ns) ? metric->value : metric->per_ns;
    double bound = counters_unit_is_percent(metric->unit)
                       ? MAX_ERROR_POINTS
                       : fmax(MAX_ERROR_SHARE * level, is_bytes ? NEGLIGIBLE_GBPS : NEGLIGIBLE_EVENTS_PER_NS);
    return covers_enough(metric->coverage) && !(STANDARD_ERRORS * metric->error > bound);
}

bool validity_of_sensor(uint64_t covered_ns, uint64_t missed_ns) {
    return covers_enough((double)covered_ns / ((double)covered_ns + (double)missed_ns));
}

double validity_lower_bound(struct figure figure) {
    return (figure.value - STANDARD_ERRORS * figure.error) * (isnan(figure.coverage) ? 1 : figure.coverage);
}

bool validity_covers_most(double coverage) {
    return !(coverage <= 0.5);
}

static enum sample_fault commonest_fault(const struct launch_stats *stats) {
    enum sample_fault commonest = SAMPLE_VALID;
    uint64_t most = 0;
    for (enum sample_fault fault = SAMPLE_VALID + 1; fault < SAMPLE_FAULT_COUNT; fault++) {
        uint64_t count = stats->dropped_queries[fault] + stats->dropped_rows[fault];
        if (count > most) {
            most = count;
            commonest = fault;
        }
    }
    return commonest;
}

static const char *remedy_for(const struct launch_stats *stats, bool disagree) {
    static const char *const remedies[SAMPLE_FAULT_COUNT] = {
        [SAMPLE_VALID] = "Record with --collect query to measure every launch.",
        [SAMPLE_IMPOSSIBLE] = "The driver gave impossible values. `zeprof doctor --selftest` checks it.",
        [SAMPLE_FLAGGED] =
            "The driver flagged its queries as doubtful. Record again with the GPU to yourself, "
            "or with --collect stream.",
        [SAMPLE_MISTIMED] =
            "Its queries lasted much longer or shorter than their launches, as when the host thread is "
            "delayed. Record with --collect query to measure every launch.",
        [SAMPLE_SHARED] =
            "It ran beside other work, and counters cover the whole tile. To measure it, run it "
            "on one queue, with one process on each tile.",
        [SAMPLE_WRAPPED] =
            "This GPU's counters may wrap in a query of over a second. Record with --collect stream.",
        [SAMPLE_UNCHECKED] = "Commands without recorded times may have run beside it. Record every process "
                             "on the tile, without --kernel, --exclude, --time-one-in and pauses."};
    enum sample_fault fault = commonest_fault(stats);
    /* Dropped samples are not what is wrong if they are too few to explain the uncovered time. */
    bool is_minor = 2 * (double)(stats->dropped_queries[fault] + stats->dropped_rows[fault]) <
                    (1 - stats->coverage) * (double)stats->samples;
    return remedies[disagree || is_minor ? SAMPLE_VALID : fault];
}

char *validity_explain(const struct launch_stats *stats, uint64_t features) {
    if (!(features & (TRACE_FEATURE_QUERY | TRACE_FEATURE_STREAM)) || !stats->timed ||
        (stats->metric_count && !stats->lacks_figures))
        return NULL;
    if (!stats->samples)
        return g_strconcat("No sample measures this kernel alone. ", remedy_for(stats, false), NULL);
    if (stats->coverage < 0.995 && (!covers_enough(stats->coverage) || !stats->samples_disagree))
        return g_strdup_printf("Samples stand for only %.0f%% of its time, and the rest could change %s. %s",
                               floor(100 * stats->coverage),
                               stats->metric_count ? "its memory traffic" : "any figure",
                               remedy_for(stats, false));
    return g_strconcat("Its launches differ too much for the few that were sampled. ",
                       remedy_for(stats, true), NULL);
}
