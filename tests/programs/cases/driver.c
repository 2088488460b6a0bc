/* What Intel's driver does on the side, and a profiler can therefore upset. */
#include "tests/programs/cases/case.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define SHARED_BYTES (2 << 20)
#define CLOCK_SLACK_NS 1000000000
#define MORE_THAN_SPARE_TIMERS 40

CASE(status_of_a_pending_event_is_told_at_once, .alpha = 1) {
    ze_command_list_handle_t list = gpu_immediate(gpu, LIST_IN_ORDER);
    ze_event_handle_t event = gpu_event(gpu, 0), gate = gate_close(gpu, list);
    launch(list, gpu->alpha, event);
    REQUIRE(ZE_TRY(zeEventQueryStatus(event)) == ZE_RESULT_NOT_READY);
    gate_open(gate);
    wait_list(gpu, list);
    ZE(zeEventQueryStatus(event));
}

static uint64_t host_now_ns(const struct gpu *gpu) {
    uint64_t host_ns, device_ticks;
    ZE(zeDeviceGetGlobalTimestamps(gpu->device, &host_ns, &device_ticks));
    return host_ns;
}

static ze_event_handle_t event_with_host_times(const struct gpu *gpu) {
    ze_event_pool_desc_t description = {ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, .count = 1,
                                        .flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE |
                                                 ZE_EVENT_POOL_FLAG_KERNEL_MAPPED_TIMESTAMP};
    ze_device_handle_t device = gpu->device;
    ze_event_pool_handle_t pool;
    ZE(zeEventPoolCreate(gpu->context, &description, 1, &device, &pool));
    return pool_event(pool, 0);
}

CASE(programs_own_host_times_stay_on_the_hosts_clock, .alpha = 1, .loader_minor = 32) {
    ze_command_list_handle_t list = gpu_immediate(gpu, LIST_IN_ORDER);
    ze_event_handle_t event = event_with_host_times(gpu);
    uint64_t before_ns = host_now_ns(gpu);
    launch(list, gpu->alpha, event);
    wait_event(event);
    uint64_t after_ns = host_now_ns(gpu);

    ze_kernel_timestamp_result_t ticks = {0};
    ze_synchronized_timestamp_result_ext_t host = {0};
    ze_event_query_kernel_timestamps_results_ext_properties_t results = {
        ZE_STRUCTURE_TYPE_EVENT_QUERY_KERNEL_TIMESTAMPS_RESULTS_EXT_PROPERTIES,
        .pKernelTimestampsBuffer = &ticks, .pSynchronizedTimestampsBuffer = &host};
    ZE(NEWER(zeEventQueryKernelTimestampsExt)(event, gpu->device, &(uint32_t){0}, &results));
    REQUIRE(ticks.global.kernelEnd == 0);
    ZE(NEWER(zeEventQueryKernelTimestampsExt)(event, gpu->device, &(uint32_t){1}, &results));
    REQUIRE(host.global.kernelStart + CLOCK_SLACK_NS > before_ns);
    REQUIRE(host.global.kernelEnd < after_ns + CLOCK_SLACK_NS);
}

/* Where the driver migrates shared memory itself, it protects the host's pages while the device has them. */
static bool host_has(const void *shared) {
    int ends[2];
    REQUIRE(pipe(ends) == 0);
    bool readable = write(ends[1], shared, 1) == 1;
    close(ends[0]);
    close(ends[1]);
    return readable;
}

static bool execution_migrates(const struct gpu *gpu, ze_command_queue_handle_t queue,
                               ze_command_list_handle_t list) {
    char *shared = gpu_shared_memory(gpu, SHARED_BYTES);
    shared[0] = 1;
    execute(queue, list, NULL);
    return !host_has(shared);
}

CASE(overlapping_executions_migrate_what_kernels_reach_indirectly, .alpha = 2) {
    ze_kernel_handle_t kernel = gpu_kernel(gpu, "alpha");
    ZE(zeKernelSetIndirectAccess(kernel, ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED));
    ze_command_list_handle_t list = list_of(gpu, kernel, NULL);
    ze_command_queue_handle_t queue = gpu_queue(gpu, 0);
    ze_event_handle_t gate = gate_close_queue(gpu, queue);
    bool first = execution_migrates(gpu, queue, list), second = execution_migrates(gpu, queue, list);
    gate_open(gate);
    wait_queue(queue);
    printf("migrated %d %d\n", first, second);
    REQUIRE(first == second);
}

