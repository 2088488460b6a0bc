#include "report/common/units.h"
#include "report/diagnosis/checks.h"
#include "report/model/figures.h"
#include "report/reduce/validity.h"

#include <math.h>
#include <string.h>

#define FILL_PERCENT 50
#define IDLE_XVE_PERCENT 50
#define LOW_OCCUPANCY_PERCENT 60
#define MIN_COUNTED_LAUNCH_NS 5e4 /* a query's own few microseconds look like idle XVEs */
#define WAITING_PERCENT 50
#define MEMORY_LOAD_PERCENT 70
#define FULL_MEMORY_LOAD_PERCENT 85
#define LIGHT_MEMORY_LOAD_PERCENT 50
#define HEAVY_BYTES_PER_LANE_CYCLE 0.04 /* the GPUs of models.c sustain 0.05 to 0.09 */
#define HEAVY_ON_ANY_GPU_GBPS 700
#define QUEUE_FULL_PERCENT 50
#define PIPE_PERCENT 70
#define ACTIVE_PERCENT 80
#define EXECUTING_PERCENT 70
#define SYNC_PERCENT 25
#define BARRIERS_PER_100_SLOTS 2
#define CONFLICT_ACCESS_PERCENT 15
#define CONFLICT_CYCLE_PERCENT 2
#define SLM_ACCESS_BYTES 64
#define FETCH_PERCENT 15
#define INSTRUCTION_HIT_PERCENT 90
#define SOME_WAITING_PERCENT 30
#define LATENCY_PERCENT 40
#define THROTTLED_PERCENT 25
#define FULL_CLOCK_PERCENT 95
#define LOW_CLOCK_PERCENT 85
#define UNSTEADY_CLOCK_PERCENT 5

static void say_memory(const struct facts *facts, struct check_result *verdict) {
    if (isfinite(facts->limits.memory_peak_percent))
        verdict_say(verdict, "Memory runs at %s GB/s, %.0f%% of this device's %.0f.",
                    format_real(facts->memory_gbps).text, facts->limits.memory_peak_percent,
                    facts->limits.peaks.memory_gbps);
    else if (isfinite(facts->memory_gbps))
        verdict_say(verdict, "Memory runs at %s GB/s.", format_real(facts->memory_gbps).text);
}

void say_waiting(const struct facts *facts, struct check_result *verdict) {
    if (facts->inputs & INPUT_ACTIVITY)
        verdict_say(verdict, "XVEs are stalled in %.0f%% of cycles and active in %.0f%%.",
                    facts->stall_percent, facts->active_percent);
    else
        verdict_say(verdict, "Threads wait in %.0f%% of stall samples.", facts->waiting_percent);
}

static bool is_underfilled(const struct occupancy *occupancy) {
    return 100 * occupancy->percent < FILL_PERCENT * occupancy->least_resident_percent;
}

/* An import takes the size of its GPU from a name or from ratios, and a GPU may have some Xe-cores turned
 * off. */
static bool has_assumed_figures(const struct facts *facts, const struct occupancy *occupancy) {
    const GPtrArray *processes = facts->analysis->processes;
    return occupancy->upper_bound ||
           (processes->len && ((const struct process *)processes->pdata[0])->origin == TRACE_ORIGIN_IMPORTED);
}

