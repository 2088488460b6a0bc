/* Fixed facts about each simulated product: its figures and its metric groups. Any thread. */
#pragma once

#include <level_zero/zet_api.h>
#include <stdbool.h>
#include <stdint.h>

enum product_id {
    PRODUCT_PVC,
    PRODUCT_BMG,
};

enum sampling {
    SAMPLING_STREAM = 1,
    SAMPLING_QUERY = 2,
    SAMPLING_BOTH = 3,
};

/* A row of a product's catalogue: the start of a group, one of its metrics, or an item of every group. */
struct catalogue_row {
    enum {
        ROW_END,
        ROW_GROUP,
        ROW_METRIC,
        ROW_INFO,
    } kind;
    const char *name;
    zet_metric_type_t type;
    zet_value_type_t value_type;
    const char *unit;
    enum sampling sampling;
};

/* Sizes, rates and power are those of one tile. */
struct product {
    const char *name;
    uint32_t pci_id, ip_version;
    uint32_t slices, cores_per_slice;
    uint32_t idle_mhz, min_mhz, max_mhz;
    uint32_t clock_hz, clock_bits, global_clock_bits, metric_clock_bits;
    uint64_t memory_bytes, cache_bytes;
    uint32_t memory_mhz, memory_bus_bits, peak_gbps;
    uint32_t attainable_gbps; /* what kernels are measured against */
    uint32_t link_generation, link_lanes, link_copy_engines;
    double link_gbps, pageable_gbps, memory_gbps;
    double idle_power_w, busy_power_w, power_limit_w;
    bool xe2;
    const char *compiler_name;
    const struct catalogue_row *rows;
};

enum {
    XVES_PER_CORE = 8,
    THREADS_PER_XVE = 8,
    MAX_GROUP_SIZE = 1024,
    MAX_SLM_BYTES = 128 * 1024,
};

/* The upper bits of every kernel's address, which stall records leave out. */
#define CODE_SEGMENT UINT64_C(0x800000000000)

enum stall_reason {
    STALL_ACTIVE,
    STALL_PS_DEPENDENCY,
    STALL_CONTROL,
    STALL_PIPE,
    STALL_SEND,
    STALL_DISTANCE,
    STALL_SBID,
    STALL_SYNC,
    STALL_FETCH,
    STALL_OTHER,
    STALL_REASONS,
};

extern const struct product products[];
extern const char *const stall_names[]; /* ends with NULL */

bool catalogue_has_metric(const char *name);
