/* Copies, fills and prefetches. A command's objects are its destination and its source: each an allocation,
 * an image, or NULL for ordinary host memory. */
#include "tools/simgpu/base/ledger.h"
#include "tools/simgpu/base/machine.h"
#include "tools/simgpu/core/extensions.h"
#include "tools/simgpu/core/list.h"

static size_t total_bytes(const struct transfer *transfer) {
    return transfer->row_bytes * transfer->rows * transfer->slices;
}

static char place_letter(const struct object *place) {
    if (place && place->type == &image_type)
        return 'I';
    ze_memory_type_t type = place ? ((const struct allocation *)place)->type : ZE_MEMORY_TYPE_HOST;
    return type == ZE_MEMORY_TYPE_DEVICE ? 'D' : type == ZE_MEMORY_TYPE_SHARED ? 'S' : 'H';
}

static void start_transfer(struct job *job) {
    const struct transfer *transfer = &job->command->transfer;
    const struct device *device = job->queue->device;
    const struct card_settings *settings = device->card->settings;
    double bytes = (double)total_bytes(transfer);
    double gbps = transfer->pageable                                        ? settings->pageable_gbps
                  : strchr(transfer->kind, 'H') || transfer->kind[0] == 'p' ? settings->link_gbps
                                                                            : settings->memory_gbps;
    struct activity work = {
        .start_ns = job->start_ns,
        .end_ns = job->start_ns + settings->copy_latency_ns + (int64_t)(bytes / gbps),
        .read_bytes = place_letter(job->command->objects[1]) == 'H' ? 0 : (float)bytes,
        .write_bytes = place_letter(job->command->objects[0]) == 'H' ? 0 : (float)bytes,
        .copy_engine = job->queue->desc.ordinal > 0,
    };
    machine_run(device_tile(device, 0), &work, 1, settings->sysman.idle_power_w);
    job->start_ns = work.start_ns;
    job->end_ns = work.end_ns;
}

static void finish_transfer(struct job *job) {
    const struct transfer *transfer = &job->command->transfer;
    const struct allocation *target = job->command->objects[0];
    if (target && target->object.type == &allocation_type && target->is_watched)
        return; /* the ledger is of the program's work */
    int64_t bytes = (int64_t)total_bytes(transfer);
    ledger_add("transfers", transfer->kind, "count", 1);
    ledger_add("transfers", transfer->kind, "bytes", bytes);
    ledger_add("transfers", transfer->kind, "total_ns", job->end_ns - job->start_ns);
    if (!ledger_wants(DETAIL_COMMANDS))
        return;
    json_t *line =
        json_pack("{ss sI sb}", "kind", transfer->kind, "bytes", bytes, "pageable", transfer->pageable);
    json_object_update_new(line, job_describe(job));
    ledger_write("transfer", line);
}

static bool is_reachable(const struct object *place, const struct plane *plane,
                         const struct transfer *transfer) {
    if (!place)
        return true;
    const struct allocation *allocation = (const void *)place;
    const struct image *image = (const void *)place;
    bool is_image = place->type == &image_type;
    const char *limit = is_image
                            ? image->pixels + image->width * image->height * image->depth * image->pixel_bytes
                            : allocation->base + allocation->size_bytes;
    size_t reach_bytes = (transfer->slices - 1) * plane->slice_pitch +
                         (transfer->rows - 1) * plane->row_pitch + transfer->row_bytes;
    if (place->destroyed && (is_image || !allocation->deferred))
        complain("a copy or fill uses freed memory");
    else if (plane->base > limit || reach_bytes > (size_t)(limit - plane->base))
        complain("a copy or fill runs past the end of its allocation");
    else
        return true;
    return false;
}

static char *row_address(const struct plane *plane, size_t slice, size_t row) {
    return plane->base + slice * plane->slice_pitch + row * plane->row_pitch;
}

static void apply_copy(struct job *job) {
    const struct transfer *copy = &job->command->transfer;
    void **places = job->command->objects;
    if (!total_bytes(copy) || !is_reachable(places[0], &copy->to, copy) ||
        !is_reachable(places[1], &copy->from, copy))
        return;
    for (size_t slice = 0; slice < copy->slices; slice++)
        for (size_t row = 0; row < copy->rows; row++)
            memmove(row_address(&copy->to, slice, row), row_address(&copy->from, slice, row),
                    copy->row_bytes);
}

