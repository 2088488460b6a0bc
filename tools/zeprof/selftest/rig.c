#include "tools/zeprof/selftest/rig.h"

#include "tools/zeprof/gpu/gpus.h"
#include "tracer/writer/trace.h"

#include <glib.h>
#include <unistd.h>

#define GROUP_ITEMS 256
#define ITEM_BYTES 16
#define PATIENCE_NS UINT64_C(20000000000)
#define DATA_NAPS 50
#define NAP_US 2000

extern const unsigned char selftest_kernels_spirv[];
extern const size_t selftest_kernels_spirv_bytes;

void rig_conclude(const struct rig *rig, enum result result, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_vsnprintf(rig->outcome->text, sizeof rig->outcome->text, format, arguments);
    va_end(arguments);
    rig->outcome->result = result;
    _exit(EXIT_SUCCESS);
}

void rig_require(const struct rig *rig, const char *what, ze_result_t result) {
    if (result != ZE_RESULT_SUCCESS)
        rig_conclude(rig, RESULT_FAILED, "%s gave %s", what, ze_result_name(result));
}

void rig_find(struct rig *rig) {
    struct failure_reason failure;
    if (!gpus_load(&failure) || !gpus_discover(&failure))
        rig_conclude(rig, RESULT_SKIPPED, "%s", failure.cause);
    rig->session.tile = rig->tile = gpus_next_tile(NULL);
}

static void create_lists(struct rig *rig) {
    ze_command_queue_desc_t queue = {.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
                                     .ordinal = query_pool_compute_ordinal(rig->tile),
                                     .mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS};
    const ze_command_list_desc_t list = {.stype = ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC,
                                         .commandQueueGroupOrdinal = queue.ordinal};
    RIG_CALL(rig, zeCommandQueueCreate, rig->context, rig->tile->handle, &queue, &rig->queue);
    RIG_CALL(rig, zeCommandListCreate, rig->context, rig->tile->handle, &list, &rig->regular);
    queue.flags = ZE_COMMAND_QUEUE_FLAG_IN_ORDER;
    RIG_CALL(rig, zeCommandListCreateImmediate, rig->context, rig->tile->handle, &queue, &rig->immediate);

    const ze_event_pool_desc_t events = {.stype = ZE_STRUCTURE_TYPE_EVENT_POOL_DESC,
                                         .flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE |
                                                  ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP,
                                         .count = 1};
    const ze_event_desc_t event = {.stype = ZE_STRUCTURE_TYPE_EVENT_DESC, .signal = ZE_EVENT_SCOPE_FLAG_HOST};
    ze_event_pool_handle_t pool;
    RIG_CALL(rig, zeEventPoolCreate, rig->context, &events, 0, NULL, &pool);
    RIG_CALL(rig, zeEventCreate, pool, &event, &rig->timer);
}

static ze_kernel_handle_t create_kernel(struct rig *rig, const char *name, void **buffers, uint32_t count) {
    const ze_kernel_desc_t description = {.stype = ZE_STRUCTURE_TYPE_KERNEL_DESC, .pKernelName = name};
    ze_kernel_handle_t kernel;
    RIG_CALL(rig, zeKernelCreate, rig->module, &description, &kernel);
    RIG_CALL(rig, zeKernelSetGroupSize, kernel, GROUP_ITEMS, 1, 1);
    for (uint32_t i = 0; i < count; i++)
        RIG_CALL(rig, zeKernelSetArgumentValue, kernel, i, sizeof *buffers, &buffers[i]);
    return kernel;
}

static void run_kernel(struct rig *rig, ze_kernel_handle_t kernel, bool immediate,
                       const struct query *query) {
    const ze_group_count_t groups = {RIG_COPY_BYTES / ITEM_BYTES / GROUP_ITEMS, 1, 1};
    ze_command_list_handle_t list = immediate ? rig->immediate : rig->regular;
    RIG_CALL(rig, zeEventHostReset, rig->timer);
    if (query)
        RIG_CALL(rig, zetCommandListAppendMetricQueryBegin, list, query->handle);
    RIG_CALL(rig, zeCommandListAppendLaunchKernel, list, kernel, &groups, rig->timer, 0, NULL);
    if (query)
        RIG_CALL(rig, zetCommandListAppendMetricQueryEnd, list, query->handle, query->ended, 0, NULL);
    if (immediate) {
        RIG_CALL(rig, zeEventHostSynchronize, query ? query->ended : rig->timer, PATIENCE_NS);
        return;
    }
    RIG_CALL(rig, zeCommandListClose, list);
    RIG_CALL(rig, zeCommandQueueExecuteCommandLists, rig->queue, 1, &list, NULL);
    RIG_CALL(rig, zeCommandQueueSynchronize, rig->queue, PATIENCE_NS);
    RIG_CALL(rig, zeCommandListReset, list);
}

