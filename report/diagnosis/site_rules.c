/* Each rule adds up one kind of idle time over the sites, and no two rules take the same kind. Its finding is
 * at the place with the most. docs/idle.md lists every threshold. */
#include "report/diagnosis/site_rules.h"

#include "report/common/units.h"
#include "report/diagnosis/gains.h"
#include "report/model/idle_sites.h"

#include <math.h>
#include <string.h>

#define MIN_GAIN_NS 1e6
#define KERNELS_PER_WAIT_MAX 4
#define SHORT_KERNEL_NS 1e5
#define HOST_CODE_TIMES_MIN 3
/* Sixteen lanes of PCIe 5 carry no more. */
#define LINK_MAX_GBPS 63
#define PLACES_NAMED_MAX 3

/* This is what a rule finds at one site, or at all the sites of one place. */
struct site_claim {
    const struct idle_site *site; /* Of several sites, it is the one with the largest gain. */
    double gain_ns, site_gain_ns;
    double copying_ns; /* This part of the gain is time of copies, and so is no idle time. */
    uint64_t count, sums[SITE_SUM_COUNT];
};

struct site_facts {
    const struct analysis *analysis;
    double scale; /* It turns a sum over processes into the run's own time, or into one process's count. */
    double pinning_share; /* Pinned memory could save this share of a pageable copy's time. */
    bool frees_in_loop;
};

struct site_rule {
    const char *name, *resource;
    enum idle_cause cause;
    unsigned traits;
    double min_percent;
    unsigned min_count; /* It holds for each process. */
    void (*claim)(const struct site_facts *facts, const struct idle_site *site, struct site_claim *claim);
    void (*say)(GString *evidence, const struct site_claim *all, const struct site_claim *top);
    const char *advice;
};

/* Without the wait, the host would launch while the GPU works. It cannot gain more than it spent waiting. */
static void claim_waits(const struct site_facts *facts, const struct idle_site *site,
                        struct site_claim *claim) {
    const uint64_t *sums = site->sums;
    if (sums[SITE_KERNELS] && sums[SITE_KERNELS] <= KERNELS_PER_WAIT_MAX * sums[SITE_CAUSED_GAPS])
        claim->gain_ns = (double)MIN(sums[SITE_CAUSED_NS], sums[SITE_CALL_NS]);
}

static void say_waits(GString *evidence, const struct site_claim *all, const struct site_claim *top) {
    double gaps = (double)all->sums[SITE_CAUSED_GAPS],
           kernels = round((double)all->sums[SITE_KERNELS] / gaps);
    g_autofree char *often =
        kernels > 1 ? g_strdup_printf("every %.0f kernels", kernels) : g_strdup("each kernel");
    g_string_printf(evidence, "The host waits %s times, after %s, and each wait idles the GPU for %s.",
                    format_count(all->count).text, often,
                    format_ns((double)all->sums[SITE_CAUSED_NS] / gaps).text);
}

static bool is_allocation(const struct idle_site *site) {
    return !site->call || strstr(site->call, "Alloc") || g_str_has_suffix(site->call, "Create");
}

static bool is_release(const struct idle_site *site) {
    return !site->call || strstr(site->call, "Free") || g_str_has_suffix(site->call, "Destroy");
}

static void claim_calls(const struct site_facts *facts, const struct idle_site *site,
                        struct site_claim *claim) {
    claim->gain_ns = (double)site->sums[SITE_IDLE_NS] + (double)site->sums[SITE_CAUSED_NS];
    claim->copying_ns = site->cause == IDLE_COPYING ? (double)site->sums[SITE_IDLE_NS] : 0;
}

/* Frees add to the gain, but the line to change is that of the allocation. */
static void claim_allocations(const struct site_facts *facts, const struct idle_site *site,
                              struct site_claim *claim) {
    if (facts->frees_in_loop && site->sums[SITE_INNER_CALLS] > 1)
        claim_calls(facts, site, claim);
    claim->count = is_allocation(site) ? claim->count : 0;
}

