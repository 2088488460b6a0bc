#include "tracer/launches/commands.h"
#include "tracer/launches/state.h"

struct image {
    struct handle_entry entry;
    uint64_t pixel_bytes, pixels;
};

static enum trace_memory memory_in(ze_context_handle_t context, const void *address) {
    ze_memory_allocation_properties_t properties = {.stype = ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES};
    if (!address || ze.zeMemGetAllocProperties(context, address, &properties, NULL) != ZE_RESULT_SUCCESS)
        return TRACE_MEMORY_UNKNOWN;
    switch (properties.type) {
    case ZE_MEMORY_TYPE_UNKNOWN:
        return TRACE_MEMORY_PAGEABLE;
    case ZE_MEMORY_TYPE_HOST:
    case ZE_MEMORY_TYPE_HOST_IMPORTED:
        return TRACE_MEMORY_HOST;
    case ZE_MEMORY_TYPE_DEVICE:
        return TRACE_MEMORY_DEVICE;
    case ZE_MEMORY_TYPE_SHARED:
        return TRACE_MEMORY_SHARED;
    default:
        return TRACE_MEMORY_UNKNOWN;
    }
}

/* zeMemGetAllocProperties does not know what zexDriverImportExternalPointer has pinned. */
static bool is_imported(ze_driver_handle_t driver, const void *address) {
    ze_result_t (*find_base)(ze_driver_handle_t, const void *, void **) =
        ze_extension(driver, "zexDriverGetHostPointerBaseAddress");
    void *base;
    return find_base &&
           find_base(ze_translate(ZE_HANDLE_DRIVER, driver), address, &base) == ZE_RESULT_SUCCESS;
}

static enum trace_memory memory_at(const struct list *list, const void *address) {
    enum trace_memory memory = memory_in(list->engine.context, address);
    return memory == TRACE_MEMORY_PAGEABLE && is_imported(list->engine.device->driver, address)
               ? TRACE_MEMORY_HOST
               : memory;
}

/* Zero if unknown. Without a region, the whole image. */
static uint64_t image_bytes(ze_image_handle_t handle, const ze_image_region_t *region) {
    const struct image *image = handle_map_find(&launches_state.images, handle);
    if (!image)
        return 0;
    return image->pixel_bytes *
           (region ? (uint64_t)region->width * region->height * region->depth : image->pixels);
}

static uint64_t region_bytes(const ze_copy_region_t *region) {
    return region ? (uint64_t)region->width * region->height * (region->depth ? region->depth : 1) : 0;
}

static struct append *copy(struct list *list, const struct append_call *call, enum trace_memory source,
                           enum trace_memory target, uint64_t bytes) {
    return append_transfer(list, call, shape_of_transfer(TRACE_COMMAND_COPY, source, target), bytes);
}

/* An empty copy launches no kernel, so nothing would signal a timer
 * (CommandListCoreFamily::appendMemoryCopy). */
static struct append *copy_memory(struct list *list, const struct append_call *call, enum trace_memory source,
                                  void *target, uint64_t bytes) {
    if (bytes > 0)
        return copy(list, call, source, memory_at(list, target), bytes);
    append_ordering(list, *call->signal, call->wait_count);
    return NULL;
}

struct append *transfer_copy(struct list *list, const struct append_call *call, void *target,
                             const void *source, uint64_t bytes) {
    return copy_memory(list, call, memory_at(list, source), target, bytes);
}

struct append *transfer_fill(struct list *list, const struct append_call *call, void *target,
                             uint64_t bytes) {
    uint32_t shape = shape_of_transfer(TRACE_COMMAND_FILL, TRACE_MEMORY_UNKNOWN, memory_at(list, target));
    return append_transfer(list, call, shape, bytes);
}

/* X(function, name of its parameters, how it begins, with these further arguments) */
/* clang-format off */
#define ARG(name) (*params->p##name)
#define TRANSFERS(X) \
    X(MemoryCopy, memory_copy, transfer_copy, ARG(dstptr), ARG(srcptr), ARG(size)) \
    X(MemoryCopyWithParameters, memory_copy_with_parameters, transfer_copy, ARG(dstptr), ARG(srcptr), ARG(size)) \
    X(MemoryCopyRegion, memory_copy_region, transfer_copy, ARG(dstptr), ARG(srcptr), region_bytes(ARG(srcRegion))) \
    X(MemoryCopyFromContext, memory_copy_from_context, copy_memory, \
      memory_in(ARG(hContextSrc), ARG(srcptr)), ARG(dstptr), ARG(size)) \
    X(MemoryFill, memory_fill, transfer_fill, ARG(ptr), ARG(size)) \
    X(MemoryFillWithParameters, memory_fill_with_parameters, transfer_fill, ARG(ptr), ARG(size)) \
    X(ImageCopy, image_copy, copy, TRACE_MEMORY_IMAGE, TRACE_MEMORY_IMAGE, image_bytes(ARG(hSrcImage), NULL)) \
    X(ImageCopyRegion, image_copy_region, copy, \
      TRACE_MEMORY_IMAGE, TRACE_MEMORY_IMAGE, image_bytes(ARG(hSrcImage), ARG(pSrcRegion))) \
    X(ImageCopyToMemory, image_copy_to_memory, copy, \
      TRACE_MEMORY_IMAGE, memory_at(list, ARG(dstptr)), image_bytes(ARG(hSrcImage), ARG(pSrcRegion))) \
    X(ImageCopyToMemoryExt, image_copy_to_memory_ext, copy, \
      TRACE_MEMORY_IMAGE, memory_at(list, ARG(dstptr)), image_bytes(ARG(hSrcImage), ARG(pSrcRegion))) \
    X(ImageCopyFromMemory, image_copy_from_memory, copy, \
      memory_at(list, ARG(srcptr)), TRACE_MEMORY_IMAGE, image_bytes(ARG(hDstImage), ARG(pDstRegion))) \
    X(ImageCopyFromMemoryExt, image_copy_from_memory_ext, copy, \
      memory_at(list, ARG(srcptr)), TRACE_MEMORY_IMAGE, image_bytes(ARG(hDstImage), ARG(pDstRegion)))
