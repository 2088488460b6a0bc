/* The headline figures of a kernel, whatever each GPU generation calls their metrics. */
#pragma once

#include "report/model/launch_stats.h"

enum figure_kind {
    FIGURE_ACTIVE, /* percentages, down to FIGURE_XMX */
    FIGURE_STALL,
    FIGURE_OCCUPANCY,
    FIGURE_ALU0,
    FIGURE_ALU1,
    FIGURE_XMX,
    FIGURE_READ_GBPS,
    FIGURE_WRITE_GBPS,
    FIGURE_CLOCK_MHZ,
    FIGURE_CYCLES,      /* per launch */
    FIGURE_MEMORY_GBPS, /* read and write together; it has no metric of its own */
    FIGURE_KIND_COUNT,
};

/* "active_percent", "memory_gbps" and so on, as keys and column names. */
extern const char *const figure_names[FIGURE_KIND_COUNT];

/* Whether the metric of this name gives the figure. For a bandwidth, it counts bytes. */
bool figure_is_metric(enum figure_kind kind, const char *name);

/* The metric behind a figure, with its spread, or NULL. */
const struct metric *figure_metric(const struct launch_stats *stats, enum figure_kind kind);

struct figure figure_of(const struct launch_stats *stats, enum figure_kind kind);

/* The busiest pipe; `name` becomes "ALU0", "ALU1", "XMX" or NULL. */
struct figure figure_top_pipe(const struct launch_stats *stats, const char **name);
