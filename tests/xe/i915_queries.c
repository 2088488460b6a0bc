/* How i915 describes the GPU. Each describe function fills in a reply that holds nothing but what the caller
 * passed in, and returns its size. */
#include "tests/xe/i915.h"

#include <stdlib.h>
#include <string.h>

#define REPLY_BYTES_MAX 1024

int i915_parameter(const struct drm_i915_getparam *request) {
    const int cores = __builtin_popcountll(gpu_cores());
    const int parameters[][2] = {
        {I915_PARAM_CHIPSET_ID, (int)gpu_model()->pci_id},
        {I915_PARAM_REVISION, (int)gpu_model()->revision},
        {I915_PARAM_SUBSLICE_TOTAL, cores},
        {I915_PARAM_EU_TOTAL, cores * (int)gpu_model()->engines_per_core},
        {I915_PARAM_HAS_SCHEDULER,
         I915_SCHEDULER_CAP_ENABLED | I915_SCHEDULER_CAP_PRIORITY | I915_SCHEDULER_CAP_PREEMPTION},
        {I915_PARAM_MMAP_GTT_VERSION, 4},
        {I915_PARAM_CS_TIMESTAMP_FREQUENCY, CLOCK_HZ},
        {I915_PARAM_OA_TIMESTAMP_FREQUENCY, (int)gpu_model()->counter_hz},
        {I915_PARAM_PERF_REVISION, i915_is_intels() ? 1008 : 7},
        {PRELIM(6), 1}, /* addresses are bound by ioctls of their own */
    };
    for (size_t i = 0; i < COUNT(parameters); i++)
        if (parameters[i][0] == request->param && (request->param < PRELIM(0) || i915_is_intels())) {
            *request->value = parameters[i][1];
            return 0;
        }
    return -EINVAL;
}

/* Like i915 on these GPUs, it shows all cores as one slice. */
static size_t describe_topology(void *reply) {
    const uint16_t cores = gpu_model()->xe_cores, core_bytes = (cores + 7) / 8;
    const uint16_t engine_bytes = gpu_model()->engines_per_core / 8;
    struct drm_i915_query_topology_info *topology = reply;
    *topology = (struct drm_i915_query_topology_info){.max_slices = 1,
                                                      .max_subslices = cores,
                                                      .max_eus_per_subslice = gpu_model()->engines_per_core,
                                                      .subslice_offset = 1,
                                                      .subslice_stride = core_bytes,
                                                      .eu_offset = 1 + core_bytes,
                                                      .eu_stride = engine_bytes};
    const uint64_t mask = gpu_cores();
    topology->data[0] = 1;
    memcpy(topology->data + topology->subslice_offset, &mask, core_bytes);
    for (size_t core = 0; core < cores; core++)
        memset(topology->data + topology->eu_offset + core * engine_bytes, mask >> core & 1 ? 0xff : 0,
               engine_bytes);
    return sizeof *topology + topology->eu_offset + (size_t)cores * engine_bytes;
}

/* Intel's i915 puts the number of the engine's counter unit where Linux has a reserved field. */
static size_t describe_engines(void *reply) {
    static const uint16_t classes[] = {I915_ENGINE_CLASS_COMPUTE, I915_ENGINE_CLASS_COPY,
                                       I915_ENGINE_CLASS_RENDER};
    struct drm_i915_query_engine_info *list = reply;
    for (size_t i = 0; i < COUNT(classes) - !gpu_model()->renders; i++)
        for (uint32_t tile = 0; tile < gpu_tiles(); tile++)
            list->engines[list->num_engines++] =
                (struct drm_i915_engine_info){.engine = {classes[i], tile},
                                              .rsvd0 = !i915_is_intels()                      ? 0
                                                       : classes[i] == I915_ENGINE_CLASS_COPY ? UINT32_MAX
                                                                                              : tile};
    return sizeof *list + list->num_engines * sizeof *list->engines;
}

