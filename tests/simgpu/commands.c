#include "tests/simgpu/cases.h"

#include <level_zero/zet_api.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void print_timestamps(ze_event_handle_t event) {
    ze_kernel_timestamp_result_t stamps;
    ZE(zeEventQueryKernelTimestamp(event, &stamps));
    printf("%" PRIu64 " %" PRIu64 "\n", stamps.global.kernelStart, stamps.global.kernelEnd);
}

static void timestamps(const struct gpu *gpu) {
    ze_event_handle_t event = gpu_event(gpu, EVENT_TIMESTAMP);
    launch(gpu_immediate(gpu, 0), gpu->alpha, event);
    wait_event(event);
    print_timestamps(event);
    ze_kernel_timestamp_result_t tiles[2];
    uint32_t count = 0;
    ZE(zeEventQueryTimestampsExp(event, gpu->device, &count, NULL));
    ZE(zeEventQueryTimestampsExp(event, gpu->device, &count, tiles));
    for (uint32_t i = 0; i < count; i++)
        printf("%" PRIu64 " %" PRIu64 "\n", tiles[i].global.kernelStart, tiles[i].global.kernelEnd);
}

static void gated(const struct gpu *gpu) {
    ze_command_list_handle_t list = gpu_immediate(gpu, 0);
    ze_event_handle_t gate = gate_close(gpu, list), event = gpu_event(gpu, EVENT_TIMESTAMP);
    launch(list, gpu->alpha, event);
    launch_and_wait(gpu, gpu->beta, 1);
    GIVES(NOT_READY, zeEventHostSynchronize(event, 2000000));
    GIVES(NOT_READY, zeEventQueryKernelTimestamp(event, &(ze_kernel_timestamp_result_t){0}));
    gate_open(gate);
    wait_event(event);
}

static void counter_based(const struct gpu *gpu) {
    ze_event_handle_t event = gpu_event(gpu, EVENT_COUNTER | EVENT_TIMESTAMP);
    ZE(zeEventQueryStatus(event));
    GIVES(ERROR_UNSUPPORTED_FEATURE, zeEventHostReset(event));
    GIVES(ERROR_UNSUPPORTED_FEATURE, zeEventHostSignal(event));
    GIVES(ERROR_INVALID_ARGUMENT, zeCommandListAppendSignalEvent(gpu_immediate(gpu, 0), event));
    GIVES(ERROR_INVALID_ARGUMENT, zeCommandListAppendSignalEvent(gpu_list(gpu, LIST_IN_ORDER), event));
    ze_command_list_handle_t list = gpu_immediate(gpu, LIST_IN_ORDER);
    launch(list, gpu->alpha, event);
    launch(list, gpu->beta, event);
    wait_event(event);
    print_timestamps(event);
}

static void query_of_pending_event(const struct gpu *gpu) {
    ze_command_list_handle_t list = gpu_immediate(gpu, LIST_IN_ORDER);
    ze_event_handle_t event = gpu_event(gpu, EVENT_TIMESTAMP);
    gate_close(gpu, list);
    launch(list, gpu->alpha, event);
    GIVES(NOT_READY, zeEventHostSynchronize(event, 0));
    GIVES(ERROR_UNSUPPORTED_FEATURE, zeEventHostSignal(event));
    zeEventQueryStatus(event);
}

static void misuse(const struct gpu *gpu) {
    ze_command_list_handle_t list = gpu_list(gpu, 0);
    ze_command_queue_handle_t queue = gpu_queue(gpu, 0);
    ze_event_handle_t gate = gate_close(gpu, list);
    ze_event_pool_handle_t pool = gpu_event_pool(gpu, 0, 1);
    ze_event_handle_t event = pool_event(pool, 0);
    launch(list, gpu->alpha, event);
    ZE(zeCommandListClose(list));
    execute(queue, list, NULL);
    ZE(zeCommandListReset(list));
    ZE(zeEventDestroy(event));
    ZE(zeEventPoolDestroy(pool));
    gate_open(gate);
    wait_queue(queue);
    GIVES(ERROR_INVALID_NULL_HANDLE, zeEventHostReset(event));
    launch(gpu_list(gpu, LIST_COPY_ONLY), gpu->alpha, NULL);
}

