/* Regular lists, however they are executed, and the life of lists, queues and modules. */
#include "tests/programs/cases/case.h"

static void append_list(ze_command_list_handle_t immediate, ze_command_list_handle_t list,
                        ze_event_handle_t signal) {
    ZE(NEWER(zeCommandListImmediateAppendCommandListsExp)(immediate, 1, &list, signal, 0, NULL));
}

CASE(in_order_list_with_a_global_timestamp_runs_twice, .alpha = 2) {
    ze_command_list_handle_t list = gpu_list(gpu, LIST_IN_ORDER);
    uint64_t *ticks = gpu_host_memory(gpu, sizeof *ticks);
    ZE(zeCommandListAppendWriteGlobalTimestamp(list, ticks, NULL, 0, NULL));
    launch(list, gpu->alpha, NULL);
    ZE(zeCommandListClose(list));
    for (int i = 0; i < 2; i++) {
        *ticks = 0;
        run_list(gpu, list);
        REQUIRE(*ticks != 0);
    }
}

CASE(list_is_timed_at_each_of_many_executions, .alpha = 200, .beta = 100) {
    ze_command_queue_handle_t queue = gpu_queue(gpu, 0);
    ze_command_list_handle_t list = gpu_list(gpu, 0);
    launch(list, gpu->alpha, NULL);
    launch(list, gpu->beta, NULL);
    launch(list, gpu->alpha, NULL);
    ZE(zeCommandListClose(list));
    for (int i = 0; i < 100; i++) {
        execute(queue, list, NULL);
        wait_queue(queue);
    }
}

CASE(list_executed_back_to_back_is_timed_each_time, .alpha = 20) {
    ze_command_queue_handle_t queue = gpu_queue(gpu, 0);
    ze_command_list_handle_t list = list_of(gpu, gpu->alpha, NULL);
    for (int i = 0; i < 20; i++)
        execute(queue, list, NULL);
    wait_queue(queue);
}

CASE(list_executed_again_behind_a_gate_does_not_deadlock, .alpha = 5) {
    ze_command_queue_handle_t queue = gpu_queue(gpu, 0);
    ze_command_list_handle_t list = list_of(gpu, gpu->alpha, NULL);
    ze_event_handle_t gate = gate_close_queue(gpu, queue);
    for (int i = 0; i < 5; i++)
        execute(queue, list, NULL);
    gate_open(gate);
    wait_queue(queue);
}

CASE(list_is_timed_on_each_of_several_queues, .alpha = 6) {
    ze_command_queue_handle_t queues[] = {gpu_queue(gpu, 0), gpu_queue(gpu, 0),
                                          gpu_queue(gpu, LIST_SYNCHRONOUS)};
    ze_command_list_handle_t list = list_of(gpu, gpu->alpha, NULL);
    for (size_t i = 0; i < 6; i++) {
        execute(queues[i % COUNT(queues)], list, NULL);
        wait_queue(queues[i % COUNT(queues)]);
    }
}

CASE(lists_executed_in_one_call_are_all_timed, .alpha = 3, .beta = 3, .gamma = 3) {
    ze_command_queue_handle_t queue = gpu_queue(gpu, 0);
    ze_command_list_handle_t lists[] = {list_of(gpu, gpu->alpha, NULL), list_of(gpu, gpu->beta, NULL),
                                        list_of(gpu, gpu->gamma, NULL)};
    for (int i = 0; i < 3; i++) {
        ZE(zeCommandQueueExecuteCommandLists(queue, COUNT(lists), lists, NULL));
        wait_queue(queue);
    }
}

CASE(reset_list_forgets_its_commands, .alpha = 3, .beta = 1) {
    ze_command_list_handle_t list = list_of(gpu, gpu->alpha, NULL);
    for (int i = 0; i < 3; i++)
        run_list(gpu, list);
    ZE(zeCommandListReset(list));
    launch(list, gpu->beta, NULL);
    ZE(zeCommandListClose(list));
    run_list(gpu, list);
}

CASE(commands_that_never_execute_are_not_counted, .gamma = 1) {
    ze_command_list_handle_t list = list_of(gpu, gpu->alpha, NULL);
    ZE(zeCommandListDestroy(list_of(gpu, gpu->beta, NULL)));
    list_of(gpu, gpu->delta, NULL);
    ZE(zeCommandListReset(list));
    launch(list, gpu->gamma, NULL);
    ZE(zeCommandListClose(list));
    run_list(gpu, list);
}