/* Judged over all shapes: a kernel may have many small ones, each with little of its time. */
bool check_group_count(const struct facts *facts, struct check_result *verdict) {
    struct occupancy heaviest = {.percent = NAN};
    double underfilled_ns = 0;
    EACH (struct analysed_variant, variant, facts->kernel->variants) {
        EACH (struct analysed_shape, shape, variant->shapes) {
            struct occupancy occupancy = occupancy_of(shape, &facts->limits.peaks);
            if (!is_underfilled(&occupancy))
                continue;
            underfilled_ns += shape->stats->total_ns;
            if (isnan(heaviest.percent))
                heaviest = occupancy;
        }
    }
    if (isnan(heaviest.percent) || 2 * underfilled_ns < facts->stats->total_ns ||
        facts->occupancy_percent >= LOW_OCCUPANCY_PERCENT || facts->top_pipe_percent >= PIPE_PERCENT)
        return false;
    const struct peaks *peaks = &facts->limits.peaks;
    /* Whatever is assumed, a launch cannot use more Xe-cores than it has groups. */
    verdict->certain = !has_assumed_figures(facts, &heaviest) || 4 * heaviest.groups <= peaks->xe_cores;
    uint64_t threads = count_from(heaviest.groups * heaviest.threads_per_group);
    verdict_say(
        verdict, "A launch has %s thread%s in %s group%s, for %s thread slots on %.0f Xe-cores (%.*f%%).",
        format_count(threads).text, threads == 1 ? "" : "s", format_count(heaviest.groups).text,
        heaviest.groups == 1 ? "" : "s", format_count(count_from(peaks->xves * peaks->threads_per_xve)).text,
        peaks->xe_cores, heaviest.percent < 1 ? 2 : 0, heaviest.percent);
    return true;
}

bool check_idle_xves(const struct facts *facts, struct check_result *verdict) {
    double idle_percent = 100 - facts->active_percent - facts->stall_percent;
    if (idle_percent < IDLE_XVE_PERCENT || !(launch_stats_mean_ns(facts->stats) >= MIN_COUNTED_LAUNCH_NS))
        return false;
    verdict_say(verdict, "XVEs hold no thread in %.0f%% of the kernel's cycles.", idle_percent);
    return true;
}

/* The share of the kernel's time in shapes whose occupancy this limiter holds low. */
static double share_limited_by(const struct facts *facts, enum limiter limiter) {
    double limited_ns = 0;
    EACH (struct analysed_variant, variant, facts->kernel->variants) {
        EACH (struct analysed_shape, shape, variant->shapes) {
            struct occupancy occupancy = occupancy_of(shape, &facts->limits.peaks);
            if (occupancy.limiter == limiter && occupancy.percent < LOW_OCCUPANCY_PERCENT)
                limited_ns += (double)shape->stats->total_ns;
        }
    }
    return limited_ns / (double)facts->stats->total_ns;
}

bool check_residency(const struct facts *facts, struct check_result *verdict) {
    const struct occupancy *occupancy = &facts->limits.occupancy;
    const struct analysed_shape *shape = facts->limits.shape;
    if (strcmp(limiter_name(occupancy->limiter), verdict->resource) != 0 ||
        occupancy->percent >= LOW_OCCUPANCY_PERCENT || facts->waiting_percent < WAITING_PERCENT ||
        facts->occupancy_percent >= LOW_OCCUPANCY_PERCENT)
        return false;
    verdict->certain = validity_covers_most(share_limited_by(facts, occupancy->limiter));
    uint64_t slm_bytes =
        shape->slm_bytes == TRACE_UNKNOWN ? shape->variant->properties.slm_bytes : shape->slm_bytes;
    if (occupancy->limiter == LIMITER_REGISTERS)
        verdict_say(verdict, "With %.0f registers a thread,", (double)shape->variant->properties.registers);
    else if (occupancy->limiter == LIMITER_SLM)
        verdict_say(verdict, "With %.0f KiB of SLM a group,", ceil(slm_bytes / 1024.0));
    else
        verdict_say(verdict, "With %.0f threads a group,", occupancy->threads_per_group);
    verdict_say(verdict, "only %.0f%% of the thread slots can be filled.", occupancy->percent);
    say_waiting(facts, verdict);
    return true;
}

