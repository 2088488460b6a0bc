/* What the rules know about a run or about one of its kernels. A real number that was not measured is NaN,
 * and so fails every comparison. */
#pragma once

#include "report/diagnosis/limits.h"

/* What a rule may ask for. Every rule is tried on the run and on each kernel, and only its inputs tell the
 * two apart. A rule that asks for none is tried on each kernel, and not on the run. */
enum input {
    /* Of a run. */
    INPUT_TIMELINE = 1 << 0,
    INPUT_COMPILE_TIME = 1 << 1,
    INPUT_TRANSFERS = 1 << 2,
    INPUT_RANKS = 1 << 3,
    /* Of a kernel. */
    INPUT_SHAPE = 1 << 4,    /* launch sizes, SIMD width and the device's thread slots */
    INPUT_ACTIVITY = 1 << 5, /* XVE active and stall */
    INPUT_OCCUPANCY = 1 << 6,
    INPUT_PIPES = 1 << 7,
    INPUT_MEMORY = 1 << 8,
    INPUT_MEMORY_PEAK = 1 << 9,
    INPUT_REASONS = 1 << 10, /* stall samples, or stall counters by reason */
    INPUT_WAITING = 1 << 11, /* activity or reasons */
    INPUT_BARRIER_COUNT = 1 << 12,
    INPUT_BANK_CONFLICTS = 1 << 13,
    INPUT_SPILL_SIZE = 1 << 14,
    INPUT_INSTRUCTION_CACHE = 1 << 15,
    INPUT_CLOCK = 1 << 16,
    INPUT_THROTTLE_SENSOR = 1 << 17,
};

struct facts {
    unsigned inputs;
    unsigned weak_inputs; /* those that cover too little of the time to make a finding certain */
    bool lacks_figures;   /* a kernel has counters, but some of its figures are withheld */
    const struct analysis *analysis;
    double gain_scale; /* turns the processes' summed times, or a kernel's total, into the run's time */

    /* The rest is for a kernel. For the run, it is zero or NULL. */
    const struct analysed_kernel *kernel;
    const struct launch_stats *stats;
    struct limits limits;
    double
        counter_scale; /* turns a percentage of the tile's XVEs into one of those that the kernel can use */
    double active_percent, stall_percent, occupancy_percent;
    double waiting_percent; /* of the time that XVEs held a thread, the part in which none could run */
    const char *top_pipe;
    double top_pipe_percent;
    double memory_gbps;
    double memory_load_percent; /* of what a streaming kernel reaches */
    double heaviest_gbps;       /* the most traffic that a kernel of the run has on this device */
    double clock_mhz;
    double top_clock_mhz; /* the device's, or else the highest of the run */
    double reason_percent[STALL_REASON_COUNT];
    const char *reason_basis; /* what those are percentages of: "stall samples" or "cycles" */
    double barriers_per_100_slots;
};

struct facts facts_of_run(const struct analysis *analysis);

/* `fastest_mhz` is facts_fastest_mhz(), which is the same for all kernels. */
struct facts facts_of_kernel(const struct analysis *analysis, const struct analysed_kernel *kernel,
                             double fastest_mhz);
double facts_fastest_mhz(const struct analysis *analysis);
