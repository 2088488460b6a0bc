/* Intel's extensions that hand a list's commands back to the program, or change them in place. */
#include "tests/programs/cases/case.h"

#include <string.h>

enum {
    LIST_CAN_BE_VISITED = 1 << 6,
    TYPE_VISITOR = 0x30031,
    TYPE_VISIT = 0x30032,
};

struct launch_visitor {
    uint32_t type;
    const void *next;
    const char *function;
    void *callback;
};

struct visit_request {
    uint32_t type;
    const void *next;
    void *user, *target, *before;
    uint32_t appends_again;
    void *after;
};

/* What a visit has shown to the program. */
struct seen_commands {
    ze_command_list_handle_t target;
    size_t count, after_count;
    const char *functions[16];
    ze_event_handle_t signals[16];
};

static ze_result_t visit(const struct gpu *gpu, const char *name, void *visited,
                         struct visit_request request) {
    ze_result_t (*function)(void *, const struct visit_request *) = gpu_extension(gpu, name);
    request.type = TYPE_VISIT;
    return function(visited, &request);
}

static void see(const char *function, struct seen_commands *seen, uint32_t *wait_count,
                ze_event_handle_t **waits, ze_event_handle_t *signal) {
    REQUIRE(seen->count < COUNT(seen->functions));
    seen->functions[seen->count] = function + strlen("zeCommandListAppend");
    seen->signals[seen->count++] = *signal;
}

static void see_end(const char *function, struct seen_commands *seen) {
    seen->after_count++;
}

static void require_seen(const struct seen_commands *seen, size_t index, const char *function,
                         ze_event_handle_t signal) {
    REQUIRE(index < seen->count && strcmp(seen->functions[index], function) == 0 &&
            seen->signals[index] == signal);
}

static ze_command_list_handle_t visitable_list(const struct gpu *gpu, ze_command_list_flags_t flags) {
    const ze_command_list_desc_t description = {ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC,
                                                .commandQueueGroupOrdinal = gpu->compute_ordinal,
                                                .flags = flags | LIST_CAN_BE_VISITED};
    ze_command_list_handle_t list;
    ZE(zeCommandListCreate(gpu->context, gpu->device, &description, &list));
    return list;
}

static void append_commands(const struct gpu *gpu, ze_command_list_handle_t list, ze_event_handle_t event) {
    launch(list, gpu->alpha, event);
    ZE(zeCommandListAppendMemoryFill(list, gpu_device_memory(gpu, 4096), "x", 1, 4096, NULL, 0, NULL));
    ZE(zeCommandListAppendBarrier(list, NULL, 0, NULL));
    ZE(zeCommandListAppendEventReset(list, event));
    launch(list, gpu->beta, NULL);
}

static void require_commands(const struct seen_commands *seen, ze_event_handle_t event) {
    REQUIRE(seen->count == 5 && seen->after_count == 5);
    require_seen(seen, 0, "LaunchKernel", event);
    require_seen(seen, 1, "MemoryFill", NULL);
    require_seen(seen, 2, "Barrier", NULL);
    REQUIRE(strcmp(seen->functions[3], "EventReset") == 0);
    require_seen(seen, 4, "LaunchKernel", NULL);
}

static ze_result_t launch_again(ze_command_list_handle_t visited, ze_kernel_handle_t kernel,
                                const ze_group_count_t *groups, ze_event_handle_t signal, uint32_t wait_count,
                                ze_event_handle_t *waits, struct seen_commands *seen) {
    see("zeCommandListAppendLaunchKernel", seen, &wait_count, &waits, &signal);
    return zeCommandListAppendLaunchKernel(seen->target, kernel, groups, NULL, 0, NULL);
}

CASE(kernels_that_a_visitor_gets_are_timed_under_their_names, .alpha = 2, .beta = 2, .alone = true) {
    for (ze_command_list_flags_t order = 0; order <= ZE_COMMAND_LIST_FLAG_IN_ORDER;
         order += ZE_COMMAND_LIST_FLAG_IN_ORDER) {
        ze_command_list_handle_t list = visitable_list(gpu, order);
        ze_event_handle_t event = gpu_event(gpu, 0);
        append_commands(gpu, list, event);
        ZE(zeCommandListClose(list));
        struct seen_commands seen = {gpu_immediate(gpu, LIST_IN_ORDER)};
        const struct launch_visitor visitor = {TYPE_VISITOR, NULL, "zeCommandListAppendLaunchKernel",
                                               launch_again};
        ZE(visit(gpu, "zeCommandListVisitExt", list,
                 (struct visit_request){.next = &visitor, .user = &seen}));
        REQUIRE(seen.count == 2);
        require_seen(&seen, 0, "LaunchKernel", event);
        require_seen(&seen, 1, "LaunchKernel", NULL);
        wait_list(gpu, seen.target);
    }
}

CASE(commands_that_a_visit_copies_are_timed_beside_the_originals, .alpha = 6, .beta = 6, .transfers = 6,
     .alone = true) {
    for (unsigned order = 0; order <= LIST_IN_ORDER; order += LIST_IN_ORDER) {
        ze_command_list_handle_t list = visitable_list(gpu, order ? ZE_COMMAND_LIST_FLAG_IN_ORDER : 0);
        ze_event_handle_t event = gpu_event(gpu, 0);
        append_commands(gpu, list, event);
        ZE(zeCommandListClose(list));
        struct seen_commands seen = {gpu_list(gpu, order)};
        ZE(visit(gpu, "zeCommandListVisitExt", list,
                 (struct visit_request){.user = &seen, .target = seen.target, see, true, see_end}));
        require_commands(&seen, event);
        ZE(zeCommandListClose(seen.target));
        run_list(gpu, seen.target);
        run_list(gpu, list);
        ZE(zeCommandListDestroy(list));
        run_list(gpu, seen.target);
    }
}