CASE(list_with_the_programs_event_is_timed_at_each_execution, .alpha = 4) {
    ze_command_queue_handle_t queue = gpu_queue(gpu, 0);
    ze_event_handle_t event = gpu_event(gpu, EVENT_TIMESTAMP);
    ze_command_list_handle_t list = list_of(gpu, gpu->alpha, event);
    for (int i = 0; i < 4; i++) {
        execute(queue, list, NULL);
        wait_event(event);
        print_own_time(gpu, "alpha", event);
        wait_queue(queue);
        ZE(zeEventHostReset(event));
    }
}

CASE(in_order_list_with_a_counter_event_is_timed_at_each_execution, .alpha = 3, .beta = 3) {
    ze_command_queue_handle_t queue = gpu_queue(gpu, 0);
    ze_command_list_handle_t list = gpu_list(gpu, LIST_IN_ORDER);
    ze_event_handle_t event = gpu_event(gpu, EVENT_COUNTER_REGULAR);
    launch(list, gpu->alpha, event);
    launch(list, gpu->beta, event);
    ZE(zeCommandListClose(list));
    for (int i = 0; i < 3; i++) {
        execute(queue, list, NULL);
        wait_event(event);
        wait_queue(queue);
    }
}

CASE(list_appended_twice_to_an_immediate_list_is_timed_twice, .alpha = 2, .beta = 1, .loader_minor = 16) {
    ze_command_list_handle_t immediate = gpu_immediate(gpu, LIST_IN_ORDER),
                             list = list_of(gpu, gpu->alpha, NULL);
    ze_event_handle_t done = gpu_event(gpu, 0);
    launch(immediate, gpu->beta, NULL);
    append_list(immediate, list, NULL);
    append_list(immediate, list, done);
    wait_event(done);
}

CASE(list_appended_twice_behind_a_gate_does_not_deadlock, .alpha = 2, .loader_minor = 16) {
    ze_command_list_handle_t immediate = gpu_immediate(gpu, LIST_IN_ORDER),
                             list = list_of(gpu, gpu->alpha, NULL);
    ze_event_handle_t gate = gate_close(gpu, immediate);
    append_list(immediate, list, NULL);
    append_list(immediate, list, NULL);
    gate_open(gate);
    wait_list(gpu, immediate);
}

CASE(list_appended_with_parameters_is_timed, .alpha = 1, .loader_minor = 29) {
    ze_command_list_handle_t immediate = gpu_immediate(gpu, 0), list = list_of(gpu, gpu->alpha, NULL);
    ZE(NEWER(zeCommandListImmediateAppendCommandListsWithParameters)(immediate, 1, &list, NULL, NULL, 0,
                                                                     NULL));
    wait_list(gpu, immediate);
}

CASE(list_built_while_paused_is_timed_once_resumed, .alpha = 2) {
    zeprof_pause();
    ze_command_list_handle_t list = list_of(gpu, gpu->alpha, NULL);
    zeprof_resume();
    run_list(gpu, list);
    run_list(gpu, list);
}

CASE(synchronous_immediate_list_is_timed, .alpha = 3) {
    ze_command_list_handle_t list = gpu_immediate(gpu, LIST_SYNCHRONOUS);
    for (int i = 0; i < 3; i++)
        launch(list, gpu->alpha, NULL);
    ZE(zeCommandListDestroy(list));
}

CASE(list_destroyed_after_its_last_event_loses_nothing, .alpha = 20, .beta = 20) {
    for (int i = 0; i < 20; i++) {
        ze_command_list_handle_t list = gpu_immediate(gpu, LIST_IN_ORDER);
        ze_event_handle_t done = gpu_event(gpu, 0);
        launch(list, gpu->alpha, NULL);
        launch(list, gpu->beta, done);
        wait_event(done);
        ZE(zeCommandListDestroy(list));
    }
}

CASE(reused_kernel_handles_keep_their_own_names, .alpha = 10, .beta = 10) {
    ze_command_list_handle_t list = gpu_immediate(gpu, LIST_IN_ORDER);
    for (int i = 0; i < 20; i++) {
        ze_kernel_handle_t kernel = gpu_kernel(gpu, i % 2 ? "alpha" : "beta");
        launch(list, kernel, NULL);
        wait_list(gpu, list);
        ZE(zeKernelDestroy(kernel));
    }
}

static uint64_t next_command(ze_command_list_handle_t list, ze_mutable_command_exp_flags_t flags) {
    uint64_t id;
    ze_mutable_command_id_exp_desc_t description = {ZE_STRUCTURE_TYPE_MUTABLE_COMMAND_ID_EXP_DESC,
                                                    .flags = flags};
    ZE(NEWER(zeCommandListGetNextCommandIdExp)(list, &description, &id));
    return id;
}

