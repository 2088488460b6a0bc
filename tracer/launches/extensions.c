/* Functions that zeDriverGetExtensionFunctionAddress hands out go straight to the driver, past the tracing
 * layer. The program gets these wrappers instead. They take the driver's handles, not the loader's. */
#include "tracer/launches/commands.h"
#include "tracer/launches/counter_events.h"
#include "tracer/launches/events.h"
#include "tracer/launches/graphs.h"
#include "tracer/launches/pools.h"
#include "tracer/launches/visits.h"

/* clang-format off */
#define WRAPPED(X) \
    X(zeCommandListBeginGraphCaptureExp) X(zeCommandListBeginCaptureIntoGraphExp) \
    X(zeCommandListEndGraphCaptureExp) X(zeCommandListInstantiateGraphExp) X(zeCommandListAppendGraphExp) \
    X(zeGraphDestroyExp) X(zeExecutableGraphDestroyExp) X(zexCommandListAppendMemoryCopyWithParameters) \
    X(zexCommandListAppendMemoryFillWithParameters) X(zexCounterBasedEventCreate2) \
    X(zexCommandListAppendWaitOnMemory) X(zexCommandListAppendWaitOnMemory64) \
    X(zeCommandListAppendHostFunction) X(zexCommandListAppendVariableLaunchKernel) \
    X(zexCommandListGetVariable) \
    X(zexKernelSetVariableGroupSize) X(zexCommandListAppendJump) X(zexCommandListLoadNativeBinary) \
    X(zexCommandListGetNativeBinary) X(zeCommandListVisitExt) X(zeGraphVisitExt) \
    X(zeExecutableGraphGetSourceGraphExt)
/* clang-format on */

#define DECLARE_SLOT(name) static void *_Atomic real_##name;
WRAPPED(DECLARE_SLOT)

#define REAL(name) ((__typeof__(wrap_##name) *)real_##name)

static ze_result_t wrap_zeCommandListBeginGraphCaptureExp(ze_command_list_handle_t list, void *next) {
    ze_result_t result = REAL(zeCommandListBeginGraphCaptureExp)(list, next);
    if (result == ZE_RESULT_SUCCESS)
        OURS(graph_capture_began(list_find_by_driver_handle(list), NULL));
    return result;
}

static ze_result_t wrap_zeCommandListBeginCaptureIntoGraphExp(ze_command_list_handle_t list,
                                                              ze_graph_handle_t graph, void *next) {
    ze_result_t result = REAL(zeCommandListBeginCaptureIntoGraphExp)(list, graph, next);
    if (result == ZE_RESULT_SUCCESS)
        OURS(graph_capture_began(list_find_by_driver_handle(list), graph));
    return result;
}

static ze_result_t wrap_zeCommandListEndGraphCaptureExp(ze_command_list_handle_t list,
                                                        ze_graph_handle_t *graph, void *next) {
    OURS(graph_capture_ending(list_find_by_driver_handle(list)));
    ze_result_t result = REAL(zeCommandListEndGraphCaptureExp)(list, graph, next);
    OURS(graph_capture_ended(list_find_by_driver_handle(list), result, graph));
    return result;
}

static ze_result_t wrap_zeCommandListInstantiateGraphExp(ze_graph_handle_t graph,
                                                         ze_executable_graph_handle_t *executable,
                                                         void *next) {
    struct graph_version *version;
    OURS(version = graph_instantiating(&graph));
    ze_result_t result = REAL(zeCommandListInstantiateGraphExp)(graph, executable, next);
    OURS(graph_instantiated(version, result == ZE_RESULT_SUCCESS ? *executable : NULL));
    return result;
}

static ze_result_t wrap_zeExecutableGraphGetSourceGraphExt(ze_executable_graph_handle_t executable,
                                                           ze_graph_handle_t *graph) {
    ze_result_t result = REAL(zeExecutableGraphGetSourceGraphExt)(executable, graph);
    if (result == ZE_RESULT_SUCCESS)
        OURS(graph_name_source(executable, graph));
    return result;
}

/* Our own calls go through the loader, which cannot take the program's events where it wraps handles. */
static bool handles_differ(const struct list *list) {
    return list && list->alias;
}

static ze_result_t wrap_zeCommandListAppendGraphExp(ze_command_list_handle_t handle,
                                                    ze_executable_graph_handle_t executable, void *next,
                                                    ze_event_handle_t signal, uint32_t wait_count,
                                                    ze_event_handle_t *waits) {
    struct list *list = list_find_by_driver_handle(handle);
    struct append_call call = {&signal, handles_differ(list) ? 0 : wait_count, waits};
    struct submission *submission;
    OURS(submission = graph_appending(list, executable, &call));
    ze_result_t result =
        REAL(zeCommandListAppendGraphExp)(handle, executable, next, signal, wait_count, waits);
    OURS(submission_end(submission, result));
    return result;
}

static ze_result_t wrap_zeGraphDestroyExp(ze_graph_handle_t graph) {
    OURS(graph_destroying(graph));
    return REAL(zeGraphDestroyExp)(graph);
}

