#include "tracer/launches/graph_copies.h"

#include "tracer/launches/recorded_list_private.h"
#include "tracer/launches/visit_api.h"

#include <utlist.h>

struct graph_copying {
    struct own_timers timers;
    const struct recorded_list *original, *copy;
    ze_command_list_handle_t list;
};

static void *function_of(const struct graph_origin *origin, const char *name) {
    return ze_extension(origin->engine.device->driver, name);
}

/* The driver's functions cannot take the loader's handles, where the two differ. */
struct graph_origin graph_origin_of(const struct list *list) {
    struct graph_origin origin = {.engine = list->engine,
                                  .flags =
                                      (list->in_order ? ZE_COMMAND_QUEUE_FLAG_IN_ORDER : 0) |
                                      (list->offloads_copies ? ZE_COMMAND_QUEUE_FLAG_COPY_OFFLOAD_HINT : 0)};
    origin.can_copy = !list->alias && function_of(&origin, "zeGraphVisitExt");
    return origin;
}

/* Returns the new timer that stands for this one, or NULL. The copy's recorded list is to take the reference.
 */
static struct timer *hold_twin(const struct graph_copying *copying, const struct timer *timer) {
    return timer ? timer_hold(own_timers_find(&copying->timers, timer->event)->twin) : NULL;
}

static ze_event_handle_t twin_event(const struct graph_copying *copying, ze_event_handle_t event) {
    const struct own_timer *timer = own_timers_find(&copying->timers, event);
    return timer ? timer->twin->event : event;
}

/* Moves an address in one of the original's saved times to the same place in the copy's. */
static void *twin_address(const struct graph_copying *copying, const void *address) {
    for (const struct saved_times *old = copying->original->saves, *new = copying->copy->saves; old &&new;
         old = old->next, new = new->next) {
        uintptr_t offset = (uintptr_t)address - (uintptr_t)old->buffer->times;
        if (offset < old->buffer->capacity * sizeof *old->buffer->times)
            return (char *)new->buffer->times + offset;
    }
    return (void *)address;
}

static bool take_twins(struct own_timers *timers) {
    for (struct own_timer *entry = timers->entries; entry < timers->entries + timers->count; entry++)
        if (own_timers_find(timers, entry->event) == entry &&
            !(entry->twin = timers_take(entry->timer->pool, entry->timer->kind, 1)))
            return false;
    return true;
}

static bool copy_saves(const struct graph_copying *copying, struct recorded_list *copy) {
    for (const struct saved_times *old = copying->original->saves; old; old = old->next) {
        struct saved_times *new = malloc(sizeof *new);
        if (!new || !(new->buffer = times_buffer_take(old->first_barrier->pool, old->buffer->capacity))) {
            free(new);
            return false;
        }
        new->first_barrier = hold_twin(copying, old->first_barrier);
        LL_APPEND(copy->saves, new);
    }
    return true;
}

static bool copy_commands(const struct graph_copying *copying, struct recorded_list *copy) {
    const struct recorded_list *original = copying->original;
    for (uint32_t i = 0; i < original->count; i++) {
        struct command command = original->commands[i];
        command.timer = hold_twin(copying, command.timer);
        command.saved = twin_address(copying, command.saved);
        command.last_launch = (struct launch_ref){0};
        recorded_list_add(copy, &command);
    }
    copy->tail = hold_twin(copying, original->tail);
    copy->in_order = original->in_order;
    return copy->count == original->count;
}

static void replace_timer(const char *function, void *copying, uint32_t *wait_count,
                          ze_event_handle_t **waits, ze_event_handle_t *signal) {
    *signal = twin_event(copying, *signal);
}

static ze_result_t copy_query(ze_command_list_handle_t original, uint32_t count, ze_event_handle_t *events,
                              void *results, const size_t *offsets, ze_event_handle_t signal,
                              uint32_t wait_count, ze_event_handle_t *waits, void *argument) {
    const struct graph_copying *copying = argument;
    ze_event_handle_t *twins = calloc(count + 1, sizeof *twins);
    if (!twins)
        return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
    for (uint32_t i = 0; i < count; i++)
        twins[i] = twin_event(copying, events[i]);
    ze_result_t result = ze.zeCommandListAppendQueryKernelTimestamps(
        copying->list, count, twins, twin_address(copying, results), offsets, signal, wait_count, waits);
    free(twins);
    return result;
}

void graph_copy_destroy(const struct graph_origin *origin, ze_graph_handle_t copy) {
    ze_result_t (*destroy)(ze_graph_handle_t) = function_of(origin, "zeGraphDestroyExp");
    if (destroy)
        destroy(copy);
}

/* All branches go to one list in the order of their capture, which is also how the driver runs a graph on a
 * GPU without secondary contexts (GraphInstatiateSettings::ForkPolicyFlat). */
static ze_graph_handle_t capture_again(const struct graph_origin *origin, ze_graph_handle_t graph,
                                       struct graph_copying *copying) {
    ze_result_t (*begin)(ze_command_list_handle_t, void *) =
        function_of(origin, "zeCommandListBeginGraphCaptureExp");
    ze_result_t (*end)(ze_command_list_handle_t, ze_graph_handle_t *, void *) =
        function_of(origin, "zeCommandListEndGraphCaptureExp");
    visit_function *visit = function_of(origin, "zeGraphVisitExt");
    const ze_command_queue_desc_t description = {.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
                                                 .ordinal = origin->engine.ordinal,
                                                 .flags = origin->flags,
                                                 .mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS};
    if (!begin || !end || !visit ||
        ze.zeCommandListCreateImmediate(origin->engine.context, origin->engine.device->handle, &description,
                                        &copying->list) != ZE_RESULT_SUCCESS)
        return NULL;
    const struct visitor_description queries = {STRUCTURE_TYPE_VISITOR, NULL,
                                                "zeCommandListAppendQueryKernelTimestamps", copy_query};
    const struct visit_description everything = {STRUCTURE_TYPE_VISIT, &queries,      copying,
                                                 copying->list,        replace_timer, VISIT_APPEND_AGAIN};
    ze_graph_handle_t copy = NULL;
    if (begin(copying->list, NULL) == ZE_RESULT_SUCCESS) {
        bool is_whole = visit(graph, &everything) == ZE_RESULT_SUCCESS;
        if (end(copying->list, &copy, NULL) != ZE_RESULT_SUCCESS) {
            copy = NULL;
        } else if (!is_whole) {
            graph_copy_destroy(origin, copy);
            copy = NULL;
        }
    }
    ze.zeCommandListDestroy(copying->list);
    return copy;
}

struct recorded_list *graph_copy(const struct graph_origin *origin, ze_graph_handle_t graph,
                                 struct recorded_list *recorded_list, ze_graph_handle_t *copy) {
    struct recorded_list *twin = origin->can_copy ? recorded_list_create() : NULL;
    if (!twin)
        return NULL;
    struct graph_copying copying = {.original = recorded_list, .copy = twin};
    pthread_mutex_lock(&recorded_list->lock);
    bool is_ready = own_timers_list(&copying.timers, recorded_list) && take_twins(&copying.timers) &&
                    copy_saves(&copying, twin) && copy_commands(&copying, twin);
    pthread_mutex_unlock(&recorded_list->lock);
    *copy = is_ready ? capture_again(origin, graph, &copying) : NULL;
    for (uint32_t i = 0; i < copying.timers.count; i++)
        timer_release(copying.timers.entries[i].twin);
    free(copying.timers.entries);
    if (*copy)
        return twin;
    recorded_list_release(twin);
    return NULL;
}
