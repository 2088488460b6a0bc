#include "tracer/session/shortcut.h"

#include "tracer/session/state.h"

#include <string.h>

#define LAYER session_inherited.layer

/* `params` has the addresses of the arguments, since a callback may change them. */
#define SHORTCUT(name, params, ...)                                                            \
    const enum dispatch_route route = LAYER.has_other_tracer ? ROUTE_LAYER : dispatch_route(); \
    if (route != ROUTE_SHORTCUT)                                                               \
        return (route == ROUTE_LAYER ? LAYER.name.traced : LAYER.name.below)(__VA_ARGS__);     \
    void *instance = NULL;                                                                     \
    dispatch_before_call(FUNCTION_##name, params, &instance);                                  \
    const ze_result_t result = LAYER.name.below(__VA_ARGS__);                                  \
    dispatch_after_call(FUNCTION_##name, params, result, &instance);                           \
    return result

static ze_result_t set_argument(ze_kernel_handle_t kernel, uint32_t index, size_t size_bytes,
                                const void *value) {
    ze_kernel_set_argument_value_params_t params = {&kernel, &index, &size_bytes, &value};
    SHORTCUT(KernelSetArgumentValue, &params, kernel, index, size_bytes, value);
}

static ze_result_t set_group_size(ze_kernel_handle_t kernel, uint32_t x, uint32_t y, uint32_t z) {
    ze_kernel_set_group_size_params_t params = {&kernel, &x, &y, &z};
    SHORTCUT(KernelSetGroupSize, &params, kernel, x, y, z);
}

static ze_result_t reset_event(ze_event_handle_t event) {
    ze_event_host_reset_params_t params = {&event};
    SHORTCUT(EventHostReset, &params, event);
}

static ze_result_t append_launch(ze_command_list_handle_t list, ze_kernel_handle_t kernel,
                                 const ze_group_count_t *groups, ze_event_handle_t signal,
                                 uint32_t wait_count, ze_event_handle_t *waits) {
    ze_command_list_append_launch_kernel_params_t params = {&list,   &kernel,     &groups,
                                                            &signal, &wait_count, &waits};
    SHORTCUT(CommandListAppendLaunchKernel, &params, list, kernel, groups, signal, wait_count, waits);
}

static ze_result_t create_tracer(const zel_tracer_desc_t *description, zel_tracer_handle_t *tracer) {
    if (!ze_own_calls)
        LAYER.has_other_tracer = true;
    return LAYER.create_tracer(description, tracer);
}

/* The layer has just put its own function in the place of `earlier`. It refuses calls if that is NULL. */
#define DIVERT(name, entry, earlier, shortcut)          \
    do {                                                \
        if (result == ZE_RESULT_SUCCESS && (earlier)) { \
            LAYER.name.below = (earlier);               \
            LAYER.name.traced = (entry);                \
            (entry) = (shortcut);                       \
        }                                               \
    } while (0)

static ze_result_t fill_kernels(ze_api_version_t version, ze_kernel_dditable_t *table) {
    const ze_pfnKernelSetArgumentValue_t argument_below = table->pfnSetArgumentValue;
    const ze_pfnKernelSetGroupSize_t size_below = table->pfnSetGroupSize;
    const ze_result_t result = LAYER.fill_kernels(version, table);
    DIVERT(KernelSetArgumentValue, table->pfnSetArgumentValue, argument_below, set_argument);
    DIVERT(KernelSetGroupSize, table->pfnSetGroupSize, size_below, set_group_size);
    return result;
}

static ze_result_t fill_events(ze_api_version_t version, ze_event_dditable_t *table) {
    const ze_pfnEventHostReset_t below = table->pfnHostReset;
    const ze_result_t result = LAYER.fill_events(version, table);
    DIVERT(EventHostReset, table->pfnHostReset, below, reset_event);
    return result;
}

static ze_result_t fill_lists(ze_api_version_t version, ze_command_list_dditable_t *table) {
    const ze_pfnCommandListAppendLaunchKernel_t below = table->pfnAppendLaunchKernel;
    const ze_result_t result = LAYER.fill_lists(version, table);
    DIVERT(CommandListAppendLaunchKernel, table->pfnAppendLaunchKernel, below, append_launch);
    return result;
}

static ze_result_t fill_tracers(ze_api_version_t version, zel_tracer_dditable_t *table) {
    const ze_result_t result = LAYER.fill_tracers(version, table);
    if (result != ZE_RESULT_SUCCESS)
        return result;
    LAYER.create_tracer = table->pfnCreate;
    table->pfnCreate = create_tracer;
    return result;
}

#define WRAP(exported, fill)           \
    if (strcmp(name, exported) == 0) { \
        LAYER.fill = function;         \
        return fill;                   \
    }

void *shortcut_wrap(const char *name, void *function) {
    WRAP("zeGetKernelProcAddrTable", fill_kernels)
    WRAP("zeGetEventProcAddrTable", fill_events)
    WRAP("zeGetCommandListProcAddrTable", fill_lists)
    WRAP("zelGetTracerApiProcAddrTable", fill_tracers)
    return function;
}
