#include "report/model/figures.h"

#include <math.h>
#include <string.h>

#define NAMES_PER_FIGURE 3

const char *const figure_names[FIGURE_KIND_COUNT] = {
    "active_percent", "stall_percent", "occupancy_percent", "alu0_percent", "alu1_percent", "xmx_percent",
    "read_gbps",      "write_gbps",    "clock_mhz",         "cycles",       "memory_gbps"};

/* Newest generation first. */
static const char *const metric_names[FIGURE_KIND_COUNT][NAMES_PER_FIGURE] = {
    [FIGURE_ACTIVE] = {"XVE_ACTIVE", "XveActive", "EuActive"},
    [FIGURE_STALL] = {"XVE_STALL", "XveStall", "EuStall"},
    [FIGURE_OCCUPANCY] = {"XVE_THREADS_OCCUPANCY_ALL", "XveThreadOccupancy", "EuThreadOccupancy"},
    [FIGURE_ALU0] = {"XVE_INST_EXECUTED_ALU0_ALL_UTILIZATION", "FpuActive"},
    [FIGURE_ALU1] = {"XVE_INST_EXECUTED_ALU1_ALL_UTILIZATION", "EmActive"},
    [FIGURE_XMX] = {"XVE_INST_EXECUTED_ALU2_ALL_UTILIZATION", "XVE_INST_EXECUTED_XMX_ALL_UTILIZATION",
                    "XmxActive"},
    [FIGURE_READ_GBPS] = {"GPU_MEMORY_BYTE_READ", "GtiReadThroughput"},
    [FIGURE_WRITE_GBPS] = {"GPU_MEMORY_BYTE_WRITE", "GtiWriteThroughput"},
    [FIGURE_CLOCK_MHZ] = {"AvgGpuCoreFrequencyMHz"},
    [FIGURE_CYCLES] = {"GpuCoreClocks"},
};

bool figure_is_metric(enum figure_kind kind, const char *name) {
    for (int i = 0; i < NAMES_PER_FIGURE && metric_names[kind][i]; i++)
        if (strcmp(metric_names[kind][i], name) == 0)
            return true;
    return false;
}

const struct metric *figure_metric(const struct launch_stats *stats, enum figure_kind kind) {
    const struct metric *best = NULL;
    for (int i = 0; i < NAMES_PER_FIGURE && metric_names[kind][i]; i++) {
        const struct metric *metric = launch_stats_metric(stats, metric_names[kind][i]);
        if (metric && (!best || metric->coverage > best->coverage))
            best = metric;
    }
    return best;
}

static struct figure figure_from_metric(const struct launch_stats *stats, enum figure_kind kind) {
    const struct metric *metric = figure_metric(stats, kind);
    if (!metric)
        return (struct figure){NAN};
    bool is_rate = kind == FIGURE_READ_GBPS || kind == FIGURE_WRITE_GBPS;
    return (struct figure){is_rate ? metric->per_ns : metric->value, metric->source == METRIC_FROM_STREAM,
                           metric->coverage, metric->error};
}

struct figure figure_of(const struct launch_stats *stats, enum figure_kind kind) {
    if (kind == FIGURE_MEMORY_GBPS)
        return stats->has_traffic ? stats->traffic : (struct figure){NAN};
    struct figure figure = figure_from_metric(stats, kind);
    if (kind == FIGURE_CLOCK_MHZ && isnan(figure.value) && !stats->lacks_figures)
        return (struct figure){launch_stats_sensor_mhz(stats), true,
                               fmin((double)stats->clock_covered_ns / (double)stats->timed_ns, 1)};
    return figure;
}

struct figure figure_top_pipe(const struct launch_stats *stats, const char **name) {
    static const char *const pipe_names[] = {
        [FIGURE_ALU0] = "ALU0", [FIGURE_ALU1] = "ALU1", [FIGURE_XMX] = "XMX"};
    struct figure top = {NAN};
    *name = NULL;
    for (enum figure_kind kind = FIGURE_ALU0; kind <= FIGURE_XMX; kind++) {
        struct figure pipe = figure_of(stats, kind);
        if (!isnan(pipe.value) && (!*name || pipe.value > top.value)) {
            top = pipe;
            *name = pipe_names[kind];
        }
    }
    return top;
}
