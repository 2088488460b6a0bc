/* Signal events of every kind. Each launch is timed, and the event means to the program what it did before.
 */
#include "tests/programs/cases/case.h"

#include <stdio.h>

/* While the gate is closed the event is pending, and afterwards it is signalled. */
static void launch_behind_gate(const struct gpu *gpu, unsigned list_flags, ze_event_handle_t event) {
    ze_command_list_handle_t list = gpu_immediate(gpu, list_flags);
    ze_event_handle_t gate = gate_close(gpu, list);
    launch(list, gpu->alpha, event);
    REQUIRE(ZE_TRY(zeEventHostSynchronize(event, 0)) == ZE_RESULT_NOT_READY);
    gate_open(gate);
    wait_event(event);
}

CASE(event_without_timestamps_is_timed, .alpha = 2) {
    launch_behind_gate(gpu, 0, gpu_event(gpu, 0));
    launch_behind_gate(gpu, LIST_IN_ORDER, gpu_event(gpu, 0));
}

CASE(event_that_the_host_cannot_see_is_timed, .alpha = 2, .beta = 2) {
    for (unsigned timestamp = 0; timestamp <= EVENT_TIMESTAMP; timestamp += EVENT_TIMESTAMP) {
        ze_command_list_handle_t list = gpu_immediate(gpu, 0);
        ze_event_handle_t hidden = gpu_event(gpu, EVENT_DEVICE_ONLY | timestamp), done = gpu_event(gpu, 0);
        launch(list, gpu->alpha, hidden);
        launch_after(list, gpu->beta, done, hidden);
        wait_event(done);
    }
}

CASE(counter_event_is_still_signalled, .alpha = 2) {
    launch_behind_gate(gpu, LIST_IN_ORDER, gpu_event(gpu, EVENT_COUNTER));
    launch_behind_gate(gpu, LIST_IN_ORDER, gpu_event(gpu, EVENT_COUNTER | EVENT_TIMESTAMP));
}

static void use_counter_events(const struct gpu *gpu, __typeof__(&zeEventCounterBasedCreate) create,
                               ze_structure_type_t type) {
    ze_event_counter_based_desc_t description = {
        type, .flags = ZE_EVENT_COUNTER_BASED_FLAG_IMMEDIATE | ZE_EVENT_COUNTER_BASED_FLAG_HOST_VISIBLE,
        .signal = ZE_EVENT_SCOPE_FLAG_HOST};
    ze_event_handle_t event;
    ZE(create(gpu->context, gpu->device, &description, &event));
    launch_behind_gate(gpu, LIST_IN_ORDER, event);
    description.flags |= ZE_EVENT_COUNTER_BASED_FLAG_DEVICE_TIMESTAMP;
    ZE(create(gpu->context, gpu->device, &description, &event));
    launch_behind_gate(gpu, LIST_IN_ORDER, event);
    print_own_time(gpu, "alpha", event);
}

CASE(counter_event_without_a_pool_is_timed, .alpha = 2, .loader_minor = 27) {
    use_counter_events(gpu, NEWER(zeEventCounterBasedCreate), ZE_STRUCTURE_TYPE_EVENT_COUNTER_BASED_DESC);
}

CASE(counter_event_from_an_extension_function_is_timed, .alpha = 2) {
    const ze_structure_type_t intel_counter_event_description = 0x0003001c;
    use_counter_events(gpu, gpu_extension(gpu, "zexCounterBasedEventCreate2"),
                       intel_counter_event_description);
}

static ze_event_handle_t reuse_while_pending(const struct gpu *gpu, unsigned event_flags) {
    ze_command_list_handle_t list = gpu_immediate(gpu, LIST_IN_ORDER);
    ze_event_handle_t event = gpu_event(gpu, event_flags), gate = gate_close(gpu, list);
    launch(list, gpu->alpha, event);
    launch(list, gpu->beta, event);
    gate_open(gate);
    wait_event(event);
    return event;
}

CASE(reused_counter_event_times_both_kernels, .alpha = 1, .beta = 1) {
    reuse_while_pending(gpu, EVENT_COUNTER);
}

CASE(reused_counter_event_with_timestamps_times_both_kernels, .alpha = 1, .beta = 1) {
    print_own_time(gpu, "beta", reuse_while_pending(gpu, EVENT_COUNTER | EVENT_TIMESTAMP));
}