/* Pages that come back to the host early miss what the device then writes to them. */
CASE(launch_count_in_shared_memory_stays_on_the_device, .alpha = 1, .beta = 1, .store = 1, .untimable = 2,
     .alone = true) {
    ze_kernel_handle_t kernels[] = {gpu->alpha, gpu->beta}, writer = gpu_kernel(gpu, "store");
    ze_group_count_t *groups = gpu_host_memory(gpu, COUNT(kernels) * sizeof *groups);
    groups[0] = groups[1] = (ze_group_count_t){1, 1, 1};
    uint32_t *count = gpu_shared_memory(gpu, SHARED_BYTES);
    *count = COUNT(kernels);
    ZE(zeKernelSetArgumentValue(writer, 0, sizeof count, &count));
    ZE(zeKernelSetArgumentValue(writer, 1, sizeof *count, &(uint32_t){COUNT(kernels)}));
    ze_command_list_handle_t list = gpu_immediate(gpu, 0);
    launch(list, writer, NULL);
    bool host_had = host_has(count);
    printf("migrated %d\n", !host_had);
    ZE(zeCommandListAppendLaunchMultipleKernelsIndirect(list, COUNT(kernels), kernels, count, groups, NULL, 0,
                                                        NULL));
    REQUIRE(host_has(count) == host_had);
    ZE(zeCommandListAppendBarrier(list, gpu_event(gpu, 0), 0, NULL));
    wait_list(gpu, list);
}

/* Sends the standard output to a file for as long as `work` takes, and returns whether a kernel printed. */
static bool prints(const struct gpu *gpu, ze_command_list_handle_t list,
                   void (*work)(const struct gpu *, ze_command_list_handle_t)) {
    FILE *file = tmpfile();
    int original = dup(STDOUT_FILENO);
    REQUIRE(file && fflush(stdout) == 0 && dup2(fileno(file), STDOUT_FILENO) >= 0);
    work(gpu, list);
    REQUIRE(fflush(stdout) == 0 && dup2(original, STDOUT_FILENO) >= 0);
    close(original);
    rewind(file);
    bool printed = false;
    for (char line[256]; fgets(line, sizeof line, file);)
        printed |= strstr(line, "hello") != NULL;
    fclose(file);
    return printed;
}

static void launch_and_wait_often(const struct gpu *gpu, ze_command_list_handle_t list) {
    ze_event_handle_t event = gpu_event(gpu, EVENT_COUNTER);
    for (int i = 0; i < MORE_THAN_SPARE_TIMERS; i++) {
        launch(list, gpu->alpha, event);
        wait_event(event);
    }
}

CASE(wait_for_one_kernel_prints_nothing_of_another, .alpha = MORE_THAN_SPARE_TIMERS, .greet = 2) {
    ze_kernel_handle_t greet = gpu_kernel(gpu, "greet");
    ze_command_list_handle_t list = gpu_immediate(gpu, LIST_IN_ORDER),
                             other = gpu_immediate(gpu, LIST_IN_ORDER);
    launch(list, greet, NULL);
    wait_list(gpu, list);
    launch(other, greet, NULL);
    linger();
    REQUIRE(!prints(gpu, list, launch_and_wait_often));
    wait_list(gpu, other);
}

/* The driver makes such a copy on the host, and first waits for the list if that has had a barrier. */
CASE(small_copy_does_not_wait_for_earlier_commands, .alpha = 1, .transfers = 3) {
    char bytes[64] = {0};
    void *memory = gpu_device_memory(gpu, 2 * sizeof bytes), *rest = (char *)memory + sizeof bytes;
    for (unsigned flags = 0; flags <= LIST_COPY_ONLY; flags += LIST_COPY_ONLY) {
        ze_command_list_handle_t list = gpu_immediate(gpu, flags);
        ze_event_handle_t gate = gpu_event(gpu, 0), event = gpu_event(gpu, EVENT_DEVICE_ONLY);
        if (flags)
            ZE(zeCommandListAppendMemoryFill(list, rest, "", 1, sizeof bytes, event, 1, &gate));
        else
            launch_after(list, gpu->alpha, event, gate);
        ZE(zeCommandListAppendMemoryCopy(list, memory, bytes, sizeof bytes, NULL, 0, NULL));
        gate_open(gate);
        wait_list(gpu, list);
    }
}

CASE(timestamp_query_on_the_device_waits_for_a_counter_event, .alpha = 1) {
    ze_command_list_handle_t list = gpu_immediate(gpu, LIST_IN_ORDER),
                             reader = gpu_immediate(gpu, LIST_IN_ORDER);
    ze_event_handle_t event = gpu_event(gpu, EVENT_TIMESTAMP | EVENT_COUNTER), gate = gate_close(gpu, list);
    ze_kernel_timestamp_result_t *times = gpu_host_memory(gpu, sizeof *times);
    launch(list, gpu->alpha, event);
    ZE(zeCommandListAppendQueryKernelTimestamps(reader, 1, &event, times, NULL, NULL, 0, NULL));
    linger();
    gate_open(gate);
    wait_list(gpu, reader);
    wait_list(gpu, list);
    print_own_ticks(gpu, "alpha", times->global);
}

CASE(event_without_timestamps_has_a_device_address, .alpha = 1, .alone = true) {
    ze_result_t (*get_address)(ze_event_handle_t, uint64_t *, uint64_t *) =
        gpu_extension(gpu, "zexEventGetDeviceAddress");
    ze_event_handle_t event = gpu_event(gpu, 0);
    uint64_t value, address;
    ZE(get_address(event, &value, &address));
    launch(gpu_immediate(gpu, 0), gpu->alpha, event);
    wait_event(event);
}