/* Most XVEs have threads, yet few: something that the trace does not record holds the others back. */
bool check_empty_slots(const struct facts *facts, struct check_result *verdict) {
    const struct occupancy *occupancy = &facts->limits.occupancy;
    bool is_explained = facts->inputs & INPUT_SHAPE &&
                        (!occupancy->upper_bound || occupancy->percent < LOW_OCCUPANCY_PERCENT);
    double holding_percent = facts->active_percent + facts->stall_percent;
    if (is_explained || 100 * facts->occupancy_percent >= LOW_OCCUPANCY_PERCENT * holding_percent ||
        facts->waiting_percent < WAITING_PERCENT || holding_percent < 100 - IDLE_XVE_PERCENT)
        return false;
    verdict_say(verdict, "Occupancy is %.0f%%; the trace does not show what limits it.",
                facts->occupancy_percent);
    say_waiting(facts, verdict);
    return true;
}

bool check_bandwidth(const struct facts *facts, struct check_result *verdict) {
    if (facts->memory_load_percent < MEMORY_LOAD_PERCENT)
        return false;
    verdict->certain = 100 * validity_lower_bound(figure_of(facts->stats, FIGURE_MEMORY_GBPS)) >=
                       FULL_MEMORY_LOAD_PERCENT * facts->limits.peaks.attainable_at_best_gbps;
    say_memory(facts, verdict);
    if (facts->limits.peaks.attainable_at_best_gbps > facts->limits.peaks.attainable_gbps)
        verdict_say(verdict,
                    "A plain copy reaches about %.0f to %.0f, depending on the machine's memory; `zeprof "
                    "doctor --selftest` measures it.",
                    facts->limits.peaks.attainable_gbps, facts->limits.peaks.attainable_at_best_gbps);
    else if (facts->limits.peaks.attainable_gbps != facts->limits.peaks.memory_gbps)
        verdict_say(verdict, "A plain copy reaches about %.0f.", facts->limits.peaks.attainable_gbps);
    if (facts->waiting_percent >= WAITING_PERCENT)
        verdict_say(verdict, "Stalls are to be expected at this rate.");
    return true;
}

/* Returns the traffic that is heavy for a GPU of unknown model. Memory does not slow down with the GPU's
 * clock, so the highest clock counts. Without the GPU's size, it is what is heavy for the largest. */
static double heavy_gbps(const struct facts *facts) {
    const struct peaks *peaks = &facts->limits.peaks;
    double lane_cycles_per_ns = peaks->compute_engines * peaks->xves * peaks->lanes *
                                fmax(facts->top_clock_mhz, facts->clock_mhz) / 1000;
    return isnan(lane_cycles_per_ns) ? HEAVY_ON_ANY_GPU_GBPS
                                     : HEAVY_BYTES_PER_LANE_CYCLE * lane_cycles_per_ns;
}

/* A full queue was measured, so it counts whatever peak is assumed. Another kernel that has far more traffic
 * shows that this one is not at the limit. */
bool check_heavy_traffic(const struct facts *facts, struct check_result *verdict) {
    const struct metric *queue_full = launch_stats_known(facts->stats, KNOWN_MEMORY_QUEUE_FULL);
    bool is_queue_full = queue_full && queue_full->value >= QUEUE_FULL_PERCENT;
    bool is_heavy = !(facts->inputs & INPUT_MEMORY_PEAK) && facts->memory_gbps >= heavy_gbps(facts) &&
                    !(100 * facts->memory_gbps < MEMORY_LOAD_PERCENT * facts->heaviest_gbps);
    if (facts->waiting_percent < WAITING_PERCENT || !(is_queue_full || is_heavy))
        return false;
    say_memory(facts, verdict);
    if (is_queue_full)
        verdict_say(verdict, "Its request queue is full in %.0f%% of cycles.", queue_full->value);
    else
        verdict_say(verdict, "This device's peak is not known, but %s sustain little more.",
                    isnan(facts->limits.peaks.xves) ? "the largest GPUs" : "GPUs of its size");
    say_waiting(facts, verdict);
    return true;
}

