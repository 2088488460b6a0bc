#include "report/diagnosis/facts.h"

#include "report/diagnosis/gains.h"
#include "report/model/figures.h"
#include "report/reduce/validity.h"

#include <math.h>

/* With fewer, a share is uncertain by over 5 points. */
#define MIN_STALL_SAMPLES 100
/* Engines may get a few more Xe-cores than their even share. */
#define ENGINE_PERCENT_MAX 115
#define COMPARED_KERNELS_MAX 64

static unsigned input_if(enum input input, bool is_present) {
    return is_present ? input : 0;
}

struct facts facts_of_run(const struct analysis *analysis) {
    const struct usage *summary = &analysis->summary;
    bool has_all_work = !summary->filtered && !summary->busy_unknown;
    return (struct facts){
        .analysis = analysis,
        .gain_scale = gain_scale_of_processes(analysis),
        .weak_inputs = input_if(INPUT_RANKS, summary->filtered || summary->estimated),
        .inputs = input_if(INPUT_TIMELINE, summary->span_ns && has_all_work) |
                  input_if(INPUT_COMPILE_TIME, summary->host_ns[TRACE_ACTIVITY_COMPILING] != TRACE_UNKNOWN) |
                  input_if(INPUT_TRANSFERS, analysis->transfers->len && has_all_work) |
                  input_if(INPUT_RANKS, analysis->job.busy_ns.count > 1),
    };
}

double facts_fastest_mhz(const struct analysis *analysis) {
    double fastest_mhz = NAN;
    EACH (struct analysed_kernel, kernel, analysis->kernels) {
        const struct metric *clock = figure_metric(&kernel->stats, FIGURE_CLOCK_MHZ);
        if (clock)
            fastest_mhz = fmax(fastest_mhz, clock->max);
    }
    return fastest_mhz;
}

/* Samples are preferred: the counters by reason overlap, and only Xe2 and later have them. */
static void find_reasons(struct facts *facts) {
    static const enum known_metric counters[STALL_REASON_COUNT] = {
        [STALL_ACTIVE] = KNOWN_ACTIVE,         [STALL_PS_DEPENDENCY] = KNOWN_STALL_PS_DEPENDENCY,
        [STALL_CONTROL] = KNOWN_STALL_CONTROL, [STALL_PIPE] = KNOWN_STALL_PIPE,
        [STALL_SEND] = KNOWN_STALL_SEND,       [STALL_DIST] = KNOWN_STALL_DIST,
        [STALL_SBID] = KNOWN_STALL_SBID,       [STALL_SYNC] = KNOWN_STALL_SYNC,
        [STALL_FETCH] = KNOWN_STALL_FETCH,     [STALL_OTHER] = KNOWN_STALL_OTHER,
    };
    uint64_t samples = stall_counts_total(&facts->stats->stalls);
    bool is_sampled = samples >= MIN_STALL_SAMPLES;
    facts->reason_basis = is_sampled ? "stall samples" : "cycles";
    for (unsigned reason = 0; reason < STALL_REASON_COUNT; reason++) {
        const struct metric *counter = launch_stats_known(facts->stats, counters[reason]);
        facts->reason_percent[reason] = is_sampled ? 100.0 * facts->stats->stalls.of[reason] / samples
                                        : counter  ? counter->value * facts->counter_scale
                                                   : NAN;
    }
    facts->waiting_percent = 100 * facts->stall_percent / (facts->stall_percent + facts->active_percent);
    if (isnan(facts->waiting_percent) && is_sampled)
        facts->waiting_percent =
            100 - facts->reason_percent[STALL_ACTIVE] - facts->reason_percent[STALL_PIPE];
}

static unsigned kernel_inputs(const struct facts *facts) {
    const struct analysed_variant *variant = facts->kernel->variants->pdata[0];
    const struct limits *limits = &facts->limits;
    return input_if(INPUT_SHAPE, isfinite(limits->occupancy.percent)) |
           input_if(INPUT_ACTIVITY, isfinite(facts->active_percent + facts->stall_percent)) |
           input_if(INPUT_OCCUPANCY, isfinite(facts->occupancy_percent)) |
           input_if(INPUT_PIPES, isfinite(facts->top_pipe_percent)) |
           input_if(INPUT_MEMORY, isfinite(facts->memory_gbps)) |
           input_if(INPUT_MEMORY_PEAK, isfinite(limits->peaks.memory_gbps)) |
           input_if(INPUT_REASONS, isfinite(facts->reason_percent[STALL_SBID])) |
           input_if(INPUT_WAITING, isfinite(facts->waiting_percent)) |
           input_if(INPUT_BARRIER_COUNT, isfinite(facts->barriers_per_100_slots)) |
           input_if(INPUT_BANK_CONFLICTS, isfinite(rate_of(facts->stats, KNOWN_SLM_CONFLICTS))) |
           input_if(INPUT_SPILL_SIZE, variant->properties.spill_bytes != TRACE_UNKNOWN) |
           input_if(INPUT_INSTRUCTION_CACHE, isfinite(limits->instruction_cache_hit_percent)) |
           input_if(INPUT_CLOCK, isfinite(facts->clock_mhz)) |
           input_if(INPUT_THROTTLE_SENSOR, facts->stats->throttle_covered_ns);
}

