#include "tools/simgpu/metrics/counters.h"

#include <fnmatch.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum basis {
    PERCENT, /* the factor itself */
    ACTIVE,
    STALL,
    STALL_REASON, /* the factor is the reason */
    /* Counts: */
    READ_BYTES,
    WRITTEN_BYTES,
    ALL_BYTES,
    THREADS,
    GROUPS,
    LAUNCHES,
    ISSUE_SLOTS, /* one per XVE and active clock */
    PIPE_SLOTS,  /* follows from the metric of the same name with _UTILIZATION */
    NOTHING,
};

/* The first pattern that matches a metric's name gives its value, unless the scenario does. */
static const struct rule {
    const char *pattern;
    enum basis basis;
    double factor;
} rules[] = {
    {"XVE_ACTIVE", ACTIVE, 1},
    {"XVE_STALL", STALL, 1},
    {"XVE_THREADS_OCCUPANCY_ALL", PERCENT, 85},
    {"GPU_BUSY", PERCENT, 100},
    {"COMMAND_PARSER_COMPUTE_ENGINE_BUSY", PERCENT, 100},
    {"XVE_STALL_ALUWR", STALL_REASON, STALL_DISTANCE},
    {"XVE_STALL_BARRIER", STALL_REASON, STALL_SYNC},
    {"XVE_STALL_CONTROL", STALL_REASON, STALL_CONTROL},
    {"XVE_STALL_INSTFETCH", STALL_REASON, STALL_FETCH},
    {"XVE_STALL_OTHER", STALL_REASON, STALL_OTHER},
    {"XVE_STALL_PIPESTALL", STALL_REASON, STALL_PIPE},
    {"XVE_STALL_SBID", STALL_REASON, STALL_SBID},
    {"XVE_STALL_SENDWR", STALL_REASON, STALL_SEND},
    {"*_ALU0_ALL_UTILIZATION", ACTIVE, 0.6},
    {"*_FP32_UTILIZATION", ACTIVE, 0.6},
    {"*_ALU1_ALL_UTILIZATION", ACTIVE, 0.4},
    {"*_INT32_UTILIZATION", ACTIVE, 0.4},
    {"*_SEND_ALL_UTILIZATION", ACTIVE, 0.06},
    {"*_CONTROL_ALL_UTILIZATION", ACTIVE, 0.04},
    {"XVE_PIPE_ALU0_AND_ALU1_ACTIVE", ACTIVE, 0.1},
    {"XVE_MULTIPLE_PIPE_ACTIVE", ACTIVE, 0.1},
    {"XVE_INST_EXECUTED_*_UTILIZATION", PERCENT, 0},
    {"XVE_INST_EXECUTED_*", PIPE_SLOTS, 1},
    {"XVE_INST_ISSUED_ALL", ISSUE_SLOTS, 1},
    {"ICACHE_HIT", ISSUE_SLOTS, 0.1},
    {"ICACHE_MISS", LAUNCHES, 40},
    {"*_DISPATCH_KERNEL_COUNT", LAUNCHES, 1},
    {"XVE_COMPUTE_THREAD_COUNT", THREADS, 1},
    {"ASYNC_GPGPU_THREAD_EXIT_COUNT", THREADS, 1},
    {"ASYNC_GPGPU_THREADGROUP_COUNT", GROUPS, 1},
    {"GPU_MEMORY_BYTE_READ*", READ_BYTES, 1},
    {"GPU_MEMORY_BYTE_WRITE*", WRITTEN_BYTES, 1},
    {"GPU_MEMORY_32B_*", NOTHING},
    {"GPU_MEMORY_*READ", READ_BYTES, 1.0 / 64},
    {"GPU_MEMORY_*WRITE", WRITTEN_BYTES, 1.0 / 64},
    {"L3_BYTE_READ", READ_BYTES, 2},
    {"L3_BYTE_WRITE", WRITTEN_BYTES, 2},
    {"L3_READ", READ_BYTES, 2.0 / 64},
    {"L3_WRITE", WRITTEN_BYTES, 2.0 / 64},
    {"L3_HIT", ALL_BYTES, 1.0 / 64},
    {"L3_MISS", ALL_BYTES, 1.0 / 64},
    {"LOAD_STORE_CACHE_BYTE_READ", READ_BYTES, 4},
    {"LOAD_STORE_CACHE_BYTE_WRITE", WRITTEN_BYTES, 2},
    {"LOAD_STORE_CACHE_ACCESS", ALL_BYTES, 4.0 / 64},
    {"LOAD_STORE_CACHE_HIT", ALL_BYTES, 2.0 / 64},
    {"*", NOTHING},
};

struct usage usage_of(const struct activity *work, int64_t from_ns, int64_t to_ns) {
    double busy_ns = (double)(MIN(to_ns, work->end_ns) - MAX(from_ns, work->start_ns));
    double share = work->end_ns > work->start_ns ? busy_ns / (double)(work->end_ns - work->start_ns) : 1;
    return (struct usage){busy_ns, busy_ns * work->mhz / 1000, work->launches * share, work->threads * share,
                          work->groups * share};
}

void usage_add(struct usage *sum, struct usage more) {
    sum->busy_ns += more.busy_ns;
    sum->clocks += more.clocks;
    sum->launches += more.launches;
    sum->threads += more.threads;
    sum->groups += more.groups;
}

uint64_t counter_hash(const char *name) {
    return XXH3_64bits(name, strlen(name));
}

