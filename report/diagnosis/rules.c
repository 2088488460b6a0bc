/* The rules, and the loop that applies them. */
#include "report/diagnosis/advice.h"
#include "report/diagnosis/by_cause.h"
#include "report/diagnosis/checks.h"
#include "report/diagnosis/diagnosis.h"
#include "report/diagnosis/gains.h"
#include "report/diagnosis/site_rules.h"
#include "report/reduce/validity.h"

#include <math.h>

/* A kernel with less of the time is not worth a finding, unless the user asks for it. */
#define MIN_KERNEL_SHARE 0.02
/* A finding that is left with less of its kernel's time has no gain of its own. */
#define MIN_GAIN_SHARE 0.005

/* clang-format off */
#define FINDINGS(X) \
    X(HOST, "host-bound") X(COMPILE, "compile-bound") X(TRANSFER, "transfer-bound") X(RANKS, "rank-imbalance") \
    X(BANDWIDTH, "bandwidth-bound") X(COMPUTE, "compute-bound") X(UNDERFILLED, "underfilled") \
    X(OCCUPANCY, "occupancy-limited") X(BARRIER, "barrier-bound") X(CONFLICTS, "slm-conflicts") \
    X(SPILLS, "spills") X(FETCH, "instruction-fetch") X(LATENCY, "latency-bound") X(STALLED, "stalled") \
    X(THROTTLED, "throttled")
/* clang-format on */

#define AS_CONSTANT(constant, name) constant,
#define AS_NAME(constant, name) name,
enum finding_kind {
    FINDINGS(AS_CONSTANT)
};
static const char *const finding_names[] = {FINDINGS(AS_NAME)};

#define FOUND(kind) (1u << (kind))
/* With a pipe or memory at its limit, more threads or fewer waits gain nothing. */
#define SATURATED (FOUND(BANDWIDTH) | FOUND(COMPUTE))

#define EXPLAINS_STALLS (SATURATED | FOUND(BARRIER) | FOUND(FETCH) | FOUND(LATENCY))

/* Several rules may lead to one finding, from different inputs: the first that holds gives it. */
struct rule {
    enum finding_kind kind;
    const char *resource;
    bool certain;
    check *holds;
    unsigned inputs;  /* skipped if one of these is missing */
    unsigned without; /* skipped if one of these is present: a better rule has had its say */
    unsigned unless;  /* skipped after one of these findings */
    const char *advice;
};

#define CERTAIN true
#define LIKELY false

#define MOVE_FEWER_BYTES \
    "Move fewer bytes: fuse kernels{!uses-slm:, reuse data through SLM,} or use narrower types."
#define EXECUTE_LESS \
    "Execute fewer instructions: hoist work out of loops{!uses-halves:, or use narrower types}."
#define SHRINK_CODE "Shrink the code: unroll and inline less, or split the kernel."
#define BREAK_CHAIN "Break the chain of dependent operations: use several accumulators, or unroll."
#define COMPARE_CYCLES "Compare versions by cycles as well as time, or hold the clock with --lock-clock."

