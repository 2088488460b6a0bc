/* Calls at the edge of what is allowed. They assert little: their point is that the simulator and Intel's
 * driver give the same results, and that the profiler changes none of them. */
#include "tests/programs/cases/case.h"

static ze_result_t try_launch(ze_command_list_handle_t list, ze_kernel_handle_t kernel,
                              ze_event_handle_t signal) {
    return ZE_TRY(
        zeCommandListAppendLaunchKernel(list, kernel, &(ze_group_count_t){1, 1, 1}, signal, 0, NULL));
}

CASE(idle_events_answer_as_they_would, .alpha = 1) {
    const unsigned kinds[] = {0, EVENT_TIMESTAMP, EVENT_COUNTER, EVENT_COUNTER_REGULAR};
    for (size_t i = 0; i < COUNT(kinds); i++) {
        ze_event_handle_t event = gpu_event(gpu, kinds[i]);
        ZE_TRY(zeEventQueryStatus(event));
        ZE_TRY(zeEventHostSynchronize(event, 0));
        ZE_TRY(zeEventHostSignal(event));
        ZE_TRY(zeEventQueryStatus(event));
        ZE_TRY(zeEventHostReset(event));
        ZE_TRY(zeEventQueryStatus(event));
        ZE_TRY(zeEventDestroy(event));
    }
    ZE_TRY(zeEventQueryKernelTimestamp(gpu_event(gpu, EVENT_TIMESTAMP), &(ze_kernel_timestamp_result_t){0}));
    run_list(gpu, list_of(gpu, gpu->alpha, NULL));
}

CASE(counter_event_is_refused_by_the_wrong_kind_of_list, .beta = 2) {
    ze_command_list_handle_t immediate = gpu_immediate(gpu, LIST_IN_ORDER),
                             regular = gpu_list(gpu, LIST_IN_ORDER);
    ze_event_handle_t for_immediate = gpu_event(gpu, EVENT_COUNTER);
    REQUIRE(try_launch(immediate, gpu->alpha, gpu_event(gpu, EVENT_COUNTER_REGULAR)));
    REQUIRE(try_launch(regular, gpu->alpha, for_immediate));
    REQUIRE(try_launch(gpu_list(gpu, 0), gpu->alpha, gpu_event(gpu, EVENT_COUNTER_REGULAR)));
    ZE_TRY(zeCommandListAppendEventReset(immediate, for_immediate));
    ZE_TRY(zeCommandListAppendSignalEvent(gpu_immediate(gpu, 0), for_immediate));

    launch(immediate, gpu->beta, NULL);
    wait_list(gpu, immediate);
    launch(regular, gpu->beta, NULL);
    ZE(zeCommandListClose(regular));
    run_list(gpu, regular);
}

CASE(fences_answer_as_they_would, .alpha = 1) {
    ze_command_queue_handle_t queue = gpu_queue(gpu, 0);
    ze_fence_handle_t fence = queue_fence(queue);
    ze_command_list_handle_t list = list_of(gpu, gpu->alpha, NULL);
    ZE_TRY(zeFenceQueryStatus(fence));
    ZE_TRY(zeFenceHostSynchronize(fence, 0));
    ZE_TRY(zeCommandQueueSynchronize(queue, 0));
    execute(queue, list, fence);
    wait_queue(queue);
    ZE_TRY(zeFenceQueryStatus(fence));
    ZE_TRY(zeFenceReset(fence));
    ZE_TRY(zeFenceQueryStatus(fence));
}

CASE(empty_and_twice_closed_lists_answer_as_they_would, .alpha = 1, .loader_minor = 16) {
    ze_command_list_handle_t list = gpu_list(gpu, 0), immediate = gpu_immediate(gpu, 0);
    ZE_TRY(NEWER(zeCommandListHostSynchronize)(immediate, 0));
    ZE_TRY(NEWER(zeCommandListHostSynchronize)(list, 0));
    ZE_TRY(zeCommandListClose(immediate));
    ZE(zeCommandListClose(list));
    run_list(gpu, list);
    ZE(zeCommandListReset(list));
    launch(list, gpu->alpha, NULL);
    ZE(zeCommandListClose(list));
    ZE_TRY(zeCommandListClose(list));
    run_list(gpu, list);
}

CASE(immediate_list_is_timed_across_a_reset, .alpha = 1, .beta = 1) {
    ze_command_list_handle_t list = gpu_immediate(gpu, LIST_IN_ORDER);
    launch(list, gpu->alpha, NULL);
    wait_list(gpu, list);
    ZE(zeCommandListReset(list));
    launch(list, gpu->beta, NULL);
    wait_list(gpu, list);
}

CASE(bad_requests_are_refused_as_they_would_be, .alpha = 1) {
    ze_kernel_handle_t kernel;
    ze_event_handle_t event;
    void *function;
    ze_kernel_desc_t no_kernel = {ZE_STRUCTURE_TYPE_KERNEL_DESC, .pKernelName = "omega"};
    ze_event_desc_t past_the_pool = {ZE_STRUCTURE_TYPE_EVENT_DESC, .index = 1};
    REQUIRE(ZE_TRY(zeKernelCreate(gpu->module, &no_kernel, &kernel)));
    REQUIRE(ZE_TRY(zeKernelSetGroupSize(gpu->delta, 4096, 1, 1)));
    REQUIRE(ZE_TRY(zeEventCreate(gpu_event_pool(gpu, 0, 1), &past_the_pool, &event)));
    REQUIRE(ZE_TRY(zeDriverGetExtensionFunctionAddress(gpu->driver, "zexNoSuchFunction", &function)));
    run_list(gpu, list_of(gpu, gpu->alpha, NULL));
}