bool check_busy_pipe(const struct facts *facts, struct check_result *verdict) {
    if (facts->top_pipe_percent < PIPE_PERCENT || strcmp(facts->top_pipe, verdict->resource) != 0)
        return false;
    verdict->certain =
        validity_lower_bound(figure_top_pipe(facts->stats, &(const char *){NULL})) >= PIPE_PERCENT;
    double float_percent = figure_of(facts->stats, FIGURE_ALU0).value * facts->counter_scale;
    if (g_str_equal(facts->top_pipe, "ALU1") && isfinite(float_percent))
        verdict_say(
            verdict,
            "ALU1, which does integer and extended math, is busy in %.0f%% of cycles; ALU0, which does "
            "floating point, in %.1f%%.",
            facts->top_pipe_percent, float_percent);
    else
        verdict_say(verdict, "%s is busy in %.0f%% of cycles.", facts->top_pipe, facts->top_pipe_percent);
    say_memory(facts, verdict);
    if (facts->occupancy_percent < LOW_OCCUPANCY_PERCENT)
        verdict_say(verdict, "Occupancy of %.0f%% is enough to keep the pipe busy.",
                    facts->occupancy_percent);
    return true;
}

bool check_busy_xves(const struct facts *facts, struct check_result *verdict) {
    if (facts->active_percent < ACTIVE_PERCENT)
        return false;
    say_waiting(facts, verdict);
    if (facts->inputs & INPUT_PIPES)
        verdict_say(verdict, "No one pipe is full: %s leads with %.0f%%.", facts->top_pipe,
                    facts->top_pipe_percent);
    return true;
}

bool check_active_samples(const struct facts *facts, struct check_result *verdict) {
    const double *percent = facts->reason_percent;
    if (!(percent[STALL_ACTIVE] + percent[STALL_PIPE] >= EXECUTING_PERCENT))
        return false;
    verdict_say(verdict, "Threads execute in %.0f%% of %s, and wait for a busy pipe in %.0f%%.",
                percent[STALL_ACTIVE], facts->reason_basis, percent[STALL_PIPE]);
    return true;
}

/* A thread's wait costs nothing while its XVE runs another. */
static bool say_reason(const struct facts *facts, struct check_result *verdict, double percent,
                       double threshold, const char *awaited) {
    if (!(percent >= threshold) || facts->waiting_percent < MIN(threshold, SOME_WAITING_PERCENT))
        return false;
    verdict_say(verdict, "Threads wait %s in %.0f%% of %s.", awaited, percent, facts->reason_basis);
    return true;
}

bool check_sync_stalls(const struct facts *facts, struct check_result *verdict) {
    return say_reason(facts, verdict, facts->reason_percent[STALL_SYNC], SYNC_PERCENT, "at barriers");
}

bool check_barrier_count(const struct facts *facts, struct check_result *verdict) {
    if (facts->stall_percent < WAITING_PERCENT || facts->barriers_per_100_slots < BARRIERS_PER_100_SLOTS)
        return false;
    verdict_say(verdict, "A thread meets a barrier every %.0f arithmetic slots.",
                ceil(100 / facts->barriers_per_100_slots));
    say_waiting(facts, verdict);
    return true;
}

bool check_bank_conflicts(const struct facts *facts, struct check_result *verdict) {
    const struct launch_stats *stats = facts->stats;
    double conflicts = rate_of(stats, KNOWN_SLM_CONFLICTS);
    double accesses =
        (rate_of(stats, KNOWN_SLM_READ_BYTES) + rate_of(stats, KNOWN_SLM_WRITE_BYTES)) / SLM_ACCESS_BYTES;
    double per_access = 100 * conflicts / accesses;
    double per_cycle = 100 * conflicts / (facts->limits.peaks.xe_cores * facts->clock_mhz / 1000);
    if (!(conflicts > 0) || per_access < CONFLICT_ACCESS_PERCENT || per_cycle < CONFLICT_CYCLE_PERCENT ||
        !(isfinite(per_access) || isfinite(per_cycle)))
        return false;
    if (isfinite(per_access))
        verdict_say(verdict, "There are %.0f bank conflicts for every 100 SLM accesses of %d bytes.",
                    per_access, SLM_ACCESS_BYTES);
    if (isfinite(per_cycle))
        verdict_say(verdict, "Each Xe-core has %.0f bank conflicts in every 100 cycles.", per_cycle);
    verdict->certain = isfinite(per_access) && isfinite(per_cycle);
    return true;
}

