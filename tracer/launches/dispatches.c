#include "tracer/launches/commands.h"

void append_epilogue(void *params, ze_result_t result, void *tracer_data, void **call) {
    if (!*call)
        return;
    ZE_CALLBACK_GUARD();
    append_end(*call, result);
}

/* Left to itself, GCC makes this a call, which costs each launch 12 instructions. */
static inline __attribute__((always_inline)) struct append *begin_launch(ze_command_list_handle_t handle,
                                                                         const struct append_call *call,
                                                                         ze_kernel_handle_t kernel,
                                                                         const ze_group_count_t *groups) {
    struct list *list = list_find(handle);
    if (append_wanted(list))
        return append_kernel(list, call, kernel, groups);
    if (!append_ignored(list, call))
        append_unwanted(list, call);
    return NULL;
}

#define LAUNCH_PROLOGUE(name, groups)                                                                 \
    ZE_CALLBACK(before_##name, ze_command_list_append_##name##_params_t) {                            \
        ZE_CALLBACK_GUARD();                                                                          \
        *call = begin_launch(*params->phCommandList, APPEND_CALL(params), *params->phKernel, groups); \
    }

LAUNCH_PROLOGUE(launch_kernel, *params->ppLaunchFuncArgs)
LAUNCH_PROLOGUE(launch_cooperative_kernel, *params->ppLaunchFuncArgs)
LAUNCH_PROLOGUE(launch_kernel_with_parameters, *params->ppGroupCounts)
LAUNCH_PROLOGUE(launch_kernel_indirect, NULL)

ZE_CALLBACK(before_launch_with_arguments, ze_command_list_append_launch_kernel_with_arguments_params_t) {
    ZE_CALLBACK_GUARD();
    const ze_group_size_t *size = params->pgroupSizes;
    instance_set_group_size(*params->phKernel, size->groupSizeX, size->groupSizeY, size->groupSizeZ);
    *call =
        begin_launch(*params->phCommandList, APPEND_CALL(params), *params->phKernel, params->pgroupCounts);
}

ZE_CALLBACK(after_launch_with_arguments, ze_command_list_append_launch_kernel_with_arguments_params_t) {
    ZE_CALLBACK_GUARD();
    if (!*call) {
        instance_arguments_changed(*params->phKernel);
        return;
    }
    append_reshape(*call, *params->phKernel, params->pgroupCounts);
    append_end(*call, result);
}

/* Reading shared memory takes its pages from the device, and the host then misses what pending kernels write
 * there (CpuPageFaultManager::verifyAndHandlePageFault). */
static bool host_can_read(const struct list *list, const void *address) {
    ze_memory_allocation_properties_t properties = {.stype = ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES};
    return ze.zeMemGetAllocProperties(list->engine.context, address, &properties, NULL) ==
               ZE_RESULT_SUCCESS &&
           properties.type != ZE_MEMORY_TYPE_DEVICE && properties.type != ZE_MEMORY_TYPE_SHARED;
}

/* The kernels of this call share one event, and a count in memory says how many of them run. */
ZE_CALLBACK(before_launch_several, ze_command_list_append_launch_multiple_kernels_indirect_params_t) {
    ZE_CALLBACK_GUARD();
    struct list *list = list_find(*params->phCommandList);
    const uint32_t *count = *params->ppCountBuffer;
    bool none_runs = list && list->queue && count && host_can_read(list, count) && *count == 0;
    if (*params->pnumKernels == 1 && *params->pphKernels && !none_runs)
        *call = begin_launch(*params->phCommandList, APPEND_CALL(params), **params->pphKernels, NULL);
    else
        append_unwanted(list, APPEND_CALL(params));
}

ZE_CALLBACK(after_launch_several, ze_command_list_append_launch_multiple_kernels_indirect_params_t) {
    ZE_CALLBACK_GUARD();
    if (*call)
        append_end(*call, result);
    struct list *list = list_find(*params->phCommandList);
    if (result != ZE_RESULT_SUCCESS || *params->pnumKernels == 1 || !append_wanted(list))
        return;
    struct command command = {.is_kernel = true,
                              .why_untimed = "one call launched several kernels, which share an event"};
    if (host_can_read(list, *params->ppCountBuffer))
        command.run_count = *params->ppCountBuffer;
    else
        command.why_untimed =
            "one call launched several kernels, and only the device knows how many of them ran";
    for (; command.run_index < *params->pnumKernels; command.run_index++) {
        command.kernel = instance_launch((*params->pphKernels)[command.run_index], NULL);
        command.shape = command.kernel.shape ? command.kernel.shape->id : 0;
        append_untimed(list, &command);
    }
}

void dispatches_register(const struct ze_tracer *tracer) {
    REGISTER_APPEND(tracer, CommandListAppendLaunchKernel, before_launch_kernel);
    REGISTER_APPEND(tracer, CommandListAppendLaunchCooperativeKernel, before_launch_cooperative_kernel);
    REGISTER_APPEND(tracer, CommandListAppendLaunchKernelWithParameters,
                    before_launch_kernel_with_parameters);
    REGISTER_APPEND(tracer, CommandListAppendLaunchKernelIndirect, before_launch_kernel_indirect);
    ZE_TRACER_REGISTER(tracer, CommandListAppendLaunchKernelWithArguments, before_launch_with_arguments,
                       after_launch_with_arguments);
    ZE_TRACER_REGISTER(tracer, CommandListAppendLaunchMultipleKernelsIndirect, before_launch_several,
                       after_launch_several);
}
