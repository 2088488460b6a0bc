#include "tracer/format/metric_names.h"

#include <string.h>

#define NAMES_MAX 3

/* The names in capitals are those of a Max and of Xe2 and later. In their basic group, Arc A and Meteor Lake
 * have the names in mixed case, but Tiger Lake has those that start with Eu. */
static const char *const names[KNOWN_METRIC_COUNT][NAMES_MAX + 1] = {
    [KNOWN_ACTIVE] = {"XVE_ACTIVE", "XveActive", "EuActive"},
    [KNOWN_STALL] = {"XVE_STALL", "XveStall", "EuStall"},
    [KNOWN_OCCUPANCY] = {"XVE_THREADS_OCCUPANCY_ALL", "XveThreadOccupancy", "EuThreadOccupancy"},
    [KNOWN_ALU0_PERCENT] = {"XVE_INST_EXECUTED_ALU0_ALL_UTILIZATION", "FpuActive"},
    [KNOWN_ALU1_PERCENT] = {"XVE_INST_EXECUTED_ALU1_ALL_UTILIZATION", "EmActive"},
    [KNOWN_XMX_PERCENT] = {"XVE_INST_EXECUTED_ALU2_ALL_UTILIZATION", "XVE_INST_EXECUTED_XMX_ALL_UTILIZATION",
                           "XmxActive"},
    [KNOWN_READ_BYTES] = {"GPU_MEMORY_BYTE_READ", "GtiReadThroughput"},
    [KNOWN_WRITE_BYTES] = {"GPU_MEMORY_BYTE_WRITE", "GtiWriteThroughput"},
    [KNOWN_CORE_MHZ] = {"AvgGpuCoreFrequencyMHz"},
    [KNOWN_CORE_CLOCKS] = {"GpuCoreClocks"},

    [KNOWN_SLICE_CLOCKS] = {"GpuSliceClocksCount"},
    [KNOWN_SLICE_MHZ] = {"AvgGpuSliceFrequencyMHz"},

    [KNOWN_XVE_BUSY] = {"XVE_BUSY"},

    [KNOWN_ALU0_SLOTS] = {"XVE_INST_EXECUTED_ALU0_ALL"},
    [KNOWN_ALU1_SLOTS] = {"XVE_INST_EXECUTED_ALU1_ALL"},
    [KNOWN_ALU2_SLOTS] = {"XVE_INST_EXECUTED_ALU2_ALL"},
    [KNOWN_XMX_SLOTS] = {"XVE_INST_EXECUTED_XMX_ALL"},
    [KNOWN_FP16_SLOTS] = {"XVE_INST_EXECUTED_FP16"},
    [KNOWN_FP32_SLOTS] = {"XVE_INST_EXECUTED_FP32"},
    [KNOWN_FP64_SLOTS] = {"XVE_INST_EXECUTED_FP64"},
    [KNOWN_XMX_BF16_SLOTS] = {"XVE_INST_EXECUTED_XMX_BF16"},
    [KNOWN_XMX_FP16_SLOTS] = {"XVE_INST_EXECUTED_XMX_FP16"},

    [KNOWN_STALL_PS_DEPENDENCY] = {"XVE_STALL_PS_DEPENDENCY"},
    [KNOWN_STALL_CONTROL] = {"XVE_STALL_CONTROL"},
    [KNOWN_STALL_PIPE] = {"XVE_STALL_PIPESTALL"},
    [KNOWN_STALL_SEND] = {"XVE_STALL_SENDWR"},
    [KNOWN_STALL_DIST] = {"XVE_STALL_ALUWR"},
    [KNOWN_STALL_SBID] = {"XVE_STALL_SBID"},
    [KNOWN_STALL_SYNC] = {"XVE_STALL_BARRIER"},
    [KNOWN_STALL_FETCH] = {"XVE_STALL_INSTFETCH"},
    [KNOWN_STALL_OTHER] = {"XVE_STALL_OTHER"},

    [KNOWN_BARRIERS] = {"XVE_BARRIER_MESSAGE_COUNT"},
    [KNOWN_SLM_CONFLICTS] = {"SLM_BANK_CONFLICT_COUNT"},
    [KNOWN_SLM_READ_BYTES] = {"SLM_BYTE_READ"},
    [KNOWN_SLM_WRITE_BYTES] = {"SLM_BYTE_WRITE"},
    [KNOWN_L3_HITS] = {"L3_HIT"},
    [KNOWN_L3_MISSES] = {"L3_MISS"},
    [KNOWN_LOAD_STORE_HITS] = {"LOAD_STORE_CACHE_HIT"},
    [KNOWN_LOAD_STORE_ACCESSES] = {"LOAD_STORE_CACHE_ACCESS"},
    [KNOWN_ICACHE_HITS] = {"ICACHE_HIT"},
    [KNOWN_ICACHE_MISSES] = {"ICACHE_MISS"},
    [KNOWN_MEMORY_QUEUE_FULL] = {"GPU_MEMORY_REQUEST_QUEUE_FULL"},
};

const char *const *known_metric_names(enum known_metric metric) {
    return names[metric];
}

bool known_metric_has_name(enum known_metric metric, const char *name) {
    for (const char *const *it = names[metric]; *it; it++)
        if (strcmp(*it, name) == 0)
            return true;
    return false;
}
