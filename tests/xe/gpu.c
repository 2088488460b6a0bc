/* The GPU that the stand-in claims to be: a Max 1550, an Arc B580 or that of a Meteor Lake. */
#include "tests/xe/xe.h"

#include <stdlib.h>
#include <string.h>

static const struct gpu_model models[] = {
    {.name = "pvc",
     .pci_id = 0x0bd5,
     .revision = 0x2f,
     .slices = 4,
     .xe_cores = 64,
     .engines_per_core = 8,
     .memory_type = 3,
     .clock_bits = 36,
     .timestamp_bytes = 4,
     .walker_descriptor = 18,
     .counter_hz = 2 * CLOCK_HZ,
     .stall_reasons = {"Active", "OtherStall", "ControlStall", "PipeStall", "SendStall", "DistStall",
                       "SbidStall", "SyncStall", "InstrFetchStall"}},
    {.name = "bmg",
     .pci_id = 0xe20b,
     .ip_major = 20,
     .ip_minor = 1,
     .slices = 5,
     .xe_cores = 20,
     .engines_per_core = 8,
     .memory_type = 4,
     .clock_bits = 64,
     .renders = true,
     .timestamp_bytes = 8,
     .walker_descriptor = 19,
     .report_bytes = 576,
     .counter_hz = CLOCK_HZ,
     .stall_reasons = {"PSDepStall", "OtherStall", "ControlStall", "PipeStall", "SendStall", "DistStall",
                       "SbidStall", "SyncStall", "InstrFetchStall", "Active"}},
    {.name = "mtl",
     .pci_id = 0x7d45,
     .revision = 4,
     .ip_major = 12,
     .ip_minor = 70,
     .slices = 1,
     .xe_cores = 4,
     .engines_per_core = 16,
     .clock_bits = 36,
     .renders = true,
     .integrated = true,
     .timestamp_bytes = 4,
     .walker_descriptor = 18,
     .report_bytes = 256,
     .counter_hz = 2 * CLOCK_HZ},
};

static const struct gpu_setup {
    const char *name;
    const struct gpu_model *model;
    const struct kernel_driver *driver;
    unsigned address_bits;
} setups[] = {
    {"pvc", &models[0], &xe_driver, 48},
    {"pvc-i915", &models[0], &intel_i915_driver, 57},
    {"bmg", &models[1], &xe_driver, 48},
    {"mtl", &models[2], &intel_i915_driver, 48},
    {"mtl-upstream", &models[2], &linux_i915_driver, 48},
};

static const struct gpu_setup *setup(void) {
    static const struct gpu_setup *chosen;
    if (chosen)
        return chosen;
    const char *name = getenv("XE_GPU");
    for (size_t i = 0; i < COUNT(setups); i++)
        if (name && strcmp(name, setups[i].name) == 0)
            chosen = &setups[i];
    if (!chosen)
        xe_fail("XE_GPU must be pvc, pvc-i915, bmg, mtl or mtl-upstream");
    xe_ledger("device", "\"name\": \"%s\", \"clock_hz\": %d", chosen->model->name, CLOCK_HZ);
    return chosen;
}

const struct gpu_model *gpu_model(void) {
    return setup()->model;
}

const struct kernel_driver *gpu_driver(void) {
    return setup()->driver;
}

uint64_t gpu_address_mask(void) {
    return (UINT64_C(1) << setup()->address_bits) - 1;
}

uint32_t gpu_tiles(void) {
    uint64_t tiles = xe_setting("XE_TILES", 1);
    if (tiles < 1 || tiles > (gpu_model()->renders ? 1 : TILES_MAX))
        xe_fail("XE_TILES must be 1, or 2 on a Max");
    return tiles;
}

uint64_t gpu_cores(void) {
    return UINT64_MAX >> (64 - gpu_model()->xe_cores) & ~xe_setting("XE_FUSED_OFF", 0);
}

/* The firmware's table: key, number of values, value. */
size_t gpu_describe_hardware(void *reply) {
    const uint32_t table[][3] = {
        {1, 1, gpu_model()->slices},
        {2, 1, gpu_model()->xe_cores},
        {3, 1, gpu_model()->engines_per_core},
        {10, 1, 8}, /* memory channels */
        {11, 1, gpu_model()->memory_type},
        {15, 1, 8},   /* threads per vector engine */
        {62, 1, 64},  /* context save area, MiB */
        {64, 1, 512}, /* L3 bank, KiB */
        {65, 1, 128}, /* shared local memory per core, KiB */
    };
    memcpy(reply, table, sizeof table);
    return sizeof table;
}

uint64_t clock_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_RAW, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

uint64_t clock_ticks(uint64_t time_ns) {
    return time_ns / NS_PER_S * CLOCK_HZ + time_ns % NS_PER_S * CLOCK_HZ / NS_PER_S;
}

uint64_t clock_pair(clockid_t host_clock, uint64_t *host_ns) {
    struct timespec now = {0};
    clock_gettime(host_clock, &now);
    *host_ns = now.tv_sec * NS_PER_S + now.tv_nsec;
    uint64_t ticks = clock_ticks(host_clock == CLOCK_MONOTONIC_RAW ? *host_ns : clock_ns());
    return ticks & UINT64_MAX >> (64 - gpu_model()->clock_bits);
}