/* A kernel's findings are shown in this order. */
static const struct rule rules[] = {
    {COMPILE, "host", CERTAIN, check_compile_time, INPUT_COMPILE_TIME,
     .advice = "Compile ahead of time (icpx -fsycl-targets=...), or keep built kernels with "
               "SYCL_CACHE_PERSISTENT=1."},
    {HOST, "host", CERTAIN, check_idle_gpu, INPUT_TIMELINE,
     .advice = "Queue more work before each wait, fuse short kernels or replay them as a graph, and overlap "
               "host work with kernels."},
    {TRANSFER, "copies", CERTAIN, check_copy_time, INPUT_TRANSFERS,
     .advice = "Keep data on the device{copies-pageable:, copy from pinned memory (malloc_host)}, and "
               "overlap copies with kernels."},
    {RANKS, "ranks", CERTAIN, check_rank_spread, INPUT_RANKS,
     .advice = "Divide the work more evenly. `zeprof report --by rank` shows whether that rank has more work "
               "or a slower GPU."},

    {BANDWIDTH, "memory", CERTAIN, check_bandwidth, INPUT_MEMORY | INPUT_MEMORY_PEAK,
     .advice = MOVE_FEWER_BYTES},
    {BANDWIDTH, "memory", LIKELY, check_heavy_traffic, INPUT_MEMORY | INPUT_WAITING,
     .advice = MOVE_FEWER_BYTES},

    {COMPUTE, "XMX", CERTAIN, check_busy_pipe, INPUT_PIPES,
     .advice = "Little is left to gain in this kernel: do less matrix work, or use a narrower type."},
    {COMPUTE, "ALU0", CERTAIN, check_busy_pipe, INPUT_PIPES,
     .advice = "Do less floating-point work{!uses-halves:, or use a narrower type}.{can-add-xmx: Move matrix "
               "products to XMX.}"},
    {COMPUTE, "ALU1", CERTAIN, check_busy_pipe, INPUT_PIPES,
     .advice = "Hoist index arithmetic out of loops and narrow it to 32 bits; avoid division and precise "
               "math functions.{!tiled: For a matrix product, tile it or call a library.}"},
    {COMPUTE, "XVE", LIKELY, check_busy_xves, INPUT_ACTIVITY, .advice = EXECUTE_LESS},
    {COMPUTE, "XVE", LIKELY, check_active_samples, INPUT_REASONS, INPUT_ACTIVITY, .advice = EXECUTE_LESS},

    {UNDERFILLED, "too few groups", CERTAIN, check_group_count, INPUT_SHAPE, .unless = SATURATED,
     .advice = "Launch more work-items, each with less work, or run independent launches side by side."},
    {UNDERFILLED, "XVE", LIKELY, check_idle_xves, INPUT_ACTIVITY, .unless = SATURATED,
     .advice = "{!enough-groups:Launch more groups, and give them}{enough-groups:Give the groups} equal "
               "work, so that a few late ones do not hold up the rest."},

    {OCCUPANCY, "registers", CERTAIN, check_residency, INPUT_SHAPE | INPUT_WAITING, .unless = SATURATED,
     .advice = "{can-shed-registers:Try 128 registers (grf_size<128>), which allows more threads, if the "
               "kernel then does not spill.}{needs-its-registers:Keep fewer values alive, or split the "
               "kernel: it spills even with these registers.}{!many-registers:Use smaller groups, so that "
               "more of them fit on an Xe-core.}"},
    {OCCUPANCY, "SLM", CERTAIN, check_residency, INPUT_SHAPE | INPUT_WAITING, .unless = SATURATED,
     .advice = "Use less SLM in each group{!largest-groups:, or larger groups that share it}."},
    {OCCUPANCY, "group size", CERTAIN, check_residency, INPUT_SHAPE | INPUT_WAITING, .unless = SATURATED,
     .advice = "{!round-groups:Choose a group size that is a power of two}{round-groups:Use smaller groups}, "
               "so that groups fill an Xe-core."},
    {OCCUPANCY, "thread slots", LIKELY, check_empty_slots, INPUT_OCCUPANCY | INPUT_ACTIVITY,
     .unless = SATURATED | FOUND(UNDERFILLED),
     .advice = "Check that each launch has enough groups for the GPU.{maybe-many-registers: Check the "
               "kernel's registers, since 256 halve the threads of each XVE.}{maybe-slm: Check its SLM, "
               "which the groups on an Xe-core share.}"},

    {BARRIER, "barriers", CERTAIN, check_sync_stalls, INPUT_REASONS, .unless = SATURATED,
     .advice = FEWER_BARRIERS},
    {BARRIER, "barriers", LIKELY, check_barrier_count, INPUT_BARRIER_COUNT | INPUT_ACTIVITY, INPUT_REASONS,
     SATURATED, FEWER_BARRIERS},

    {CONFLICTS, "SLM", CERTAIN, check_bank_conflicts, INPUT_BANK_CONFLICTS,
     .advice = "Pad each row of the local array by one element, or let neighbouring work-items use "
               "neighbouring words."},
    {SPILLS, "registers", CERTAIN, check_spills, INPUT_SPILL_SIZE,
     .advice = "Keep fewer values alive: unroll less{can-narrow:, use a smaller sub-group,} or split the "
               "kernel.{can-add-registers: Or ask for 256 registers (grf_size<256>).}"},

    {FETCH, "instruction cache", CERTAIN, check_fetch_stalls, INPUT_REASONS, .advice = SHRINK_CODE},
    {FETCH, "instruction cache", LIKELY, check_instruction_misses, INPUT_INSTRUCTION_CACHE | INPUT_ACTIVITY,
     INPUT_REASONS, .advice = SHRINK_CODE},

    {LATENCY, "memory", LIKELY, check_send_stalls, INPUT_REASONS, .unless = SATURATED,
     .advice = "Send fewer messages: add up values before an atomic, and let neighbouring work-items use "
               "neighbouring addresses."},
    {LATENCY, "memory", LIKELY, check_memory_stalls, INPUT_REASONS, .unless = SATURATED,
     .advice = LOAD_EARLIER},
    {LATENCY, "arithmetic", CERTAIN, check_dependency_stalls, INPUT_REASONS, .unless = SATURATED,
     .advice = BREAK_CHAIN},
    {LATENCY, "memory", LIKELY, check_stalled_xves, INPUT_ACTIVITY, INPUT_REASONS,
     SATURATED | FOUND(BARRIER) | FOUND(FETCH), LOAD_EARLIER},

    {STALLED, "memory", LIKELY, check_any_stalls, INPUT_WAITING, .unless = EXPLAINS_STALLS,
     .advice = LOAD_EARLIER},
    {STALLED, "arithmetic", LIKELY, check_any_stalls, INPUT_WAITING, .unless = EXPLAINS_STALLS,
     .advice = BREAK_CHAIN},
    {STALLED, "branches", LIKELY, check_any_stalls, INPUT_WAITING, .unless = EXPLAINS_STALLS,
     .advice = "Branch less: unroll short loops, and select values instead of branching on them."},
    {STALLED, "barriers", LIKELY, check_any_stalls, INPUT_WAITING, .unless = EXPLAINS_STALLS,
     .advice = FEWER_BARRIERS},
    {STALLED, "instruction cache", LIKELY, check_any_stalls, INPUT_WAITING, .unless = EXPLAINS_STALLS,
     .advice = SHRINK_CODE},
    {STALLED, "XVE", LIKELY, check_any_stalls, INPUT_WAITING, .unless = EXPLAINS_STALLS,
     .advice = "{stall-samples:`zeprof stalls` shows the lines that wait.}{!stall-samples:`zeprof code` "
               "shows the memory messages of its loops. Where the GPU has stall sampling, --collect +stalls "
               "finds the lines that wait.}"},

    {THROTTLED, "clock", CERTAIN, check_throttle_sensor, INPUT_THROTTLE_SENSOR, .advice = COMPARE_CYCLES},
    {THROTTLED, "clock", LIKELY, check_unsteady_clock, INPUT_CLOCK, INPUT_THROTTLE_SENSOR,
     .advice = COMPARE_CYCLES},
};

