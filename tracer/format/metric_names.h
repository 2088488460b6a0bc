/* The hardware metrics that zeprof itself interprets. Each generation of GPUs has its own names for them, and
 * metric_names.c is the only file that spells those. Names that all generations share, such as GpuTime and
 * the driver's flags, stand where they are used. Any thread may call these functions. */
#pragma once

#include <stdbool.h>

enum known_metric {
    KNOWN_NONE, /* No GPU has this one. */

    /* These are the headline figures. All but the bytes, the clock and the cycles are percentages. */
    KNOWN_ACTIVE,
    KNOWN_STALL,
    KNOWN_OCCUPANCY,
    KNOWN_ALU0_PERCENT,
    KNOWN_ALU1_PERCENT,
    KNOWN_XMX_PERCENT,
    KNOWN_READ_BYTES,
    KNOWN_WRITE_BYTES,
    KNOWN_CORE_MHZ,
    KNOWN_CORE_CLOCKS,

    /* Only a Max has these. Its XVEs run on a clock of their own, and their percentages are shares of its
     * cycles. */
    KNOWN_SLICE_CLOCKS,
    KNOWN_SLICE_MHZ,

    /* This one is a share of the cycles, although the driver gives its unit as events. */
    KNOWN_XVE_BUSY,

    /* These count execution slots, by pipe and by type. Only Xe2 and later call a pipe ALU2. */
    KNOWN_ALU0_SLOTS,
    KNOWN_ALU1_SLOTS,
    KNOWN_ALU2_SLOTS,
    KNOWN_XMX_SLOTS,
    KNOWN_FP16_SLOTS,
    KNOWN_FP32_SLOTS,
    KNOWN_FP64_SLOTS,
    KNOWN_XMX_BF16_SLOTS,
    KNOWN_XMX_FP16_SLOTS,

    /* These are the percentages of cycles that were stalled for each reason, which Xe2 and later count. */
    KNOWN_STALL_PS_DEPENDENCY,
    KNOWN_STALL_CONTROL,
    KNOWN_STALL_PIPE,
    KNOWN_STALL_SEND,
    KNOWN_STALL_DIST,
    KNOWN_STALL_SBID,
    KNOWN_STALL_SYNC,
    KNOWN_STALL_FETCH,
    KNOWN_STALL_OTHER,

    /* These describe barriers, shared local memory, the caches and the queue in front of memory. */
    KNOWN_BARRIERS,
    KNOWN_SLM_CONFLICTS,
    KNOWN_SLM_READ_BYTES,
    KNOWN_SLM_WRITE_BYTES,
    KNOWN_L3_HITS,
    KNOWN_L3_MISSES,
    KNOWN_LOAD_STORE_HITS,
    KNOWN_LOAD_STORE_ACCESSES,
    KNOWN_ICACHE_HITS,
    KNOWN_ICACHE_MISSES,
    KNOWN_MEMORY_QUEUE_FULL,

    KNOWN_METRIC_COUNT,
};

/* Returns the metric's names, the newest generation's first. The list ends with NULL. */
const char *const *known_metric_names(enum known_metric metric);

bool known_metric_has_name(enum known_metric metric, const char *name);
