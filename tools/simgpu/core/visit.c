/* Intel's extension that hands back the commands of a regular list or a graph. Only the functions that
 * call_visitor() knows can have a visitor; the commands of all others take the default course. */
#include "tools/simgpu/code/kernel.h"
#include "tools/simgpu/core/extensions.h"
#include "tools/simgpu/core/list.h"

enum {
    TYPE_VISITOR = 0x30031,
    APPEND_AGAIN = 1,
};

struct zex_visitor {
    uint32_t stype;
    const struct zex_visitor *next;
    const char *function;
    void *callback;
};

typedef void zex_visit_notice(const char *function, void *user, uint32_t *wait_count,
                              ze_event_handle_t **waits, ze_event_handle_t *signal);

struct zex_visit {
    uint32_t stype;
    const struct zex_visitor *visitors;
    void *user;
    ze_command_list_handle_t target;
    zex_visit_notice *before;
    uint32_t otherwise;
    zex_visit_notice *after;
};

enum visited_kind {
    VISITED_LAUNCH,
    VISITED_COPY,
    VISITED_FILL,
    VISITED_BARRIER,
    VISITED_RANGES_BARRIER,
    VISITED_SIGNAL,
    VISITED_WAIT,
    VISITED_RESET,
    VISITED_QUERY,
    VISITED_KINDS,
};

static const char *const visited_functions[VISITED_KINDS] = {
    "zeCommandListAppendLaunchKernel",
    "zeCommandListAppendMemoryCopy",
    "zeCommandListAppendMemoryFill",
    "zeCommandListAppendBarrier",
    "zeCommandListAppendMemoryRangesBarrier",
    "zeCommandListAppendSignalEvent",
    "zeCommandListAppendWaitOnEvents",
    "zeCommandListAppendEventReset",
    "zeCommandListAppendQueryKernelTimestamps",
};

/* VISITED_KINDS for any other function. */
static enum visited_kind kind_of(const char *function) {
    enum visited_kind kind = 0;
    while (kind < VISITED_KINDS && g_strcmp0(visited_functions[kind], function) != 0)
        kind++;
    return kind;
}

/* As Intel's driver does, a visitor gets a handle that the program never created, with the sizes and the
 * arguments of the launch. It lasts as long as the process. */
static ze_kernel_handle_t clone_kernel(const struct command *command) {
    const struct kernel *original = command->objects[0];
    struct kernel *clone = NULL;
    zeKernelCreate((void *)original->module, &(ze_kernel_desc_t){.pKernelName = original->function->name},
                   (ze_kernel_handle_t *)&clone);
    if (!clone)
        return NULL;
    memcpy(clone->group_size, command->launch.group_size, sizeof clone->group_size);
    memcpy(clone->offset, command->launch.offset, sizeof clone->offset);
    if (command->data_bytes > 0)
        g_byte_array_append(clone->arguments->pdata[0], command->data, command->data_bytes);
    return (void *)clone;
}

#define CALL_VISITOR(types, ...) ((ze_result_t(*) types)callback)(command->list, __VA_ARGS__, user)
#define EVENT_TYPES void *, uint32_t, void *, void *
#define EVENT_VALUES command->signal, command->wait_count, command->waits

static ze_result_t call_visitor(enum visited_kind kind, void *callback, const struct command *command,
                                void *user) {
    const struct transfer *transfer = &command->transfer;
    switch (kind) {
    case VISITED_LAUNCH:
        return CALL_VISITOR((void *, void *, const void *, EVENT_TYPES), clone_kernel(command),
                            command->launch.groups, EVENT_VALUES);
    case VISITED_COPY:
        return CALL_VISITOR((void *, void *, void *, size_t, EVENT_TYPES), transfer->to.base,
                            transfer->from.base, transfer->row_bytes, EVENT_VALUES);
    case VISITED_FILL:
        return CALL_VISITOR((void *, void *, const void *, size_t, size_t, EVENT_TYPES), transfer->to.base,
                            command->data, command->data_bytes, transfer->row_bytes, EVENT_VALUES);
    case VISITED_BARRIER:
        return CALL_VISITOR((void *, EVENT_TYPES), EVENT_VALUES);
    case VISITED_RANGES_BARRIER:
        return CALL_VISITOR((void *, uint32_t, void *, void *, EVENT_TYPES), 0, &(size_t){0}, &(void *){0},
                            EVENT_VALUES);
    case VISITED_SIGNAL:
        return CALL_VISITOR((void *, void *, void *), command->signal);
    case VISITED_WAIT:
        return CALL_VISITOR((void *, uint32_t, void *, void *), command->wait_count, command->waits);
    case VISITED_RESET:
        return CALL_VISITOR((void *, void *, void *), command->objects[0]);
    default:
        return CALL_VISITOR((void *, uint32_t, void *, void *, const void *, EVENT_TYPES),
                            command->object_count, command->objects, command->target, command->data,
                            EVENT_VALUES);
    }
}

static ze_result_t append_again(const struct command *command, ze_command_list_handle_t handle,
                                struct events events) {
    LOCK();
    FIND(list, handle);
    struct command copy = *command;
    copy.signal = NULL;
    copy.mutable_id = 0;
    TRY(list_append(list, &copy, events));
    return ZE_RESULT_SUCCESS;
}

static ze_result_t take_default_course(const struct command *command, const struct zex_visit *visit) {
    struct events events = {(void *)command->signal, command->wait_count, (void *)command->waits};
    if (visit->before)
        visit->before(command->appended_by, visit->user, &events.wait_count, &events.waits, &events.signal);
    if (visit->otherwise == APPEND_AGAIN)
        TRY(append_again(command, visit->target ?: (void *)command->list, events));
    if (visit->after)
        visit->after(command->appended_by, visit->user, &events.wait_count, &events.waits, &events.signal);
    return ZE_RESULT_SUCCESS;
}

ze_result_t commands_visit(const GPtrArray *commands, const struct zex_visit *visit) {
    void *callbacks[VISITED_KINDS + 1] = {0};
    if (!visit)
        return ZE_RESULT_ERROR_INVALID_NULL_POINTER;
    for (const struct zex_visitor *visitor = visit->visitors; visitor; visitor = visitor->next) {
        if (visitor->stype != TYPE_VISITOR)
            return ZE_RESULT_ERROR_INVALID_ENUMERATION;
        if (kind_of(visitor->function) == VISITED_KINDS)
            return ZE_RESULT_ERROR_INVALID_ARGUMENT;
        callbacks[kind_of(visitor->function)] = visitor->callback;
    }
    for (size_t i = 0; i < commands->len; i++) {
        const struct command *command = commands->pdata[i];
        enum visited_kind kind = kind_of(command->appended_by);
        TRY(callbacks[kind] ? call_visitor(kind, callbacks[kind], command, visit->user)
                            : take_default_course(command, visit));
    }
    return ZE_RESULT_SUCCESS;
}

static ze_result_t find_commands(ze_command_list_handle_t handle, const GPtrArray **commands) {
    ENTER();
    FIND(list, handle);
    *commands = list->commands;
    return list->flags & LIST_FLAG_VISITING ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
}

ze_result_t zeCommandListVisitExt(ze_command_list_handle_t list, const struct zex_visit *visit) {
    const GPtrArray *commands;
    TRY(find_commands(list, &commands));
    return commands_visit(commands, visit);
}
