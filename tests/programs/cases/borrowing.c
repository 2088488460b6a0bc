/* Out-of-order regular lists, whose commands are timed by the program's own events, and all the ways in which
 * those events are used again before the host has seen them. */
#include "tests/programs/cases/case.h"

static ze_command_list_handle_t resetting_list(const struct gpu *gpu, ze_event_handle_t event) {
    ze_command_list_handle_t list = gpu_list(gpu, 0);
    ZE(zeCommandListAppendBarrier(list, NULL, 0, NULL));
    ZE(zeCommandListAppendEventReset(list, event));
    ZE(zeCommandListClose(list));
    return list;
}

CASE(event_that_is_never_reset_times_each_execution, .alpha = 8) {
    ze_command_queue_handle_t queue = gpu_queue(gpu, 0);
    ze_fence_handle_t fence = queue_fence(queue);
    ze_event_handle_t event = gpu_event(gpu, EVENT_TIMESTAMP);
    ze_command_list_handle_t list = list_of(gpu, gpu->alpha, event);
    for (int i = 0; i < 8; i++) {
        ze_event_handle_t gate = gate_close_queue(gpu, queue);
        execute(queue, list, fence);
        /* From the second round on, this finds the event signalled by the round before. */
        ZE_TRY(zeEventQueryStatus(event));
        gate_open(gate);
        ZE(zeFenceHostSynchronize(fence, UINT64_MAX));
        ZE(zeFenceReset(fence));
        print_own_time(gpu, "alpha", event);
    }
}

CASE(event_that_queued_lists_take_in_turn_times_them_all, .alpha = 1, .beta = 1, .gamma = 1) {
    ze_command_queue_handle_t queue = gpu_queue(gpu, 0);
    ze_event_handle_t event = gpu_event(gpu, 0);
    ze_command_list_handle_t lists[] = {list_of(gpu, gpu->alpha, event), resetting_list(gpu, event),
                                        gpu_list(gpu, 0), gpu_list(gpu, 0)};
    ze_event_handle_t gate = gate_close_queue(gpu, queue);
    launch(lists[2], gpu->beta, event);
    ZE(zeCommandListAppendBarrier(lists[3], NULL, 0, NULL));
    launch(lists[3], gpu->gamma, event);
    ZE(zeCommandListClose(lists[2]));
    ZE(zeCommandListClose(lists[3]));
    execute(queue, lists[0], NULL);
    ZE(zeCommandQueueExecuteCommandLists(queue, 3, lists + 1, NULL));
    gate_open(gate);
    wait_queue(queue);
}

CASE(list_that_resets_its_events_is_timed_at_executions_in_a_row, .alpha = 4, .beta = 4, .gamma = 4,
     .loader_minor = 32) {
    ze_command_list_handle_t list = gpu_immediate(gpu, 0);
    ze_event_handle_t early = gpu_event(gpu, 0), late[] = {gpu_event(gpu, 0), gpu_event(gpu, 0)};
    ze_graph_handle_t graph;
    ze_executable_graph_handle_t executables[2];
    ZE(NEWER(zeCommandListBeginGraphCaptureExt)(list, NULL));
    ZE(zeCommandListAppendEventReset(list, early));
    ZE(zeCommandListAppendBarrier(list, NULL, 0, NULL));
    launch(list, gpu->alpha, late[0]);
    launch(list, gpu->beta, late[1]);
    launch_after(list, gpu->gamma, early, late[0]);
    ZE(zeCommandListAppendBarrier(list, NULL, 0, NULL));
    for (size_t i = 0; i < COUNT(late); i++)
        ZE(zeCommandListAppendEventReset(list, late[i]));
    ZE(NEWER(zeCommandListEndGraphCaptureExt)(list, NULL, &graph));
    for (size_t i = 0; i < COUNT(executables); i++)
        ZE(NEWER(zeGraphInstantiateExt)(graph, NULL, &executables[i]));
    ze_event_handle_t gate = gate_close(gpu, list);
    for (int i = 0; i < 4; i++)
        ZE(NEWER(zeCommandListAppendGraphExt)(list, executables[i / 2], NULL, NULL, 0, NULL));
    gate_open(gate);
    wait_list(gpu, list);
}