/* Writes the pattern once, then keeps doubling what is there. */
static void apply_fill(struct job *job) {
    const struct transfer *fill = &job->command->transfer;
    if (!is_reachable(job->command->objects[0], &fill->to, fill))
        return;
    size_t done = MIN(job->command->data_bytes, fill->row_bytes);
    memcpy(fill->to.base, job->command->data, done);
    for (; done < fill->row_bytes; done *= 2)
        memcpy(fill->to.base + done, fill->to.base, MIN(done, fill->row_bytes - done));
}

static const struct command_type copy_command = {start_transfer, NULL, apply_copy, finish_transfer,
                                                 .is_work = true};
static const struct command_type fill_command = {start_transfer, NULL, apply_fill, finish_transfer,
                                                 .is_work = true};
static const struct command_type prefetch_command = {start_transfer, NULL, NULL, finish_transfer,
                                                     .is_work = true};

/* A list that asked for it leaves transfers of host memory to a copy engine. */
static ze_result_t append_transfer(struct list *list, struct command *command, struct events events) {
    command->is_offloaded = list->offloads_copies && list->device->tile_count > 1 &&
                            (place_letter(command->objects[0]) == 'H' ||
                             (command->type == &copy_command && place_letter(command->objects[1]) == 'H'));
    return list_append(list, command, events);
}

/* One end of a copy. */
struct end {
    void *place;
    struct plane plane;
};

static struct end memory_end(const void *address, size_t row_pitch, size_t slice_pitch) {
    return (struct end){memory_find(address), {(char *)address, row_pitch, slice_pitch}};
}

static ze_result_t append_copy(ze_command_list_handle_t handle, struct end to, struct end from,
                               const size_t extent[3], struct events events) {
    FIND(list, handle);
    struct command command = {
        .type = &copy_command, .objects = (void *[]){to.place, from.place}, .object_count = 2};
    command.transfer = (struct transfer){to.plane,
                                         from.plane,
                                         extent[0],
                                         extent[1],
                                         extent[2],
                                         {place_letter(from.place), '2', place_letter(to.place)},
                                         !to.place || !from.place};
    return append_transfer(list, &command, events);
}

static ze_result_t append_linear(ze_command_list_handle_t handle, void *to, const void *from,
                                 size_t size_bytes, struct events events) {
    FIND(list, handle);
    /* On a compute engine Intel's driver leaves the signal to the copy's kernels, and launches none. */
    if (size_bytes == 0)
        return list_append(
            list, &(struct command){.type = &marker_command},
            (struct events){list->ordinal ? events.signal : NULL, events.wait_count, events.waits});
    return append_copy(handle, memory_end(to, 0, 0), memory_end(from, 0, 0), (size_t[]){size_bytes, 1, 1},
                       events);
}

ze_result_t zeCommandListAppendMemoryCopy(ze_command_list_handle_t hCommandList, void *dstptr,
                                          const void *srcptr, size_t size, EVENT_PARAMETERS) {
    ENTER();
    return append_linear(hCommandList, dstptr, srcptr, size, EVENTS);
}

ze_result_t zeCommandListAppendMemoryCopyWithParameters(ze_command_list_handle_t hCommandList, void *dstptr,
                                                        const void *srcptr, size_t size, const void *pNext,
                                                        EVENT_PARAMETERS) {
    ENTER();
    return append_linear(hCommandList, dstptr, srcptr, size, EVENTS);
}

ze_result_t zexCommandListAppendMemoryCopyWithParameters(ze_command_list_handle_t list, void *to,
                                                         const void *from, size_t size_bytes,
                                                         const void *next, uint32_t wait_count,
                                                         ze_event_handle_t *waits, ze_event_handle_t signal) {
    ENTER();
    return append_linear(list, to, from, size_bytes, (struct events){signal, wait_count, waits});
}

