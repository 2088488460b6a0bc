#include "tools/simgpu/core/list.h"

#include "tools/simgpu/base/ledger.h"
#include "tools/simgpu/code/kernel.h"
#include "tools/simgpu/metrics/metrics.h"

static void finalize_list(void *object) {
    struct list *list = object;
    g_ptr_array_unref(list->commands);
    object_unref(list->queue);
    object_unref(list->context);
}

const struct object_type list_type = {"command list", sizeof(struct list), finalize_list};

static void submit(struct queue *queue, struct command *command, bool counted) {
    if (command->type->is_kernel) {
        struct kernel *kernel = command->objects[0];
        if (kernel_prints(kernel) && !g_ptr_array_find(queue->printers, kernel, NULL))
            g_ptr_array_add(queue->printers, object_ref(kernel));
        if (!sim.instant && ledger_wants(DETAIL_SUBMISSIONS))
            ledger_write("submit", json_pack("{sO}", "name", kernel->function->ledger_name));
    }
    engine_submit(queue, command, counted);
}

void list_put(struct list *list, struct command *command) {
    if (!list->queue)
        g_ptr_array_add(list->commands, command_copy(command));
    else if (!graph_capture(list, command))
        submit(list->queue, command, false);
}

static ze_result_t settle_events(struct list *list, struct command *command, struct events events) {
    for (uint32_t i = 0; i < events.wait_count; i++)
        if (!events.waits || !object_find(events.waits[i], &event_type))
            return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    command->waits = (struct event **)events.waits;
    command->wait_count = events.wait_count;
    if (!events.signal)
        return ZE_RESULT_SUCCESS;
    FIND(event, events.signal);
    TRY(event_adopt(event, list->in_order, list->queue));
    command->signal = event;
    return ZE_RESULT_SUCCESS;
}

static void bind_kernel(struct event *event, const struct command *command) {
    event->signalled_by_kernel = command->type->is_kernel;
    if (command->type->is_kernel && kernel_prints(command->objects[0])) {
        object_unref(event->printer);
        event->printer = object_ref(command->objects[0]);
    }
}

static ze_result_t check_list(const struct list *list, const struct command *command) {
    if (sim.device_lost && list->queue)
        return ZE_RESULT_ERROR_DEVICE_LOST;
    if (list->closed)
        complain("a command is appended to a closed list");
    if (command->type->needs_compute && list->ordinal)
        complain("a compute command is appended to a list for a copy engine");
    return ZE_RESULT_SUCCESS;
}

/* The id goes to the next kernel, transfer, barrier or wait. Of all but a kernel, only the waits can change.
 */
static ze_result_t take_id(struct list *list, struct command *command) {
    const struct command_type *type = command->type;
    if (!type->is_work && type != &barrier_command && !command->wait_count)
        return ZE_RESULT_SUCCESS;
    bool refused = type->is_work && !type->is_kernel && !list->ordinal &&
                   list->next_mutation != ZE_MUTABLE_COMMAND_EXP_FLAG_WAIT_EVENTS;
    command->mutable_id = list->last_id;
    list->next_mutation = 0;
    return refused ? ZE_RESULT_ERROR_UNSUPPORTED_FEATURE : ZE_RESULT_SUCCESS;
}

/* A counter-based event without a pool has one packet of timestamps. A kernel can signal it on two tiles, but
 * for anything else Intel's driver aborts (CommandListCoreFamily::estimateEventPostSync). */
static void check_packets(const struct list *list, const struct command *command) {
    const struct event *event = command->signal;
    if (event && event->timestamps && !event->pool && list->device->tile_count > 1 && !list->ordinal &&
        (!command->type->is_work || command->is_offloaded)) {
        complain("an event with one packet is signalled on two tiles, and not by a kernel");
        abort();
    }
}

static void describe_order(const struct list *list, struct command *command) {
    const struct event *event = command->signal;
    bool counts = event && event_is_counter_based(event);
    command->ordered =
        list->in_order || list->ordinal || !command->type->is_work || !list->device->card->settings->overlap;
    command->is_chained = list->in_order && !list->ordinal && command->type->is_work && event && !counts;
    command->is_skipped = list->in_order && command->type == &barrier_command && !command->wait_count &&
                          (!event || (counts && !event->timestamps));
}

