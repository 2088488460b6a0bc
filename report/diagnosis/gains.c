#include "report/diagnosis/gains.h"

#include "report/model/figures.h"

#include <math.h>

double gain_scale_of_processes(const struct analysis *analysis) {
    double wall_ns = 0, count = 0;
    EACH (const struct process, process, analysis->processes) {
        if (!process->usage.launches && !process->usage.busy_ns)
            continue;
        wall_ns += process->usage.wall_ns == TRACE_UNKNOWN ? NAN : (double)process->usage.wall_ns;
        count++;
    }
    if (count < 2)
        return 1;
    if (wall_ns > 0 && analysis->summary.wall_ns != TRACE_UNKNOWN)
        return fmin(1, (double)analysis->summary.wall_ns / wall_ns);
    return 1 / (double)MAX(analysis->job.count, 1);
}

double gain_scale_of_kernels(const struct analysis *analysis) {
    double busy_ns = 0, commands_ns = 0;
    EACH (const struct process, process, analysis->processes) {
        const struct usage *usage = &process->usage;
        double own_ns = (double)usage->kernel_ns + (double)usage->transfer_ns;
        commands_ns += own_ns;
        busy_ns += usage->span_ns && !usage->busy_unknown ? fmin(own_ns, (double)usage->busy_ns) : own_ns;
    }
    return gain_scale_of_processes(analysis) * (commands_ns > 0 ? busy_ns / commands_ns : 1);
}

uint64_t gain_rounded_ns(double gain_ns) {
    return gain_ns >= 1 && gain_ns < (double)INT64_MAX ? (uint64_t)llround(gain_ns) : TRACE_UNKNOWN;
}

/* A kernel that fills memory, XMX or the floating-point pipe gains only by doing less, and no counter says
 * how much of its work is needless. Integer work mostly serves the rest, which sets the limit. */
double gain_of_arithmetic(const struct facts *facts, const char *resource) {
    if (!g_str_equal(resource, "ALU1"))
        return NAN;
    double useful_percent =
        fmax(figure_of(facts->stats, FIGURE_ALU0).value, figure_of(facts->stats, FIGURE_XMX).value);
    return 1 -
           fmax(useful_percent * facts->counter_scale, facts->memory_load_percent) / facts->top_pipe_percent;
}

double gain_of_filling(const struct facts *facts, const char *resource) {
    if (g_str_equal(resource, "XVE"))
        return 1 - (facts->active_percent + facts->stall_percent) / 100;
    double saved_ns = 0;
    EACH (const struct analysed_variant, variant, facts->kernel->variants) {
        EACH (const struct analysed_shape, shape, variant->shapes) {
            struct occupancy occupancy = occupancy_of(shape, &facts->limits.peaks);
            saved_ns += (double)shape->stats->total_ns *
                        fmax(0, 1 - occupancy.percent / occupancy.least_resident_percent);
        }
    }
    return saved_ns / (double)facts->stats->total_ns;
}

/* More threads hide waits, in proportion to their number at best. */
double gain_of_occupancy(const struct facts *facts, const char *resource) {
    double percent =
        g_str_equal(resource, "thread slots") ? facts->occupancy_percent : facts->limits.occupancy.percent;
    return fmin(100 - percent, facts->waiting_percent) / 100;
}

/* A thread's wait costs time only while its XVE has no other thread to run. */
static double share_of_waits(const struct facts *facts, double reason_percent) {
    return fmin(reason_percent, facts->waiting_percent) / 100;
}

double gain_of_barriers(const struct facts *facts, const char *resource) {
    return share_of_waits(facts, facts->reason_percent[STALL_SYNC]);
}

/* A conflict costs its Xe-core one cycle. */
double gain_of_conflicts(const struct facts *facts, const char *resource) {
    return rate_of(facts->stats, KNOWN_SLM_CONFLICTS) /
           (facts->limits.peaks.xe_cores * facts->clock_mhz / 1000);
}

static double gain_of_memory_waits(const struct facts *facts) {
    return share_of_waits(facts, facts->reason_percent[STALL_SBID] + facts->reason_percent[STALL_SEND]);
}

double gain_of_spills(const struct facts *facts, const char *resource) {
    return gain_of_memory_waits(facts);
}

double gain_of_fetches(const struct facts *facts, const char *resource) {
    return share_of_waits(facts, facts->reason_percent[STALL_FETCH]);
}

double gain_of_latency(const struct facts *facts, const char *resource) {
    return g_str_equal(resource, "arithmetic") ? share_of_waits(facts, facts->reason_percent[STALL_DIST])
                                               : gain_of_memory_waits(facts);
}

double gain_of_clock(const struct facts *facts, const char *resource) {
    return 1 - facts->clock_mhz / facts->top_clock_mhz;
}

double gain_headroom(const struct facts *facts) {
    return 1 - fmin(100, fmax(0, fmax(facts->top_pipe_percent, facts->memory_load_percent))) / 100;
}

/* The sort is stable, so findings without a gain stay in the order of their kernels' times. */
static int compare_gains(const void *left, const void *right) {
    const struct finding *a = *(void *const *)left, *b = *(void *const *)right;
    uint64_t a_ns = a->gain_ns == TRACE_UNKNOWN ? 0 : a->gain_ns;
    uint64_t b_ns = b->gain_ns == TRACE_UNKNOWN ? 0 : b->gain_ns;
    return (a_ns < b_ns) - (a_ns > b_ns);
}

void gains_rank(struct analysis *analysis) {
    g_ptr_array_sort(analysis->findings, compare_gains);
    analysis->ranked_findings = g_ptr_array_new();
    g_ptr_array_add(analysis->lists, analysis->ranked_findings);
    EACH (struct finding, finding, analysis->findings)
        g_ptr_array_add(analysis->ranked_findings, finding);
    EACH (const struct analysed_kernel, kernel, analysis->kernels)
        EACH (struct finding, finding, kernel->findings)
            g_ptr_array_add(analysis->ranked_findings, finding);
    g_ptr_array_sort(analysis->ranked_findings, compare_gains);
}
