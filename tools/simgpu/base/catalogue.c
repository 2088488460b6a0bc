#include "tools/simgpu/base/catalogue.h"

#include <string.h>

#define GROUP(name) {ROW_GROUP, #name},
#define METRIC(name, type, value, unit) \
    {ROW_METRIC, #name, ZET_METRIC_TYPE_##type, ZET_VALUE_TYPE_##value, unit, SAMPLING_BOTH},
#define INFO(sampling, name, type, value, unit) \
    {ROW_INFO, #name, ZET_METRIC_TYPE_##type, ZET_VALUE_TYPE_##value, unit, SAMPLING_##sampling},

static const struct catalogue_row pvc_rows[] = {
#include "tools/simgpu/base/pvc.inc"
    {ROW_END}};

static const struct catalogue_row bmg_rows[] = {
#include "tools/simgpu/base/bmg.inc"
    {ROW_END}};

const struct product products[] = {
    [PRODUCT_PVC] = {.name = "Simulated Max 1550",
                     .pci_id = 0x0bd6,
                     .ip_version = 0x030f0007,
                     .slices = 1,
                     .cores_per_slice = 56,
                     .idle_mhz = 1600,
                     .min_mhz = 200,
                     .max_mhz = 1600,
                     .clock_hz = 12500000,
                     .clock_bits = 32,
                     .global_clock_bits = 36,
                     .metric_clock_bits = 32,
                     .memory_bytes = 64ULL << 30,
                     .cache_bytes = 192 << 20,
                     .memory_mhz = 3200,
                     .memory_bus_bits = 4096,
                     .peak_gbps = 1638,
                     .attainable_gbps = 1000,
                     .link_generation = 5,
                     .link_lanes = 16,
                     .link_copy_engines = 7,
                     .link_gbps = 50,
                     .pageable_gbps = 11,
                     .memory_gbps = 500,
                     .idle_power_w = 50,
                     .busy_power_w = 220,
                     .power_limit_w = 300,
                     .compiler_name = "pvc",
                     .rows = pvc_rows},
    [PRODUCT_BMG] = {.name = "Simulated Arc B580",
                     .pci_id = 0xe20b,
                     .ip_version = 0x05004000,
                     .slices = 5,
                     .cores_per_slice = 4,
                     .idle_mhz = 1200,
                     .min_mhz = 400,
                     .max_mhz = 2850,
                     .clock_hz = 19200000,
                     .clock_bits = 64,
                     .global_clock_bits = 64,
                     .metric_clock_bits = 56,
                     .memory_bytes = 12ULL << 30,
                     .cache_bytes = 18 << 20,
                     .memory_mhz = 19000,
                     .memory_bus_bits = 192,
                     .peak_gbps = 456,
                     .attainable_gbps = 456,
                     .link_generation = 4,
                     .link_lanes = 8,
                     .link_gbps = 13,
                     .pageable_gbps = 7,
                     .memory_gbps = 200,
                     .idle_power_w = 30,
                     .busy_power_w = 150,
                     .power_limit_w = 190,
                     .xe2 = true,
                     .compiler_name = "bmg",
                     .rows = bmg_rows},
};

const char *const stall_names[] = {"Active",    "PSDepStall", "ControlStall", "PipeStall",       "SendStall",
                                   "DistStall", "SbidStall",  "SyncStall",    "InstrFetchStall", "OtherStall",
                                   NULL};

bool catalogue_has_metric(const char *name) {
    for (enum product_id id = PRODUCT_PVC; id <= PRODUCT_BMG; id++)
        for (const struct catalogue_row *row = products[id].rows; row->kind != ROW_END; row++)
            if (row->kind == ROW_METRIC && strcmp(row->name, name) == 0)
                return true;
    return false;
}
