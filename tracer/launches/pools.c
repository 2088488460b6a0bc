#include "tracer/launches/pools.h"

#include "tracer/base/handles.h"
#include "tracer/launches/launch_settings.h"
#include "tracer/launches/state.h"

#define TIMESTAMP_FLAGS (ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP | ZE_EVENT_POOL_FLAG_KERNEL_MAPPED_TIMESTAMP)

struct pool {
    struct handle_entry entry;
    struct event_traits traits;
    ze_event_pool_flags_t added_flags;
};

void pools_stop_upgrading(void) {
    launch_settings.upgrades_stopped = true;
}

const struct event_traits *pool_traits(ze_event_pool_handle_t handle) {
    const struct pool *pool = handle_map_find(&launches_state.event_pools, handle);
    return pool ? &pool->traits : NULL;
}

void pool_remove(ze_event_pool_handle_t handle) {
    free(handle_map_remove(&launches_state.event_pools, handle));
}

struct event_traits counter_based_traits(bool for_immediate, bool for_regular, bool asked_for_times) {
    return (struct event_traits){.readable = asked_for_times,
                                 .counter_based = true,
                                 .for_immediate = for_immediate || !for_regular,
                                 .for_regular = for_regular,
                                 .asked_for_times = asked_for_times};
}

/* Another process may reset an event that is shared, and may not expect it to have timestamps. */
static bool is_plain(const ze_event_pool_desc_t *description) {
    return !description->pNext && !(description->flags & ZE_EVENT_POOL_FLAG_IPC);
}

static ze_event_pool_flags_t missing_flags(ze_event_pool_flags_t flags) {
    return (flags & TIMESTAMP_FLAGS ? 0 : ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP) |
           (~flags & ZE_EVENT_POOL_FLAG_HOST_VISIBLE);
}

static _Thread_local ze_event_pool_desc_t upgraded_description;

/* Timestamps make every use of an event dearer, so they are added only while most launches are timed. */
ZE_CALLBACK(before_pool_create, ze_event_pool_create_params_t) {
    ZE_CALLBACK_GUARD();
    const ze_event_pool_desc_t *description = *params->pdesc;
    if (!description || !is_plain(description) || !missing_flags(description->flags) ||
        pause_covers(PAUSE_RECORDS) || launch_settings.time_one_in > 1 || launch_settings.upgrades_stopped)
        return;
    upgraded_description = *description;
    upgraded_description.flags |= missing_flags(description->flags);
    *params->pdesc = &upgraded_description;
    *call = (void *)description;
}

static struct event_traits traits_of(const ze_event_pool_desc_t *description, bool upgraded) {
    bool asked_for_times = description->flags & TIMESTAMP_FLAGS;
    const ze_event_pool_counter_based_exp_desc_t *counters =
        ze_chained(description->pNext, ZE_STRUCTURE_TYPE_COUNTER_BASED_EVENT_POOL_EXP_DESC);
    if (counters)
        return counter_based_traits(counters->flags & ZE_EVENT_POOL_COUNTER_BASED_EXP_FLAG_IMMEDIATE,
                                    counters->flags & ZE_EVENT_POOL_COUNTER_BASED_EXP_FLAG_NON_IMMEDIATE,
                                    asked_for_times);
    bool readable = upgraded || !missing_flags(description->flags);
    return (struct event_traits){.readable = readable,
                                 .borrowable = readable && is_plain(description),
                                 .asked_for_times = asked_for_times,
                                 .asked_for_host_times =
                                     description->flags & ZE_EVENT_POOL_FLAG_KERNEL_MAPPED_TIMESTAMP};
}

ZE_CALLBACK(after_pool_create, ze_event_pool_create_params_t) {
    ZE_CALLBACK_GUARD();
    if (*call)
        *params->pdesc = *call;
    if (result != ZE_RESULT_SUCCESS)
        return;
    pool_remove(**params->pphEventPool);
    struct pool *pool = malloc(sizeof *pool);
    if (!pool)
        return;
    pool->added_flags = *call ? missing_flags((*params->pdesc)->flags) : 0;
    pool->traits = traits_of(*params->pdesc, *call != NULL);
    pool->traits.pool = **params->pphEventPool;
    if (!handle_map_add(&launches_state.event_pools, **params->pphEventPool, &pool->entry))
        free(pool);
}

ZE_CALLBACK(after_pool_get_flags, ze_event_pool_get_flags_params_t) {
    ZE_CALLBACK_GUARD();
    struct pool *pool = handle_map_find(&launches_state.event_pools, *params->phEventPool);
    if (result == ZE_RESULT_SUCCESS && pool)
        **params->ppFlags &= ~pool->added_flags;
}

void pools_register(const struct ze_tracer *tracer) {
    ZE_TRACER_REGISTER(tracer, EventPoolCreate, before_pool_create, after_pool_create);
    ZE_TRACER_REGISTER(tracer, EventPoolGetFlags, NULL, after_pool_get_flags);
}