CASE(counter_event_destroyed_while_pending_loses_nothing, .alpha = 2) {
    ze_command_list_handle_t list = gpu_immediate(gpu, LIST_IN_ORDER);
    ze_event_handle_t gate = gate_close(gpu, list);
    for (unsigned timestamp = 0; timestamp <= EVENT_TIMESTAMP; timestamp += EVENT_TIMESTAMP) {
        ze_event_handle_t event = gpu_event(gpu, EVENT_COUNTER | timestamp);
        launch(list, gpu->alpha, event);
        ZE(zeEventDestroy(event));
    }
    gate_open(gate);
    wait_list(gpu, list);
}

CASE(event_and_pool_destroyed_right_after_the_wait_lose_nothing, .alpha = 10) {
    ze_command_list_handle_t list = gpu_immediate(gpu, 0);
    for (int i = 0; i < 10; i++) {
        ze_event_pool_handle_t pool = gpu_event_pool(gpu, i % 2 ? EVENT_TIMESTAMP : 0, 1);
        ze_event_handle_t event = pool_event(pool, 0);
        launch(list, gpu->alpha, event);
        wait_event(event);
        ZE(zeEventDestroy(event));
        ZE(zeEventPoolDestroy(pool));
    }
}

CASE(fill_then_launch_on_an_in_order_list_ends_with_the_last_event, .alpha = 1, .transfers = 1) {
    ze_command_list_handle_t list = gpu_immediate(gpu, LIST_IN_ORDER);
    ze_event_handle_t done = gpu_event(gpu, 0);
    ZE(zeCommandListAppendMemoryFill(list, gpu_device_memory(gpu, 4096), "", 1, 4096, NULL, 0, NULL));
    launch(list, gpu->alpha, done);
    wait_event(done);
}

static void reset_on_the_device(const struct gpu *gpu, ze_command_list_handle_t list,
                                ze_event_handle_t event) {
    launch(list, gpu->alpha, event);
    ZE(zeCommandListAppendBarrier(list, NULL, 0, NULL));
    ZE(zeCommandListAppendEventReset(list, event));
    launch(list, gpu->beta, event);
}

CASE(event_reset_on_the_device_times_both_kernels, .alpha = 2, .beta = 2) {
    for (unsigned timestamp = 0; timestamp <= EVENT_TIMESTAMP; timestamp += EVENT_TIMESTAMP) {
        ze_command_list_handle_t list = gpu_list(gpu, 0);
        reset_on_the_device(gpu, list, gpu_event(gpu, timestamp));
        ZE(zeCommandListClose(list));
        run_list(gpu, list);
    }
}

CASE(event_reset_by_an_immediate_list_times_both_kernels, .alpha = 2, .beta = 2) {
    for (unsigned timestamp = 0; timestamp <= EVENT_TIMESTAMP; timestamp += EVENT_TIMESTAMP) {
        ze_command_list_handle_t list = gpu_immediate(gpu, 0);
        ze_event_handle_t gate = gate_close(gpu, list);
        reset_on_the_device(gpu, list, gpu_event(gpu, timestamp));
        gate_open(gate);
        wait_list(gpu, list);
    }
}

CASE(hundred_launches_through_four_recycled_events_are_all_timed, .alpha = 100) {
    ze_command_list_handle_t list = gpu_immediate(gpu, 0);
    ze_event_handle_t events[] = {gpu_event(gpu, 0), gpu_event(gpu, EVENT_TIMESTAMP), gpu_event(gpu, 0),
                                  gpu_event(gpu, EVENT_TIMESTAMP)};
    for (size_t i = 0; i < 100; i++) {
        ze_event_handle_t event = events[i % COUNT(events)];
        if (i >= COUNT(events)) {
            wait_event(event);
            ZE(zeEventHostReset(event));
        }
        launch(list, gpu->alpha, event);
    }
    wait_list(gpu, list);
}