CASE(commands_that_a_visit_of_a_graph_submits_are_timed, .alpha = 2, .beta = 2, .transfers = 2,
     .loader_minor = 32) {
    for (unsigned order = 0; order <= LIST_IN_ORDER; order += LIST_IN_ORDER) {
        ze_command_list_handle_t list = gpu_immediate(gpu, order);
        ze_event_handle_t event = gpu_event(gpu, 0);
        ze_graph_handle_t graph;
        ZE(NEWER(zeCommandListBeginGraphCaptureExt)(list, NULL));
        append_commands(gpu, list, event);
        ZE(NEWER(zeCommandListEndGraphCaptureExt)(list, NULL, &graph));
        struct seen_commands seen = {0};
        ZE(visit(gpu, "zeGraphVisitExt", graph,
                 (struct visit_request){.user = &seen, .target = NULL, see, true, see_end}));
        require_commands(&seen, event);
        wait_list(gpu, list);
    }
}

CASE(bad_visits_are_refused_as_they_would_be, .alpha = 1, .alone = true) {
    const struct launch_visitor unknown = {TYPE_VISITOR, NULL, "zeCommandListAppendNothing", launch_again},
                                untyped = {0};
    ze_command_list_handle_t list = visitable_list(gpu, 0), plain = list_of(gpu, gpu->alpha, NULL);
    REQUIRE(ZE_TRY(visit(gpu, "zeCommandListVisitExt", plain, (struct visit_request){0})));
    REQUIRE(ZE_TRY(visit(gpu, "zeCommandListVisitExt", list, (struct visit_request){.next = &unknown})));
    REQUIRE(ZE_TRY(visit(gpu, "zeCommandListVisitExt", list, (struct visit_request){.next = &untyped})));
    run_list(gpu, plain);
}

CASE(kernel_with_variable_group_counts_is_timed, .alpha = 2, .beta = 2, .loader_minor = 16) {
    ze_result_t (*get_variable)(void *, const void *, void **) =
        gpu_extension(gpu, "zexCommandListGetVariable");
    ze_result_t (*set_value)(void *, uint32_t, size_t, const void *) =
        gpu_extension(gpu, "zexVariableSetValue");
    __typeof__(&zeCommandListAppendLaunchKernel) append =
        gpu_extension(gpu, "zexCommandListAppendVariableLaunchKernel");
    const struct {
        uint32_t type;
        const void *next;
        const char *name;
    } description = {0x30004, NULL, "groups"};
    ze_command_list_handle_t list = gpu_list(gpu, LIST_MUTABLE);
    ze_event_handle_t event = gpu_event(gpu, 0);
    void *groups;
    ZE(get_variable(list, &description, &groups));
    ZE(append(list, gpu->alpha, groups, event, 0, NULL));
    ZE(append(list, gpu->beta, groups, NULL, 1, &event));
    for (uint32_t count = 1; count <= 2; count++) {
        ZE(set_value(groups, 0, sizeof(ze_group_count_t), &(ze_group_count_t){count, 1, 1}));
        ZE(zeCommandListClose(list));
        run_list(gpu, list);
        ZE(zeEventHostReset(event));
    }
}

/* The list runs twice with each event, and nothing resets them. */
static void exchange_signal_event(const struct gpu *gpu, unsigned list_flags, unsigned event_flags) {
    const ze_mutable_command_id_exp_desc_t description = {ZE_STRUCTURE_TYPE_MUTABLE_COMMAND_ID_EXP_DESC,
                                                          .flags = ZE_MUTABLE_COMMAND_EXP_FLAG_SIGNAL_EVENT};
    ze_command_list_handle_t list = gpu_list(gpu, LIST_MUTABLE | list_flags);
    ze_event_handle_t events[] = {gpu_event(gpu, event_flags), gpu_event(gpu, event_flags)};
    uint64_t id;
    launch(list, gpu->beta, NULL);
    ZE(NEWER(zeCommandListGetNextCommandIdExp)(list, &description, &id));
    launch(list, gpu->alpha, events[0]);
    for (size_t i = 0; i < COUNT(events); i++) {
        ZE(NEWER(zeCommandListUpdateMutableCommandSignalEventExp)(list, id, events[i]));
        ZE(zeCommandListClose(list));
        run_list(gpu, list);
        run_list(gpu, list);
        if (!(event_flags & EVENT_DEVICE_ONLY))
            wait_event(events[i]);
        ZE(zeEventDestroy(events[i]));
    }
}

CASE(mutable_signal_event_is_timed_whatever_its_kind, .alpha = 24, .beta = 24, .loader_minor = 16) {
    exchange_signal_event(gpu, 0, 0);
    exchange_signal_event(gpu, 0, EVENT_DEVICE_ONLY);
    exchange_signal_event(gpu, LIST_IN_ORDER, EVENT_TIMESTAMP);
    exchange_signal_event(gpu, LIST_IN_ORDER, EVENT_IPC);
    exchange_signal_event(gpu, LIST_IN_ORDER, EVENT_COUNTER_REGULAR);
    exchange_signal_event(gpu, LIST_IN_ORDER, EVENT_COUNTER_REGULAR | EVENT_TIMESTAMP);
}
