/* Every append that gives a device work. */
#include "tests/programs/cases/case.h"

#include <stdlib.h>

enum {
    SIZE_BYTES = 1 << 20,
    SIDE = 64,
    EVERY_WAY = 4
};

static const ze_group_count_t groups = {4, 2, 1};
static const uint32_t pattern = 0x5a5a5a5a;

typedef void append_function(const struct gpu *gpu, ze_command_list_handle_t list);

/* On both kinds of immediate list, and on a regular list that is executed twice: EVERY_WAY times in all. */
static void run_every_way(const struct gpu *gpu, unsigned list_flags, append_function *append) {
    for (unsigned order = 0; order <= LIST_IN_ORDER; order += LIST_IN_ORDER) {
        ze_command_list_handle_t immediate = gpu_immediate(gpu, list_flags | order);
        append(gpu, immediate);
        wait_list(gpu, immediate);
    }
    ze_command_queue_handle_t queue = gpu_queue(gpu, list_flags);
    ze_command_list_handle_t list = gpu_list(gpu, list_flags);
    append(gpu, list);
    ZE(zeCommandListClose(list));
    for (int i = 0; i < 2; i++) {
        execute(queue, list, NULL);
        wait_queue(queue);
    }
}

/* A case whose body appends to `list`, and is run every way. */
#define APPEND_CASE(name, list_flags, ...)             \
    static append_function append_##name;              \
    CASE(name, __VA_ARGS__) {                          \
        run_every_way(gpu, list_flags, append_##name); \
    }                                                  \
    static void append_##name(const struct gpu *gpu, ze_command_list_handle_t list)

APPEND_CASE(plain_launch_is_timed, 0, .alpha = EVERY_WAY) {
    ZE(zeCommandListAppendLaunchKernel(list, gpu->alpha, &groups, NULL, 0, NULL));
}

APPEND_CASE(cooperative_launch_is_timed, 0, .alpha = EVERY_WAY) {
    ZE(zeCommandListAppendLaunchCooperativeKernel(list, gpu->alpha, &groups, NULL, 0, NULL));
}

APPEND_CASE(indirect_launch_is_timed, 0, .alpha = EVERY_WAY) {
    ze_group_count_t *indirect = gpu_host_memory(gpu, sizeof groups);
    *indirect = groups;
    ZE(zeCommandListAppendLaunchKernelIndirect(list, gpu->alpha, indirect, NULL, 0, NULL));
}

/* The driver gives one event for all of these kernels. */
APPEND_CASE(multiple_indirect_launch_counts_each_kernel, 0, .alpha = EVERY_WAY, .beta = EVERY_WAY,
            .untimable = 2L * EVERY_WAY) {
    ze_kernel_handle_t kernels[] = {gpu->alpha, gpu->beta};
    ze_group_count_t *indirect = gpu_host_memory(gpu, 2 * sizeof groups);
    uint32_t *count = gpu_host_memory(gpu, sizeof *count);
    indirect[0] = indirect[1] = groups;
    *count = 2;
    ZE(zeCommandListAppendLaunchMultipleKernelsIndirect(list, 2, kernels, count, indirect, NULL, 0, NULL));
    /* That append does not submit an immediate list; this one does. */
    ZE(zeCommandListAppendBarrier(list, gpu_event(gpu, 0), 0, NULL));
}

APPEND_CASE(launch_with_arguments_is_timed, 0, .store = EVERY_WAY, .loader_minor = 25) {
    void *out = gpu_device_memory(gpu, SIZE_BYTES);
    void *arguments[] = {&out, &(uint32_t){7}};
    ze_group_size_t size = {64, 1, 1};
    ze_kernel_handle_t store = gpu_kernel(gpu, "store");
    ZE(NEWER(zeCommandListAppendLaunchKernelWithArguments)(list, store, groups, size, arguments, NULL, NULL,
                                                           0, NULL));
}

APPEND_CASE(launch_with_parameters_is_timed, 0, .alpha = EVERY_WAY, .loader_minor = 25) {
    ZE(NEWER(zeCommandListAppendLaunchKernelWithParameters)(list, gpu->alpha, &groups, NULL, NULL, 0, NULL));
}

static void copy(ze_command_list_handle_t list, void *target, const void *source) {
    ZE(zeCommandListAppendMemoryCopy(list, target, source, SIZE_BYTES, NULL, 0, NULL));
    ZE(zeCommandListAppendBarrier(list, NULL, 0, NULL));
}

static void copy_in_every_direction(const struct gpu *gpu, ze_command_list_handle_t list) {
    char *host = gpu_host_memory(gpu, 2L * SIZE_BYTES), *device = gpu_device_memory(gpu, 2L * SIZE_BYTES);
    copy(list, device, host);
    copy(list, device + SIZE_BYTES, device);
    copy(list, host, device + SIZE_BYTES);
    copy(list, host + SIZE_BYTES, host);
}

CASE(copies_are_timed_in_every_direction, .transfers = 4L * EVERY_WAY) {
    run_every_way(gpu, 0, copy_in_every_direction);
}

CASE(copies_are_timed_on_a_copy_only_engine, .transfers = 4L * EVERY_WAY) {
    run_every_way(gpu, LIST_COPY_ONLY, copy_in_every_direction);
}

APPEND_CASE(copies_of_pageable_memory_are_timed, 0, .transfers = 2L * EVERY_WAY) {
    static char pageable[SIZE_BYTES];
    void *device = gpu_device_memory(gpu, SIZE_BYTES);
    copy(list, device, pageable);
    copy(list, pageable, device);
}

APPEND_CASE(copy_of_imported_memory_is_timed, 0, .transfers = EVERY_WAY) {
    ze_result_t (*import)(ze_driver_handle_t, void *, size_t) =
        gpu_extension(gpu, "zexDriverImportExternalPointer");
    void *imported = aligned_alloc(4096, SIZE_BYTES);
    ZE(import(gpu->driver, imported, SIZE_BYTES));
    copy(list, gpu_device_memory(gpu, SIZE_BYTES), imported);
}

/* Intel's driver makes a small copy on the host, and invents its timestamps. */
APPEND_CASE(tiny_copy_is_timed, 0, .transfers = EVERY_WAY) {
    void *device = gpu_device_memory(gpu, sizeof pattern);
    ZE(zeCommandListAppendMemoryCopy(list, device, &pattern, sizeof pattern, NULL, 0, NULL));
}

/* Intel's driver signals nothing for it, and so would never go on in an in-order list. */
CASE(empty_copy_holds_up_no_later_command, .alpha = 1) {
    ze_command_list_handle_t list = gpu_immediate(gpu, 0);
    ze_event_handle_t done = gpu_event(gpu, 0);
    char *device = gpu_device_memory(gpu, SIZE_BYTES);
    ZE(zeCommandListAppendMemoryCopy(list, device, device + SIDE, 0, NULL, 0, NULL));
    launch(list, gpu->alpha, NULL);
    ZE(zeCommandListAppendBarrier(list, done, 0, NULL));
    wait_event(done);
}

APPEND_CASE(region_copy_is_timed, 0, .transfers = EVERY_WAY) {
    ze_copy_region_t region = {.originX = 8, .width = 32, .height = 16, .depth = 2};
    void *target = gpu_device_memory(gpu, SIZE_BYTES), *source = gpu_host_memory(gpu, SIZE_BYTES);
    ZE(zeCommandListAppendMemoryCopyRegion(list, target, &region, SIDE, SIDE * SIDE, source, &region, SIDE,
                                           SIDE * SIDE, NULL, 0, NULL));
}

/* A depth of zero makes a copy two-dimensional. */
APPEND_CASE(flat_region_copy_is_timed, 0, .transfers = EVERY_WAY) {
    ze_copy_region_t region = {.originX = 8, .width = 32, .height = 16};
    void *target = gpu_device_memory(gpu, SIZE_BYTES), *source = gpu_host_memory(gpu, SIZE_BYTES);
    ZE(zeCommandListAppendMemoryCopyRegion(list, target, &region, SIDE, 0, source, &region, SIDE, 0, NULL, 0,
                                           NULL));
}

APPEND_CASE(copy_from_another_context_is_timed, 0, .transfers = EVERY_WAY) {
    struct gpu other = *gpu;
    ZE(zeContextCreate(gpu->driver, &(ze_context_desc_t){ZE_STRUCTURE_TYPE_CONTEXT_DESC}, &other.context));
    void *target = gpu_device_memory(gpu, SIZE_BYTES), *source = gpu_device_memory(&other, SIZE_BYTES);
    ZE(zeCommandListAppendMemoryCopyFromContext(list, target, other.context, source, SIZE_BYTES, NULL, 0,
                                                NULL));
}

static ze_image_handle_t create_image(const struct gpu *gpu) {
    ze_image_handle_t image;
    ze_image_desc_t description = {.stype = ZE_STRUCTURE_TYPE_IMAGE_DESC,
                                   .type = ZE_IMAGE_TYPE_2D,
                                   .format = {ZE_IMAGE_FORMAT_LAYOUT_32, ZE_IMAGE_FORMAT_TYPE_UINT},
                                   .width = SIDE,
                                   .height = SIDE,
                                   .depth = 1,
                                   .arraylevels = 3 /* ignored for this type */};
    ZE(zeImageCreate(gpu->context, gpu->device, &description, &image));
    return image;
}

APPEND_CASE(image_copies_are_timed, 0, .transfers = 6L * EVERY_WAY, .images = true) {
    ze_image_handle_t first = create_image(gpu), second = create_image(gpu);
    ze_image_region_t region = {.width = SIDE / 2, .height = SIDE / 4, .depth = 1};
    void *host = gpu_host_memory(gpu, SIZE_BYTES);
    ZE(zeCommandListAppendImageCopyFromMemory(list, first, host, NULL, NULL, 0, NULL));
    ZE(zeCommandListAppendImageCopyFromMemoryExt(list, first, host, &region, 4 * SIDE, 0, NULL, 0, NULL));
    ZE(zeCommandListAppendImageCopy(list, second, first, NULL, 0, NULL));
    ZE(zeCommandListAppendImageCopyRegion(list, second, first, &region, &region, NULL, 0, NULL));
    ZE(zeCommandListAppendImageCopyToMemory(list, host, second, &region, NULL, 0, NULL));
    ZE(zeCommandListAppendImageCopyToMemoryExt(list, host, second, &region, 4 * SIDE, 0, NULL, 0, NULL));
}

static void fill(const struct gpu *gpu, ze_command_list_handle_t list) {
    void *device = gpu_device_memory(gpu, SIZE_BYTES);
    ZE(zeCommandListAppendMemoryFill(list, device, &pattern, 1, SIZE_BYTES, NULL, 0, NULL));
}

CASE(fill_is_timed, .transfers = EVERY_WAY) {
    run_every_way(gpu, 0, fill);
}

CASE(fill_is_timed_on_a_copy_only_engine, .transfers = EVERY_WAY) {
    run_every_way(gpu, LIST_COPY_ONLY, fill);
}

APPEND_CASE(transfers_with_parameters_are_timed, 0, .transfers = 2L * EVERY_WAY, .loader_minor = 32) {
    void *target = gpu_device_memory(gpu, SIZE_BYTES), *source = gpu_device_memory(gpu, SIZE_BYTES);
    ZE(NEWER(zeCommandListAppendMemoryFillWithParameters)(list, source, &pattern, 4, SIZE_BYTES, NULL, NULL,
                                                          0, NULL));
    ZE(NEWER(zeCommandListAppendMemoryCopyWithParameters)(list, target, source, SIZE_BYTES, NULL, NULL, 0,
                                                          NULL));
}

/* These bypass the tracing layer, and take their events in different orders. */
APPEND_CASE(transfers_through_extension_functions_are_timed, 0, .transfers = 2L * EVERY_WAY) {
    ze_result_t (*extension_fill)(ze_command_list_handle_t, void *, const void *, size_t, size_t,
                                  const void *, ze_event_handle_t, uint32_t, ze_event_handle_t *) =
        gpu_extension(gpu, "zexCommandListAppendMemoryFillWithParameters");
    ze_result_t (*extension_copy)(ze_command_list_handle_t, void *, const void *, size_t, const void *,
                                  uint32_t, ze_event_handle_t *, ze_event_handle_t) =
        gpu_extension(gpu, "zexCommandListAppendMemoryCopyWithParameters");
    void *target = gpu_device_memory(gpu, SIZE_BYTES), *source = gpu_device_memory(gpu, SIZE_BYTES);
    ZE(extension_fill(list, source, &pattern, 4, SIZE_BYTES, NULL, NULL, 0, NULL));
    ZE(extension_copy(list, target, source, SIZE_BYTES, NULL, 0, NULL, NULL));
}

/* A prefetch takes no event. */
APPEND_CASE(prefetch_is_counted, 0, .alpha = EVERY_WAY, .transfers = EVERY_WAY, .untimable = EVERY_WAY) {
    ZE(zeCommandListAppendMemoryPrefetch(list, gpu_shared_memory(gpu, SIZE_BYTES), SIZE_BYTES));
    launch(list, gpu->alpha, NULL);
}

APPEND_CASE(barriers_and_signals_are_not_launches, 0, .alpha = EVERY_WAY) {
    ze_event_handle_t event = gpu_event(gpu, EVENT_TIMESTAMP);
    ZE(zeCommandListAppendBarrier(list, event, 0, NULL));
    launch_after(list, gpu->alpha, NULL, event);
    ZE(zeCommandListAppendSignalEvent(list, gpu_event(gpu, 0)));
}
