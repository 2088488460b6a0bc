/* Allocates, frees, makes calls that fail, and launches one kernel from two callers. */
#include "tests/programs/program.h"

#define KIB 1024

static __attribute__((noinline)) void from_north(const struct gpu *gpu, ze_command_list_handle_t list) {
    launch(list, gpu->alpha, NULL);
}

static __attribute__((noinline)) void from_south(const struct gpu *gpu, ze_command_list_handle_t list) {
    launch(list, gpu->alpha, NULL);
    launch(list, gpu->beta, NULL);
}

static void allocate_and_leak(const struct gpu *gpu) {
    /* This is gone before the peak, and so is no part of it. */
    ZE(zeMemFree(gpu->context, gpu_device_memory(gpu, 256 * KIB)));
    void *large = gpu_device_memory(gpu, 4096 * KIB), *host = gpu_host_memory(gpu, 512 * KIB);
    gpu_shared_memory(gpu, 64 * KIB);
    ZE(zeMemFree(gpu->context, large));
    for (int i = 0; i < 50; i++)
        ZE(zeMemFree(gpu->context, gpu_device_memory(gpu, 1024 * KIB)));
    gpu_device_memory(gpu, 128 * KIB);
    ZE(zeMemFree(gpu->context, host));
}

int main(int argc, char **argv) {
    struct gpu gpu = gpu_open();
    allocate_and_leak(&gpu);

    ze_event_handle_t never = gpu_event(&gpu, 0);
    for (long i = program_number(argc, argv, 1, 17); i > 0; i--)
        REQUIRE(zeEventQueryStatus(never) == ZE_RESULT_NOT_READY);

    /* The first 30 launches of alpha come from the north, the last 10 from the south. */
    ze_command_list_handle_t list = gpu_immediate(&gpu, LIST_IN_ORDER);
    for (volatile int i = 0; i < 30; i++)
        from_north(&gpu, list);
    for (volatile int i = 0; i < 10; i++)
        from_south(&gpu, list);
    wait_list(&gpu, list);
    return 0;
}