static ze_result_t wrap_zeExecutableGraphDestroyExp(ze_executable_graph_handle_t executable) {
    OURS(graph_destroying(executable));
    return REAL(zeExecutableGraphDestroyExp)(executable);
}

/* `source` is NULL for a fill. */
static struct append *begin_transfer(ze_command_list_handle_t handle, const struct append_call *call,
                                     void *target, const void *source, size_t bytes) {
    struct list *list = list_find_by_driver_handle(handle);
    if (!append_wanted(list)) {
        append_unwanted(list, call);
        return NULL;
    }
    if (handles_differ(list) && *call->signal) {
        trace_count_loss("commands", "an extension function got an event that the loader does not know", 1);
        return NULL;
    }
    struct append *append =
        source ? transfer_copy(list, call, target, source, bytes) : transfer_fill(list, call, target, bytes);
    if (handles_differ(list) && *call->signal)
        *call->signal = ze_translate(ZE_HANDLE_EVENT, *call->signal);
    return append;
}

static ze_result_t end_append(struct append *append, ze_result_t result) {
    if (append)
        OURS(append_end(append, result));
    return result;
}

static ze_result_t wrap_zexCommandListAppendMemoryCopyWithParameters(
    ze_command_list_handle_t list, void *target, const void *source, size_t bytes, const void *next,
    uint32_t wait_count, ze_event_handle_t *waits, ze_event_handle_t signal) {
    struct append_call call = {&signal, wait_count, waits};
    struct append *append;
    OURS(append = begin_transfer(list, &call, target, source, bytes));
    return end_append(append, REAL(zexCommandListAppendMemoryCopyWithParameters)(
                                  list, target, source, bytes, next, wait_count, waits, signal));
}

static ze_result_t wrap_zexCommandListAppendMemoryFillWithParameters(
    ze_command_list_handle_t list, void *target, const void *pattern, size_t pattern_bytes, size_t bytes,
    const void *next, ze_event_handle_t signal, uint32_t wait_count, ze_event_handle_t *waits) {
    struct append_call call = {&signal, wait_count, waits};
    struct append *append;
    OURS(append = begin_transfer(list, &call, target, NULL, bytes));
    return end_append(append, REAL(zexCommandListAppendMemoryFillWithParameters)(list, target, pattern,
                                                                                 pattern_bytes, bytes, next,
                                                                                 signal, wait_count, waits));
}

/* A wait for memory holds its list back just as a wait for an event does. */
static ze_result_t wrap_zexCommandListAppendWaitOnMemory(ze_command_list_handle_t list, void *description,
                                                         void *address, uint32_t value,
                                                         ze_event_handle_t signal) {
    OURS(append_pass(list_find_by_driver_handle(list), signal, 1));
    return REAL(zexCommandListAppendWaitOnMemory)(list, description, address, value, signal);
}

static ze_result_t wrap_zexCommandListAppendWaitOnMemory64(ze_command_list_handle_t list, void *description,
                                                           void *address, uint64_t value,
                                                           ze_event_handle_t signal) {
    OURS(append_pass(list_find_by_driver_handle(list), signal, 1));
    return REAL(zexCommandListAppendWaitOnMemory64)(list, description, address, value, signal);
}

static ze_result_t wrap_zeCommandListAppendHostFunction(ze_command_list_handle_t list,
                                                        void (*function)(void *), void *user,
                                                        const void *next, ze_event_handle_t signal,
                                                        uint32_t wait_count, ze_event_handle_t *waits) {
    OURS(append_ordering(list_find_by_driver_handle(list), signal, wait_count));
    return REAL(zeCommandListAppendHostFunction)(list, function, user, next, signal, wait_count, waits);
}

static struct append *begin_variable_launch(ze_command_list_handle_t handle, const struct append_call *call,
                                            ze_kernel_handle_t kernel) {
    struct list *list = list_find_by_driver_handle(handle);
    if (handles_differ(list)) {
        trace_count_loss("commands", "an extension function got a kernel that the loader does not know", 1);
        return NULL;
    }
    if (append_wanted(list))
        return append_kernel(list, call, kernel, NULL);
    append_unwanted(list, call);
    return NULL;
}

/* Its group counts are in a variable, so they stay unknown, as those of an indirect launch do. */
static ze_result_t wrap_zexCommandListAppendVariableLaunchKernel(ze_command_list_handle_t list,
                                                                 ze_kernel_handle_t kernel,
                                                                 void *group_counts, ze_event_handle_t signal,
                                                                 uint32_t wait_count,
                                                                 ze_event_handle_t *waits) {
    struct append_call call = {&signal, wait_count, waits};
    struct append *append;
    OURS(append = begin_variable_launch(list, &call, kernel));
    return end_append(append, REAL(zexCommandListAppendVariableLaunchKernel)(list, kernel, group_counts,
                                                                             signal, wait_count, waits));
}

/* A list that is loaded from a binary would write to the timers of the one that was saved, and fault. Only a
 * list with variables is of any use as a binary, since nothing else in it can be bound to other memory. */
