#include "tracer/launches/timers.h"

#include "tracer/launches/polling.h"
#include "tracer/launches/state.h"

#include <pthread.h>
#include <stdlib.h>
#include <utlist.h>

#define BLOCK_TIMERS 1024
#define BLOCKS_MAX 512
#define BUFFER_MIN_TIMES 128

/* One event pool of the driver's.  */
struct block {
    ze_event_pool_handle_t handle;
    uint32_t created;
    struct block *next;
    struct timer timers[BLOCK_TIMERS];
};

struct timer_pool {
    ze_context_handle_t context;
    struct ze_device *device;
    struct timer_pool *next;
    pthread_mutex_t lock; /* over the rest */
    struct block *blocks;
    struct timer *spare[TIMER_KINDS];
    bool lacks_counting; /* the driver has no counter-based events, or none that can be polled */
    ze_command_list_handle_t unused_list; /* for timers_keep_plain(); it is never executed */
    uint32_t unused_resets;
    struct times_buffer *buffers;
};

struct timer_pool *timer_pool_get(ze_context_handle_t context, struct ze_device *device) {
    pthread_mutex_lock(&launches_state.timers.lock);
    struct timer_pool *pool = launches_state.timers.pools;
    while (pool && (pool->context != context || pool->device != device))
        pool = pool->next;
    if (!pool && (pool = calloc(1, sizeof *pool))) {
        pool->context = context;
        pool->device = device;
        pool->lacks_counting = !polling_is_possible(device);
        LL_PREPEND(launches_state.timers.pools, pool);
    }
    pthread_mutex_unlock(&launches_state.timers.lock);
    return pool;
}

/* Intel's driver makes a pool event counter-based when an in-order immediate list signals it, unless a list
 * has ever been given its reset (Event::disableImplicitCounterBasedMode). A plain event costs less to append
 * and to reset, and lets the driver skip the barrier that signals a swapped event. The list is never
 * executed. */
static void keep_plain(const struct timer_pool *pool, struct block *block) {
    const ze_command_list_desc_t description = {.stype = ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC};
    ze_command_list_handle_t list;
    if (ze.zeCommandListCreate(pool->context, pool->device->handle, &description, &list) != ZE_RESULT_SUCCESS)
        return;
    for (struct timer *timer = block->timers; timer < block->timers + block->created; timer++)
        timer->has_quick_status |= ze.zeCommandListAppendEventReset(list, timer->event) == ZE_RESULT_SUCCESS;
    ze.zeCommandListDestroy(list);
}

bool timers_keep_plain(struct timer_pool *pool, ze_event_handle_t event) {
    const ze_command_list_desc_t description = {.stype = ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC};
    pthread_mutex_lock(&pool->lock);
    if (!pool->unused_list && ze.zeCommandListCreate(pool->context, pool->device->handle, &description,
                                                     &pool->unused_list) != ZE_RESULT_SUCCESS)
        pool->unused_list = NULL;
    if (pool->unused_list && ++pool->unused_resets % BLOCK_TIMERS == 0)
        ze.zeCommandListReset(pool->unused_list);
    const bool kept =
        pool->unused_list && ze.zeCommandListAppendEventReset(pool->unused_list, event) == ZE_RESULT_SUCCESS;
    pthread_mutex_unlock(&pool->lock);
    return kept;
}

static void create_timers(struct timer_pool *pool, struct block *block, enum timer_kind kind) {
    for (block->created = 0; block->created < BLOCK_TIMERS; block->created++) {
        ze_event_desc_t description = {.stype = ZE_STRUCTURE_TYPE_EVENT_DESC,
                                       .index = block->created,
                                       .signal = kind == TIMER_FLUSHING ? ZE_EVENT_SCOPE_FLAG_HOST : 0};
        struct timer *timer = &block->timers[block->created];
        *timer = (struct timer){.references = 1,
                                .kind = kind,
                                .has_quick_status = polling_waits_spin(pool->device),
                                .pool = pool};
        if (ze.zeEventCreate(block->handle, &description, &timer->event) != ZE_RESULT_SUCCESS)
            break;
    }
}

static void destroy_block(struct block *block) {
    for (uint32_t i = 0; i < block->created; i++)
        ze.zeEventDestroy(block->timers[i].event);
    ze.zeEventPoolDestroy(block->handle);
    free(block);
}

static bool add_block(struct timer_pool *pool, enum timer_kind kind) {
    static const ze_event_pool_counter_based_exp_desc_t counting = {
        .stype = ZE_STRUCTURE_TYPE_COUNTER_BASED_EVENT_POOL_EXP_DESC,
        .flags = ZE_EVENT_POOL_COUNTER_BASED_EXP_FLAG_IMMEDIATE};
    const bool counts = kind == TIMER_COUNTING;
    const ze_event_pool_desc_t description = {.stype = ZE_STRUCTURE_TYPE_EVENT_POOL_DESC,
                                              .pNext = counts ? &counting : NULL,
                                              .flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE |
                                                       ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP,
                                              .count = BLOCK_TIMERS};
    if (launches_state.timers.block_count >= BLOCKS_MAX || (counts && pool->lacks_counting))
        return false;
    struct block *block = malloc(sizeof *block);
    if (!block || ze.zeEventPoolCreate(pool->context, &description, 1, &pool->device->handle,
                                       &block->handle) != ZE_RESULT_SUCCESS) {
        free(block);
        return false;
    }
    create_timers(pool, block, kind);
    /* An older driver ignores the request. Only a counter-based event refuses to be reset. */
    if (counts && block->created > 0)
        pool->lacks_counting = ze.zeEventHostReset(block->timers[0].event) == ZE_RESULT_SUCCESS;
    if (block->created == 0 || (counts && pool->lacks_counting)) {
        destroy_block(block);
        return false;
    }
    if (!counts)
        keep_plain(pool, block);
    for (uint32_t i = 0; i < block->created; i++)
        LL_PREPEND(pool->spare[kind], &block->timers[i]);
    launches_state.timers.block_count++;
    LL_PREPEND(pool->blocks, block);
    return true;
}

