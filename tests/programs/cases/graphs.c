/* Record-and-replay graphs, through the loader and through the driver's own functions. */
#include "tests/programs/cases/case.h"

static void begin_capture(ze_command_list_handle_t list) {
    ZE(NEWER(zeCommandListBeginGraphCaptureExt)(list, NULL));
}

static ze_executable_graph_handle_t end_capture(ze_command_list_handle_t list) {
    ze_graph_handle_t graph;
    ze_executable_graph_handle_t executable;
    ZE(NEWER(zeCommandListEndGraphCaptureExt)(list, NULL, &graph));
    ZE(NEWER(zeGraphInstantiateExt)(graph, NULL, &executable));
    return executable;
}

static ze_executable_graph_handle_t capture_two_kernels(const struct gpu *gpu,
                                                        ze_command_list_handle_t list) {
    begin_capture(list);
    launch(list, gpu->alpha, NULL);
    launch(list, gpu->beta, NULL);
    return end_capture(list);
}

static void replay(ze_command_list_handle_t list, ze_executable_graph_handle_t graph) {
    ZE(NEWER(zeCommandListAppendGraphExt)(list, graph, NULL, NULL, 0, NULL));
}

CASE(graph_is_timed_at_each_replay, .alpha = 5, .beta = 5, .gamma = 5, .loader_minor = 32) {
    ze_command_list_handle_t list = gpu_immediate(gpu, LIST_IN_ORDER);
    ze_executable_graph_handle_t graph = capture_two_kernels(gpu, list);
    for (int i = 0; i < 5; i++) {
        replay(list, graph);
        launch(list, gpu->gamma, NULL);
        wait_list(gpu, list);
    }
    ZE(NEWER(zeExecutableGraphDestroyExt)(graph));
}

CASE(graph_that_is_never_replayed_counts_nothing, .gamma = 1, .loader_minor = 32) {
    ze_command_list_handle_t list = gpu_immediate(gpu, LIST_IN_ORDER);
    capture_two_kernels(gpu, list);
    launch(list, gpu->gamma, NULL);
    wait_list(gpu, list);
}

CASE(graph_captured_while_paused_is_timed_at_two_replays_in_a_row, .alpha = 2, .beta = 2,
     .loader_minor = 32) {
    ze_command_list_handle_t list = gpu_immediate(gpu, LIST_IN_ORDER);
    zeprof_pause();
    ze_executable_graph_handle_t graph = capture_two_kernels(gpu, list);
    zeprof_resume();
    replay(list, graph);
    replay(list, graph);
    wait_list(gpu, list);
}

CASE(graph_replayed_behind_a_gate_does_not_deadlock, .alpha = 3, .beta = 3, .loader_minor = 32) {
    ze_command_list_handle_t list = gpu_immediate(gpu, LIST_IN_ORDER);
    ze_executable_graph_handle_t graph = capture_two_kernels(gpu, list);
    ze_event_handle_t gate = gate_close(gpu, list);
    for (int i = 0; i < 3; i++)
        replay(list, graph);
    gate_open(gate);
    wait_list(gpu, list);
}

/* Level Zero runs the replays of one executable in turn, whichever lists they are on. */
CASE(graph_replayed_on_other_lists_while_it_is_pending_is_timed_each_time, .alpha = 3, .beta = 3,
     .loader_minor = 32) {
    ze_command_list_handle_t lists[] = {gpu_immediate(gpu, LIST_IN_ORDER), gpu_immediate(gpu, LIST_IN_ORDER),
                                        gpu_immediate(gpu, LIST_IN_ORDER)};
    ze_executable_graph_handle_t graph = capture_two_kernels(gpu, lists[0]);
    ze_event_handle_t gates[] = {gate_close(gpu, lists[0]), gate_close(gpu, lists[1])};
    for (size_t i = 0; i < COUNT(lists); i++)
        replay(lists[i], graph);
    for (size_t i = 0; i < COUNT(gates); i++) {
        gate_open(gates[i]);
        linger();
    }
    for (size_t i = 0; i < COUNT(lists); i++)
        wait_list(gpu, lists[i]);
}

static ze_executable_graph_handle_t executable_of(ze_graph_handle_t graph) {
    ze_executable_graph_handle_t executable;
    ze_graph_handle_t source;
    ZE(NEWER(zeGraphInstantiateExt)(graph, NULL, &executable));
    ZE(NEWER(zeExecutableGraphGetSourceGraphExt)(executable, &source));
    REQUIRE(source == graph);
    return executable;
}

