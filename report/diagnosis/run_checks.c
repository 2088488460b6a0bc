#include "report/common/units.h"
#include "report/diagnosis/checks.h"
#include "report/model/idle_sites.h"

#include <math.h>
#include <string.h>

#define BUSY_ENOUGH_PERCENT 80
#define MOSTLY_IDLE_PERCENT 50
#define SERVER_PERCENT 50
#define MIN_IDLE_NS 1e6
#define COMPILE_WALL_PERCENT 25
#define MIN_COMPILE_NS 1e7
#define COPY_PERCENT 40
#define IMBALANCE_PERCENT 20

static bool is_imported(const struct analysis *analysis) {
    EACH (struct process, process, analysis->processes) {
        if (process->origin == TRACE_ORIGIN_IMPORTED)
            return true;
    }
    return false;
}

/* Causes are summed over processes, so their whole is more than the idle time of a device that those share.
 */
static void say_idle_cause(const struct usage *usage, struct check_result *verdict) {
    static const struct {
        enum idle_cause cause;
        const char *phrase;
    } causes[] = {
        {IDLE_OUTSIDE, "was outside Level Zero"},
        {IDLE_LAUNCHING, "was launching"},
        {IDLE_WAITING, "was returning from a wait"},
        {IDLE_ALLOCATING, "was allocating"},
        {IDLE_MPI, "was in MPI"},
    };
    size_t top = 0;
    double idle_ns = (double)usage->idle_ns[IDLE_COMPILING];
    for (size_t i = 0; i < G_N_ELEMENTS(causes); i++) {
        idle_ns += (double)usage->idle_ns[causes[i].cause];
        if (usage->idle_ns[causes[i].cause] > usage->idle_ns[causes[top].cause])
            top = i;
    }
    double percent = 100.0 * usage->idle_ns[causes[top].cause] / fmax(idle_ns, 1);
    if (percent >= 1)
        verdict_say(verdict, "For %.0f%% of the idle time the host %s.", percent, causes[top].phrase);
}

/* Returns the processes' spans together, which are more than the devices' if processes share a device. */
static double spans_of_processes_ns(const struct analysis *analysis) {
    double span_ns = 0;
    EACH (const struct process, process, analysis->processes)
        span_ns += (double)process->usage.span_ns - (double)process->usage.idle_ns[IDLE_PROFILER];
    return span_ns;
}

/* One pause, as for loading data, does not make a run host-bound unless it outweighs all GPU work. */
bool check_idle_gpu(const struct facts *facts, struct check_result *verdict) {
    const struct usage *usage = &facts->analysis->summary;
    double busy_ns = usage->busy_ns, compiling_ns = usage->idle_ns[IDLE_COMPILING];
    double excused_ns =
        fmin((double)usage->idle_ns[IDLE_PROFILER] + (double)usage->idle_ns[IDLE_BETWEEN_PROCESSES],
             (double)usage->span_ns - busy_ns);
    double span_ns = (double)usage->span_ns - excused_ns;
    double asleep_share =
        (double)idle_sites_asleep_ns(facts->analysis) / fmax(1, spans_of_processes_ns(facts->analysis));
    if (100 * asleep_share >= SERVER_PERCENT)
        return false;
    double asleep_ns = fmin(asleep_share * span_ns, span_ns - busy_ns);
    span_ns -= asleep_ns;
    bool is_often_idle =
        100 * busy_ns < BUSY_ENOUGH_PERCENT * (span_ns - fmax(compiling_ns, (double)usage->longest_gap_ns));
    bool is_mostly_idle = 100 * busy_ns < MOSTLY_IDLE_PERCENT * (span_ns - compiling_ns);
    if (span_ns - busy_ns < MIN_IDLE_NS || !(is_often_idle || is_mostly_idle))
        return false;

    verdict_say(verdict, "The GPU was busy for %.0f%% of the %s from its first command to its last%s.",
                100 * busy_ns / span_ns, format_ns(span_ns).text,
                asleep_ns > fmax(excused_ns, span_ns / 100)
                    ? ", without the time that the host waited for input"
                : excused_ns <= span_ns / 100 ? ""
                : usage->idle_ns[IDLE_PROFILER] > usage->idle_ns[IDLE_BETWEEN_PROCESSES]
                    ? ", without the time that it waited for zeprof"
                    : ", without the time between processes");
    if (!is_often_idle)
        verdict_say(verdict, "One gap takes %s.", format_ns(usage->longest_gap_ns).text);
    else if (usage->launches)
        verdict_say(verdict, "A kernel takes %s on average.",
                    format_ns((double)usage->kernel_ns / usage->launches).text);
    bool imported = is_imported(facts->analysis);
    if (imported)
        verdict_say(verdict, "The gaps include the cost of the tool that measured them.");
    else
        say_idle_cause(usage, verdict);
    bool is_queried = !imported && facts->analysis->all.queried > facts->analysis->all.timed / 2;
    if (is_queried)
        verdict_say(verdict, "The gaps include what the queries cost the GPU.");
    verdict->certain = is_often_idle && !imported && !is_queried && !usage->estimated;
    /* The advice does nothing about one pause that stands out from many gaps. */
    double pause_ns = is_often_idle && 4 * (double)usage->longest_gap_ns > span_ns - busy_ns
                          ? (double)usage->longest_gap_ns
                          : 0;
    verdict->gain_ns = facts->gain_scale * (spans_of_processes_ns(facts->analysis) * (1 - asleep_share) *
                                                (1 - busy_ns / span_ns) -
                                            fmax(compiling_ns, pause_ns));
    return true;
}