ze_result_t list_append(struct list *list, struct command *command, struct events events) {
    TRY(check_list(list, command));
    TRY(settle_events(list, command, events));
    check_packets(list, command);
    command->list = list;
    if (!command->appended_by)
        command->appended_by = call_function();
    if (command->signal)
        bind_kernel(command->signal, command);
    describe_order(list, command);
    if (list->next_mutation)
        TRY(take_id(list, command));
    list_put(list, command);
    struct queue *queue = list->queue;
    if (!queue || list->capture)
        return ZE_RESULT_SUCCESS;
    engine_notify();
    bool blocks = queue->desc.mode == ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS;
    return blocks ? queue_wait(queue, queue->flushed, UINT64_MAX) : ZE_RESULT_SUCCESS;
}

ze_result_t list_open_span(struct list *list, struct events events) {
    struct command command = {.type = &barrier_command, .ordered = true, .opens_span = true};
    if (events.signal) {
        FIND(event, events.signal);
        if (event->mode == COUNTER_EXPLICIT && !list->in_order)
            return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    }
    events.signal = NULL;
    TRY(check_list(list, &command));
    TRY(settle_events(list, &command, events));
    list_put(list, &command);
    return ZE_RESULT_SUCCESS;
}

ze_result_t list_close_span(struct list *list, struct events events) {
    return list_append(list, &(struct command){.type = &barrier_command, .closes_span = true},
                       (struct events){events.signal});
}

ze_result_t lists_check(const struct queue *queue, uint32_t count, ze_command_list_handle_t *handles) {
    for (uint32_t i = 0; i < count; i++) {
        FIND(list, handles[i]);
        if (!list->closed)
            return ZE_RESULT_ERROR_INVALID_ARGUMENT;
        if (!list->ordinal != !queue->desc.ordinal)
            complain("a list is executed on another kind of engine than it was made for");
        if (list->device != queue->device)
            complain("a list is executed on another device than it was made for");
    }
    return sim.device_lost ? ZE_RESULT_ERROR_DEVICE_LOST : ZE_RESULT_SUCCESS;
}

void lists_submit(struct queue *queue, uint32_t count, ze_command_list_handle_t *handles) {
    if (!sim.instant)
        queue->batch_ns = clock_now_ns();
    for (uint32_t i = 0; i < count; i++) {
        const GPtrArray *commands = ((struct list *)handles[i])->commands;
        for (size_t j = 0; j < commands->len; j++)
            submit(queue, commands->pdata[j], true);
    }
    if (!sim.instant)
        queue->batch_ns = 0;
}

static struct list *create_list(struct context *context, struct device *device, uint32_t ordinal) {
    struct list *list = object_create(&list_type);
    list->context = object_ref(context);
    list->device = device;
    list->ordinal = ordinal;
    list->commands = g_ptr_array_new_with_free_func(command_release);
    return list;
}