static void say_allocations(GString *evidence, const struct site_claim *all, const struct site_claim *top) {
    g_string_printf(evidence,
                    "The host allocates %s frees memory %s times, and each time idles the GPU for %s.",
                    top->site->call ? "and" : "or", format_count(all->count).text,
                    format_ns(all->gain_ns / (double)all->count).text);
}

static void say_small_copies(GString *evidence, const struct site_claim *all, const struct site_claim *top) {
    g_string_printf(evidence,
                    "The host makes %s copies of %u KiB or less, and each keeps kernels waiting for %s.",
                    format_count(all->count).text, SITE_SMALL_COPY_BYTES >> 10,
                    format_ns(all->gain_ns / (double)all->count).text);
}

static void claim_pageable_copies(const struct site_facts *facts, const struct idle_site *site,
                                  struct site_claim *claim) {
    claim->copying_ns = facts->pinning_share * (double)site->sums[SITE_IDLE_NS];
    claim->gain_ns = claim->copying_ns + (double)site->sums[SITE_CAUSED_NS];
}

static void say_pageable_copies(GString *evidence, const struct site_claim *all,
                                const struct site_claim *top) {
    g_string_printf(evidence,
                    "Kernels wait %s for %s cop%s to or from pageable memory, which the driver must stage.",
                    format_ns((double)all->sums[SITE_IDLE_NS] + (double)all->sums[SITE_CAUSED_NS]).text,
                    format_count(all->count).text, all->count == 1 ? "y" : "ies");
}

static void say_rebuilds(GString *evidence, const struct site_claim *all, const struct site_claim *top) {
    g_string_printf(evidence, "The host builds a module that it has built before %s times, for %s each.",
                    format_count(all->count).text,
                    format_ns((double)all->sums[SITE_CALL_NS] / (double)all->count).text);
}

static void claim_short_kernels(const struct site_facts *facts, const struct idle_site *site,
                                struct site_claim *claim) {
    if ((double)site->sums[SITE_CALL_NS] < SHORT_KERNEL_NS * (double)site->sums[SITE_CALLS])
        claim->gain_ns = (double)site->sums[SITE_CAUSED_NS];
}

static void say_short_kernels(GString *evidence, const struct site_claim *all, const struct site_claim *top) {
    double count = (double)all->count;
    g_string_printf(evidence, "The host launches %s kernels of %s, and the GPU idles for %s before each.",
                    format_count(all->count).text, format_ns((double)all->sums[SITE_CALL_NS] / count).text,
                    format_ns(all->gain_ns / count).text);
}

/* A trace without sites does not say whether the host was at work or waiting for input. */
static void claim_host_code(const struct site_facts *facts, const struct idle_site *site,
                            struct site_claim *claim) {
    claim->count = site->sums[SITE_LONG_GAPS];
    if (facts->analysis->features & TRACE_FEATURE_SITES &&
        (double)claim->count * facts->scale >= HOST_CODE_TIMES_MIN - 0.5)
        claim->gain_ns = (double)site->sums[SITE_LONG_NS];
}

static void say_host_code(GString *evidence, const struct site_claim *all, const struct site_claim *top) {
    g_autofree char *place = place_text(&top->site->place), *until = place_text(&top->site->until);
    const uint64_t *sums = top->site->sums;
    g_string_printf(evidence, "The GPU idles %s times, for %s each, while the host runs code",
                    format_count(sums[SITE_LONG_GAPS]).text,
                    format_ns((double)sums[SITE_LONG_NS] / (double)sums[SITE_LONG_GAPS]).text);
    if (place && until && g_str_equal(place, until))
        g_string_append_printf(evidence, " between two calls from %s, in a loop or in the runtime", place);
    else if (place && until)
        g_string_append_printf(evidence, " from %s to %s", place, until);
    else if (place || until)
        g_string_append_printf(evidence, " %s %s", place ? "after" : "before", place ? place : until);
    g_string_append_c(evidence, '.');
}

static void say_mpi(GString *evidence, const struct site_claim *all, const struct site_claim *top) {
    g_string_printf(evidence,
                    "The GPU idles during %s blocking calls of MPI, for %s each. Most of that is in %s.",
                    format_count(all->count).text, format_ns(all->gain_ns / (double)all->count).text,
                    top->site->call ? top->site->call : "an unknown function");
}

