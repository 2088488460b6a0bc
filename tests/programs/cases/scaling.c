/* What Intel's driver does differently under implicit scaling. On one tile these are ordinary programs. */
#include "tests/programs/cases/case.h"

#define TIMESTAMPS_EVERYWHERE                                                            \
    (ZE_EVENT_COUNTER_BASED_FLAG_IMMEDIATE | ZE_EVENT_COUNTER_BASED_FLAG_NON_IMMEDIATE | \
     ZE_EVENT_COUNTER_BASED_FLAG_HOST_VISIBLE | ZE_EVENT_COUNTER_BASED_FLAG_DEVICE_TIMESTAMP)

static ze_event_handle_t event_without_a_pool(const struct gpu *gpu, ze_event_counter_based_flags_t flags,
                                              ze_event_scope_flags_t scope) {
    const ze_event_counter_based_desc_t description = {ZE_STRUCTURE_TYPE_EVENT_COUNTER_BASED_DESC,
                                                       .flags = flags, .signal = scope};
    ze_event_handle_t event;
    ZE(NEWER(zeEventCounterBasedCreate)(gpu->context, gpu->device, &description, &event));
    return event;
}

static ze_command_list_handle_t offloading_list(const struct gpu *gpu) {
    const ze_command_queue_desc_t description = {
        ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC, .ordinal = gpu->compute_ordinal,
        .mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS,
        .flags = ZE_COMMAND_QUEUE_FLAG_IN_ORDER | ZE_COMMAND_QUEUE_FLAG_COPY_OFFLOAD_HINT};
    ze_command_list_handle_t list;
    ZE(zeCommandListCreateImmediate(gpu->context, gpu->device, &description, &list));
    return list;
}

CASE(timestamp_event_without_a_pool_is_reused_while_it_is_pending, .alpha = 6, .transfers = 2,
     .loader_minor = 27) {
    void *memory = gpu_device_memory(gpu, 1 << 20);
    for (ze_event_scope_flags_t scope = 0; scope <= ZE_EVENT_SCOPE_FLAG_HOST;
         scope += ZE_EVENT_SCOPE_FLAG_HOST) {
        ze_command_list_handle_t list = gpu_immediate(gpu, LIST_IN_ORDER);
        ze_event_handle_t event = event_without_a_pool(gpu, TIMESTAMPS_EVERYWHERE, scope),
                          gate = gate_close(gpu, list);
        ZE(zeCommandListAppendMemoryFill(list, memory, "x", 1, 1 << 20, event, 0, NULL));
        for (int i = 0; i < 3; i++)
            launch(list, gpu->alpha, event);
        gate_open(gate);
        wait_event(event);
        print_own_time(gpu, "alpha", event);
        wait_list(gpu, list);

        ze_event_pool_handle_t pool = NULL;
        ZE_TRY(NEWER(zeEventGetEventPool)(event, &pool));
        REQUIRE(!pool);
        ZE(zeEventDestroy(event));
    }
}

CASE(timestamp_event_without_a_pool_is_timed_on_a_regular_list, .alpha = 3, .loader_minor = 27) {
    ze_command_list_handle_t list = gpu_list(gpu, LIST_IN_ORDER);
    ze_event_handle_t event = event_without_a_pool(gpu, TIMESTAMPS_EVERYWHERE, 0);
    launch(list, gpu->alpha, event);
    ZE(zeCommandListClose(list));
    for (int i = 0; i < 3; i++)
        run_list(gpu, list);
}

/* No pool can make an event with this flag, which lets a graph's event be used outside the graph. */
CASE(external_timestamp_event_is_timed, .alpha = 2, .loader_minor = 27) {
    ze_command_list_handle_t list = gpu_immediate(gpu, LIST_IN_ORDER);
    ze_event_handle_t event = event_without_a_pool(gpu, TIMESTAMPS_EVERYWHERE | ZE_BIT(6), 0);
    for (int i = 0; i < 2; i++) {
        launch(list, gpu->alpha, event);
        wait_event(event);
        print_own_time(gpu, "alpha", event);
    }
    wait_list(gpu, list);
}

CASE(transfers_that_a_copy_engine_may_take_are_timed, .alpha = 3, .transfers = 9, .loader_minor = 27) {
    ze_command_list_handle_t list = offloading_list(gpu);
    void *host = gpu_host_memory(gpu, 1 << 23), *device = gpu_device_memory(gpu, 1 << 23);
    ze_event_handle_t events[] = {NULL, gpu_event(gpu, 0), gpu_event(gpu, EVENT_COUNTER)};
    for (size_t i = 0; i < COUNT(events); i++) {
        ZE(zeCommandListAppendMemoryFill(list, host, "x", 1, 4096, NULL, 0, NULL));
        ZE(zeCommandListAppendMemoryCopy(list, device, host, 1 << 23, NULL, 0, NULL));
        launch(list, gpu->alpha, NULL);
        ZE(zeCommandListAppendMemoryCopy(list, host, device, 1 << 23, events[i], 0, NULL));
        if (events[i])
            wait_event(events[i]);
    }
    wait_list(gpu, list);
}