/* clang-format on */

#define DEFINE_PROLOGUE(function, name, begin, ...)                        \
    ZE_CALLBACK(before_##name, ze_command_list_append_##name##_params_t) { \
        ZE_CALLBACK_GUARD();                                               \
        struct list *list = list_find(ARG(hCommandList));                  \
        if (append_wanted(list))                                           \
            *call = begin(list, APPEND_CALL(params), __VA_ARGS__);         \
        else                                                               \
            append_unwanted(list, APPEND_CALL(params));                    \
    }
TRANSFERS(DEFINE_PROLOGUE)

ZE_CALLBACK(after_prefetch, ze_command_list_append_memory_prefetch_params_t) {
    ZE_CALLBACK_GUARD();
    struct list *list = list_find(ARG(hCommandList));
    if (result == ZE_RESULT_SUCCESS && append_wanted(list))
        append_untimed(
            list, &(struct command){.shape = shape_of_transfer(TRACE_COMMAND_PREFETCH, TRACE_MEMORY_UNKNOWN,
                                                               memory_at(list, ARG(ptr))),
                                    .bytes = ARG(size),
                                    .why_untimed = "a prefetch has no event to time it"});
}

/* Zero for the planar video formats, whose pixels share bytes. */
static uint64_t pixel_bytes(ze_image_format_layout_t layout) {
#define BYTES(name, bytes) [ZE_IMAGE_FORMAT_LAYOUT_##name] = bytes
    static const uint8_t sizes[] = {
        BYTES(8, 1),          BYTES(16, 2),       BYTES(32, 4),          BYTES(8_8, 2),
        BYTES(16_16, 4),      BYTES(32_32, 8),    BYTES(8_8_8, 3),       BYTES(16_16_16, 6),
        BYTES(32_32_32, 12),  BYTES(8_8_8_8, 4),  BYTES(16_16_16_16, 8), BYTES(32_32_32_32, 16),
        BYTES(10_10_10_2, 4), BYTES(11_11_10, 4), BYTES(5_6_5, 2),       BYTES(5_5_5_1, 2),
        BYTES(4_4_4_4, 2),    BYTES(Y8, 1),       BYTES(Y16, 2)};
#undef BYTES
    return (size_t)layout < sizeof sizes ? sizes[layout] : 0;
}

/* The driver ignores the extents that an image's type does not have (getRegionFromImageDesc). */
static uint64_t pixel_count(const ze_image_desc_t *image) {
    switch (image->type) {
    case ZE_IMAGE_TYPE_1DARRAY:
        return image->width * image->arraylevels;
    case ZE_IMAGE_TYPE_2D:
        return image->width * image->height;
    case ZE_IMAGE_TYPE_2DARRAY:
        return image->width * image->height * image->arraylevels;
    case ZE_IMAGE_TYPE_3D:
        return image->width * image->height * image->depth;
    default:
        return image->width;
    }
}

ZE_CALLBACK(after_image_create, ze_image_create_params_t) {
    ZE_CALLBACK_GUARD();
    if (result != ZE_RESULT_SUCCESS)
        return;
    free(handle_map_remove(&launches_state.images, *ARG(phImage)));
    struct image *image = malloc(sizeof *image);
    if (!image)
        return;
    const ze_image_desc_t *description = ARG(desc);
    image->pixel_bytes = pixel_bytes(description->format.layout);
    image->pixels = pixel_count(description);
    if (!handle_map_add(&launches_state.images, *ARG(phImage), &image->entry))
        free(image);
}

ZE_CALLBACK(before_image_destroy, ze_image_destroy_params_t) {
    ZE_CALLBACK_GUARD();
    free(handle_map_remove(&launches_state.images, ARG(hImage)));
}

void transfers_register(const struct ze_tracer *tracer) {
#define REGISTER(function, name, ...) REGISTER_APPEND(tracer, CommandListAppend##function, before_##name);
    TRANSFERS(REGISTER)
#undef REGISTER
    ZE_TRACER_REGISTER(tracer, CommandListAppendMemoryPrefetch, NULL, after_prefetch);
    ZE_TRACER_REGISTER(tracer, ImageCreate, NULL, after_image_create);
    ZE_TRACER_REGISTER(tracer, ImageDestroy, before_image_destroy, NULL);
}
