/* Mutable command lists: changing a recorded command, which an id names. */
#include "tools/simgpu/code/kernel.h"
#include "tools/simgpu/code/opencl.h"
#include "tools/simgpu/core/list.h"

static ze_result_t next_id(ze_command_list_handle_t handle, const ze_mutable_command_id_exp_desc_t *desc,
                           uint64_t *id) {
    FIND(list, handle);
    if (!list->is_mutable)
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    list->last_id++;
    list->next_mutation = desc->flags ?: UINT32_MAX;
    *id = list->last_id;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeCommandListGetNextCommandIdExp(ze_command_list_handle_t hCommandList,
                                             const ze_mutable_command_id_exp_desc_t *desc,
                                             uint64_t *pCommandId) {
    ENTER();
    return next_id(hCommandList, desc, pCommandId);
}

ze_result_t zeCommandListGetNextCommandIdWithKernelsExp(ze_command_list_handle_t hCommandList,
                                                        const ze_mutable_command_id_exp_desc_t *desc,
                                                        uint32_t numKernels, ze_kernel_handle_t *phKernels,
                                                        uint64_t *pCommandId) {
    ENTER();
    return next_id(hCommandList, desc, pCommandId);
}

static ze_result_t find_command(const struct list *list, uint64_t id, bool kernel_only,
                                struct command **found) {
    engine_catch_up();
    for (size_t i = 0; id && i < list->commands->len; i++) {
        *found = list->commands->pdata[i];
        if ((*found)->mutable_id != id)
            continue;
        if ((*found)->jobs)
            complain("a command is mutated while the device executes it");
        return kernel_only && !(*found)->type->is_kernel ? ZE_RESULT_ERROR_INVALID_ARGUMENT
                                                         : ZE_RESULT_SUCCESS;
    }
    return ZE_RESULT_ERROR_INVALID_ARGUMENT;
}

/* A later value for the same argument wins. */
static void mutate_argument(struct command *command, const ze_mutable_kernel_argument_exp_desc_t *desc) {
    GByteArray *arguments = g_byte_array_new_take((void *)command->data, command->data_bytes);
    opencl_pack_argument(arguments, desc->argIndex, desc->argSize, desc->pArgValue);
    command->data_bytes = arguments->len;
    command->data = g_byte_array_free(arguments, false);
}

static ze_result_t mutate(const struct list *list, const ze_base_desc_t *desc) {
    const ze_mutable_group_count_exp_desc_t *count = (const void *)desc; /* all begin alike, up to the id */
    struct command *command;
    TRY(find_command(list, count->commandId, true, &command));
    struct launch *launch = &command->launch;
    switch (desc->stype) {
    case ZE_STRUCTURE_TYPE_MUTABLE_KERNEL_ARGUMENT_EXP_DESC:
        mutate_argument(command, (const void *)desc);
        return ZE_RESULT_SUCCESS;
    case ZE_STRUCTURE_TYPE_MUTABLE_GROUP_COUNT_EXP_DESC:
        memcpy(launch->groups, count->pGroupCount, sizeof launch->groups);
        return ZE_RESULT_SUCCESS;
    case ZE_STRUCTURE_TYPE_MUTABLE_GROUP_SIZE_EXP_DESC:
        memcpy(launch->group_size,
               (const char *)desc + offsetof(ze_mutable_group_size_exp_desc_t, groupSizeX),
               sizeof launch->group_size);
        return ZE_RESULT_SUCCESS;
    case ZE_STRUCTURE_TYPE_MUTABLE_GLOBAL_OFFSET_EXP_DESC:
        memcpy(launch->offset, (const char *)desc + offsetof(ze_mutable_global_offset_exp_desc_t, offsetX),
               sizeof launch->offset);
        return ZE_RESULT_SUCCESS;
    default:
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    }
}

ze_result_t zeCommandListUpdateMutableCommandsExp(ze_command_list_handle_t hCommandList,
                                                  const ze_mutable_commands_exp_desc_t *desc) {
    ENTER();
    FIND(list, hCommandList);
    for (const ze_base_desc_t *change = desc->pNext; change; change = change->pNext)
        TRY(mutate(list, change));
    return ZE_RESULT_SUCCESS;
}

static void replace(void *slot, void *object) {
    object_ref(object);
    object_unref(*(void **)slot);
    *(void **)slot = object;
}

ze_result_t zeCommandListUpdateMutableCommandSignalEventExp(ze_command_list_handle_t hCommandList,
                                                            uint64_t commandId,
                                                            ze_event_handle_t hSignalEvent) {
    ENTER();
    FIND(list, hCommandList);
    FIND(event, hSignalEvent);
    struct command *command;
    TRY(find_command(list, commandId, true, &command));
    if (!command->signal)
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    TRY(event_adopt(event, list->in_order, false));
    /* Only addresses are patched, so the command writes what the first event needed. */
    if (event->timestamps != command->signal->timestamps ||
        event_is_counter_based(event) != event_is_counter_based(command->signal))
        complain("a command's signal event is replaced by one of another kind");
    replace(&command->signal, event);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeCommandListUpdateMutableCommandWaitEventsExp(ze_command_list_handle_t hCommandList,
                                                           uint64_t commandId, uint32_t numWaitEvents,
                                                           ze_event_handle_t *phWaitEvents) {
    ENTER();
    FIND(list, hCommandList);
    struct command *command;
    TRY(find_command(list, commandId, false, &command));
    if (numWaitEvents > command->wait_count)
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    for (uint32_t i = 0; i < numWaitEvents; i++) {
        if (phWaitEvents[i] && !object_find(phWaitEvents[i], &event_type))
            return ZE_RESULT_ERROR_INVALID_NULL_HANDLE;
        /* A null event turns the wait off, and so does one that is born complete. */
        struct event *event = object_ref(phWaitEvents[i]) ?: event_create_counter_based(0);
        replace(&command->waits[i], event);
        object_unref(event);
    }
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeCommandListUpdateMutableCommandKernelsExp(ze_command_list_handle_t hCommandList,
                                                        uint32_t numKernels, uint64_t *pCommandId,
                                                        ze_kernel_handle_t *phKernels) {
    ENTER();
    FIND(list, hCommandList);
    for (uint32_t i = 0; i < numKernels; i++) {
        FIND(kernel, phKernels[i]);
        struct command *command;
        TRY(find_command(list, pCommandId[i], true, &command));
        replace(&command->objects[0], kernel);
        command->type = launch_command(kernel);
        command->data_bytes = 0;
    }
    return ZE_RESULT_SUCCESS;
}
