#include "report/model/figures.h"

#include <math.h>

const char *const figure_names[FIGURE_KIND_COUNT] = {
    "active_percent", "stall_percent", "occupancy_percent", "alu0_percent", "alu1_percent", "xmx_percent",
    "read_gbps",      "write_gbps",    "clock_mhz",         "cycles",       "memory_gbps"};

static const enum known_metric metric_of_figure[FIGURE_KIND_COUNT] = {
    [FIGURE_ACTIVE] = KNOWN_ACTIVE,        [FIGURE_STALL] = KNOWN_STALL,
    [FIGURE_OCCUPANCY] = KNOWN_OCCUPANCY,  [FIGURE_ALU0] = KNOWN_ALU0_PERCENT,
    [FIGURE_ALU1] = KNOWN_ALU1_PERCENT,    [FIGURE_XMX] = KNOWN_XMX_PERCENT,
    [FIGURE_READ_GBPS] = KNOWN_READ_BYTES, [FIGURE_WRITE_GBPS] = KNOWN_WRITE_BYTES,
    [FIGURE_CLOCK_MHZ] = KNOWN_CORE_MHZ,   [FIGURE_CYCLES] = KNOWN_CORE_CLOCKS,
    [FIGURE_MEMORY_GBPS] = KNOWN_NONE,
};

bool figure_is_metric(enum figure_kind kind, const char *name) {
    return known_metric_has_name(metric_of_figure[kind], name);
}

const struct metric *figure_metric(const struct launch_stats *stats, enum figure_kind kind) {
    return launch_stats_known(stats, metric_of_figure[kind]);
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
