/* Every way in which a program learns that its work is done, and work that stays pending. */
#include "tests/programs/cases/case.h"

#include <dlfcn.h>
#include <sched.h>
#include <time.h>

CASE(wait_on_a_fence_collects_before_the_list_is_reset, .alpha = 3) {
    ze_command_queue_handle_t queue = gpu_queue(gpu, 0);
    ze_fence_handle_t fence = queue_fence(queue);
    ze_command_list_handle_t list = gpu_list(gpu, 0);
    for (int i = 0; i < 3; i++) {
        launch(list, gpu->alpha, NULL);
        ZE(zeCommandListClose(list));
        execute(queue, list, fence);
        ZE(zeFenceHostSynchronize(fence, UINT64_MAX));
        ZE(zeFenceReset(fence));
        ZE(zeCommandListReset(list));
    }
}

CASE(polled_fence_collects, .alpha = 3) {
    ze_command_queue_handle_t queue = gpu_queue(gpu, 0);
    ze_fence_handle_t fence = queue_fence(queue);
    ze_command_list_handle_t list = list_of(gpu, gpu->alpha, NULL);
    for (int i = 0; i < 3; i++) {
        execute(queue, list, fence);
        while (zeFenceQueryStatus(fence) == ZE_RESULT_NOT_READY)
            sched_yield();
        ZE(zeFenceReset(fence));
    }
}

CASE(polled_event_collects, .alpha = 10) {
    ze_command_list_handle_t list = gpu_immediate(gpu, 0);
    ze_event_handle_t event = gpu_event(gpu, 0);
    for (int i = 0; i < 10; i++) {
        launch(list, gpu->alpha, event);
        while (zeEventQueryStatus(event) == ZE_RESULT_NOT_READY)
            sched_yield();
        ZE(zeEventHostReset(event));
    }
}

CASE(work_that_is_only_watched_through_memory_is_collected, .alpha = 10) {
    ze_command_list_handle_t list = gpu_immediate(gpu, LIST_IN_ORDER);
    uint64_t *ticks = gpu_host_memory(gpu, sizeof *ticks);
    *ticks = 0;
    for (int i = 0; i < 10; i++)
        launch(list, gpu->alpha, NULL);
    ZE(zeCommandListAppendWriteGlobalTimestamp(list, ticks, NULL, 0, NULL));
    while (__atomic_load_n(ticks, __ATOMIC_ACQUIRE) == 0)
        sched_yield();
}

CASE(wait_on_the_device_collects_every_list, .alpha = 1, .beta = 1, .loader_minor = 25) {
    ze_command_list_handle_t first = gpu_immediate(gpu, LIST_IN_ORDER), second = gpu_immediate(gpu, 0);
    launch(first, gpu->alpha, NULL);
    launch(second, gpu->beta, NULL);
    ZE(NEWER(zeDeviceSynchronize)(gpu->device));
    ZE(zeCommandListDestroy(first));
    ZE(zeCommandListDestroy(second));
}

CASE(waits_that_time_out_leave_work_pending, .alpha = 1, .beta = 1, .loader_minor = 16) {
    ze_command_queue_handle_t queue = gpu_queue(gpu, 0);
    ze_fence_handle_t fence = queue_fence(queue);
    ze_command_list_handle_t immediate = gpu_immediate(gpu, 0);
    ze_event_handle_t event = gpu_event(gpu, EVENT_TIMESTAMP), gate = gate_close_queue(gpu, queue);
    execute(queue, list_of(gpu, gpu->alpha, event), fence);
    launch_after(immediate, gpu->beta, NULL, event);
    for (uint64_t timeout_ns = 0; timeout_ns <= 1000; timeout_ns += 1000) {
        REQUIRE(ZE_TRY(zeEventHostSynchronize(event, timeout_ns)) == ZE_RESULT_NOT_READY);
        REQUIRE(ZE_TRY(zeFenceHostSynchronize(fence, timeout_ns)) == ZE_RESULT_NOT_READY);
        REQUIRE(ZE_TRY(zeCommandQueueSynchronize(queue, timeout_ns)) == ZE_RESULT_NOT_READY);
        REQUIRE(ZE_TRY(NEWER(zeCommandListHostSynchronize)(immediate, timeout_ns)) == ZE_RESULT_NOT_READY);
    }
    REQUIRE(ZE_TRY(zeEventQueryKernelTimestamp(event, &(ze_kernel_timestamp_result_t){0})) ==
            ZE_RESULT_NOT_READY);
    gate_open(gate);
    wait_list(gpu, immediate);
    wait_queue(queue);
}

/* Asking Intel's driver for the status or times of such an event spins for five seconds. The beds note who
 * asks. */
CASE(profiler_never_asks_about_a_pending_counter_event, .alpha = 3, .beta = 1) {
    void (*hold)(bool) = dlsym(RTLD_DEFAULT, "xe_hold");
    ze_command_list_handle_t list = gpu_immediate(gpu, LIST_IN_ORDER);
    ze_event_handle_t counter = gpu_event(gpu, EVENT_COUNTER | EVENT_TIMESTAMP);
    ze_event_handle_t becomes_counter = gpu_event(gpu, EVENT_TIMESTAMP), gate = gate_close(gpu, list);
    launch(list, gpu->alpha, NULL);
    launch(list, gpu->alpha, counter);
    launch(list, gpu->alpha, becomes_counter);
    if (hold)
        hold(true);
    gate_open(gate);
    REQUIRE(!hold || zeEventHostSynchronize(counter, 0) == ZE_RESULT_NOT_READY);
    launch(list, gpu->beta, counter);
    linger();
    if (hold)
        hold(false);
    wait_list(gpu, list);
}

CASE(context_destroyed_after_its_work_loses_nothing, .alpha = 3) {
    for (int i = 0; i < 3; i++) {
        struct gpu own = gpu_open_on(gpu->driver, gpu->device);
        ze_command_list_handle_t list = gpu_immediate(&own, LIST_IN_ORDER);
        launch(list, own.alpha, NULL);
        wait_list(&own, list);
        ZE(zeCommandListDestroy(list));
        gpu_close(&own);
    }
}

/* Several drivers spin for five seconds here if the event is counter-based and has timestamps. It has none
 * but those that a profiler adds. */
CASE(wait_without_patience_for_a_pending_event_ends_at_once, .alpha = 2, .beta = 2) {
    ze_command_list_handle_t list = gpu_immediate(gpu, LIST_IN_ORDER),
                             other = gpu_immediate(gpu, LIST_IN_ORDER);
    ze_event_handle_t event = gpu_event(gpu, 0), gate = gate_close(gpu, list);
    launch(other, gpu->beta, NULL);
    launch(list, gpu->alpha, NULL);
    launch(list, gpu->alpha, event);
    launch(other, gpu->beta, NULL);
    struct timespec before, after;
    clock_gettime(CLOCK_MONOTONIC, &before);
    REQUIRE(ZE_TRY(zeEventHostSynchronize(event, 0)) == ZE_RESULT_NOT_READY);
    REQUIRE(ZE_TRY(zeEventQueryStatus(event)) == ZE_RESULT_NOT_READY);
    clock_gettime(CLOCK_MONOTONIC, &after);
    REQUIRE(after.tv_sec - before.tv_sec < 5);
    gate_open(gate);
    wait_event(event);
    wait_list(gpu, other);
}
