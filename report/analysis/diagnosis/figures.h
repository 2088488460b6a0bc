/* What a row's counters and launch sizes mean, whatever the platform calls them. Pure functions. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

struct analysis;
struct row;

/* NaN where it was not measured. */
struct figure {
    double value;
    bool streamed; /* from the streamer, not from queries: views mark it with ~ */
};

/* What keeps a launch from using every thread slot. */
enum limiter {
    LIMITER_UNKNOWN,
    LIMITER_NONE,
    LIMITER_REGISTERS,
    LIMITER_SLM,
    LIMITER_GROUP_SIZE,
    LIMITER_GROUP_COUNT,
};

/* The occupancy that the row's heaviest shape can reach. Percentages are of all thread slots, or NaN. */
struct occupancy {
    double percent;
    enum limiter limiter;
    double resident_percent; /* what registers, SLM and group size allow, given enough groups */
    enum limiter resident_limiter;
    double groups, threads_per_group, thread_slots;
};

/* What the tiles that were measured can do; NaN where zeprof does not know the device. */
struct peaks {
    double memory_gb_s;
    double fp32_gflop_s;
    double clock_mhz;
};

struct roofline {
    double gflop_s, flop_per_byte; /* NaN without counts of floating-point work and of memory bytes */
    double peak_gflop_s;           /* of the pipe and type that does most of that work, or NaN */
    bool upper_bound;              /* ALU0 slots stand in for counts by type */
};

struct figures {
    struct figure active_percent, stall_percent, occupancy_percent;
    const char *top_pipe; /* "XMX", "ALU0", "ALU1" or NULL */
    struct figure top_pipe_percent;
    struct figure memory_gb_s, clock_mhz;
    double read_gb_s, write_gb_s, memory_peak_percent;
    double l3_hit_percent, load_store_hit_percent, instruction_cache_hit_percent;
    struct occupancy occupancy;
    struct peaks peaks;
    struct roofline roofline;
};

struct figures figures_of(const struct analysis *analysis, const struct row *row);

/* A kernel's "figures" object in JSON. What was not measured is absent. */
json_t *figures_json(const struct figures *figures);

/* "registers", "slm", "group size", "too few groups", "none"; NULL if unknown. */
const char *limiter_name(enum limiter limiter);