static void printing(const struct gpu *gpu) {
    ze_event_handle_t event = gpu_event(gpu, 0);
    launch(gpu_immediate(gpu, 0), gpu->alpha, event);
    while (zeEventQueryStatus(event) == ZE_RESULT_NOT_READY)
        usleep(100);
    puts("finished");
    wait_event(event);
    puts("waited");
}

static void failing_calls(const struct gpu *gpu) {
    ze_command_list_handle_t list = gpu_immediate(gpu, 0);
    for (int i = 0; i < 5; i++)
        printf("%x ", zeCommandListAppendLaunchKernel(list, gpu->alpha, &(ze_group_count_t){1, 1, 1}, NULL, 0,
                                                      NULL));
}

static void killed_after_fork(const struct gpu *gpu) {
    launch_and_wait(gpu, gpu->alpha, 3);
    if (fork() == 0) {
        launch_and_wait(gpu, gpu->beta, 2);
        exit(0);
    }
    wait(NULL);
    raise(SIGKILL);
}

static void devices(const struct gpu *gpu) {
    struct gpu all[16];
    for (size_t i = 0, count = gpu_open_all(all, COUNT(all)); i < count; i++)
        launch_and_wait(&all[i], all[i].alpha, 1);
}

static void clock_pairs(const struct gpu *gpu) {
    for (int i = 0; i < 2; i++) {
        uint64_t host_ns, ticks;
        ZE(zeDeviceGetGlobalTimestamps(gpu->device, &host_ns, &ticks));
        printf("%" PRIu64 " %" PRIu64 "\n", host_ns, ticks);
        launch_and_wait(gpu, gpu->alpha, 1);
    }
}

static void named_kernels(const struct gpu *gpu) {
    static const unsigned char text[] = "simgpu\nf<a, \"b\">\nbad\xff\n";
    struct gpu named = *gpu;
    named.module = gpu_module(gpu, text, sizeof text - 1);
    launch_and_wait(gpu, gpu_kernel(&named, "f<a, \"b\">"), 100);
    launch_and_wait(gpu, gpu_kernel(&named, "bad\xff"), 1);
    ze_kernel_handle_t kernel;
    GIVES(ERROR_INVALID_KERNEL_NAME,
          zeKernelCreate(named.module, &(ze_kernel_desc_t){.pKernelName = "other"}, &kernel));
}

static void debug_elf(const struct gpu *gpu) {
    size_t size_bytes = 0;
    ZE(zetModuleGetDebugInfo(gpu->module, ZET_MODULE_DEBUG_INFO_FORMAT_ELF_DWARF, &size_bytes, NULL));
    uint8_t *elf = malloc(size_bytes);
    ZE(zetModuleGetDebugInfo(gpu->module, ZET_MODULE_DEBUG_INFO_FORMAT_ELF_DWARF, &size_bytes, elf));
    FILE *file = fopen("debug.elf", "w");
    REQUIRE(file && fwrite(elf, 1, size_bytes, file) == size_bytes && fclose(file) == 0);
    free(elf);
    launch_and_wait(gpu, gpu_kernel(gpu, "store"), 1);
}

const struct simulator_case command_cases[] = {
    NAMED(timestamps),
    NAMED(gated),
    NAMED(counter_based),
    NAMED(query_of_pending_event),
    NAMED(misuse),
    NAMED(printing),
    NAMED(failing_calls),
    NAMED(killed_after_fork),
    NAMED(devices),
    NAMED(clock_pairs),
    NAMED(named_kernels),
    NAMED(debug_elf),
    {NULL},
};
