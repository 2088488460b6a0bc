#include "report/diagnosis/balance.h"

#include <math.h>
#include <stdlib.h>

/* Time on the host varies from run to run, so an excess there must pass a share of the typical rank's time
 * for that cause, a share of its wall time, and the length of a few time slices. */
#define HOST_EXCESS_SHARE 0.2
#define HOST_EXCESS_WALL_SHARE 0.05
#define HOST_EXCESS_MIN_NS 20e6
/* A rank with less GPU work than this share of the typical one's is probably waiting for the others. */
#define FULL_WORK_SHARE 0.95

/* All processes of one rank. */
struct rank_times {
    uint64_t rank;
    double time_ns[LAG_CAUSE_COUNT];
};

static double or_nan(uint64_t time_ns) {
    return time_ns == TRACE_UNKNOWN ? NAN : (double)time_ns;
}

/* The ranks that used the GPU. */
static GArray *rank_times_of(const struct analysis *analysis) {
    GArray *ranks = g_array_new(false, true, sizeof(struct rank_times));
    struct rank_times *times = NULL;
    EACH (const struct process, process, analysis->processes) {
        const struct usage *usage = &process->usage;
        if (process->rank == TRACE_UNKNOWN || !(usage->launches || usage->transfer_ns))
            continue;
        if (!times || times->rank != process->rank)
            times =
                &g_array_index(g_array_set_size(ranks, ranks->len + 1), struct rank_times, ranks->len - 1);
        times->rank = process->rank;
        times->time_ns[LAG_GPU_WORK] += (double)usage->busy_ns;
        times->time_ns[LAG_COMPILING] += or_nan(usage->host_ns[TRACE_ACTIVITY_COMPILING]);
        times->time_ns[LAG_ALLOCATING] += or_nan(usage->host_ns[TRACE_ACTIVITY_ALLOCATING]);
        bool knows_host = usage_knows_gaps(usage) && process->origin == TRACE_ORIGIN_RECORDED;
        times->time_ns[LAG_HOST_CODE] += knows_host ? (double)usage->idle_ns[IDLE_OUTSIDE] : NAN;
    }
    return ranks;
}

static double typical_of(const struct rank_spread *spread) {
    return spread->count == 2 ? spread->min : spread->median;
}

static int by_value(const void *left, const void *right) {
    double first = *(const double *)left, second = *(const double *)right;
    return (first > second) - (first < second);
}

/* The rank that spends most on a cause on the host, if it stands out. */
static struct rank_lag host_lag(const struct job *job, const GArray *ranks, enum lag_cause cause) {
    const struct rank_lag none = {LAG_NONE};
    g_autofree double *values = g_new(double, ranks->len + 1);
    const struct rank_times *most = NULL;
    size_t count = 0;
    for (unsigned i = 0; i < ranks->len; i++) {
        const struct rank_times *times = &g_array_index(ranks, struct rank_times, i);
        if (isnan(times->time_ns[cause]))
            continue;
        values[count++] = times->time_ns[cause];
        most = !most || times->time_ns[cause] > most->time_ns[cause] ? times : most;
    }
    if (count < 2)
        return none;
    qsort(values, count, sizeof *values, by_value);
    double typical_ns = count == 2 ? values[0] : (values[(count - 1) / 2] + values[count / 2]) / 2;
    double least_ns = fmax(fmax(HOST_EXCESS_SHARE * typical_ns, HOST_EXCESS_MIN_NS),
                           HOST_EXCESS_WALL_SHARE * typical_of(&job->wall_ns));
    bool may_wait =
        cause == LAG_HOST_CODE && most->time_ns[LAG_GPU_WORK] < FULL_WORK_SHARE * job->busy_ns.median;
    double excess_ns = most->time_ns[cause] - typical_ns;
    return excess_ns > least_ns && !may_wait ? (struct rank_lag){cause, most->rank, typical_ns, excess_ns}
                                             : none;
}

static struct rank_lag gpu_lag(const struct analysis *analysis) {
    const struct rank_spread *busy = &analysis->job.busy_ns;
    struct rank_lag lag = {LAG_GPU_WORK, busy->max_rank, typical_of(busy), busy->max - typical_of(busy)};
    EACH (const struct analysed_kernel, kernel, analysis->kernels) {
        const struct rank_spread *spread = &kernel->rank_ns;
        /* The typical rank spends nothing on a kernel that most ranks never run. */
        double excess_ns = spread->max - (2 * spread->count <= busy->count ? 0 : typical_of(spread));
        if (spread->count && spread->max_rank == lag.rank &&
            excess_ns > fmax(lag.kernel_excess_ns, lag.excess_ns / 4)) {
            lag.kernel = kernel;
            lag.kernel_excess_ns = excess_ns;
        }
    }
    return lag;
}

struct rank_lag rank_lag_of(const struct analysis *analysis) {
    const struct job *job = &analysis->job;
    if (job->busy_ns.count < 2)
        return (struct rank_lag){LAG_UNKNOWN};
    g_autoptr(GArray) ranks = rank_times_of(analysis);
    struct rank_lag worst = job->busy_ns.max_stands_out ? gpu_lag(analysis) : (struct rank_lag){LAG_NONE};
    for (enum lag_cause cause = LAG_COMPILING; cause <= LAG_ALLOCATING; cause++) {
        struct rank_lag lag = host_lag(job, ranks, cause);
        worst = lag.excess_ns > worst.excess_ns ? lag : worst;
    }
    /* A wait for a slow rank may look like host code, so that is blamed only if nothing else can be. */
    return worst.cause == LAG_NONE ? host_lag(job, ranks, LAG_HOST_CODE) : worst;
}
