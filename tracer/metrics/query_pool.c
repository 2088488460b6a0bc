#include "tracer/metrics/query_pool.h"

#include "tracer/metrics/stream_guard.h"
#include "tracer/writer/trace.h"
#include "tracer/ze/machine.h"

#include <stdlib.h>

#define BLOCK_QUERIES 128
#define REARMINGS_PER_RESET 64
/* i915 lets the counters settle for half of this. */
#define I915_CONFIGURING_NS 1000000

struct query_block {
    zet_metric_query_pool_handle_t handle;
    ze_event_pool_handle_t events;
    uint32_t count;
    struct query_block *next;
    struct query queries[BLOCK_QUERIES];
};

struct query_pool *query_pool_create(struct queries *owner, const struct launch_site *site,
                                     const struct result_layout *layout) {
    struct query_pool *pool = malloc(sizeof *pool);
    if (!pool)
        return NULL;
    *pool = (struct query_pool){.owner = owner,
                                .context = site->context,
                                .device = site->device,
                                .immediate = site->immediate,
                                .in_order = site->in_order,
                                .layout = *layout};
    result_layout_find_metrics(&pool->layout);
    return pool;
}

bool query_pool_suits(const struct query_pool *pool, const struct launch_site *site) {
    return pool->context == site->context && pool->device == site->device &&
           pool->immediate == site->immediate && pool->in_order == site->in_order;
}

static ze_result_t create_driver_pool(ze_context_handle_t context, const struct ze_device *device,
                                      const struct group *group, uint32_t count,
                                      zet_metric_query_pool_handle_t *handle) {
    const zet_metric_query_pool_desc_t description = {.stype = ZET_STRUCTURE_TYPE_METRIC_QUERY_POOL_DESC,
                                                      .type = ZET_METRIC_QUERY_POOL_TYPE_PERFORMANCE,
                                                      .count = count};
    return ze.zetMetricQueryPoolCreate(context, device->handle, group->handle, &description, handle);
}

static ze_result_t add_block(struct query_pool *pool) {
    struct query_block *block = calloc(1, sizeof *block);
    if (!block)
        return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
    const ze_event_pool_desc_t events = {.stype = ZE_STRUCTURE_TYPE_EVENT_POOL_DESC,
                                         .flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE,
                                         .count = BLOCK_QUERIES};
    ze_device_handle_t device = pool->device->handle;
    ze_result_t result = ze.zeEventPoolCreate(pool->context, &events, 1, &device, &block->events);
    if (result == ZE_RESULT_SUCCESS) {
        result = create_driver_pool(pool->context, pool->device, pool->layout.group, BLOCK_QUERIES,
                                    &block->handle);
        if (result != ZE_RESULT_SUCCESS)
            ze.zeEventPoolDestroy(block->events);
    }
    if (result != ZE_RESULT_SUCCESS) {
        free(block);
        return result;
    }
    block->next = pool->blocks;
    pool->blocks = block;
    return result;
}

static ze_result_t create_query(struct query_pool *pool, struct query_block *block, struct query *query) {
    *query = (struct query){.pool = pool};
    ze_result_t result = ze.zetMetricQueryCreate(block->handle, block->count, &query->handle);
    if (result != ZE_RESULT_SUCCESS)
        return result;
    /* With a size of 0 this gives the size of every result, ready or not. */
    if (pool->layout.raw_bytes == 0)
        result = ze.zetMetricQueryGetData(query->handle, &pool->layout.raw_bytes, NULL);
    const ze_event_desc_t event = {.stype = ZE_STRUCTURE_TYPE_EVENT_DESC,
                                   .index = block->count,
                                   .signal = ZE_EVENT_SCOPE_FLAG_HOST,
                                   .wait = ZE_EVENT_SCOPE_FLAG_HOST};
    if (result == ZE_RESULT_SUCCESS)
        result = ze.zeEventCreate(block->events, &event, &query->ended);
    if (result != ZE_RESULT_SUCCESS)
        ze.zetMetricQueryDestroy(query->handle);
    return result;
}

ze_result_t query_pool_grow(struct query_pool *pool) {
    ze_result_t result =
        pool->blocks && pool->blocks->count < BLOCK_QUERIES ? ZE_RESULT_SUCCESS : add_block(pool);
    if (result != ZE_RESULT_SUCCESS)
        return result;
    struct query_block *block = pool->blocks;
    struct query *query = &block->queries[block->count];
    result = create_query(pool, block, query);
    if (result != ZE_RESULT_SUCCESS)
        return result;
    block->count++;
    pool->count++;
    query->next = pool->free;
    pool->free = query;
    return result;
}

