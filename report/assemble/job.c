#include "report/assemble/assemble.h"

#include <stdlib.h>

/* Far above any real job; a larger size is false, and would only cost memory. */
#define WORLD_MAX_RANKS (1u << 24)

/* A rank is the slowest if its time passes a typical rank's by the larger share, or else by the smaller share
 * and by this many standard deviations of a sum of launches. */
#define CLEARLY_SLOWER_SHARE 0.2
#define SLOWER_SHARE 0.02
#define SLOWER_DEVIATIONS 5

enum rank_figure {
    RANK_BUSY,
    RANK_BUSY_PERCENT,
    RANK_WAIT,
    RANK_WALL,
    RANK_FIGURE_COUNT,
};

/* All processes of one rank. */
struct rank_totals {
    uint64_t number;
    double figures[RANK_FIGURE_COUNT];
    double span_ns;
    bool worked, killed;
};

static double known(uint64_t value) {
    return value == TRACE_UNKNOWN ? NAN : (double)value;
}

static GArray *collect_ranks(const struct analysis *analysis) {
    GArray *ranks = g_array_new(false, true, sizeof(struct rank_totals));
    struct rank_totals *rank = NULL;
    EACH (const struct process, process, analysis->processes) {
        if (process->rank >= WORLD_MAX_RANKS)
            continue;
        if (!rank || rank->number != process->rank)
            rank =
                &g_array_index(g_array_set_size(ranks, ranks->len + 1), struct rank_totals, ranks->len - 1);
        const struct usage *usage = &process->usage;
        rank->number = process->rank;
        rank->span_ns += usage->filtered ? NAN : (double)usage->span_ns;
        rank->figures[RANK_BUSY] += usage->busy_unknown ? NAN : (double)usage->busy_ns;
        rank->figures[RANK_BUSY_PERCENT] =
            rank->span_ns > 0 ? 100 * rank->figures[RANK_BUSY] / rank->span_ns : NAN;
        rank->figures[RANK_WAIT] += known(usage->host_ns[TRACE_ACTIVITY_WAITING]);
        rank->figures[RANK_WALL] = fmax(rank->figures[RANK_WALL], known(usage->wall_ns));
        rank->worked |= usage->launches || usage->transfer_ns;
        rank->killed |= !process->finished;
    }
    return ranks;
}

static int compare_reals(const void *left, const void *right) {
    return COMPARE(*(const double *)left, *(const double *)right);
}

/* Over the ranks that used the GPU. */
static struct rank_spread spread_of(const GArray *ranks, enum rank_figure figure) {
    g_autofree double *values = g_new(double, ranks->len + 1);
    struct rank_spread spread = {0};
    for (unsigned i = 0; i < ranks->len; i++) {
        const struct rank_totals *rank = &g_array_index(ranks, struct rank_totals, i);
        if (!rank->worked || isnan(rank->figures[figure]))
            continue;
        if (!spread.count || rank->figures[figure] > spread.max) {
            spread.max = rank->figures[figure];
            spread.max_rank = rank->number;
        }
        values[spread.count++] = rank->figures[figure];
    }
    if (spread.count) {
        qsort(values, spread.count, sizeof *values, compare_reals);
        spread.min = values[0];
        spread.median = (values[(spread.count - 1) / 2] + values[spread.count / 2]) / 2;
    }
    return spread;
}

/* Marks the ranks of a list such as "0,4-7", which the recorder has checked. An empty one stands for all. */
static void mark_listed(const char *list, bool *expected, uint64_t count) {
    for (char *at = (char *)(*list ? list : "0-99999999"); g_ascii_isdigit(*at); at += *at == ',') {
        uint64_t first = g_ascii_strtoull(at, &at, 10),
                 last = *at == '-' ? g_ascii_strtoull(at + 1, &at, 10) : first;
        for (uint64_t rank = first; rank <= last && rank < count && !expected[rank]; rank++)
            expected[rank] = true;
    }
}

/* Which ranks --local-ranks leaves out depends on where they ran, which only they knew. */
static void find_missing(struct analysis *analysis, const GArray *ranks) {
    uint64_t count = g_array_index(ranks, struct rank_totals, ranks->len - 1).number + 1;
    const struct process *first = analysis->processes->pdata[0];
    EACH (const struct process, process, analysis->processes)
        if (process->world_size <= WORLD_MAX_RANKS)
            count = MAX(count, process->world_size);
    if (*first->recorded_local_ranks)
        return;
    g_autofree bool *expected = g_new0(bool, count);
    mark_listed(first->recorded_ranks, expected, count);
    for (unsigned i = 0; i < ranks->len; i++)
        expected[g_array_index(ranks, struct rank_totals, i).number] = false;
    for (uint64_t rank = 0; rank < count; rank++)
        if (expected[rank])
            g_array_append_val(analysis->job.missing, rank);
}

void assemble_job(struct analysis *analysis) {
    g_autoptr(GArray) ranks = collect_ranks(analysis);
    struct job *job = &analysis->job;
    *job = (struct job){ranks->len,
                        spread_of(ranks, RANK_BUSY),
                        spread_of(ranks, RANK_BUSY_PERCENT),
                        spread_of(ranks, RANK_WAIT),
                        spread_of(ranks, RANK_WALL),
                        g_array_new(false, false, sizeof(uint64_t)),
                        g_array_new(false, false, sizeof(uint64_t)),
                        g_array_new(false, false, sizeof(uint64_t))};
    for (unsigned i = 0; i < ranks->len; i++) {
        const struct rank_totals *rank = &g_array_index(ranks, struct rank_totals, i);
        if (!rank->worked)
            g_array_append_val(job->empty, rank->number);
        if (rank->killed)
            g_array_append_val(job->killed, rank->number);
    }
    if (ranks->len)
        find_missing(analysis, ranks);
}

/* The variance of one rank's total time, if its launches were drawn at random from all of the kernel's. */
static double variance_of_total(const struct analysed_kernel *kernel, uint64_t ranks) {
    double variance = 0;
    EACH (const struct analysed_variant, variant, kernel->variants)
        EACH (const struct analysed_shape, shape, variant->shapes) {
            const struct launch_stats *stats = shape->stats;
            if (stats->durations.count > 1)
                variance += pow(histogram_deviation_ns(&stats->durations) * (double)stats->launches, 2) /
                            (double)stats->timed / (double)ranks;
        }
    return variance;
}

static void judge_slowest(struct rank_spread *spread, double variance) {
    double typical_ns = spread->count == 2 ? spread->min : spread->median,
           excess_ns = spread->max - typical_ns;
    spread->max_stands_out = excess_ns > CLEARLY_SLOWER_SHARE * typical_ns ||
                             excess_ns > fmax(SLOWER_SHARE * typical_ns, SLOWER_DEVIATIONS * sqrt(variance));
}

void assemble_slowest_ranks(struct analysis *analysis) {
    double variance = 0;
    EACH (struct analysed_kernel, kernel, analysis->kernels) {
        if (!kernel->rank_ns.count)
            continue;
        double own = variance_of_total(kernel, kernel->rank_ns.count);
        judge_slowest(&kernel->rank_ns, own);
        variance += own;
    }
    judge_slowest(&analysis->job.busy_ns, variance);
}