static bool spills(const struct analysed_variant *variant) {
    return variant->properties.spill_bytes && variant->properties.spill_bytes != TRACE_UNKNOWN;
}

bool check_spills(const struct facts *facts, struct check_result *verdict) {
    double spilling_ns = 0;
    EACH (struct analysed_variant, variant, facts->kernel->variants)
        spilling_ns += spills(variant) ? (double)variant->stats->total_ns : 0;
    verdict->certain = validity_covers_most(spilling_ns / (double)facts->stats->total_ns);
    EACH (struct analysed_variant, variant, facts->kernel->variants) {
        const struct trace_kernel *binary = &variant->properties;
        if (!spills(variant) || variant->stats->total_ns < facts->stats->total_ns / 10)
            continue;
        verdict_say(verdict,
                    "The compiler ran out of registers, and keeps %s bytes of each thread in memory.",
                    format_count(binary->spill_bytes).text);
        if (binary->registers != TRACE_UNKNOWN && binary->simd != TRACE_UNKNOWN)
            verdict_say(verdict, "It has %.0f registers at SIMD%.0f.", (double)binary->registers,
                        (double)binary->simd);
        return true;
    }
    return false;
}

bool check_fetch_stalls(const struct facts *facts, struct check_result *verdict) {
    if (!say_reason(facts, verdict, facts->reason_percent[STALL_FETCH], FETCH_PERCENT, "for instructions"))
        return false;
    const struct analysed_variant *variant = facts->kernel->variants->pdata[0];
    if (variant->properties.code_bytes != TRACE_UNKNOWN)
        verdict_say(verdict, "The kernel has %s of code.", format_bytes(variant->properties.code_bytes).text);
    return true;
}

bool check_instruction_misses(const struct facts *facts, struct check_result *verdict) {
    double hit_percent = facts->limits.instruction_cache_hit_percent;
    if (hit_percent >= INSTRUCTION_HIT_PERCENT || facts->stall_percent < SOME_WAITING_PERCENT)
        return false;
    verdict_say(verdict, "The instruction cache misses in %.0f%% of its accesses.", 100 - hit_percent);
    say_waiting(facts, verdict);
    return true;
}

/* A load's latency shows as SbidStall on the instruction that uses it, not as SendStall. */
bool check_memory_stalls(const struct facts *facts, struct check_result *verdict) {
    double scoreboard = facts->reason_percent[STALL_SBID], send = fmax(facts->reason_percent[STALL_SEND], 0);
    if (!say_reason(facts, verdict, fmin(100, scoreboard + send), LATENCY_PERCENT,
                    send > scoreboard ? "to send memory messages, or for their results,"
                                      : "on scoreboard tokens, usually for a load,"))
        return false;
    say_memory(facts, verdict);
    if (!(facts->inputs & INPUT_MEMORY))
        verdict_say(verdict, "There are no memory counters for this kernel, so bandwidth is not ruled out.");
    bool is_light = facts->memory_load_percent < LIGHT_MEMORY_LOAD_PERCENT;
    if (!(facts->inputs & INPUT_MEMORY_PEAK) &&
        100 * facts->memory_gbps < LIGHT_MEMORY_LOAD_PERCENT * facts->heaviest_gbps) {
        is_light = true;
        verdict_say(verdict, "Another kernel reaches %.0f.", facts->heaviest_gbps);
    }
    verdict->certain = is_light && !(facts->weak_inputs & INPUT_MEMORY);
    return true;
}

bool check_send_stalls(const struct facts *facts, struct check_result *verdict) {
    return facts->reason_percent[STALL_SEND] > facts->reason_percent[STALL_SBID] &&
           check_memory_stalls(facts, verdict);
}

