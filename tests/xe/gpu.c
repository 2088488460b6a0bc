/* The GPU that the stand-in claims to be: one tile of a Max 1550, or an Arc B580. */
#include "tests/xe/xe.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

static const struct gpu_model models[] = {
    {.name = "pvc",
     .pci_id = 0x0bd5,
     .revision = 0x2f,
     .slices = 4,
     .xe_cores = 64,
     .memory_type = 3,
     .clock_bits = 36,
     .timestamp_bytes = 4,
     .walker_descriptor = 18,
     .stall_reasons = {"Active", "OtherStall", "ControlStall", "PipeStall", "SendStall", "DistStall",
                       "SbidStall", "SyncStall", "InstrFetchStall"}},
    {.name = "bmg",
     .pci_id = 0xe20b,
     .ip_major = 20,
     .ip_minor = 1,
     .slices = 5,
     .xe_cores = 20,
     .memory_type = 4,
     .clock_bits = 64,
     .renders = true,
     .timestamp_bytes = 8,
     .walker_descriptor = 19,
     .stall_reasons = {"PSDepStall", "OtherStall", "ControlStall", "PipeStall", "SendStall", "DistStall",
                       "SbidStall", "SyncStall", "InstrFetchStall", "Active"}},
};

const struct gpu_model *gpu_model(void) {
    static const struct gpu_model *model;
    if (model)
        return model;
    const char *name = getenv("XE_GPU");
    for (size_t i = 0; i < COUNT(models); i++)
        if (name && strcmp(name, models[i].name) == 0)
            model = &models[i];
    if (!model)
        xe_fail("XE_GPU must be pvc or bmg");
    xe_ledger("device", "\"name\": \"%s\", \"clock_hz\": %d", model->name, CLOCK_HZ);
    return model;
}

uint64_t clock_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_RAW, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

uint64_t clock_ticks(uint64_t time_ns) {
    return time_ns / NS_PER_S * CLOCK_HZ + time_ns % NS_PER_S * CLOCK_HZ / NS_PER_S;
}

/* Each of these fills in a zeroed reply and returns its size. */

static size_t describe_config(void *reply) {
    struct drm_xe_query_config *config = reply;
    config->num_params = DRM_XE_QUERY_CONFIG_MAX_EXEC_QUEUE_PRIORITY + 1;
    config->info[DRM_XE_QUERY_CONFIG_REV_AND_DEVICE_ID] = gpu_model()->revision << 16 | gpu_model()->pci_id;
    config->info[DRM_XE_QUERY_CONFIG_FLAGS] = DRM_XE_QUERY_CONFIG_FLAG_HAS_VRAM;
    config->info[DRM_XE_QUERY_CONFIG_MIN_ALIGNMENT] = 64 << 10;
    config->info[DRM_XE_QUERY_CONFIG_VA_BITS] = 48;
    config->info[DRM_XE_QUERY_CONFIG_MAX_EXEC_QUEUE_PRIORITY] = 2;
    return sizeof *config + config->num_params * sizeof *config->info;
}

static size_t describe_engines(void *reply) {
    struct drm_xe_query_engines *list = reply;
    list->engines[list->num_engines++].instance.engine_class = DRM_XE_ENGINE_CLASS_COMPUTE;
    list->engines[list->num_engines++].instance.engine_class = DRM_XE_ENGINE_CLASS_COPY;
    if (gpu_model()->renders)
        list->engines[list->num_engines++].instance.engine_class = DRM_XE_ENGINE_CLASS_RENDER;
    return sizeof *list + list->num_engines * sizeof *list->engines;
}

enum {
    SYSTEM_REGION,
    DEVICE_REGION
};

static size_t describe_memory(void *reply) {
    struct drm_xe_query_mem_regions *list = reply;
    list->num_mem_regions = 2;
    list->mem_regions[SYSTEM_REGION] = (struct drm_xe_mem_region){.mem_class = DRM_XE_MEM_REGION_CLASS_SYSMEM,
                                                                  .instance = SYSTEM_REGION,
                                                                  .min_page_size = 4 << 10,
                                                                  .total_size = UINT64_C(16) << 30};
    list->mem_regions[DEVICE_REGION] = (struct drm_xe_mem_region){.mem_class = DRM_XE_MEM_REGION_CLASS_VRAM,
                                                                  .instance = DEVICE_REGION,
                                                                  .min_page_size = 64 << 10,
                                                                  .total_size = UINT64_C(12) << 30,
                                                                  .cpu_visible_size = UINT64_C(12) << 30};
    return sizeof *list + list->num_mem_regions * sizeof *list->mem_regions;
}