CASE(event_reset_after_a_wait_on_its_list_is_neither_stale_nor_doubled, .alpha = 1, .beta = 1) {
    ze_command_list_handle_t list = gpu_immediate(gpu, 0);
    ze_event_handle_t event = gpu_event(gpu, EVENT_TIMESTAMP);
    launch(list, gpu->alpha, event);
    wait_list(gpu, list);
    ZE(zeEventHostReset(event));
    REQUIRE(ZE_TRY(zeEventQueryStatus(event)) == ZE_RESULT_NOT_READY);
    launch(list, gpu->beta, event);
    wait_event(event);
    print_own_time(gpu, "beta", event);
}

CASE(event_still_orders_two_lists, .alpha = 1, .beta = 1) {
    ze_command_list_handle_t first = gpu_immediate(gpu, LIST_IN_ORDER),
                             second = gpu_immediate(gpu, LIST_IN_ORDER);
    ze_event_handle_t between = gpu_event(gpu, EVENT_COUNTER), done = gpu_event(gpu, 0);
    ze_event_handle_t gate = gate_close(gpu, first);
    launch(first, gpu->alpha, between);
    launch_after(second, gpu->beta, done, between);
    linger();
    REQUIRE(ZE_TRY(zeEventHostSynchronize(done, 0)) == ZE_RESULT_NOT_READY);
    gate_open(gate);
    wait_event(done);
}

CASE(event_shared_by_ipc_is_seen_through_both_handles, .alpha = 2, .beta = 2) {
    for (unsigned timestamp = 0; timestamp <= EVENT_TIMESTAMP; timestamp += EVENT_TIMESTAMP) {
        ze_event_pool_handle_t pool = gpu_event_pool(gpu, EVENT_IPC | timestamp, 2), opened;
        ze_ipc_event_pool_handle_t ipc;
        ZE(zeEventPoolGetIpcHandle(pool, &ipc));
        ZE(zeEventPoolOpenIpcHandle(gpu->context, ipc, &opened));
        ze_event_handle_t ours[] = {pool_event(pool, 0), pool_event(pool, 1)};
        ze_event_handle_t theirs[] = {pool_event(opened, 0), pool_event(opened, 1)};
        ze_command_list_handle_t first = gpu_immediate(gpu, 0), second = gpu_immediate(gpu, 0);
        launch(first, gpu->alpha, ours[0]);
        launch_after(second, gpu->beta, theirs[1], theirs[0]);
        wait_event(ours[1]);
        wait_list(gpu, first);
        wait_list(gpu, second);
    }
}

CASE(counter_event_opened_from_an_ipc_handle_orders_a_launch, .alpha = 1, .beta = 1, .loader_minor = 27) {
    ze_event_counter_based_desc_t description = {
        ZE_STRUCTURE_TYPE_EVENT_COUNTER_BASED_DESC, .signal = ZE_EVENT_SCOPE_FLAG_HOST,
        .flags = ZE_EVENT_COUNTER_BASED_FLAG_IMMEDIATE | ZE_EVENT_COUNTER_BASED_FLAG_HOST_VISIBLE |
                 ZE_EVENT_COUNTER_BASED_FLAG_IPC};
    ze_command_list_handle_t first = gpu_immediate(gpu, LIST_IN_ORDER),
                             second = gpu_immediate(gpu, LIST_IN_ORDER);
    ze_event_handle_t ours, theirs, gate = gate_close(gpu, first);
    ze_ipc_event_counter_based_handle_t ipc;
    ZE(NEWER(zeEventCounterBasedCreate)(gpu->context, gpu->device, &description, &ours));
    launch(first, gpu->alpha, ours);
    ZE(NEWER(zeEventCounterBasedGetIpcHandle)(ours, &ipc));
    ZE(NEWER(zeEventCounterBasedOpenIpcHandle)(gpu->context, ipc, &theirs));
    launch_after(second, gpu->beta, NULL, theirs);
    REQUIRE(ZE_TRY(zeEventHostSynchronize(theirs, 0)) == ZE_RESULT_NOT_READY);
    gate_open(gate);
    wait_list(gpu, second);
    wait_list(gpu, first);
}

CASE(events_created_while_paused_are_timed_once_resumed, .alpha = 2) {
    zeprof_pause();
    ze_event_handle_t plain = gpu_event(gpu, 0), counter = gpu_event(gpu, EVENT_COUNTER);
    zeprof_resume();
    launch_behind_gate(gpu, 0, plain);
    launch_behind_gate(gpu, LIST_IN_ORDER, counter);
}