bool check_compile_time(const struct facts *facts, struct check_result *verdict) {
    double wall_ns = 0, compile_ns = 0;
    EACH (struct process, process, facts->analysis->processes) {
        const struct usage *usage = &process->usage;
        if (usage->wall_ns != TRACE_UNKNOWN && usage->host_ns[TRACE_ACTIVITY_COMPILING] != TRACE_UNKNOWN) {
            wall_ns += usage->wall_ns;
            compile_ns += usage->host_ns[TRACE_ACTIVITY_COMPILING];
        }
    }
    if (compile_ns < MIN_COMPILE_NS || 100 * compile_ns < COMPILE_WALL_PERCENT * wall_ns)
        return false;
    verdict_say(verdict, "Building modules took %s, %.0f%% of the run. Kernels took %s.",
                format_ns(compile_ns).text, fmin(100, 100 * compile_ns / wall_ns),
                format_ns(facts->analysis->summary.kernel_ns).text);
    verdict->gain_ns = facts->gain_scale * fmin(compile_ns, wall_ns);
    return true;
}

static bool is_copy(const struct transfer *transfer) {
    return strcmp(transfer->kind, "fill") != 0 && strcmp(transfer->kind, "prefetch") != 0;
}

/* Copies that run beside kernels cost nothing; only a timeline can tell. */
bool check_copy_time(const struct facts *facts, struct check_result *verdict) {
    const struct usage *usage = &facts->analysis->summary;
    const struct transfer *top = NULL;
    double copy_ns = 0;
    EACH (struct transfer, transfer, facts->analysis->transfers) {
        if (is_copy(transfer)) {
            top = top ? top : transfer;
            copy_ns += transfer->stats.total_ns;
        }
    }
    verdict->certain = facts->inputs & INPUT_TIMELINE && !usage->estimated;
    double exposed_ns = verdict->certain ? fmin(copy_ns, (double)usage->idle_ns[IDLE_COPYING]) : copy_ns;
    double device_ns =
        verdict->certain ? (double)usage->busy_ns : (double)usage->kernel_ns + usage->transfer_ns;
    if (!top || !(100 * exposed_ns / device_ns >= COPY_PERCENT))
        return false;

    verdict->resource = top->kind;
    verdict->gain_ns = facts->gain_scale * exposed_ns;
    verdict_say(verdict, "Copies %s %.0f%% of the GPU's time.",
                verdict->certain ? "with no kernel beside them take" : "take",
                fmin(100, 100 * exposed_ns / device_ns));
    g_autofree char *rate =
        top->stats.bytes && top->stats.total_ns
            ? g_strdup_printf(" at %.1f GB/s", (double)top->stats.bytes / top->stats.total_ns)
            : g_strdup("");
    verdict_say(verdict, "The largest part is %s%s: %s%s.", top->kind,
                top->pageable ? " with pageable memory" : "", format_ns(top->stats.total_ns).text, rate);
    return true;
}

bool check_rank_spread(const struct facts *facts, struct check_result *verdict) {
    const struct rank_spread *busy_ns = &facts->analysis->job.busy_ns;
    double typical_ns = busy_ns->count == 2 ? busy_ns->min : busy_ns->median;
    if (100 * (busy_ns->max - typical_ns) <= IMBALANCE_PERCENT * typical_ns)
        return false;
    verdict_say(verdict, "Rank %" G_GUINT64_FORMAT " keeps its GPU busy for %s, against %s for %s.",
                busy_ns->max_rank, format_ns(busy_ns->max).text, format_ns(typical_ns).text,
                busy_ns->count == 2 ? "the other rank" : "the median rank");
    if (busy_ns->count > 2)
        verdict_say(verdict, "The least busy has %s.", format_ns(busy_ns->min).text);
    double all_ranks_ns = 0;
    EACH (const struct process, process, facts->analysis->processes)
        all_ranks_ns += process->rank == TRACE_UNKNOWN ? 0 : (double)process->usage.busy_ns;
    verdict->gain_ns = busy_ns->max - all_ranks_ns / (double)busy_ns->count;
    return true;
}