static size_t describe_memory(void *reply) {
    struct drm_i915_query_memory_regions *list = reply;
    for (uint32_t i = 0; i <= (gpu_model()->integrated ? 0 : gpu_tiles()); i++) {
        const uint64_t size_bytes = (uint64_t)(i ? 12 : 16) << 30;
        list->regions[list->num_regions++] = (struct drm_i915_memory_region_info){
            .region = {i ? I915_MEMORY_CLASS_DEVICE : I915_MEMORY_CLASS_SYSTEM, i ? i - 1 : 0},
            .probed_size = size_bytes,
            .unallocated_size = size_bytes,
            .probed_cpu_visible_size = size_bytes,
            .unallocated_cpu_visible_size = size_bytes};
    }
    return sizeof *list + list->num_regions * sizeof *list->regions;
}

/* The driver learns which tile an engine is on from its distance to each tile's memory. */
static size_t describe_distance(void *reply) {
    struct {
        struct i915_engine_class_instance engine;
        struct drm_i915_gem_memory_class_instance region;
        int32_t distance, reserved[3];
    } *question = reply;
    question->distance = i915_tile_of(question->engine) == question->region.memory_instance ? 0 : 1000;
    return sizeof *question;
}

static size_t describe_clock(void *reply) {
    struct {
        struct i915_engine_class_instance engine;
        uint32_t flags;
        uint64_t ticks, hz, host_ns;
        int32_t host_clock, reserved;
    } *question = reply;
    question->ticks = clock_pair(question->host_clock, &question->host_ns);
    question->hz = CLOCK_HZ;
    return sizeof *question;
}

static size_t describe_version(void *reply) {
    struct {
        struct i915_engine_class_instance engine;
        uint8_t flags, major, minor, stepping;
    } *question = reply;
    question->major = gpu_model()->ip_major;
    question->minor = gpu_model()->ip_minor;
    question->stepping = gpu_model()->revision;
    return sizeof *question;
}

static size_t describe_cache_banks(void *reply) {
    *(uint32_t *)reply = 16;
    return sizeof(uint32_t);
}

static const struct {
    uint64_t id;
    size_t (*describe)(void *reply);
    bool takes_question;
} describers[] = {
    {DRM_I915_QUERY_TOPOLOGY_INFO, describe_topology},
    {DRM_I915_QUERY_GEOMETRY_SUBSLICES, describe_topology},
    {DRM_I915_QUERY_ENGINE_INFO, describe_engines},
    {DRM_I915_QUERY_MEMORY_REGIONS, describe_memory},
    {DRM_I915_QUERY_HWCONFIG_BLOB, gpu_describe_hardware},
    {PRELIM(4), describe_memory},
    {PRELIM(5), describe_distance, true},
    {PRELIM(6), gpu_describe_hardware},
    {PRELIM(7), describe_topology},
    {PRELIM(8), describe_topology},
    {PRELIM(9), describe_clock, true},
    {PRELIM(12), describe_version},
    {PRELIM(13), describe_engines},
    {PRELIM(14), describe_cache_banks},
};

/* Returns the item's new length. */
static int answer_item(const struct drm_i915_query_item *item) {
    size_t i = 0;
    while (i < COUNT(describers) && describers[i].id != item->query_id)
        i++;
    if (i == COUNT(describers) || (item->query_id >= PRELIM(0) && !i915_is_intels()) || item->length < 0)
        return -EINVAL;
    uint64_t reply[REPLY_BYTES_MAX / sizeof(uint64_t)] = {0};
    if (describers[i].takes_question && item->length > 0 && item->length <= REPLY_BYTES_MAX)
        memcpy(reply, POINTER(item->data_ptr), item->length);
    const int size_bytes = (int)describers[i].describe(reply);
    if (item->length >= size_bytes)
        memcpy(POINTER(item->data_ptr), reply, size_bytes);
    return item->length == 0 || item->length >= size_bytes ? size_bytes : -EINVAL;
}

int i915_query(const struct drm_i915_query *request) {
    struct drm_i915_query_item *items = POINTER(request->items_ptr);
    for (uint32_t i = 0; i < request->num_items; i++)
        items[i].length = answer_item(&items[i]);
    return 0;
}
