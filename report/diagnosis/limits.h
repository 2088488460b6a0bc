/* How a kernel stands against what its device allows: occupancy, bandwidth and the roofline. Any thread.
 * A real number that cannot be known is NaN. */
#pragma once

#include "report/model/analysis.h"

/* What keeps a launch from using every thread slot. */
enum limiter {
    LIMITER_UNKNOWN,
    LIMITER_NONE,
    LIMITER_REGISTERS,
    LIMITER_SLM,
    LIMITER_GROUP_SIZE,
    LIMITER_GROUP_COUNT,
};

/* The occupancy that a shape can reach. Percentages are of all thread slots. */
struct occupancy {
    double percent;
    enum limiter limiter;
    double resident_percent;       /* what registers, SLM and group size allow, given enough groups */
    double least_resident_percent; /* It is the same if registers that are not known are the most. */
    double groups, threads_per_group;
    bool upper_bound; /* the kernel's registers or SLM are not known */
};

/* What the tiles that ran a kernel have for it and can do. */
struct peaks {
    double compute_engines; /* a kernel runs on one, and `xe_cores` and `xves` are that one's share */
    double xe_cores, xves, threads_per_xve, lanes;
    double group_slm_bytes, core_slm_bytes; /* the most that a group may use, and what an Xe-core has */
    double clock_mhz;
    double memory_gbps, fp32_gflops;
    double attainable_gbps;         /* what a streaming kernel reaches */
    double attainable_at_best_gbps; /* the same, or more if machines with this GPU differ in their memory */
};

struct roofline {
    double gflops, flop_per_byte; /* each floating-point slot is taken for a multiply-add on every lane */
    double peak_gflops;           /* of the pipe that does most of that work */
    const char *pipe;             /* "ALU0", "XMX" or NULL */
};

struct limits {
    struct peaks peaks;
    const struct analysed_shape *shape; /* the kernel's heaviest, which `occupancy` describes; or NULL */
    struct occupancy occupancy;
    double memory_peak_percent;
    double l3_hit_percent, load_store_hit_percent, instruction_cache_hit_percent;
    struct roofline roofline;
};

struct limits limits_of(const struct analysed_kernel *kernel);

struct occupancy occupancy_of(const struct analysed_shape *shape, const struct peaks *peaks);

/* "registers", "SLM", "group size", "too few groups" or "none"; NULL if unknown. */
const char *limiter_name(enum limiter limiter);

/* A count per nanosecond of GpuTime, or NaN. */
double rate_of(const struct launch_stats *stats, enum known_metric counter);