CASE(list_is_timed_after_its_group_count_is_mutated, .alpha = 2, .beta = 2, .loader_minor = 16) {
    ze_command_list_handle_t list = gpu_list(gpu, LIST_MUTABLE);
    launch(list, gpu->beta, NULL);
    ze_mutable_group_count_exp_desc_t change = {
        .stype = ZE_STRUCTURE_TYPE_MUTABLE_GROUP_COUNT_EXP_DESC,
        .commandId = next_command(list, ZE_MUTABLE_COMMAND_EXP_FLAG_GROUP_COUNT),
        .pGroupCount = &(ze_group_count_t){9, 1, 1}};
    launch(list, gpu->alpha, NULL);
    ZE(zeCommandListClose(list));
    run_list(gpu, list);

    ze_mutable_commands_exp_desc_t changes = {ZE_STRUCTURE_TYPE_MUTABLE_COMMANDS_EXP_DESC, &change};
    ZE(NEWER(zeCommandListUpdateMutableCommandsExp)(list, &changes));
    ZE(zeCommandListClose(list));
    run_list(gpu, list);
}

CASE(list_is_timed_after_its_signal_event_is_mutated, .alpha = 2, .loader_minor = 16) {
    ze_command_list_handle_t list = gpu_list(gpu, LIST_MUTABLE);
    ze_event_handle_t first = gpu_event(gpu, 0), second = gpu_event(gpu, 0);
    uint64_t id = next_command(list, ZE_MUTABLE_COMMAND_EXP_FLAG_SIGNAL_EVENT);
    launch(list, gpu->alpha, first);
    ZE(zeCommandListClose(list));
    run_list(gpu, list);
    ZE(zeEventQueryStatus(first));
    ZE(zeEventHostReset(first));

    ZE(NEWER(zeCommandListUpdateMutableCommandSignalEventExp)(list, id, second));
    ZE(zeCommandListClose(list));
    run_list(gpu, list);
    ZE(zeEventQueryStatus(second));
    REQUIRE(zeEventQueryStatus(first) == ZE_RESULT_NOT_READY);
}

CASE(command_id_of_a_barrier_does_not_pass_to_the_next_launch, .alpha = 2, .loader_minor = 16) {
    ze_command_list_handle_t list = gpu_list(gpu, LIST_MUTABLE);
    ze_event_handle_t open = gpu_event(gpu, 0);
    ZE(zeEventHostSignal(open));
    next_command(list, 0);
    ZE(zeCommandListAppendBarrier(list, NULL, 1, &open));
    launch(list, gpu->alpha, gpu_event(gpu, EVENT_DEVICE_ONLY));
    next_command(list, 0);
    ZE(zeCommandListAppendWaitOnEvents(list, 1, &open));
    launch(list, gpu->alpha, gpu_event(gpu, EVENT_DEVICE_ONLY));
    ZE(zeCommandListClose(list));
    run_list(gpu, list);
}

CASE(mutated_kernel_is_timed_under_its_own_name, .alpha = 1, .beta = 2, .loader_minor = 18) {
    ze_command_list_handle_t list = gpu_list(gpu, LIST_MUTABLE);
    ze_kernel_handle_t kernels[] = {gpu->alpha, gpu->beta};
    ze_mutable_command_id_exp_desc_t description = {ZE_STRUCTURE_TYPE_MUTABLE_COMMAND_ID_EXP_DESC,
                                                    .flags = ZE_MUTABLE_COMMAND_EXP_FLAG_KERNEL_INSTRUCTION |
                                                             ZE_MUTABLE_COMMAND_EXP_FLAG_GROUP_COUNT |
                                                             ZE_MUTABLE_COMMAND_EXP_FLAG_GROUP_SIZE};
    uint64_t id;
    ZE(NEWER(zeCommandListGetNextCommandIdWithKernelsExp)(list, &description, COUNT(kernels), kernels, &id));
    launch(list, gpu->alpha, NULL);
    ZE(zeCommandListClose(list));
    run_list(gpu, list);

    /* A new kernel needs its sizes again. */
    ze_mutable_group_size_exp_desc_t size = {
        ZE_STRUCTURE_TYPE_MUTABLE_GROUP_SIZE_EXP_DESC, NULL, id, 32, 1, 1};
    ze_mutable_group_count_exp_desc_t count = {ZE_STRUCTURE_TYPE_MUTABLE_GROUP_COUNT_EXP_DESC, &size, id,
                                               &(ze_group_count_t){1, 1, 1}};
    ze_mutable_commands_exp_desc_t changes = {ZE_STRUCTURE_TYPE_MUTABLE_COMMANDS_EXP_DESC, &count};
    ZE(NEWER(zeCommandListUpdateMutableCommandKernelsExp)(list, 1, &id, &kernels[1]));
    ZE(NEWER(zeCommandListUpdateMutableCommandsExp)(list, &changes));
    ZE(zeCommandListClose(list));
    run_list(gpu, list);
    run_list(gpu, list);
}