void verdict_say(struct check_result *verdict, const char *format, ...) {
    if (verdict->evidence->len)
        g_string_append_c(verdict->evidence, ' ');
    va_list arguments;
    va_start(arguments, format);
    g_string_append_vprintf(verdict->evidence, format, arguments);
    va_end(arguments);
}

/* A kernel's findings share its headroom, in their order, so that no time counts twice. Full memory or a full
 * pipe does not limit the gain of relieving that pipe, or of a faster clock. */
static double take_kernel_gain_ns(const struct facts *facts, enum finding_kind kind, const char *resource,
                                  double share_by_cause, double *taken_share) {
    static gain_share *const shares[G_N_ELEMENTS(finding_names)] = {
        [COMPUTE] = gain_of_arithmetic, [UNDERFILLED] = gain_of_filling, [OCCUPANCY] = gain_of_occupancy,
        [BARRIER] = gain_of_barriers,   [CONFLICTS] = gain_of_conflicts, [SPILLS] = gain_of_spills,
        [FETCH] = gain_of_fetches,      [LATENCY] = gain_of_latency,     [STALLED] = gain_of_any_stalls,
        [THROTTLED] = gain_of_clock};
    double share = !isnan(share_by_cause) ? share_by_cause
                   : shares[kind]         ? shares[kind](facts, resource)
                                          : NAN;
    if (!isfinite(share))
        return NAN;
    share = kind == THROTTLED || kind == COMPUTE ? share * (1 - *taken_share)
                                                 : fmin(share, gain_headroom(facts) - *taken_share);
    if (share < MIN_GAIN_SHARE)
        return NAN;
    *taken_share += share;
    return share * (double)facts->stats->total_ns * facts->gain_scale;
}