static const struct site_rule rules[] = {
    {"frequent-waits", "host", IDLE_WAITING, 0, 10, 10, claim_waits, say_waits,
     "Wait once a step, or only where the host needs a result. An in-order queue keeps kernels in order "
     "without waits."},
    {"allocation-in-loop", "host", IDLE_ALLOCATING, 0, 5, 5, claim_allocations, say_allocations,
     "Allocate once, before the loop, and reuse the memory."},
    {"small-copies", "copies", IDLE_COPYING, SITE_SMALL, 10, 20, claim_calls, say_small_copies,
     "Pack the data into one copy, pass small values as kernel arguments, or keep them on the device."},
    {"pageable-copies", "copies", IDLE_COPYING, SITE_PAGEABLE, 5, 1, claim_pageable_copies,
     say_pageable_copies,
     "Allocate the host's buffer with malloc_host, or pin it once with prepare_for_device_copy."},
    {"rebuilds", "host", IDLE_COMPILING, SITE_REPEATED, 5, 2, claim_calls, say_rebuilds,
     "Build once and keep the result: reuse one context and kernel bundle, and pass a value that changes as "
     "an argument, not as a specialization constant."},
    {"short-kernels", "host", IDLE_LAUNCHING, 0, 10, 50, claim_short_kernels, say_short_kernels,
     "Fuse these kernels, give each launch more work, or record them once and replay them as a graph."},
    {"host-code", "host", IDLE_OUTSIDE, 0, 10, HOST_CODE_TIMES_MIN, claim_host_code, say_host_code,
     "Move this work to the GPU or to another thread, or submit the next kernels before it."},
    {"mpi-waits", "ranks", IDLE_MPI, 0, 10, 1, claim_calls, say_mpi,
     "Start the exchange with a nonblocking call, and launch kernels that do not need it before you wait. If "
     "the time is spent waiting for one rank, balance the work."},
};

static void add_claim(struct site_claim *sum, const struct site_claim *claim) {
    if (!sum->site || claim->site_gain_ns > sum->site_gain_ns) {
        sum->site = claim->site;
        sum->site_gain_ns = claim->site_gain_ns;
    }
    sum->gain_ns += claim->gain_ns;
    sum->copying_ns += claim->copying_ns;
    sum->count += claim->count;
    for (enum site_sum index = 0; index < SITE_SUM_COUNT; index++)
        sum->sums[index] += claim->sums[index];
}

static int compare_claims(const void *left, const void *right) {
    const struct site_claim *a = *(void *const *)left, *b = *(void *const *)right;
    if (!a->count != !b->count)
        return a->count ? -1 : 1;
    return (a->gain_ns < b->gain_ns) - (a->gain_ns > b->gain_ns);
}

/* Returns a struct site_claim for each place, the largest first. */
static GPtrArray *claims_by_place(const struct site_facts *facts, const struct site_rule *rule) {
    GPtrArray *claims = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) by_place = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    EACH (const struct idle_site, site, facts->analysis->call_sites) {
        struct site_claim claim = {site, .count = site->sums[SITE_CALLS]};
        if (site->cause == rule->cause && site->traits == rule->traits)
            rule->claim(facts, site, &claim);
        if (!(claim.gain_ns > 0))
            continue;
        claim.site_gain_ns = claim.gain_ns;
        memcpy(claim.sums, site->sums, sizeof claim.sums);
        const struct place *place = &site->place;
        char *key = g_strdup_printf("%u %s", place->line,
                                    place->file       ? place->file
                                    : place->function ? place->function
                                                      : "");
        struct site_claim *sum = g_hash_table_lookup(by_place, key);
        if (!sum)
            g_ptr_array_add(claims, sum = g_new0(struct site_claim, 1));
        g_hash_table_insert(by_place, key, sum);
        add_claim(sum, &claim);
    }
    g_ptr_array_sort(claims, compare_claims);
    return claims;
}