static ze_result_t prepare_unused_list(struct query_pool *pool) {
    const ze_command_list_desc_t description = {.stype = ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC,
                                                .commandQueueGroupOrdinal =
                                                    query_pool_compute_ordinal(pool->device)};
    if (!pool->unused_list)
        return ze.zeCommandListCreate(pool->context, pool->device->handle, &description, &pool->unused_list);
    return ++pool->rearmings % REARMINGS_PER_RESET ? ZE_RESULT_SUCCESS
                                                   : ze.zeCommandListReset(pool->unused_list);
}

ze_result_t query_pool_rearm(struct query *query) {
    ze_result_t result = prepare_unused_list(query->pool);
    ze_command_list_handle_t list = query->pool->unused_list;
    if (result == ZE_RESULT_SUCCESS)
        result = ze.zetCommandListAppendMetricQueryBegin(list, query->handle);
    if (result == ZE_RESULT_SUCCESS)
        result = ze.zeCommandListAppendBarrier(list, NULL, 0, NULL);
    if (result == ZE_RESULT_SUCCESS)
        result = ze.zetCommandListAppendMetricQueryEnd(list, query->handle, NULL, 0, NULL);
    return result;
}

void query_pool_destroy(struct query_pool *pool) {
    if (pool->unused_list)
        ze.zeCommandListDestroy(pool->unused_list);
    for (struct query_block *block = pool->blocks, *next; block; block = next) {
        next = block->next;
        for (uint32_t i = 0; i < block->count; i++) {
            ze.zeEventDestroy(block->queries[i].ended);
            ze.zetMetricQueryDestroy(block->queries[i].handle);
        }
        ze.zeEventPoolDestroy(block->events);
        ze.zetMetricQueryPoolDestroy(block->handle);
        free(block);
    }
    free(pool);
}

uint32_t query_pool_compute_ordinal(const struct ze_device *device) {
    for (uint32_t ordinal = 0; ordinal < device->queue_group_count; ordinal++)
        if (ze_device_computes(device, ordinal))
            return ordinal;
    return 0;
}

/* On an immediate list a Begin configures the hardware at once, and is not submitted until more follows. */
static ze_result_t begin_privately(ze_context_handle_t context, const struct ze_device *tile,
                                   zet_metric_query_handle_t query, uint64_t *begin_ns) {
    const ze_command_queue_desc_t queue = {.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
                                           .ordinal = query_pool_compute_ordinal(tile),
                                           .mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS};
    ze_command_list_handle_t list;
    ze_result_t result = ze.zeCommandListCreateImmediate(context, tile->handle, &queue, &list);
    if (result != ZE_RESULT_SUCCESS)
        return result;
    const uint64_t start_ns = trace_now_ns();
    result = ze.zetCommandListAppendMetricQueryBegin(list, query);
    *begin_ns = trace_now_ns() - start_ns;
    ze.zeCommandListDestroy(list);
    return result;
}

/* The metrics library opens its stream with an empty configuration, and the first Begin replaces that. xe
 * makes the caller wait for it. i915 only queues the change (i915_perf_config_locked), so a query could begin
 * too early. */
static void await_configuration(const struct ze_device *tile) {
    if (tile->pci_address[0] && machine_kernel_driver(tile->pci_address) == KERNEL_DRIVER_I915)
        nanosleep(&(struct timespec){.tv_nsec = I915_CONFIGURING_NS}, NULL);
}

ze_result_t query_pool_prime(ze_context_handle_t context, const struct ze_device *tile,
                             const struct group *group, uint64_t *configuring_ns) {
    zet_metric_query_pool_handle_t pool;
    zet_metric_query_handle_t query;
    stream_guard_begin();
    ze_result_t result = create_driver_pool(context, tile, group, 1, &pool);
    stream_guard_end();
    if (result != ZE_RESULT_SUCCESS)
        return result;
    result = ze.zetMetricQueryCreate(pool, 0, &query);
    if (result == ZE_RESULT_SUCCESS) {
        uint64_t first_ns;
        result = begin_privately(context, tile, query, &first_ns);
        if (result == ZE_RESULT_SUCCESS && configuring_ns)
            result = begin_privately(context, tile, query, configuring_ns);
        if (result == ZE_RESULT_SUCCESS)
            await_configuration(tile);
        ze.zetMetricQueryDestroy(query);
    }
    ze.zetMetricQueryPoolDestroy(pool);
    return result;
}