void rig_build(struct rig *rig) {
    const ze_context_desc_t context = {.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC};
    const ze_module_desc_t module = {.stype = ZE_STRUCTURE_TYPE_MODULE_DESC,
                                     .format = ZE_MODULE_FORMAT_IL_SPIRV,
                                     .inputSize = selftest_kernels_spirv_bytes,
                                     .pInputModule = selftest_kernels_spirv};
    const ze_device_mem_alloc_desc_t memory = {.stype = ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
    void *buffers[2];
    RIG_CALL(rig, zeContextCreate, rig->tile->driver, &context, &rig->context);
    RIG_CALL(rig, zeModuleCreate, rig->context, rig->tile->handle, &module, &rig->module, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(buffers); i++)
        RIG_CALL(rig, zeMemAllocDevice, rig->context, &memory, RIG_COPY_BYTES, ITEM_BYTES, rig->tile->handle,
                 &buffers[i]);
    create_lists(rig);
    rig->copy = create_kernel(rig, "zeprof_selftest_copy", buffers, 2);
    run_kernel(rig, create_kernel(rig, "zeprof_selftest_fill", &buffers[1], 1), false, NULL);
    /* The first launch also makes the buffers resident. */
    rig_launch(rig, false, NULL);
}

void rig_launch(struct rig *rig, bool immediate, const struct query *query) {
    const uint64_t start_ns = trace_now_ns();
    run_kernel(rig, rig->copy, immediate, query);
    rig->launch_ns = trace_now_ns() - start_ns;
}

ze_kernel_timestamp_data_t rig_kernel_times(const struct rig *rig) {
    ze_kernel_timestamp_result_t times;
    RIG_CALL(rig, zeEventQueryKernelTimestamp, rig->timer, &times);
    return times.global;
}

double rig_kernel_ns(const struct rig *rig) {
    const ze_kernel_timestamp_data_t times = rig_kernel_times(rig);
    return rig_ticks_between_ns(rig, times.kernelStart, times.kernelEnd);
}

double rig_ticks_between_ns(const struct rig *rig, uint64_t earlier, uint64_t later) {
    const uint32_t bits = rig->tile->properties.kernelTimestampValidBits;
    const uint64_t mask = bits < 64 ? (UINT64_C(1) << bits) - 1 : UINT64_MAX;
    return (double)((later - earlier) & mask) * 1e9 / (double)rig->tile->properties.timerResolution;
}

struct query_pool *rig_pool(struct rig *rig, const struct group *group, bool immediate) {
    if (!counter_session_prime(&rig->session, group))
        rig_conclude(rig, RESULT_FAILED, "no query pool: %s", rig->session.failure.cause);
    return rig_pool_unprimed(rig, group, immediate);
}

struct query_pool *rig_pool_unprimed(struct rig *rig, const struct group *group, bool immediate) {
    const struct launch_site site = {
        .context = rig->context, .device = ze_device_by_id(rig->tile->id), .immediate = immediate};
    struct query_pool *pool = query_pool_create(NULL, &site, &(struct result_layout){.group = group});
    rig_require(rig, "creating a query", pool ? query_pool_grow(pool) : ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY);
    return pool;
}

const zet_typed_value_t *rig_query(struct rig *rig, struct query_pool *pool) {
    static struct group_values values;
    const struct result_layout *layout = &pool->layout;
    const uint32_t tiles = CLAMP(rig->tile->tile_count, 1, GROUP_TILES_MAX);
    rig_require(rig, "creating a query", query_pool_grow(pool));
    rig_launch(rig, pool->immediate, pool->free);
    g_autofree uint8_t *raw = g_malloc0(layout->raw_bytes);
    size_t raw_bytes = layout->raw_bytes;
    for (int naps = 0; ze.zetMetricQueryGetData(pool->free->handle, &raw_bytes, raw) != ZE_RESULT_SUCCESS;
         naps++) {
        if (naps == DATA_NAPS)
            rig_conclude(rig, RESULT_FAILED, "a query ended, but its result never came");
        g_usleep(NAP_US);
    }
    rig_require(rig, "decoding a query", group_calculate(layout->group, raw, raw_bytes, tiles, &values));
    const int time_metric = group_find(layout->group, "GpuTime");
    if (values.tile_count != tiles || values.rows[0] != 1 || values.rows[tiles - 1] != 1 ||
        (time_metric >= 0 && !group_integer(values.values[time_metric])))
        rig_conclude(rig, RESULT_FAILED, "a query's result was empty");
    if (layout->error_metric >= 0 && group_integer(values.values[layout->error_metric]))
        rig_conclude(rig, RESULT_FAILED, "a query's result had ReportError set");
    return values.values;
}