ze_result_t zeCommandListCreate(ze_context_handle_t hContext, ze_device_handle_t hDevice,
                                const ze_command_list_desc_t *desc, ze_command_list_handle_t *phCommandList) {
    ENTER();
    FIND(context, hContext);
    FIND(device, hDevice);
    if (!device_engines(device, desc->commandQueueGroupOrdinal))
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    struct list *list = create_list(context, device, desc->commandQueueGroupOrdinal);
    list->flags = desc->flags;
    list->in_order = desc->flags & ZE_COMMAND_LIST_FLAG_IN_ORDER;
    list->is_mutable = call_extension(desc->pNext, ZE_STRUCTURE_TYPE_MUTABLE_COMMAND_LIST_EXP_DESC);
    *phCommandList = (void *)list;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeCommandListCreateImmediate(ze_context_handle_t hContext, ze_device_handle_t hDevice,
                                         const ze_command_queue_desc_t *altdesc,
                                         ze_command_list_handle_t *phCommandList) {
    ENTER();
    FIND(context, hContext);
    FIND(device, hDevice);
    if (altdesc->index >= device_engines(device, altdesc->ordinal))
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    struct list *list = create_list(context, device, altdesc->ordinal);
    list->in_order = altdesc->flags & ZE_COMMAND_QUEUE_FLAG_IN_ORDER;
    list->offloads_copies =
        list->in_order && !list->ordinal && altdesc->flags & ZE_COMMAND_QUEUE_FLAG_COPY_OFFLOAD_HINT;
    list->queue = queue_create(device, altdesc);
    list->queue->immediate = true;
    *phCommandList = (void *)list;
    return ZE_RESULT_SUCCESS;
}

static void empty(struct list *list) {
    engine_catch_up();
    for (size_t i = 0; i < list->commands->len && !sim.device_lost; i++) {
        if (((struct command *)list->commands->pdata[i])->jobs) {
            complain("a list is reset or destroyed while the device executes it");
            break;
        }
    }
    g_ptr_array_set_size(list->commands, 0);
    list->closed = false;
    list->next_mutation = 0;
    list->last_id = 0;
}

ze_result_t zeCommandListDestroy(ze_command_list_handle_t hCommandList) {
    ENTER();
    FIND(list, hCommandList);
    if (list->context->object.destroyed && call_is_watched())
        complain("a list is destroyed after its context");
    if (list->queue)
        queue_wait(list->queue, list->queue->flushed, UINT64_MAX);
    empty(list);
    object_destroy(list);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeCommandListReset(ze_command_list_handle_t hCommandList) {
    ENTER_HOT();
    FIND(list, hCommandList);
    empty(list);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeCommandListClose(ze_command_list_handle_t hCommandList) {
    ENTER_HOT();
    FIND(list, hCommandList);
    list->closed = !list->queue;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeCommandListHostSynchronize(ze_command_list_handle_t hCommandList, uint64_t timeout) {
    ENTER_HOT();
    FIND(list, hCommandList);
    if (list->capture)
        return ZE_RESULT_ERROR_GRAPH_CAPTURE_UNSUPPORTED;
    return list->queue ? queue_wait(list->queue, list->queue->flushed, timeout)
                       : ZE_RESULT_ERROR_INVALID_ARGUMENT;
}

static ze_result_t append_lists(ze_command_list_handle_t handle, uint32_t count,
                                ze_command_list_handle_t *lists, struct events events) {
    FIND(list, handle);
    if (!list->queue)
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    TRY(lists_check(list->queue, count, lists));
    if (!list->capture)
        metrics_configure(list->device);
    TRY(list_open_span(list, events));
    if (!list->capture)
        lists_submit(list->queue, count, lists);
    for (uint32_t i = 0; list->capture && i < count; i++) {
        const GPtrArray *commands = ((struct list *)lists[i])->commands;
        for (size_t j = 0; j < commands->len; j++)
            list_put(list, commands->pdata[j]);
    }
    return list_close_span(list, events);
}

ze_result_t zeCommandListImmediateAppendCommandListsExp(ze_command_list_handle_t hCommandListImmediate,
                                                        uint32_t numCommandLists,
                                                        ze_command_list_handle_t *phCommandLists,
                                                        EVENT_PARAMETERS) {
    SUBMITTING(list, hCommandListImmediate);
    ENTER_HOT();
    return append_lists(hCommandListImmediate, numCommandLists, phCommandLists, EVENTS);
}

ze_result_t zeCommandListImmediateAppendCommandListsWithParameters(
    ze_command_list_handle_t hCommandListImmediate, uint32_t numCommandLists,
    ze_command_list_handle_t *phCommandLists, const void *pNext, EVENT_PARAMETERS) {
    SUBMITTING(list, hCommandListImmediate);
    ENTER_HOT();
    return append_lists(hCommandListImmediate, numCommandLists, phCommandLists, EVENTS);
}

#define LIST_GETTER(function, type, name, valid, value)                 \
    ze_result_t function(ze_command_list_handle_t handle, type *name) { \
        ENTER_HOT();                                                    \
        FIND(list, handle);                                             \
        if (!(valid))                                                   \
            return ZE_RESULT_ERROR_INVALID_ARGUMENT;                    \
        *name = value;                                                  \
        return ZE_RESULT_SUCCESS;                                       \
    }

LIST_GETTER(zeCommandListGetDeviceHandle, ze_device_handle_t, phDevice, true, (void *)list->device)
LIST_GETTER(zeCommandListGetContextHandle, ze_context_handle_t, phContext, true, (void *)list->context)
LIST_GETTER(zeCommandListGetOrdinal, uint32_t, pOrdinal, true, list->ordinal)
LIST_GETTER(zeCommandListIsImmediate, ze_bool_t, pIsImmediate, true, list->queue != NULL)
LIST_GETTER(zeCommandListIsMutableExp, ze_bool_t, pIsMutable, true, list->is_mutable)
LIST_GETTER(zeCommandListGetFlags, ze_command_list_flags_t, pFlags, true, list->flags)
LIST_GETTER(zeCommandListImmediateGetIndex, uint32_t, pIndex, list->queue, list->queue->desc.index)
LIST_GETTER(zeCommandListImmediateGetFlags, ze_command_queue_flags_t, pFlags, list->queue,
            list->queue->desc.flags)
LIST_GETTER(zeCommandListImmediateGetMode, ze_command_queue_mode_t, pMode, list->queue,
            list->queue->desc.mode)
LIST_GETTER(zeCommandListImmediateGetPriority, ze_command_queue_priority_t, pPriority, list->queue,
            list->queue->desc.priority)
