/* Keeps a recorded list true to its list when the program changes commands in place. */
#include "tracer/launches/commands.h"
#include "tracer/launches/method.h"

static void note_id(ze_command_list_handle_t handle, const ze_mutable_command_id_exp_desc_t *description,
                    uint64_t id) {
    struct list *list = list_find(handle);
    if (list && list->recorded_list) {
        list->mutable_id = id + 1; /* a driver may count from 0 */
        list->mutable_flags = description->flags;
    }
}

static void mutate(ze_command_list_handle_t handle, uint64_t id,
                   void (*change)(struct command *, const void *), const void *argument) {
    struct list *list = list_find(handle);
    if (list && list->recorded_list)
        recorded_list_mutate(list->recorded_list, id + 1, change, argument);
}

static void set_shape(struct command *command, const struct shape *shape) {
    command->kernel.shape = shape;
    command->shape = shape ? shape->id : 0;
}

static void resize(struct command *command, const void *argument) {
    const ze_base_desc_t *change = argument;
    if (!command->kernel.shape)
        return;
    struct launch_sizes sizes = command->kernel.shape->sizes;
    if (change->stype == ZE_STRUCTURE_TYPE_MUTABLE_GROUP_COUNT_EXP_DESC) {
        memcpy(sizes.groups, ((const ze_mutable_group_count_exp_desc_t *)change)->pGroupCount,
               sizeof sizes.groups);
    } else {
        const ze_mutable_group_size_exp_desc_t *size = argument;
        sizes.local[0] = size->groupSizeX;
        sizes.local[1] = size->groupSizeY;
        sizes.local[2] = size->groupSizeZ;
    }
    struct variant *variant = command->kernel.variant;
    const struct shape *shape =
        shape_of_launch(&variant->shapes, variant->kernel.id, &sizes, command->kernel.shape->label);
    if (shape)
        set_shape(command, shape);
}

/* The program has to give the sizes again afterwards. */
static void replace_kernel(struct command *command, const void *kernel) {
    ze_group_count_t groups = {0};
    if (command->kernel.shape)
        memcpy(&groups, command->kernel.shape->sizes.groups, sizeof groups);
    command->kernel = instance_launch((ze_kernel_handle_t)kernel, &groups);
    set_shape(command, command->kernel.shape);
}

/* A command that had no event has lost its timer to the new one. */
static void replace_signal(struct command *command, const void *event) {
    command->signal = (ze_event_handle_t)event;
    command->borrows = !command->opening;
    command->signal_is_mutable = true;
    command->why_untimed = WHY_MUTABLE_SIGNAL;
}

/* This comes before the id is given out, since a barrier would take the id. */
static void open_bracket(ze_command_list_handle_t handle,
                         const ze_mutable_command_id_exp_desc_t *description) {
    struct list *list = list_find(handle);
    if (list && list->recorded_list && description)
        method_open_bracket(list, description->flags);
}

ZE_CALLBACK(before_next_id, ze_command_list_get_next_command_id_exp_params_t) {
    ZE_CALLBACK_GUARD();
    open_bracket(*params->phCommandList, *params->pdesc);
}

ZE_CALLBACK(before_next_id_with_kernels, ze_command_list_get_next_command_id_with_kernels_exp_params_t) {
    ZE_CALLBACK_GUARD();
    open_bracket(*params->phCommandList, *params->pdesc);
}

ZE_CALLBACK(after_next_id, ze_command_list_get_next_command_id_exp_params_t) {
    ZE_CALLBACK_GUARD();
    if (result == ZE_RESULT_SUCCESS)
        note_id(*params->phCommandList, *params->pdesc, **params->ppCommandId);
}

ZE_CALLBACK(after_next_id_with_kernels, ze_command_list_get_next_command_id_with_kernels_exp_params_t) {
    ZE_CALLBACK_GUARD();
    if (result == ZE_RESULT_SUCCESS)
        note_id(*params->phCommandList, *params->pdesc, **params->ppCommandId);
}

ZE_CALLBACK(after_update, ze_command_list_update_mutable_commands_exp_params_t) {
    ZE_CALLBACK_GUARD();
    if (result != ZE_RESULT_SUCCESS)
        return;
    for (const ze_base_desc_t *change = (*params->pdesc)->pNext; change; change = change->pNext) {
        if (change->stype == ZE_STRUCTURE_TYPE_MUTABLE_GROUP_COUNT_EXP_DESC)
            mutate(*params->phCommandList, ((const ze_mutable_group_count_exp_desc_t *)change)->commandId,
                   resize, change);
        else if (change->stype == ZE_STRUCTURE_TYPE_MUTABLE_GROUP_SIZE_EXP_DESC)
            mutate(*params->phCommandList, ((const ze_mutable_group_size_exp_desc_t *)change)->commandId,
                   resize, change);
    }
}

ZE_CALLBACK(after_update_kernels, ze_command_list_update_mutable_command_kernels_exp_params_t) {
    ZE_CALLBACK_GUARD();
    for (uint32_t i = 0; result == ZE_RESULT_SUCCESS && i < *params->pnumKernels; i++)
        mutate(*params->phCommandList, (*params->ppCommandId)[i], replace_kernel, (*params->pphKernels)[i]);
}

ZE_CALLBACK(after_update_signal, ze_command_list_update_mutable_command_signal_event_exp_params_t) {
    ZE_CALLBACK_GUARD();
    if (result == ZE_RESULT_SUCCESS)
        mutate(*params->phCommandList, *params->pcommandId, replace_signal, *params->phSignalEvent);
}

void mutations_register(const struct ze_tracer *tracer) {
    ZE_TRACER_REGISTER(tracer, CommandListGetNextCommandIdExp, before_next_id, after_next_id);
    ZE_TRACER_REGISTER(tracer, CommandListGetNextCommandIdWithKernelsExp, before_next_id_with_kernels,
                       after_next_id_with_kernels);
    ZE_TRACER_REGISTER(tracer, CommandListUpdateMutableCommandsExp, NULL, after_update);
    ZE_TRACER_REGISTER(tracer, CommandListUpdateMutableCommandKernelsExp, NULL, after_update_kernels);
    ZE_TRACER_REGISTER(tracer, CommandListUpdateMutableCommandSignalEventExp, NULL, after_update_signal);
}