static void apply_rules(const struct facts *facts, struct cause_reader *causes, GPtrArray *findings) {
    unsigned found = 0;
    double taken_share = 0;
    for (const struct rule *rule = rules; rule < rules + G_N_ELEMENTS(rules); rule++) {
        if ((!rule->inputs && !facts->kernel) || rule->inputs & ~facts->inputs ||
            rule->without & facts->inputs || found & (rule->unless | FOUND(rule->kind)))
            continue;
        g_autoptr(GString) evidence = g_string_new(NULL);
        struct check_result verdict = {rule->resource, rule->certain, evidence, .gain_ns = NAN};
        if (!rule->holds(facts, &verdict))
            continue;
        struct cause_verdict by_cause =
            cause_reader_explain(causes, facts, finding_names[rule->kind], &verdict);
        if (facts->limits.peaks.compute_engines > 1)
            verdict_say(&verdict, "This counts only the XVEs of one compute engine, of %.0f.",
                        facts->limits.peaks.compute_engines);
        /* A resource that is full would overrule the rule, and withheld figures might have shown one. */
        bool may_be_overruled =
            rule->unless & SATURATED && rule->inputs != INPUT_SHAPE && facts->lacks_figures;
        verdict.certain &= !(rule->inputs & facts->weak_inputs) && !may_be_overruled;
        if (facts->kernel)
            verdict.gain_ns =
                take_kernel_gain_ns(facts, rule->kind, verdict.resource, by_cause.gain_share, &taken_share);
        if (facts->kernel && !place_is_known(&verdict.place))
            verdict.place = facts->kernel->place;
        struct finding finding = {finding_names[rule->kind],
                                  verdict.resource,
                                  verdict.certain,
                                  g_strdup(evidence->str),
                                  advice_fit(facts, by_cause.advice ? by_cause.advice : rule->advice),
                                  facts->kernel,
                                  verdict.place,
                                  gain_rounded_ns(verdict.gain_ns),
                                  TRACE_UNKNOWN};
        g_ptr_array_add(findings, g_memdup2(&finding, sizeof finding));
        found |= FOUND(rule->kind);
    }
}

void analysis_diagnose(struct analysis *analysis) {
    struct facts run = facts_of_run(analysis);
    struct cause_reader *causes = cause_reader_new(analysis);
    apply_rules(&run, causes, analysis->findings);
    site_rules_apply(analysis);

    const struct selection *selection = traces_selection(analysis->traces);
    bool is_asked_for = selection && selection->kernels;
    double fastest_mhz = facts_fastest_mhz(analysis), gain_scale = gain_scale_of_kernels(analysis);
    EACH (struct analysed_kernel, kernel, analysis->kernels) {
        kernel->missing_figures = validity_explain(&kernel->stats, analysis->features);
        if (kernel->stats.timed && kernel->share < MIN_KERNEL_SHARE && !is_asked_for)
            continue;
        struct facts facts = facts_of_kernel(analysis, kernel, fastest_mhz);
        facts.gain_scale = gain_scale;
        apply_rules(&facts, causes, kernel->findings);
    }
    cause_reader_free(causes);
    gains_rank(analysis);
}