CASE(programs_own_timestamps_still_describe_its_kernels, .alpha = 2, .beta = 2, .gamma = 2) {
    for (unsigned order = 0; order <= LIST_IN_ORDER; order += LIST_IN_ORDER) {
        ze_command_list_handle_t list = gpu_immediate(gpu, order);
        ze_event_handle_t first = gpu_event(gpu, EVENT_TIMESTAMP), last = gpu_event(gpu, EVENT_TIMESTAMP);
        launch(list, gpu->alpha, first);
        launch(list, gpu->beta, NULL);
        launch(list, gpu->gamma, last);
        wait_list(gpu, list);
        print_own_time(gpu, "alpha", first);
        print_own_time(gpu, "gamma", last);
    }
}

CASE(programs_own_timestamp_query_on_the_device_still_describes_its_kernels, .alpha = 2, .gamma = 2) {
    for (unsigned counter = 0; counter <= EVENT_COUNTER; counter += EVENT_COUNTER) {
        ze_command_list_handle_t list = gpu_immediate(gpu, LIST_IN_ORDER);
        ze_event_handle_t events[] = {gpu_event(gpu, EVENT_TIMESTAMP | counter),
                                      gpu_event(gpu, EVENT_TIMESTAMP | counter)};
        ze_kernel_timestamp_result_t *times = gpu_host_memory(gpu, 2 * sizeof *times);
        launch(list, gpu->alpha, events[0]);
        launch(list, gpu->gamma, events[1]);
        ZE(zeCommandListAppendQueryKernelTimestamps(list, 2, events, times, NULL, NULL, 2, events));
        wait_list(gpu, list);
        print_own_ticks(gpu, "alpha", times[0].global);
        print_own_ticks(gpu, "gamma", times[1].global);
    }
}

CASE(kernel_printf_appears_by_the_end_of_the_programs_wait, .greet = 4) {
    ze_kernel_handle_t greet = gpu_kernel(gpu, "greet");
    ze_command_list_handle_t list = gpu_immediate(gpu, LIST_IN_ORDER);
    ze_event_handle_t events[] = {gpu_event(gpu, 0), gpu_event(gpu, EVENT_COUNTER), NULL};
    for (size_t i = 0; i < COUNT(events); i++) {
        launch(list, greet, events[i]);
        if (events[i])
            wait_event(events[i]);
        else
            wait_list(gpu, list);
        puts("waited");
    }
    run_list(gpu, list_of(gpu, greet, NULL));
    puts("waited");
}

/* What the driver refuses, it must still refuse, and a refused launch is no launch. */

CASE(counter_event_refuses_host_reset_and_signal, .alpha = 1) {
    ze_event_handle_t event = gpu_event(gpu, EVENT_COUNTER);
    ZE_TRY(zeEventQueryStatus(event));
    launch_behind_gate(gpu, LIST_IN_ORDER, event);
    REQUIRE(ZE_TRY(zeEventHostReset(event)) != ZE_RESULT_SUCCESS);
    REQUIRE(ZE_TRY(zeEventHostSignal(event)) != ZE_RESULT_SUCCESS);
    ZE(zeEventQueryStatus(event));
}

CASE(refused_launch_is_not_counted, .beta = 1) {
    ze_command_list_handle_t list = gpu_immediate(gpu, 0);
    ze_event_handle_t for_in_order_lists = gpu_event(gpu, EVENT_COUNTER);
    ze_group_count_t groups = {1, 1, 1};
    REQUIRE(ZE_TRY(zeCommandListAppendLaunchKernel(list, gpu->alpha, &groups, for_in_order_lists, 0, NULL)));
    launch(list, gpu->beta, NULL);
    wait_list(gpu, list);
}

CASE(refused_execution_of_an_open_list_is_not_counted, .alpha = 1) {
    ze_command_list_handle_t list = gpu_list(gpu, 0);
    launch(list, gpu->alpha, NULL);
    REQUIRE(ZE_TRY(zeCommandQueueExecuteCommandLists(gpu_queue(gpu, 0), 1, &list, NULL)));
    ZE(zeCommandListClose(list));
    run_list(gpu, list);
}