static bool is_weak(const struct metric *metric) {
    return metric && (metric->is_early || !validity_covers_most(metric->coverage));
}

static unsigned weak_inputs(const struct facts *facts) {
    const struct launch_stats *stats = facts->stats;
    double time_ns = (double)stats->timed_ns;
    bool activity = is_weak(figure_metric(stats, FIGURE_ACTIVE));
    bool reasons = stall_counts_total(&stats->stalls) >= MIN_STALL_SAMPLES
                       ? !validity_covers_most(1 - (double)stats->stalls_uncovered_ns / time_ns)
                       : is_weak(launch_stats_known(stats, KNOWN_STALL_SBID));
    return input_if(INPUT_ACTIVITY, activity) | input_if(INPUT_REASONS, reasons) |
           input_if(INPUT_WAITING, facts->inputs & INPUT_ACTIVITY ? activity : reasons) |
           input_if(INPUT_PIPES, is_weak(figure_metric(stats, FIGURE_ALU0))) |
           input_if(INPUT_MEMORY, is_weak(figure_metric(stats, FIGURE_READ_GBPS)) || activity) |
           input_if(INPUT_BANK_CONFLICTS, is_weak(launch_stats_known(stats, KNOWN_SLM_CONFLICTS))) |
           input_if(INPUT_THROTTLE_SENSOR,
                    !validity_covers_most((double)stats->throttle_covered_ns / time_ns));
}

/* The counters' percentages are of all the tile's XVEs, and the rules need them of those that the kernel can
 * use. More than those can account for means that another engine was at work too. */
static void scale_to_engine(struct facts *facts) {
    const double engines = facts->limits.peaks.compute_engines;
    if (engines == 1)
        return;
    const double scale =
        engines * (facts->active_percent + facts->stall_percent) > ENGINE_PERCENT_MAX ? NAN : engines;
    double *const percentages[] = {&facts->active_percent, &facts->stall_percent, &facts->occupancy_percent,
                                   &facts->top_pipe_percent};
    for (size_t i = 0; i < G_N_ELEMENTS(percentages); i++)
        *percentages[i] = *percentages[i] * scale > 100 ? 100 : *percentages[i] * scale;
    facts->counter_scale = scale;
}

/* The kernels with the most time stand for the run, so that thousands of them do not cost their square. */
static double heaviest_gbps(const struct analysis *analysis, const struct analysed_kernel *kernel) {
    const struct analysed_variant *own = kernel->variants->pdata[0];
    double gbps = NAN;
    for (unsigned i = 0; i < MIN(analysis->kernels->len, COMPARED_KERNELS_MAX); i++) {
        const struct analysed_kernel *other = analysis->kernels->pdata[i];
        if (((const struct analysed_variant *)other->variants->pdata[0])->device == own->device)
            gbps = fmax(gbps, validity_lower_bound(figure_of(&other->stats, FIGURE_MEMORY_GBPS)));
    }
    return gbps;
}

struct facts facts_of_kernel(const struct analysis *analysis, const struct analysed_kernel *kernel,
                             double fastest_mhz) {
    const struct launch_stats *stats = &kernel->stats;
    struct facts facts = {
        .analysis = analysis,
        .kernel = kernel,
        .stats = stats,
        .limits = limits_of(kernel),
        .counter_scale = 1,
        .active_percent = figure_of(stats, FIGURE_ACTIVE).value,
        .stall_percent = figure_of(stats, FIGURE_STALL).value,
        .occupancy_percent = figure_of(stats, FIGURE_OCCUPANCY).value,
        .memory_gbps = figure_of(stats, FIGURE_MEMORY_GBPS).value,
        .heaviest_gbps = heaviest_gbps(analysis, kernel),
        .clock_mhz = figure_of(stats, FIGURE_CLOCK_MHZ).value,
        .barriers_per_100_slots = 100 * rate_of(stats, KNOWN_BARRIERS) /
                                  (rate_of(stats, KNOWN_ALU0_SLOTS) + rate_of(stats, KNOWN_ALU1_SLOTS) +
                                   rate_of(stats, KNOWN_XMX_SLOTS)),
    };
    facts.top_pipe_percent = figure_top_pipe(stats, &facts.top_pipe).value;
    facts.memory_load_percent = 100 * facts.memory_gbps / facts.limits.peaks.attainable_gbps;
    facts.top_clock_mhz = isnan(facts.limits.peaks.clock_mhz) ? fastest_mhz : facts.limits.peaks.clock_mhz;
    scale_to_engine(&facts);
    find_reasons(&facts);
    facts.inputs = kernel_inputs(&facts);
    facts.weak_inputs = weak_inputs(&facts);
    facts.lacks_figures = stats->lacks_figures;
    return facts;
}