static void say_places(GString *evidence, const GPtrArray *claims, double gain_ns) {
    g_autoptr(GString) text = g_string_new(NULL);
    unsigned named = 0, others = 0;
    EACH (const struct site_claim, claim, claims) {
        g_autofree char *place = place_text(&claim->site->place);
        double percent = 100 * claim->gain_ns / gain_ns;
        if (place && percent >= 5 && named < PLACES_NAMED_MAX)
            g_string_append_printf(text, "%s%.0f%% at %s", named++ ? ", " : "", percent, place);
        else
            others += place != NULL;
    }
    if (named > 1)
        g_string_append_printf(evidence, " Of the gain, %s%s.", text->str,
                               others ? ", and the rest elsewhere" : "");
}

/* This is the time that the run would take without its idle start, its waits for input and zeprof. */
static double working_ns_of(const struct analysis *analysis, double scale) {
    double working_ns = 0, excused_ns = (double)idle_sites_asleep_ns(analysis);
    EACH (const struct process, process, analysis->processes)
        working_ns += (double)process->usage.span_ns - (double)process->usage.idle_ns[IDLE_PROFILER];
    EACH (const struct idle_site, site, analysis->call_sites) {
        bool is_first_build = site->cause == IDLE_COMPILING && !site->traits;
        bool is_rare = (double)site->sums[SITE_LONG_GAPS] * scale < HOST_CODE_TIMES_MIN - 0.5;
        excused_ns += is_first_build ? (double)site->sums[SITE_IDLE_NS]
                      : is_rare      ? (double)site->sums[SITE_LONG_NS]
                                     : 0;
    }
    return working_ns - excused_ns;
}

/* The run's own pinned copies show what the link can do, if they are as large and are faster. */
static double pinning_share_of(const struct analysis *analysis) {
    double bytes[2] = {0}, time_ns[2] = {0}, count[2] = {0};
    EACH (const struct transfer, transfer, analysis->transfers) {
        if (!transfer->pageable && !g_str_equal(transfer->kind, "H2D") && !g_str_equal(transfer->kind, "D2H"))
            continue;
        bytes[transfer->pageable] += (double)transfer->stats.bytes;
        time_ns[transfer->pageable] += (double)transfer->stats.total_ns;
        count[transfer->pageable] += (double)transfer->stats.launches;
    }
    double pageable_gbps = bytes[true] / time_ns[true], pinned_gbps = bytes[false] / time_ns[false];
    bool is_comparable = bytes[false] / count[false] >= bytes[true] / count[true];
    return fmax(0, 1 - pageable_gbps / (is_comparable ? pinned_gbps : LINK_MAX_GBPS));
}

/* A program that fills its buffers one by one allocates between commands too, but frees only at its end. */
static bool frees_in_loop(const struct analysis *analysis) {
    double allocations = 0, releases = 0;
    EACH (const struct idle_site, site, analysis->call_sites) {
        double calls = site->sums[SITE_INNER_CALLS] > 1 ? (double)site->sums[SITE_INNER_CALLS] : 0;
        allocations += is_allocation(site) ? calls : 0;
        releases += is_release(site) ? calls : 0;
    }
    return 2 * releases >= allocations;
}

static struct finding *find_finding(const struct analysis *analysis, const char *rule) {
    EACH (struct finding, finding, analysis->findings)
        if (g_str_equal(finding->rule, rule))
            return finding;
    return NULL;
}

/* Takes time that another finding has out of a finding's gain, and returns how much the finding had of it. */
static double deduct(struct finding *finding, double claimed_ns, const char *others) {
    if (!finding || finding->gain_ns == TRACE_UNKNOWN || !(claimed_ns >= 1))
        return 0;
    claimed_ns = fmin(claimed_ns, (double)finding->gain_ns);
    finding->gain_ns -= MIN(finding->gain_ns, (uint64_t)claimed_ns);
    g_autofree char *evidence = finding->evidence;
    finding->evidence =
        g_strdup_printf("%s Its gain leaves out the %s of %s.", evidence, format_ns(claimed_ns).text, others);
    return claimed_ns;
}

