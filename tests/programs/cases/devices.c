/* Several contexts, devices, tiles and drivers. */
#include "tests/programs/cases/case.h"

enum {
    MOST_DEVICES = 8
};

CASE(two_contexts_on_one_device_are_both_timed, .alpha = 5, .beta = 5) {
    struct gpu other = gpu_open_on(gpu->driver, gpu->device);
    ze_command_list_handle_t first = gpu_immediate(gpu, LIST_IN_ORDER), second = gpu_immediate(&other, 0);
    for (int i = 0; i < 5; i++) {
        launch(first, gpu->alpha, NULL);
        launch(second, other.beta, NULL);
    }
    wait_list(gpu, first);
    wait_list(&other, second);
}

static void use_device(const struct gpu *gpu) {
    ze_command_list_handle_t list = gpu_immediate(gpu, LIST_IN_ORDER);
    launch(list, gpu->alpha, NULL);
    launch(list, gpu->beta, gpu_event(gpu, EVENT_COUNTER));
    run_list(gpu, list_of(gpu, gpu->gamma, gpu_event(gpu, 0)));
    wait_list(gpu, list);
}

/* A device that has tiles is used both as a whole and tile by tile. */
CASE(every_device_and_tile_is_timed, .alpha = 1, .beta = 1, .gamma = 1, .by_device = true) {
    struct gpu gpus[MOST_DEVICES];
    size_t count = gpu_open_all(gpus, COUNT(gpus));
    for (size_t i = 0; i < count; i++) {
        ze_device_handle_t tiles[2];
        uint32_t tile_count = 0;
        use_device(&gpus[i]);
        ZE(zeDeviceGetSubDevices(gpus[i].device, &tile_count, NULL));
        REQUIRE(tile_count <= COUNT(tiles));
        ZE(zeDeviceGetSubDevices(gpus[i].device, &tile_count, tiles));
        for (uint32_t tile = 0; tile < tile_count; tile++) {
            struct gpu part = gpu_open_on(gpus[i].driver, tiles[tile]);
            use_device(&part);
        }
    }
}

CASE(ipc_event_signalled_on_one_device_releases_another, .alpha = 1, .beta = 1) {
    ze_device_handle_t devices[MOST_DEVICES];
    uint32_t count = COUNT(devices);
    ZE(zeDeviceGet(gpu->driver, &count, devices));
    struct gpu other = gpu_open_on(gpu->driver, devices[count - 1]);

    ze_event_pool_handle_t pool = gpu_event_pool(gpu, EVENT_IPC, 1), opened;
    ze_ipc_event_pool_handle_t ipc;
    ZE(zeEventPoolGetIpcHandle(pool, &ipc));
    ZE(zeEventPoolOpenIpcHandle(other.context, ipc, &opened));
    ze_event_handle_t signalled = pool_event(pool, 0), awaited = pool_event(opened, 0);

    ze_command_list_handle_t first = gpu_immediate(gpu, 0), second = gpu_immediate(&other, 0);
    ze_event_handle_t gate = gate_close(gpu, first);
    launch(first, gpu->alpha, signalled);
    launch_after(second, other.beta, NULL, awaited);
    gate_open(gate);
    wait_event(awaited);
    wait_list(&other, second);
    wait_list(gpu, first);
}