bool check_dependency_stalls(const struct facts *facts, struct check_result *verdict) {
    return say_reason(facts, verdict, facts->reason_percent[STALL_DIST], LATENCY_PERCENT,
                      "for the result of their own arithmetic");
}

bool check_stalled_xves(const struct facts *facts, struct check_result *verdict) {
    if (facts->stall_percent < WAITING_PERCENT)
        return false;
    say_waiting(facts, verdict);
    say_memory(facts, verdict);
    verdict_say(verdict, "Stall samples would show what the threads wait for.");
    return true;
}

static void say_clock(const struct facts *facts, struct check_result *verdict) {
    const struct metric *clock = figure_metric(facts->stats, FIGURE_CLOCK_MHZ);
    if (!(facts->inputs & INPUT_CLOCK))
        return;
    g_autofree char *range = clock && clock->max - clock->min >= 2
                                 ? g_strdup_printf(" (%.0f to %.0f)", floor(clock->min), floor(clock->max))
                                 : g_strdup("");
    verdict_say(verdict, "The clock is %.0f MHz on average%s.", facts->clock_mhz, range);
    if (isfinite(facts->limits.peaks.clock_mhz))
        verdict_say(verdict, "The maximum is %.0f.", facts->top_clock_mhz);
    else if (facts->top_clock_mhz > facts->clock_mhz)
        verdict_say(verdict, "This run reaches %.0f.", facts->top_clock_mhz);

    const struct metric *cycles = figure_metric(facts->stats, FIGURE_CYCLES);
    const struct histogram *durations = &facts->stats->durations;
    double cycle_spread =
        cycles && cycles->source == METRIC_FROM_QUERY ? cycles->deviation / cycles->value : NAN;
    if (histogram_deviation_ns(durations) / histogram_mean_ns(durations) > fmax(0.02, 3 * cycle_spread) &&
        isfinite(cycle_spread) && cycles->samples > 2)
        verdict_say(verdict, "Launches take %s to %s, but their cycle counts vary by only %.1f%%.",
                    format_ns(facts->stats->min_ns).text, format_ns(facts->stats->max_ns).text,
                    100 * cycle_spread);
}

bool check_throttle_sensor(const struct facts *facts, struct check_result *verdict) {
    double percent = 100.0 * facts->stats->throttled_ns / facts->stats->throttle_covered_ns;
    if (percent < THROTTLED_PERCENT ||
        100 * facts->clock_mhz >= FULL_CLOCK_PERCENT * facts->limits.peaks.clock_mhz)
        return false;
    g_autoptr(GString) reasons = g_string_new(NULL);
    for (unsigned bit = 0; throttle_reason_name(bit); bit++) {
        if (!(facts->stats->throttle_reasons >> bit & 1))
            continue;
        if (!reasons->len)
            verdict->resource = throttle_reason_name(bit);
        g_string_append_printf(reasons, "%s%s", reasons->len ? ", " : "", throttle_reason_name(bit));
    }
    verdict_say(verdict, "The device held its clock back for %.0f%% of this kernel's time (reason: %s).",
                percent, reasons->len ? reasons->str : "unknown");
    say_clock(facts, verdict);
    return true;
}

/* A low clock that is steady was set so; one that moves is being regulated. */
bool check_unsteady_clock(const struct facts *facts, struct check_result *verdict) {
    const struct metric *clock = figure_metric(facts->stats, FIGURE_CLOCK_MHZ);
    if (!clock || clock->samples < 3 || !(100 * clock->deviation >= UNSTEADY_CLOCK_PERCENT * clock->value) ||
        !(100 * clock->value <= LOW_CLOCK_PERCENT * facts->top_clock_mhz))
        return false;
    say_clock(facts, verdict);
    verdict_say(verdict, "The trace has no reason for it; a power limit is the usual one.");
    return true;
}