ze_result_t zeCommandListAppendMemoryCopyFromContext(ze_command_list_handle_t hCommandList, void *dstptr,
                                                     ze_context_handle_t hContextSrc, const void *srcptr,
                                                     size_t size, EVENT_PARAMETERS) {
    ENTER();
    FIND(context, hContextSrc);
    return append_linear(hCommandList, dstptr, srcptr, size, EVENTS);
}

static struct end region_end(const void *address, const ze_copy_region_t *region, size_t row_pitch,
                             size_t slice_pitch) {
    struct end end = memory_end(address, row_pitch, slice_pitch);
    end.plane.base = row_address(&end.plane, region->originZ, region->originY) + region->originX;
    return end;
}

ze_result_t zeCommandListAppendMemoryCopyRegion(ze_command_list_handle_t hCommandList, void *dstptr,
                                                const ze_copy_region_t *dstRegion, uint32_t dstPitch,
                                                uint32_t dstSlicePitch, const void *srcptr,
                                                const ze_copy_region_t *srcRegion, uint32_t srcPitch,
                                                uint32_t srcSlicePitch, EVENT_PARAMETERS) {
    ENTER();
    return append_copy(hCommandList, region_end(dstptr, dstRegion, dstPitch, dstSlicePitch),
                       region_end(srcptr, srcRegion, srcPitch, srcSlicePitch),
                       (size_t[]){srcRegion->width, srcRegion->height, MAX(srcRegion->depth, 1)}, EVENTS);
}

/* With a NULL region, the whole image. */
static struct end image_end(struct image *image, const ze_image_region_t *region, size_t extent[3]) {
    size_t row_pitch = image->width * image->pixel_bytes;
    struct end end = {image, {image->pixels, row_pitch, row_pitch * image->height}};
    if (region)
        end.plane.base =
            row_address(&end.plane, region->originZ, region->originY) + region->originX * image->pixel_bytes;
    extent[0] = region ? region->width * image->pixel_bytes : row_pitch;
    extent[1] = region ? MAX(region->height, 1) : image->height;
    extent[2] = region ? MAX(region->depth, 1) : image->depth;
    return end;
}

static ze_result_t append_between_images(ze_command_list_handle_t list, ze_image_handle_t to_handle,
                                         ze_image_handle_t from_handle, const ze_image_region_t *to_region,
                                         const ze_image_region_t *from_region, struct events events) {
    FIND_AS(image, to_image, to_handle);
    FIND_AS(image, from_image, from_handle);
    size_t extent[3];
    struct end to = image_end(to_image, to_region, extent);
    struct end from = image_end(from_image, from_region, extent);
    return append_copy(list, to, from, extent, events);
}

/* Pitches of 0 mean tightly packed memory. */
static ze_result_t append_with_image(ze_command_list_handle_t list, ze_image_handle_t image_handle,
                                     const ze_image_region_t *region, struct plane memory, bool to_image,
                                     struct events events) {
    FIND(image, image_handle);
    size_t extent[3];
    struct end inside = image_end(image, region, extent);
    size_t row_pitch = memory.row_pitch ?: extent[0];
    struct end outside = memory_end(memory.base, row_pitch, memory.slice_pitch ?: row_pitch * extent[1]);
    return append_copy(list, to_image ? inside : outside, to_image ? outside : inside, extent, events);
}

ze_result_t zeCommandListAppendImageCopy(ze_command_list_handle_t hCommandList, ze_image_handle_t hDstImage,
                                         ze_image_handle_t hSrcImage, EVENT_PARAMETERS) {
    ENTER();
    return append_between_images(hCommandList, hDstImage, hSrcImage, NULL, NULL, EVENTS);
}

ze_result_t zeCommandListAppendImageCopyRegion(ze_command_list_handle_t hCommandList,
                                               ze_image_handle_t hDstImage, ze_image_handle_t hSrcImage,
                                               const ze_image_region_t *pDstRegion,
                                               const ze_image_region_t *pSrcRegion, EVENT_PARAMETERS) {
    ENTER();
    return append_between_images(hCommandList, hDstImage, hSrcImage, pDstRegion, pSrcRegion, EVENTS);
}