static ze_result_t wrap_zexCommandListGetVariable(ze_command_list_handle_t handle, const void *description,
                                                  void **variable) {
    struct list *list = list_find_by_driver_handle(handle);
    if (list && real_zexCommandListGetNativeBinary)
        list->may_be_saved = true;
    return REAL(zexCommandListGetVariable)(handle, description, variable);
}

static ze_result_t wrap_zexKernelSetVariableGroupSize(ze_kernel_handle_t kernel, void *variable) {
    ze_result_t result = REAL(zexKernelSetVariableGroupSize)(kernel, variable);
    if (result == ZE_RESULT_SUCCESS)
        OURS(instance_forget_group_size(kernel));
    return result;
}

static struct recorded_list *recorded_list_behind(ze_command_list_handle_t handle) {
    const struct list *list = list_find_by_driver_handle(handle);
    return list ? list->recorded_list : NULL;
}

static ze_result_t give_up_after(ze_result_t result, ze_command_list_handle_t list, const char *why) {
    struct recorded_list *recorded_list = result == ZE_RESULT_SUCCESS ? recorded_list_behind(list) : NULL;
    if (recorded_list)
        recorded_list_give_up(recorded_list, why);
    return result;
}

static ze_result_t wrap_zexCommandListAppendJump(ze_command_list_handle_t list, void *label,
                                                 void *condition) {
    return give_up_after(REAL(zexCommandListAppendJump)(list, label, condition), list,
                         "they have jumps, so only the device knows how often each command ran");
}

static ze_result_t wrap_zexCommandListLoadNativeBinary(ze_command_list_handle_t list, const void *binary,
                                                       size_t size_bytes) {
    return give_up_after(REAL(zexCommandListLoadNativeBinary)(list, binary, size_bytes), list,
                         "they were loaded from a binary, which does not tell their commands");
}

static ze_result_t wrap_zexCommandListGetNativeBinary(ze_command_list_handle_t list, void *binary,
                                                      size_t *size_bytes, const void *module,
                                                      size_t module_bytes) {
    struct recorded_list *recorded_list = recorded_list_behind(list);
    if (recorded_list && recorded_list_has_timers(recorded_list))
        OURS(trace_warn(
            "the program saves a command list that has zeprof's events in it, so that binary cannot be run.\n"
            "  give the list a variable before its first command, or save it in a run without zeprof"));
    return REAL(zexCommandListGetNativeBinary)(list, binary, size_bytes, module, module_bytes);
}

static ze_result_t wrap_zeCommandListVisitExt(void *handle, const struct visit_description *description) {
    const struct list *list = list_find_by_driver_handle(handle);
    if (list && !list->is_visitable)
        return REAL(zeCommandListVisitExt)(handle, description);
    return visit_for_program(real_zeCommandListVisitExt, handle, list,
                             list && !handles_differ(list) ? list->recorded_list : NULL, description);
}

static ze_result_t wrap_zeGraphVisitExt(void *graph, const struct visit_description *description) {
    return visit_for_program(real_zeGraphVisitExt, graph, NULL, graph_visitable_recorded_list(graph),
                             description);
}

/* Intel's description begins like the standard one that succeeded it, with the same flags. */
static ze_result_t wrap_zexCounterBasedEventCreate2(ze_context_handle_t context, ze_device_handle_t device,
                                                    const ze_event_counter_based_desc_t *description,
                                                    ze_event_handle_t *event) {
    ze_result_t result = REAL(zexCounterBasedEventCreate2)(context, device, description, event);
    if (result == ZE_RESULT_SUCCESS)
        OURS(counter_event_created(context, device, description, event));
    return result;
}

#define ROW(name) {#name, &real_##name, wrap_##name},
static const struct {
    const char *name;
    void *_Atomic *real;
    void *wrapper;
} wrapped[] = {WRAPPED(ROW)};

void *extension_wrapper(const char *name) {
    for (size_t i = 0; i < sizeof wrapped / sizeof *wrapped; i++)
        if (*wrapped[i].real && strcmp(wrapped[i].name, name) == 0)
            return wrapped[i].wrapper;
    return NULL;
}

ZE_CALLBACK(after_lookup, ze_driver_get_extension_function_address_params_t) {
    ZE_CALLBACK_GUARD();
    if (result != ZE_RESULT_SUCCESS)
        return;
    /* It refuses a pool event that has timestamps (Event::counterBasedGetDeviceAddress). */
    if (strcmp(*params->pname, "zexEventGetDeviceAddress") == 0)
        pools_stop_upgrading();
    void **function = *params->pppFunctionAddress;
    for (size_t i = 0; *function && i < sizeof wrapped / sizeof *wrapped; i++) {
        if (strcmp(wrapped[i].name, *params->pname) != 0)
            continue;
        void *known = NULL;
        if (atomic_compare_exchange_strong(wrapped[i].real, &known, *function) || known == *function)
            *function = wrapped[i].wrapper;
        else
            trace_note("%s of a second driver is not followed, so its commands are missing", wrapped[i].name);
    }
}

void extensions_register(const struct ze_tracer *tracer) {
    ZE_TRACER_REGISTER(tracer, DriverGetExtensionFunctionAddress, NULL, after_lookup);
}