/* A general finding is at the site with the most time of its causes, unless other findings have most of that.
 */
static void settle_general(const struct analysis *analysis, const char *rule, unsigned causes,
                           double claimed_ns) {
    struct finding *finding = find_finding(analysis, rule);
    if (!finding || deduct(finding, claimed_ns, "the findings that name a cause") > (double)finding->gain_ns)
        return;
    const struct idle_site *top = NULL;
    uint64_t top_ns = 0;
    EACH (const struct idle_site, site, analysis->call_sites) {
        uint64_t time_ns =
            site->cause == IDLE_COMPILING
                ? site->sums[SITE_CALL_NS]
                : site->sums[SITE_IDLE_NS] - MIN(site->sums[SITE_IDLE_NS], site->sums[SITE_ASLEEP_NS]);
        if (causes >> site->cause & 1 && time_ns > top_ns) {
            top = site;
            top_ns = time_ns;
        }
    }
    if (top)
        finding->place = top->place;
}

void site_rules_apply(struct analysis *analysis) {
    const double scale = gain_scale_of_processes(analysis), working_ns = working_ns_of(analysis, scale);
    const struct site_facts facts = {analysis, scale, pinning_share_of(analysis), frees_in_loop(analysis)};
    double idle_ns = 0, copying_ns = 0, compiling_ns = 0;
    bool is_measured = true;
    EACH (const struct process, process, analysis->processes)
        is_measured &= process->origin == TRACE_ORIGIN_RECORDED;
    is_measured &= analysis->all.queried <= analysis->all.timed / 2;
    for (const struct site_rule *rule = rules; rule < rules + G_N_ELEMENTS(rules); rule++) {
        g_autoptr(GPtrArray) claims = claims_by_place(&facts, rule);
        struct site_claim all = {0};
        EACH (const struct site_claim, claim, claims)
            add_claim(&all, claim);
        if ((double)all.count * scale < rule->min_count - 0.5 || all.gain_ns * scale < MIN_GAIN_NS ||
            100 * all.gain_ns < rule->min_percent * working_ns)
            continue;
        const struct site_claim *top = claims->pdata[0];
        GString *evidence = g_string_new(NULL);
        rule->say(evidence, &all, top);
        say_places(evidence, claims, all.gain_ns);
        if (!is_measured)
            g_string_append(evidence, " The gaps include the cost of measuring them.");
        struct finding finding = {.rule = rule->name,
                                  .resource = rule->resource,
                                  .certain =
                                      is_measured && (top->site->call || rule->cause != IDLE_ALLOCATING),
                                  .evidence = g_string_free(evidence, false),
                                  .advice = g_strdup(rule->advice),
                                  .place = top->site->place,
                                  .gain_ns = gain_rounded_ns(all.gain_ns * scale),
                                  .count = all.count};
        g_ptr_array_add(analysis->findings, g_memdup2(&finding, sizeof finding));
        double building_ns = rule->cause == IDLE_COMPILING ? (double)all.sums[SITE_IDLE_NS] : 0;
        compiling_ns += scale * building_ns;
        copying_ns += scale * all.copying_ns;
        idle_ns += scale * (all.gain_ns - all.copying_ns - building_ns);
    }
    settle_general(analysis, "compile-bound", 1u << IDLE_COMPILING, compiling_ns);
    settle_general(analysis, "transfer-bound", 1u << IDLE_COPYING, copying_ns);
    settle_general(analysis, "host-bound",
                   1u << IDLE_ALLOCATING | 1u << IDLE_LAUNCHING | 1u << IDLE_WAITING | 1u << IDLE_OUTSIDE |
                       1u << IDLE_MPI,
                   idle_ns);
    /* The other ranks wait for the busiest one, in MPI if the trace shows that. */
    const struct finding *imbalance = find_finding(analysis, "rank-imbalance");
    struct finding *waits = find_finding(analysis, "mpi-waits");
    if (imbalance && imbalance->gain_ns != TRACE_UNKNOWN)
        deduct(waits ? waits : find_finding(analysis, "host-bound"), (double)imbalance->gain_ns,
               "rank-imbalance");
}