static size_t describe_tiles(void *reply) {
    struct drm_xe_query_gt_list *list = reply;
    list->gt_list[list->num_gt++] = (struct drm_xe_gt){.reference_clock = CLOCK_HZ,
                                                       .near_mem_regions = 1 << DEVICE_REGION,
                                                       .far_mem_regions = 1 << SYSTEM_REGION,
                                                       .ip_ver_major = gpu_model()->ip_major,
                                                       .ip_ver_minor = gpu_model()->ip_minor};
    return sizeof *list + sizeof *list->gt_list;
}

/* The firmware's table: key, number of values, value. */
static size_t describe_hardware(void *reply) {
    const uint32_t table[][3] = {
        {1, 1, gpu_model()->slices},
        {2, 1, gpu_model()->xe_cores},
        {3, 1, 8},  /* vector engines per core */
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

static size_t describe_topology(void *reply) {
    const char *fused_off = getenv("XE_FUSED_OFF");
    uint64_t cores = UINT64_MAX >> (64 - gpu_model()->xe_cores);
    if (fused_off)
        cores &= ~strtoull(fused_off, NULL, 0);
    const struct {
        uint16_t tile, type;
        uint32_t mask_bytes;
        uint64_t mask;
    } masks[] = {
        {0, DRM_XE_TOPO_DSS_GEOMETRY, 8, gpu_model()->renders ? cores : 0},
        {0, DRM_XE_TOPO_DSS_COMPUTE, 8, cores},
        {0, DRM_XE_TOPO_L3_BANK, 8, 0xffff},
        {0, DRM_XE_TOPO_SIMD16_EU_PER_DSS, 8, 0xff},
    };
    memcpy(reply, masks, sizeof masks);
    return sizeof masks;
}

static size_t describe_clock(void *reply) {
    struct drm_xe_query_engine_cycles *cycles = reply;
    cycles->width = gpu_model()->clock_bits;
    cycles->cpu_timestamp = clock_ns();
    cycles->engine_cycles = clock_ticks(cycles->cpu_timestamp) & UINT64_MAX >> (64 - cycles->width);
    return sizeof *cycles;
}

static size_t describe_stalls(void *reply) {
    struct drm_xe_query_eu_stall *stalls = reply;
    stalls->capabilities = DRM_XE_EU_STALL_CAPS_BASE;
    stalls->record_size = 64;
    stalls->per_xecore_buf_size = 512 << 10;
    stalls->num_sampling_rates = 7;
    for (uint64_t i = 0; i < stalls->num_sampling_rates; i++)
        stalls->sampling_rates[i] = 251 * (i + 1);
    return sizeof *stalls + stalls->num_sampling_rates * sizeof *stalls->sampling_rates;
}

int gpu_query(struct drm_xe_device_query *query) {
    static size_t (*const describers[])(void *) = {
        [DRM_XE_DEVICE_QUERY_CONFIG] = describe_config,
        [DRM_XE_DEVICE_QUERY_ENGINES] = describe_engines,
        [DRM_XE_DEVICE_QUERY_MEM_REGIONS] = describe_memory,
        [DRM_XE_DEVICE_QUERY_GT_LIST] = describe_tiles,
        [DRM_XE_DEVICE_QUERY_HWCONFIG] = describe_hardware,
        [DRM_XE_DEVICE_QUERY_GT_TOPOLOGY] = describe_topology,
        [DRM_XE_DEVICE_QUERY_ENGINE_CYCLES] = describe_clock,
        [DRM_XE_DEVICE_QUERY_EU_STALL] = describe_stalls,
    };
    if (query->query >= COUNT(describers) || !describers[query->query])
        return -EINVAL;
    if (query->query == DRM_XE_DEVICE_QUERY_ENGINE_CYCLES && getenv("XE_VIRTUAL"))
        return -EOPNOTSUPP;
    void *reply = xe_allocate(1024);
    size_t size_bytes = describers[query->query](reply);
    if (query->size >= size_bytes && query->data)
        memcpy(POINTER(query->data), reply, size_bytes);
    query->size = size_bytes;
    free(reply);
    return 0;
}
