#include "tracer/launches/counter_events.h"

#include "tracer/launches/events.h"
#include "tracer/launches/state.h"

#include <utlist.h>

#define LIST_FLAGS (ZE_EVENT_COUNTER_BASED_FLAG_IMMEDIATE | ZE_EVENT_COUNTER_BASED_FLAG_NON_IMMEDIATE)
#define TIME_FLAGS (ZE_EVENT_COUNTER_BASED_FLAG_DEVICE_TIMESTAMP | ZE_EVENT_COUNTER_BASED_FLAG_HOST_TIMESTAMP)
#define POOL_FLAGS (LIST_FLAGS | TIME_FLAGS | ZE_EVENT_COUNTER_BASED_FLAG_HOST_VISIBLE)

/* A counter-based event takes no memory from its pool (Event::create), so one slot serves any number. */
struct counter_pool {
    ze_context_handle_t context;
    ze_device_handle_t device;
    ze_event_counter_based_flags_t flags;
    ze_event_pool_handle_t handle;
    struct counter_pool *next;
};

static struct counter_pool *add_pool(struct counter_pool wanted, const struct event_traits *traits) {
    const ze_event_pool_counter_based_exp_desc_t counting = {
        .stype = ZE_STRUCTURE_TYPE_COUNTER_BASED_EVENT_POOL_EXP_DESC,
        .flags = (traits->for_immediate ? ZE_EVENT_POOL_COUNTER_BASED_EXP_FLAG_IMMEDIATE : 0) |
                 (traits->for_regular ? ZE_EVENT_POOL_COUNTER_BASED_EXP_FLAG_NON_IMMEDIATE : 0)};
    const ze_event_pool_desc_t description = {
        .stype = ZE_STRUCTURE_TYPE_EVENT_POOL_DESC,
        .pNext = &counting,
        .flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE | (wanted.flags & ZE_EVENT_COUNTER_BASED_FLAG_HOST_TIMESTAMP
                                                        ? ZE_EVENT_POOL_FLAG_KERNEL_MAPPED_TIMESTAMP
                                                        : ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP),
        .count = 1};
    struct counter_pool *pool = malloc(sizeof *pool);
    if (!pool || ze.zeEventPoolCreate(wanted.context, &description, 1, &wanted.device, &wanted.handle) !=
                     ZE_RESULT_SUCCESS) {
        free(pool);
        return NULL;
    }
    *pool = wanted;
    LL_PREPEND(launches_state.counter_events.pools, pool);
    return pool;
}

static bool replace(struct counter_pool wanted, const struct event_traits *traits,
                    const ze_event_counter_based_desc_t *original, ze_event_handle_t *event) {
    const ze_event_desc_t description = {
        .stype = ZE_STRUCTURE_TYPE_EVENT_DESC, .signal = original->signal, .wait = original->wait};
    pthread_mutex_lock(&launches_state.counter_events.lock);
    struct counter_pool *pool = launches_state.counter_events.pools;
    while (pool &&
           (pool->context != wanted.context || pool->device != wanted.device || pool->flags != wanted.flags))
        pool = pool->next;
    if (!pool)
        pool = add_pool(wanted, traits);
    ze_event_handle_t replacement;
    bool created = pool && ze.zeEventCreate(pool->handle, &description, &replacement) == ZE_RESULT_SUCCESS;
    pthread_mutex_unlock(&launches_state.counter_events.lock);
    if (created) {
        ze.zeEventDestroy(*event);
        *event = replacement;
    }
    return created;
}

/* An extension function may have been given the driver's own handle, which the loader must not see. */
static bool is_scaled(ze_device_handle_t handle) {
    for (uint32_t id = 1; id <= ze_device_count(); id++)
        if (ze_device_by_id(id)->handle == handle)
            return ze_device_by_id(id)->tile_count > 1;
    return false;
}

void counter_event_created(ze_context_handle_t context, ze_device_handle_t device,
                           const ze_event_counter_based_desc_t *description, ze_event_handle_t *event) {
    const ze_event_counter_based_flags_t flags = description ? description->flags : 0;
    struct event_traits traits =
        counter_based_traits(flags & ZE_EVENT_COUNTER_BASED_FLAG_IMMEDIATE,
                             flags & ZE_EVENT_COUNTER_BASED_FLAG_NON_IMMEDIATE, flags & TIME_FLAGS);
    if (flags & TIME_FLAGS) {
        traits.replaced = !description->pNext && !(flags & ~POOL_FLAGS) && is_scaled(device) &&
                          replace((struct counter_pool){context, device, flags}, &traits, description, event);
        traits.one_packet = !traits.replaced;
    }
    event_add(*event, &traits);
}

ZE_CALLBACK(after_create, ze_event_counter_based_create_params_t) {
    ZE_CALLBACK_GUARD();
    if (result == ZE_RESULT_SUCCESS)
        counter_event_created(*params->phContext, *params->phDevice, *params->pdesc, *params->pphEvent);
}

ZE_CALLBACK(after_get_pool, ze_event_get_event_pool_params_t) {
    ZE_CALLBACK_GUARD();
    if (result == ZE_RESULT_SUCCESS && event_traits_of(*params->phEvent).replaced)
        **params->pphEventPool = NULL;
}

void counter_events_register(const struct ze_tracer *tracer) {
    ZE_TRACER_REGISTER(tracer, EventCounterBasedCreate, NULL, after_create);
    ZE_TRACER_REGISTER(tracer, EventGetEventPool, NULL, after_get_pool);
}

void counter_events_end_context(ze_context_handle_t context) {
    struct counter_pool *pool, *next;
    pthread_mutex_lock(&launches_state.counter_events.lock);
    LL_FOREACH_SAFE (launches_state.counter_events.pools, pool, next) {
        if (pool->context != context)
            continue;
        LL_DELETE(launches_state.counter_events.pools, pool);
        ze.zeEventPoolDestroy(pool->handle);
        free(pool);
    }
    pthread_mutex_unlock(&launches_state.counter_events.lock);
}