struct timer *timers_take(struct timer_pool *pool, enum timer_kind kind, uint32_t count) {
    struct timer *chain = NULL;
    pthread_mutex_lock(&pool->lock);
    for (uint32_t i = 0; i < count && (pool->spare[kind] || (i == 0 && add_block(pool, kind))); i++) {
        struct timer *timer = pool->spare[kind];
        pool->spare[kind] = timer->next;
        LL_PREPEND(chain, timer);
    }
    pthread_mutex_unlock(&pool->lock);
    return chain;
}

void timers_return(struct timer *chain) {
    if (!chain)
        return;
    struct timer_pool *pool = chain->pool;
    pthread_mutex_lock(&pool->lock);
    LL_CONCAT(chain, pool->spare[chain->kind]);
    pool->spare[chain->kind] = chain;
    pthread_mutex_unlock(&pool->lock);
}

bool timer_drop(struct timer *timer) {
    /* This pairs with the other holders' decrements below, so the last holder resets the event after them. */
    if (atomic_load_explicit(&timer->references, memory_order_acquire) > 1) {
        if (timer->references-- > 1)
            return false;
        timer->references = 1;
    }
    timer->next = NULL;
    return timer->kind == TIMER_COUNTING || ze.zeEventHostReset(timer->event) == ZE_RESULT_SUCCESS;
}

/* A poll refreshes the driver's copy of the packets, which this query hands out whether or not the event is
 * signalled (EventImp::queryTimestampsExp). */
bool timer_read_lone_packet(const struct timer *timer, ze_kernel_timestamp_result_t *times) {
    const struct ze_device *device = timer->pool->device;
    uint32_t count = 0;
    return device->tile_count > 1 &&
           ze.zeEventQueryTimestampsExp(timer->event, device->handle, &count, NULL) == ZE_RESULT_SUCCESS &&
           count == 1 &&
           ze.zeEventQueryTimestampsExp(timer->event, device->handle, &count, times) == ZE_RESULT_SUCCESS &&
           times->global.kernelEnd > CLEARED_TICKS && times->context.kernelEnd > CLEARED_TICKS;
}

bool timer_read(const struct timer *timer, ze_kernel_timestamp_result_t *times) {
    if (timer->pool->device->tile_count > 1 && timer_poll(timer) == ZE_RESULT_NOT_READY)
        return timer_read_lone_packet(timer, times);
    return ze.zeEventQueryKernelTimestamp(timer->event, times) == ZE_RESULT_SUCCESS;
}

void timer_release(struct timer *timer) {
    if (timer && timer_drop(timer))
        timers_return(timer);
}

ze_context_handle_t timer_pool_context(const struct timer_pool *pool) {
    return pool->context;
}

static struct times_buffer *create_buffer(struct timer_pool *pool, uint32_t count) {
    const ze_host_mem_alloc_desc_t description = {.stype = ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
    struct times_buffer *buffer = malloc(sizeof *buffer);
    if (!buffer)
        return NULL;
    for (buffer->capacity = BUFFER_MIN_TIMES; buffer->capacity < count;)
        buffer->capacity *= 2;
    if (ze.zeMemAllocHost(pool->context, &description, buffer->capacity * sizeof *buffer->times, 64,
                          (void **)&buffer->times) == ZE_RESULT_SUCCESS)
        return buffer;
    free(buffer);
    return NULL;
}

struct times_buffer *times_buffer_take(struct timer_pool *pool, uint32_t count) {
    pthread_mutex_lock(&pool->lock);
    struct times_buffer **link = &pool->buffers;
    while (*link && (*link)->capacity < count)
        link = &(*link)->next;
    struct times_buffer *buffer = *link;
    if (buffer)
        *link = buffer->next;
    pthread_mutex_unlock(&pool->lock);
    return buffer ? buffer : create_buffer(pool, count);
}

void times_buffer_return(struct timer_pool *pool, struct times_buffer *buffer) {
    pthread_mutex_lock(&pool->lock);
    LL_PREPEND(pool->buffers, buffer);
    pthread_mutex_unlock(&pool->lock);
}

static void destroy_pool(struct timer_pool *pool) {
    if (pool->unused_list)
        ze.zeCommandListDestroy(pool->unused_list);
    struct block *block, *next_block;
    LL_FOREACH_SAFE (pool->blocks, block, next_block) {
        destroy_block(block);
        launches_state.timers.block_count--;
    }
    struct times_buffer *buffer, *next_buffer;
    LL_FOREACH_SAFE (pool->buffers, buffer, next_buffer) {
        ze.zeMemFree(pool->context, buffer->times);
        free(buffer);
    }
    free(pool);
}

void timers_end_context(ze_context_handle_t context) {
    pthread_mutex_lock(&launches_state.timers.lock);
    for (struct timer_pool **link = &launches_state.timers.pools, *pool; (pool = *link);) {
        if (pool->context == context) {
            *link = pool->next;
            destroy_pool(pool);
        } else {
            link = &pool->next;
        }
    }
    pthread_mutex_unlock(&launches_state.timers.lock);
}
