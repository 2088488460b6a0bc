#include "tracer/launches/lists.h"

#include "tracer/launches/graphs.h"
#include "tracer/launches/state.h"

#include <utlist.h>

/* Intel's zex_intel_queue_copy_operations_offload_hint_exp_desc_t, which Level Zero's own headers lack. */
#define STRUCTURE_TYPE_COPY_OFFLOAD_HINT ((ze_structure_type_t)0x0003001b)

/* Intel's ZE_COMMAND_LIST_FLAG_ENABLE_CMD_VISITING. */
#define LIST_FLAG_VISITING ZE_BIT(6)

/* A program may run a list once or twice to warm up, and then build it again to replay it. */
#define SINGLE_USES_TRUSTED 4

struct kept_timer {
    struct timer *timer;
    ze_event_handle_t event;
    struct kept_timer *next;
};

struct list_alias {
    struct handle_entry entry;
    struct list *list;
};

_Thread_local struct handle_cache lists_last_used;

struct list *list_find_by_driver_handle(const void *handle) {
    struct list_alias *alias = handle_map_find(&launches_state.lists.aliases, handle);
    return alias ? alias->list : list_find(handle);
}

void list_announce(struct list *list, const struct launch_hooks *hooks) {
    if (!atomic_exchange(&launches_state.lists.announced_devices[list->engine.device->id], true)) {
        kernels_define_device(list->engine.device);
        hooks->device_used(list->engine.device, list->engine.context);
    }
    list->announced = true;
}

void list_keep_timer(struct list *list, struct timer *timer, ze_event_handle_t event) {
    struct kept_timer *kept = malloc(sizeof *kept);
    if (!kept)
        return;
    kept->timer = timer;
    kept->event = event;
    kept->next = list->kept;
    while (!atomic_compare_exchange_weak(&list->kept, &kept->next, kept))
        continue;
}

void list_release_timers(struct list *list) {
    struct kept_timer *all = list->kept ? atomic_exchange(&list->kept, NULL) : NULL, *kept, *next;
    LL_FOREACH_SAFE (all, kept, next) {
        timer_release(kept->timer);
        free(kept);
    }
}

ze_event_handle_t list_event_behind(const struct list *list, ze_event_handle_t timer) {
    for (const struct kept_timer *kept = list->kept; kept; kept = kept->next)
        if (kept->timer->event == timer)
            return kept->event;
    return NULL;
}

static void destroy(struct list *list) {
    if (!list)
        return;
    graph_list_destroyed(list);
    list_release_timers(list);
    if (list->shared_engine)
        shared_engine_leave(list->shared_engine, list->queue);
    if (list->queue)
        queue_close(list->queue);
    recorded_list_release(list->recorded_list);
    if (list->alias)
        free(handle_map_remove(&launches_state.lists.aliases, list->alias->entry.handle));
    free(list);
}

static void destroy_handle(const void *handle) {
    destroy(handle_map_remove(&launches_state.lists.by_handle, handle));
}

void list_abandon(struct list *list) {
    destroy_handle(list->handle);
}

static struct list *create(void *handle, ze_context_handle_t context, ze_device_handle_t device_handle,
                           uint32_t ordinal) {
    destroy_handle(handle);
    struct ze_device *device = ze_device_find(device_handle);
    struct timer_pool *timers = device ? timer_pool_get(context, device) : NULL;
    struct list *list = timers ? calloc(1, sizeof *list) : NULL;
    if (list) {
        list->handle = handle;
        list->engine = (struct engine){context, device, timers, ordinal};
        list->computes = !device->queue_group_count || ze_device_computes(device, ordinal);
    }
    return list;
}

static void publish(struct list *list) {
    list->site = (struct launch_site){.list = list->handle,
                                      .context = list->engine.context,
                                      .device = list->engine.device,
                                      .immediate = list->queue != NULL,
                                      .runs_once = list->queue != NULL,
                                      .in_order = list->in_order};
    if (list->queue)
        list->shared_engine = shared_engine_join(list->queue);
    if ((!list->shared_engine && !list->recorded_list) ||
        !handle_map_add(&launches_state.lists.by_handle, list->handle, &list->entry))
        destroy(list);
}

static void add_alias(struct list *list) {
    void *driver_handle = ze_translate(ZE_HANDLE_COMMAND_LIST, list->handle);
    struct list_alias *alias = driver_handle != list->handle ? malloc(sizeof *alias) : NULL;
    if (!alias)
        return;
    alias->list = list;
    if (handle_map_add(&launches_state.lists.aliases, driver_handle, &alias->entry))
        list->alias = alias;
    else
        free(alias);
}

ZE_CALLBACK(after_create, ze_command_list_create_params_t) {
    ZE_CALLBACK_GUARD();
    if (result != ZE_RESULT_SUCCESS)
        return;
    const ze_command_list_desc_t *description = *params->pdesc;
    struct list *list = create(**params->pphCommandList, *params->phContext, *params->phDevice,
                               description->commandQueueGroupOrdinal);
    if (!list)
        return;
    list->in_order = description->flags & ZE_COMMAND_LIST_FLAG_IN_ORDER;
    list->is_mutable = ze_chained(description->pNext, ZE_STRUCTURE_TYPE_MUTABLE_COMMAND_LIST_EXP_DESC);
    list->is_visitable = description->flags & LIST_FLAG_VISITING;
    list->recorded_list = recorded_list_create();
    add_alias(list);
    publish(list);
}