CASE(executables_of_one_graph_run_at_once_and_are_all_timed, .alpha = 8, .beta = 8, .loader_minor = 32) {
    ze_command_list_handle_t lists[] = {gpu_immediate(gpu, LIST_IN_ORDER), gpu_immediate(gpu, LIST_IN_ORDER)};
    ze_graph_handle_t graph;
    begin_capture(lists[0]);
    launch(lists[0], gpu->alpha, NULL);
    launch(lists[0], gpu->beta, NULL);
    ZE(NEWER(zeCommandListEndGraphCaptureExt)(lists[0], NULL, &graph));
    for (int round = 0; round < 2; round++) {
        ze_executable_graph_handle_t executables[] = {executable_of(graph), executable_of(graph)};
        ze_event_handle_t gate = gate_close(gpu, lists[0]);
        ZE(zeCommandListAppendWaitOnEvents(lists[1], 1, &gate));
        for (int i = 0; i < 4; i++)
            replay(lists[i % 2], executables[i % 2]);
        gate_open(gate);
        for (int i = 0; i < 2; i++) {
            wait_list(gpu, lists[i]);
            ZE(NEWER(zeExecutableGraphDestroyExt)(executables[i]));
        }
    }
    ZE(NEWER(zeGraphDestroyExt)(graph));
}

CASE(graph_that_forks_to_a_second_list_times_both_branches, .alpha = 2, .beta = 2, .gamma = 2,
     .loader_minor = 32) {
    ze_command_list_handle_t list = gpu_immediate(gpu, LIST_IN_ORDER),
                             branch = gpu_immediate(gpu, LIST_IN_ORDER);
    ze_event_handle_t forked = gpu_event(gpu, EVENT_COUNTER | EVENT_COUNTER_REGULAR);
    ze_event_handle_t joined = gpu_event(gpu, EVENT_COUNTER | EVENT_COUNTER_REGULAR);
    begin_capture(list);
    launch(list, gpu->alpha, forked);
    launch_after(branch, gpu->beta, joined, forked);
    launch_after(list, gpu->gamma, NULL, joined);
    ze_executable_graph_handle_t graph = end_capture(list);
    for (int i = 0; i < 2; i++) {
        replay(list, graph);
        wait_list(gpu, list);
    }
}

CASE(out_of_order_graph_times_the_command_that_forks_it, .alpha = 2, .beta = 2, .loader_minor = 32) {
    ze_command_list_handle_t list = gpu_immediate(gpu, 0), branch = gpu_immediate(gpu, 0);
    ze_event_handle_t forked = gpu_event(gpu, 0), joined = gpu_event(gpu, 0);
    begin_capture(list);
    launch(list, gpu->alpha, forked);
    launch_after(branch, gpu->beta, joined, forked);
    ZE(zeCommandListAppendWaitOnEvents(list, 1, &joined));
    ze_executable_graph_handle_t graph = end_capture(list);
    for (int i = 0; i < 2; i++) {
        replay(list, graph);
        wait_list(gpu, list);
        ZE(zeEventHostReset(forked));
        ZE(zeEventHostReset(joined));
    }
}

CASE(graph_made_by_extension_functions_is_timed, .alpha = 3, .transfers = 3) {
    ze_result_t (*begin)(ze_command_list_handle_t, void *) =
        gpu_extension(gpu, "zeCommandListBeginGraphCaptureExp");
    ze_result_t (*end)(ze_command_list_handle_t, ze_graph_handle_t *, void *) =
        gpu_extension(gpu, "zeCommandListEndGraphCaptureExp");
    ze_result_t (*instantiate)(ze_graph_handle_t, ze_executable_graph_handle_t *, void *) =
        gpu_extension(gpu, "zeCommandListInstantiateGraphExp");
    __typeof__(&zeCommandListAppendGraphExt) append = gpu_extension(gpu, "zeCommandListAppendGraphExp");

    ze_command_list_handle_t list = gpu_immediate(gpu, LIST_IN_ORDER);
    void *memory = gpu_device_memory(gpu, 4096);
    ze_graph_handle_t graph;
    ze_executable_graph_handle_t executable;
    ZE(begin(list, NULL));
    ZE(zeCommandListAppendMemoryFill(list, memory, "", 1, 4096, NULL, 0, NULL));
    launch(list, gpu->alpha, NULL);
    ZE(end(list, &graph, NULL));
    ZE(instantiate(graph, &executable, NULL));
    for (int i = 0; i < 3; i++) {
        ZE(append(list, executable, NULL, NULL, 0, NULL));
        wait_list(gpu, list);
    }
}

CASE(capture_of_an_event_that_is_pending_puts_nothing_else_in_the_graph, .alpha = 1, .gamma = 1,
     .untimable = 1, .loader_minor = 32) {
    ze_command_list_handle_t list = gpu_immediate(gpu, 0);
    ze_event_handle_t event = gpu_event(gpu, 0), gate = gate_close(gpu, list);
    launch(list, gpu->gamma, event);
    begin_capture(list);
    launch(list, gpu->alpha, event);
    ze_executable_graph_handle_t graph = end_capture(list);
    gate_open(gate);
    wait_list(gpu, list);
    ZE(zeEventHostReset(event));
    replay(list, graph);
    wait_list(gpu, list);
}
