/* How xe describes the GPU. Each describe function fills in a reply that holds nothing but what the caller
 * passed in, and returns its size. */
#include "tests/xe/xe_queries.h"

#include "tests/xe/xe.h"

#include <stdlib.h>
#include <string.h>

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

/* xe numbers the engines of each tile from 0. */
static size_t describe_engines(void *reply) {
    static const uint16_t classes[] = {DRM_XE_ENGINE_CLASS_COMPUTE, DRM_XE_ENGINE_CLASS_COPY,
                                       DRM_XE_ENGINE_CLASS_RENDER};
    struct drm_xe_query_engines *list = reply;
    for (uint32_t tile = 0; tile < gpu_tiles(); tile++)
        for (size_t i = 0; i < COUNT(classes) - !gpu_model()->renders; i++)
            list->engines[list->num_engines++].instance =
                (struct drm_xe_engine_class_instance){.engine_class = classes[i], .gt_id = tile};
    return sizeof *list + list->num_engines * sizeof *list->engines;
}

enum {
    SYSTEM_REGION,
    FIRST_TILE_REGION
};

static size_t describe_memory(void *reply) {
    struct drm_xe_query_mem_regions *list = reply;
    list->mem_regions[list->num_mem_regions++] =
        (struct drm_xe_mem_region){.mem_class = DRM_XE_MEM_REGION_CLASS_SYSMEM,
                                   .instance = SYSTEM_REGION,
                                   .min_page_size = 4 << 10,
                                   .total_size = UINT64_C(16) << 30};
    for (uint32_t tile = 0; tile < gpu_tiles(); tile++)
        list->mem_regions[list->num_mem_regions++] =
            (struct drm_xe_mem_region){.mem_class = DRM_XE_MEM_REGION_CLASS_VRAM,
                                       .instance = FIRST_TILE_REGION + tile,
                                       .min_page_size = 64 << 10,
                                       .total_size = UINT64_C(12) << 30,
                                       .cpu_visible_size = UINT64_C(12) << 30};
    return sizeof *list + list->num_mem_regions * sizeof *list->mem_regions;
}

static size_t describe_tiles(void *reply) {
    struct drm_xe_query_gt_list *list = reply;
    for (uint32_t tile = 0; tile < gpu_tiles(); tile++)
        list->gt_list[list->num_gt++] =
            (struct drm_xe_gt){.tile_id = tile,
                               .gt_id = tile,
                               .reference_clock = CLOCK_HZ,
                               .near_mem_regions = 1 << (FIRST_TILE_REGION + tile),
                               .far_mem_regions = 1 << SYSTEM_REGION,
                               .ip_ver_major = gpu_model()->ip_major,
                               .ip_ver_minor = gpu_model()->ip_minor};
    return sizeof *list + list->num_gt * sizeof *list->gt_list;
}

static size_t describe_topology(void *reply) {
    struct topology_mask {
        uint16_t tile, type;
        uint32_t mask_bytes;
        uint64_t mask;
    } *next = reply;
    for (uint32_t tile = 0; tile < gpu_tiles(); tile++) {
        *next++ =
            (struct topology_mask){tile, DRM_XE_TOPO_DSS_GEOMETRY, 8, gpu_model()->renders ? gpu_cores() : 0};
        *next++ = (struct topology_mask){tile, DRM_XE_TOPO_DSS_COMPUTE, 8, gpu_cores()};
        *next++ = (struct topology_mask){tile, DRM_XE_TOPO_L3_BANK, 8, 0xffff};
        *next++ = (struct topology_mask){tile, DRM_XE_TOPO_SIMD16_EU_PER_DSS, 8, 0xff};
    }
    return (char *)next - (char *)reply;
}

static size_t describe_clock(void *reply) {
    struct drm_xe_query_engine_cycles *cycles = reply;
    uint64_t host_ns;
    cycles->width = gpu_model()->clock_bits;
    cycles->engine_cycles = clock_pair(cycles->clockid, &host_ns);
    cycles->cpu_timestamp = host_ns;
    return sizeof *cycles;
}

static size_t describe_counter_units(void *reply) {
    struct drm_xe_query_oa_units *list = reply;
    struct drm_xe_oa_unit *unit = (void *)list->oa_units;
    for (; list->num_oa_units < gpu_tiles(); unit = (void *)&unit->eci[unit->num_engines]) {
        unit->oa_unit_id = list->num_oa_units++;
        unit->oa_unit_type = DRM_XE_OA_UNIT_TYPE_OAG;
        unit->capabilities = DRM_XE_OA_CAPS_BASE | DRM_XE_OA_CAPS_SYNCS | DRM_XE_OA_CAPS_OA_BUFFER_SIZE |
                             DRM_XE_OA_CAPS_WAIT_NUM_REPORTS;
        unit->oa_timestamp_freq = gpu_model()->counter_hz;
        if (gpu_model()->renders)
            unit->eci[unit->num_engines++].engine_class = DRM_XE_ENGINE_CLASS_RENDER;
        unit->eci[unit->num_engines++] = (struct drm_xe_engine_class_instance){
            .engine_class = DRM_XE_ENGINE_CLASS_COMPUTE, .gt_id = unit->oa_unit_id};
    }
    return (char *)unit - (char *)reply;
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

int xe_query(struct drm_xe_device_query *query) {
    static size_t (*const describers[])(void *) = {
        [DRM_XE_DEVICE_QUERY_CONFIG] = describe_config,
        [DRM_XE_DEVICE_QUERY_ENGINES] = describe_engines,
        [DRM_XE_DEVICE_QUERY_MEM_REGIONS] = describe_memory,
        [DRM_XE_DEVICE_QUERY_GT_LIST] = describe_tiles,
        [DRM_XE_DEVICE_QUERY_HWCONFIG] = gpu_describe_hardware,
        [DRM_XE_DEVICE_QUERY_GT_TOPOLOGY] = describe_topology,
        [DRM_XE_DEVICE_QUERY_ENGINE_CYCLES] = describe_clock,
        [DRM_XE_DEVICE_QUERY_OA_UNITS] = describe_counter_units,
        [DRM_XE_DEVICE_QUERY_EU_STALL] = describe_stalls,
    };
    if (query->query >= COUNT(describers) || !describers[query->query])
        return -EINVAL;
    if (query->query == DRM_XE_DEVICE_QUERY_ENGINE_CYCLES && getenv("XE_VIRTUAL"))
        return -EOPNOTSUPP;
    void *reply = xe_allocate(1024);
    if (query->query == DRM_XE_DEVICE_QUERY_ENGINE_CYCLES && query->size && query->data)
        memcpy(reply, POINTER(query->data), sizeof(struct drm_xe_query_engine_cycles));
    size_t size_bytes = describers[query->query](reply);
    if (query->size >= size_bytes && query->data)
        memcpy(POINTER(query->data), reply, size_bytes);
    query->size = size_bytes;
    free(reply);
    return 0;
}