ze_result_t zeCommandListAppendImageCopyToMemory(ze_command_list_handle_t hCommandList, void *dstptr,
                                                 ze_image_handle_t hSrcImage,
                                                 const ze_image_region_t *pSrcRegion, EVENT_PARAMETERS) {
    ENTER();
    return append_with_image(hCommandList, hSrcImage, pSrcRegion, (struct plane){dstptr}, false, EVENTS);
}

ze_result_t zeCommandListAppendImageCopyFromMemory(ze_command_list_handle_t hCommandList,
                                                   ze_image_handle_t hDstImage, const void *srcptr,
                                                   const ze_image_region_t *pDstRegion, EVENT_PARAMETERS) {
    ENTER();
    return append_with_image(hCommandList, hDstImage, pDstRegion, (struct plane){(char *)srcptr}, true,
                             EVENTS);
}

ze_result_t zeCommandListAppendImageCopyToMemoryExt(ze_command_list_handle_t hCommandList, void *dstptr,
                                                    ze_image_handle_t hSrcImage,
                                                    const ze_image_region_t *pSrcRegion,
                                                    uint32_t destRowPitch, uint32_t destSlicePitch,
                                                    EVENT_PARAMETERS) {
    ENTER();
    struct plane memory = {dstptr, destRowPitch, destSlicePitch};
    return append_with_image(hCommandList, hSrcImage, pSrcRegion, memory, false, EVENTS);
}

ze_result_t zeCommandListAppendImageCopyFromMemoryExt(ze_command_list_handle_t hCommandList,
                                                      ze_image_handle_t hDstImage, const void *srcptr,
                                                      const ze_image_region_t *pDstRegion,
                                                      uint32_t srcRowPitch, uint32_t srcSlicePitch,
                                                      EVENT_PARAMETERS) {
    ENTER();
    struct plane memory = {(char *)srcptr, srcRowPitch, srcSlicePitch};
    return append_with_image(hCommandList, hDstImage, pDstRegion, memory, true, EVENTS);
}

static ze_result_t append_fill(ze_command_list_handle_t handle, void *address, const void *pattern,
                               size_t pattern_bytes, size_t size_bytes, struct events events) {
    FIND(list, handle);
    struct end to = memory_end(address, 0, 0);
    if (pattern_bytes == 0)
        return ZE_RESULT_ERROR_INVALID_SIZE;
    struct command command = {.type = &fill_command,
                              .objects = (void *[]){to.place, NULL},
                              .object_count = 2,
                              .data = pattern,
                              .data_bytes = pattern_bytes,
                              .transfer = {to.plane, {0}, size_bytes, 1, 1, "fill", !to.place}};
    return append_transfer(list, &command, events);
}

ze_result_t zeCommandListAppendMemoryFill(ze_command_list_handle_t hCommandList, void *ptr,
                                          const void *pattern, size_t pattern_size, size_t size,
                                          EVENT_PARAMETERS) {
    ENTER();
    return append_fill(hCommandList, ptr, pattern, pattern_size, size, EVENTS);
}

ze_result_t zeCommandListAppendMemoryFillWithParameters(ze_command_list_handle_t hCommandList, void *ptr,
                                                        const void *pattern, size_t pattern_size, size_t size,
                                                        const void *pNext, EVENT_PARAMETERS) {
    ENTER();
    return append_fill(hCommandList, ptr, pattern, pattern_size, size, EVENTS);
}

ze_result_t zeCommandListAppendMemoryPrefetch(ze_command_list_handle_t hCommandList, const void *ptr,
                                              size_t size) {
    ENTER();
    FIND(list, hCommandList);
    struct end to = memory_end(ptr, 0, 0);
    if (!to.place)
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    struct command command = {.type = &prefetch_command,
                              .objects = (void *[]){to.place, NULL},
                              .object_count = 2,
                              .transfer = {to.plane, {0}, size, 1, 1, "prefetch"}};
    return list_append(list, &command, (struct events){0});
}

ze_result_t zeCommandListAppendMemAdvise(ze_command_list_handle_t hCommandList, ze_device_handle_t hDevice,
                                         const void *ptr, size_t size, ze_memory_advice_t advice) {
    ENTER();
    FIND(list, hCommandList);
    return memory_find(ptr) ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_INVALID_ARGUMENT;
}