ZE_CALLBACK(after_create_immediate, ze_command_list_create_immediate_params_t) {
    ZE_CALLBACK_GUARD();
    if (result != ZE_RESULT_SUCCESS)
        return;
    const ze_command_queue_desc_t *description = *params->paltdesc;
    struct list *list =
        create(**params->pphCommandList, *params->phContext, *params->phDevice, description->ordinal);
    if (!list)
        return;
    list->in_order = description->flags & ZE_COMMAND_QUEUE_FLAG_IN_ORDER;
    list->offloads_copies = (description->flags & ZE_COMMAND_QUEUE_FLAG_COPY_OFFLOAD_HINT) ||
                            ze_chained(description->pNext, STRUCTURE_TYPE_COPY_OFFLOAD_HINT);
    list->queue = queue_open(&list->engine, description, true);
    add_alias(list);
    publish(list);
}

ZE_CALLBACK(after_create_queue, ze_command_queue_create_params_t) {
    ZE_CALLBACK_GUARD();
    if (result != ZE_RESULT_SUCCESS)
        return;
    const ze_command_queue_desc_t *description = *params->pdesc;
    struct list *list =
        create(**params->pphCommandQueue, *params->phContext, *params->phDevice, description->ordinal);
    if (!list)
        return;
    list->queue = queue_open(&list->engine, description, false);
    publish(list);
}

ZE_CALLBACK(before_close, ze_command_list_close_params_t) {
    ZE_CALLBACK_GUARD();
    struct list *list = list_find(*params->phCommandList);
    if (list && list->recorded_list)
        recorded_list_close(list->recorded_list, list);
}

ZE_CALLBACK(before_reset, ze_command_list_reset_params_t) {
    ZE_CALLBACK_GUARD();
    struct list *list = list_find(*params->phCommandList);
    if (!list)
        return;
    list->mutable_id = 0;
    list->holds = (struct list_holds){0};
    if (list->recorded_list) {
        list_release_timers(list);
        recorded_list_clear(list->recorded_list);
        list->latest = (struct latest_command){.is_fenced = false};
        list->single_uses += list->is_executed && list->single_uses < SINGLE_USES_TRUSTED;
        list->site.runs_once = list->single_uses == SINGLE_USES_TRUSTED && !list->is_replayed;
        list->is_executed = false;
    } else {
        queue_collect(list->queue, COLLECT_ALL, 0);
    }
}

/* An event points into the immediate list that signals it, and its first successful poll or reset writes
 * there (Event::unsetCmdQueue). So the list's launches have to end while it exists. The driver is about to
 * wait for them anyway (CommandList::destroy). */
static void finish_launches(const struct list *list) {
    struct queue *queue = list->queue;
    if (queue->pending_count == 0)
        return;
    bool finished = ze.zeCommandListHostSynchronize(list->handle, UINT64_MAX) == ZE_RESULT_SUCCESS;
    queue_collect(queue, COLLECT_ALL, finished ? queue->accepted_count : 0);
}

/* The handle leaves the map first, as another thread may be given the same one at once. */
static void detach(const void *handle, void **call) {
    struct list *list = handle_map_remove(&launches_state.lists.by_handle, handle);
    if (list && list->queue)
        finish_launches(list);
    if (list && list->alias)
        free(handle_map_remove(&launches_state.lists.aliases, list->alias->entry.handle));
    if (list)
        list->alias = NULL;
    if (list && list->recorded_list)
        recorded_list_clear(list->recorded_list);
    *call = list;
}

ZE_CALLBACK(before_destroy, ze_command_list_destroy_params_t) {
    ZE_CALLBACK_GUARD();
    detach(*params->phCommandList, call);
}

ZE_CALLBACK(after_destroy, ze_command_list_destroy_params_t) {
    ZE_CALLBACK_GUARD();
    destroy(*call);
}

ZE_CALLBACK(before_destroy_queue, ze_command_queue_destroy_params_t) {
    ZE_CALLBACK_GUARD();
    destroy_handle(*params->phCommandQueue);
}

void lists_register(const struct ze_tracer *tracer) {
    ZE_TRACER_REGISTER(tracer, CommandListCreate, NULL, after_create);
    ZE_TRACER_REGISTER(tracer, CommandListCreateImmediate, NULL, after_create_immediate);
    ZE_TRACER_REGISTER(tracer, CommandListClose, before_close, NULL);
    ZE_TRACER_REGISTER(tracer, CommandListReset, before_reset, NULL);
    ZE_TRACER_REGISTER(tracer, CommandListDestroy, before_destroy, after_destroy);
    ZE_TRACER_REGISTER(tracer, CommandQueueCreate, NULL, after_create_queue);
    ZE_TRACER_REGISTER(tracer, CommandQueueDestroy, before_destroy_queue, NULL);
}

static bool is_in_context(void *list, void *context) {
    return ((struct list *)list)->engine.context == context;
}

void lists_end_context(ze_context_handle_t context) {
    for (struct list *list;
         (list = handle_map_search(&launches_state.lists.by_handle, is_in_context, context));)
        destroy_handle(list->handle);
}