static const struct rule *find_rule(const char *name) {
    const struct rule *rule = rules;
    while (fnmatch(rule->pattern, name, 0) != 0)
        rule++;
    return rule;
}

struct counter counter_prepare(const char *name, bool is_percent) {
    g_autofree char *utilisation = g_strconcat(name, "_UTILIZATION", NULL);
    g_autofree char *total =
        g_strndup(name, strlen(name) - (g_str_has_suffix(name, "_RATE") ? strlen("_RATE") : 0));
    return (struct counter){counter_hash(total), counter_hash(utilisation), find_rule(name),
                            find_rule(utilisation), is_percent};
}

/* What the scenario gives for the metric, or -1. */
static double given(const struct behaviour *behaviour, uint64_t name_hash) {
    for (uint32_t i = 0; i < behaviour->metric_count; i++)
        if (behaviour->metrics[i].name_hash == name_hash)
            return behaviour->metrics[i].value;
    return -1;
}

/* Active and stalled time add up to no more than all of it. */
static double share_percent(const struct behaviour *behaviour, const char *name, const char *other,
                            double usual) {
    double percent = given(behaviour, counter_hash(name));
    return percent >= 0 ? percent : CLAMP(100 - given(behaviour, counter_hash(other)), 0, usual);
}

double counters_active_percent(const struct behaviour *behaviour) {
    return share_percent(behaviour, "XVE_ACTIVE", "XVE_STALL", 60);
}

double counters_stall_percent(const struct behaviour *behaviour) {
    return share_percent(behaviour, "XVE_STALL", "XVE_ACTIVE", 30);
}

static double traffic_bytes(const struct behaviour *behaviour, const char *name, double gbps,
                            const struct usage *usage) {
    double launch_bytes = given(behaviour, counter_hash(name));
    return launch_bytes >= 0 ? launch_bytes * usage->launches : gbps * usage->busy_ns;
}

double counters_read_bytes(const struct behaviour *behaviour, const struct usage *usage) {
    return traffic_bytes(behaviour, "GPU_MEMORY_BYTE_READ", behaviour->read_gbps, usage);
}

double counters_write_bytes(const struct behaviour *behaviour, const struct usage *usage) {
    return traffic_bytes(behaviour, "GPU_MEMORY_BYTE_WRITE", behaviour->write_gbps, usage);
}

static double reason_percent(const struct behaviour *behaviour, uint32_t reason) {
    double percent = 0;
    for (uint32_t i = 0; i < behaviour->stalls.count; i++)
        if (behaviour->stalls.items[i].reason == reason)
            percent += 100 * behaviour->stalls.items[i].weight;
    return percent;
}

static double derived_percent(const struct rule *rule, const struct behaviour *behaviour) {
    switch (rule->basis) {
    case ACTIVE:
        return rule->factor * counters_active_percent(behaviour);
    case STALL:
        return rule->factor * counters_stall_percent(behaviour);
    case STALL_REASON:
        return reason_percent(behaviour, (uint32_t)rule->factor);
    default:
        return rule->factor;
    }
}

static double basis_count(const struct counter *counter, const struct product *product,
                          const struct behaviour *behaviour, const struct usage *usage) {
    double slots_per_percent =
        usage->clocks * product->slices * product->cores_per_slice * XVES_PER_CORE / 100;
    double utilisation = given(behaviour, counter->utilisation_hash);
    switch (counter->rule->basis) {
    case READ_BYTES:
        return counters_read_bytes(behaviour, usage);
    case WRITTEN_BYTES:
        return counters_write_bytes(behaviour, usage);
    case ALL_BYTES:
        return counters_read_bytes(behaviour, usage) + counters_write_bytes(behaviour, usage);
    case THREADS:
        return usage->threads;
    case GROUPS:
        return usage->groups;
    case LAUNCHES:
        return usage->launches;
    case ISSUE_SLOTS:
        return slots_per_percent * counters_active_percent(behaviour);
    case PIPE_SLOTS:
        return slots_per_percent *
               (utilisation >= 0 ? utilisation : derived_percent(counter->utilisation_rule, behaviour));
    default:
        return 0;
    }
}

double counter_value(const struct counter *counter, const struct product *product,
                     const struct behaviour *behaviour, const struct usage *usage) {
    double value = given(behaviour, counter->name_hash);
    if (value >= 0)
        return counter->is_percent ? value : value * usage->launches;
    if (counter->is_percent)
        return derived_percent(counter->rule, behaviour);
    return counter->rule->factor * basis_count(counter, product, behaviour, usage);
}

json_t *counters_describe(const struct product *product, const struct kernel_settings *settings,
                          const struct behaviour *behaviour, const struct usage *usage) {
    static struct counter occupancy;
    if (!occupancy.rule)
        occupancy = counter_prepare("XVE_THREADS_OCCUPANCY_ALL", true);
    json_t *metrics = json_pack("{sf sf sf sf sf}", "XVE_ACTIVE", counters_active_percent(behaviour),
                                "XVE_STALL", counters_stall_percent(behaviour), "XVE_THREADS_OCCUPANCY_ALL",
                                counter_value(&occupancy, product, behaviour, usage), "GPU_MEMORY_BYTE_READ",
                                counters_read_bytes(behaviour, usage), "GPU_MEMORY_BYTE_WRITE",
                                counters_write_bytes(behaviour, usage));
    for (uint32_t i = 0; i < settings->metric_count; i++)
        json_object_set_new(metrics, settings->metrics[i].name, json_real(settings->metrics[i].value));
    return metrics;
}
