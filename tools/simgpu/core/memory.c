#include "tools/simgpu/core/memory.h"

#include "tools/simgpu/base/caller.h"
#include "tools/simgpu/base/ledger.h"
#include "tools/simgpu/base/machine.h"
#include "tools/simgpu/core/engine.h"
#include "tools/simgpu/core/extensions.h"

static void finalize_allocation(void *object) {
    const struct allocation *allocation = object;
    if (allocation->type != ZE_MEMORY_TYPE_HOST_IMPORTED)
        free(allocation->base);
}

static void finalize_image(void *object) {
    g_free(((struct image *)object)->pixels);
}

const struct object_type context_type = {"context", sizeof(struct context)};
const struct object_type allocation_type = {"allocation", sizeof(struct allocation), finalize_allocation};
const struct object_type image_type = {"image", sizeof(struct image), finalize_image};

static GTree *allocations; /* by address */
static int64_t live_bytes;

static int compare_bases(const void *left, const void *right) {
    uintptr_t left_base = (uintptr_t)((const struct allocation *)left)->base;
    uintptr_t right_base = (uintptr_t)((const struct allocation *)right)->base;
    return (left_base > right_base) - (left_base < right_base);
}

static int locate(const void *key, const void *address) {
    const struct allocation *allocation = key;
    if ((uintptr_t)address < (uintptr_t)allocation->base)
        return -1;
    return (uintptr_t)address - (uintptr_t)allocation->base >= allocation->size_bytes;
}

struct allocation *memory_find(const void *address) {
    return allocations ? g_tree_search(allocations, locate, address) : NULL;
}

static ze_result_t create_context(ze_context_handle_t *handle) {
    *handle = object_create(&context_type);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeContextCreate(ze_driver_handle_t hDriver, const ze_context_desc_t *desc,
                            ze_context_handle_t *phContext) {
    ENTER();
    return create_context(phContext);
}

ze_result_t zeContextCreateEx(ze_driver_handle_t hDriver, const ze_context_desc_t *desc, uint32_t numDevices,
                              ze_device_handle_t *phDevices, ze_context_handle_t *phContext) {
    ENTER();
    return create_context(phContext);
}

ze_context_handle_t zeDriverGetDefaultContext(ze_driver_handle_t hDriver) {
    static ze_context_handle_t context;
    LOCK();
    if (!context)
        create_context(&context);
    return context;
}

ze_result_t zeContextDestroy(ze_context_handle_t hContext) {
    ENTER();
    FIND(context, hContext);
    object_destroy(context);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeContextGetStatus(ze_context_handle_t hContext) {
    ENTER();
    FIND(context, hContext);
    return sim.device_lost ? ZE_RESULT_ERROR_DEVICE_LOST : ZE_RESULT_SUCCESS;
}

ze_result_t zeContextMakeMemoryResident(ze_context_handle_t hContext, ze_device_handle_t hDevice, void *ptr,
                                        size_t size) {
    ENTER();
    return memory_find(ptr) ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_INVALID_ARGUMENT;
}

ze_result_t zeContextEvictMemory(ze_context_handle_t hContext, ze_device_handle_t hDevice, void *ptr,
                                 size_t size) {
    ENTER();
    return memory_find(ptr) ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_INVALID_ARGUMENT;
}

static void account(const struct allocation *allocation, bool freeing) {
    static const char *const kinds[] = {[ZE_MEMORY_TYPE_HOST] = "host",
                                        [ZE_MEMORY_TYPE_DEVICE] = "device",
                                        [ZE_MEMORY_TYPE_SHARED] = "shared"};
    const char *kind = kinds[allocation->type];
    int64_t size_bytes = (int64_t)allocation->size_bytes, change_bytes = freeing ? -size_bytes : size_bytes;
    const struct device *device = allocation->device;
    for (uint32_t i = 0; device && i < device->tile_count; i++)
        machine_use(device_tile(device, i), change_bytes / device->tile_count);
    ledger_add("memory", kind, "allocations", !freeing);
    ledger_add("memory", kind, "bytes", freeing ? 0 : size_bytes);
    ledger_raise("memory", kind, "peak_bytes", ledger_add("memory", kind, "live_bytes", change_bytes));
    ledger_raise(NULL, NULL, "peak_bytes", live_bytes += change_bytes);
    if (ledger_wants(DETAIL_COMMANDS))
        ledger_write(freeing ? "free" : "alloc",
                     json_pack("{ss sI ss}", "kind", kind, "bytes", size_bytes, "caller", caller_name()));
}

static struct allocation *add_allocation(void *base, size_t size_bytes, ze_memory_type_t type) {
    static uint64_t count;
    struct allocation *allocation = object_create(&allocation_type);
    allocation->base = base;
    allocation->size_bytes = size_bytes;
    allocation->type = type;
    allocation->is_watched = type == ZE_MEMORY_TYPE_HOST && !sim.instant && call_is_watched();
    allocation->id = ++count;
    allocations = allocations ?: g_tree_new(compare_bases);
    g_tree_insert(allocations, allocation, allocation);
    return allocation;
}

ze_result_t zexDriverImportExternalPointer(ze_driver_handle_t driver, void *address, size_t size_bytes) {
    ENTER();
    if (memory_find(address))
        return ZE_RESULT_ERROR_OVERLAPPING_REGIONS;
    add_allocation(address, size_bytes, ZE_MEMORY_TYPE_HOST_IMPORTED);
    return ZE_RESULT_SUCCESS;
}

static struct allocation *find_imported(const void *address) {
    struct allocation *allocation = memory_find(address);
    return allocation && allocation->type == ZE_MEMORY_TYPE_HOST_IMPORTED ? allocation : NULL;
}

ze_result_t zexDriverGetHostPointerBaseAddress(ze_driver_handle_t driver, void *address, void **base) {
    ENTER();
    const struct allocation *allocation = find_imported(address);
    if (!allocation)
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    if (base)
        *base = allocation->base;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zexDriverReleaseImportedPointer(ze_driver_handle_t driver, void *address) {
    ENTER();
    struct allocation *allocation = find_imported(address);
    if (!allocation)
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    g_tree_remove(allocations, allocation);
    object_destroy(allocation);
    return ZE_RESULT_SUCCESS;
}

static ze_result_t allocate(ze_context_handle_t context_handle, ze_memory_type_t type,
                            ze_device_handle_t device_handle, size_t size_bytes, size_t alignment,
                            void **address) {
    FIND(context, context_handle);
    struct device *device = device_handle ? object_find(device_handle, &device_type) : NULL;
    if (!device && (device_handle || type == ZE_MEMORY_TYPE_DEVICE))
        return ZE_RESULT_ERROR_INVALID_NULL_HANDLE;
    ze_device_properties_t properties = {0};
    device_describe(device ?: visible_devices->pdata[0], &properties);
    if (size_bytes == 0 || size_bytes > properties.maxMemAllocSize)
        return ZE_RESULT_ERROR_UNSUPPORTED_SIZE;
    if (alignment & (alignment - 1))
        return ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT;
    if (posix_memalign(address, MAX(alignment, 128), size_bytes) != 0)
        return ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
    struct allocation *allocation = add_allocation(*address, size_bytes, type);
    allocation->device = device;
    account(allocation, false);
    call_sleep(sim.scenario->cards[0].alloc_ns);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeMemAllocHost(ze_context_handle_t hContext, const ze_host_mem_alloc_desc_t *host_desc,
                           size_t size, size_t alignment, void **pptr) {
    ENTER();
    return allocate(hContext, ZE_MEMORY_TYPE_HOST, NULL, size, alignment, pptr);
}

ze_result_t zeMemAllocDevice(ze_context_handle_t hContext, const ze_device_mem_alloc_desc_t *device_desc,
                             size_t size, size_t alignment, ze_device_handle_t hDevice, void **pptr) {
    ENTER();
    return allocate(hContext, ZE_MEMORY_TYPE_DEVICE, hDevice, size, alignment, pptr);
}

ze_result_t zeMemAllocShared(ze_context_handle_t hContext, const ze_device_mem_alloc_desc_t *device_desc,
                             const ze_host_mem_alloc_desc_t *host_desc, size_t size, size_t alignment,
                             ze_device_handle_t hDevice, void **pptr) {
    ENTER();
    return allocate(hContext, ZE_MEMORY_TYPE_SHARED, hDevice, size, alignment, pptr);
}

static ze_result_t release(ze_context_handle_t context_handle, void *address, bool deferred) {
    FIND(context, context_handle);
    engine_catch_up();
    struct allocation *allocation = memory_find(address);
    if (!allocation || allocation->type == ZE_MEMORY_TYPE_HOST_IMPORTED)
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    g_tree_remove(allocations, allocation);
    account(allocation, true);
    allocation->deferred = deferred;
    object_destroy(allocation);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeMemFree(ze_context_handle_t hContext, void *ptr) {
    ENTER();
    return release(hContext, ptr, false);
}

ze_result_t zeMemFreeExt(ze_context_handle_t hContext, const ze_memory_free_ext_desc_t *pMemFreeDesc,
                         void *ptr) {
    ENTER();
    if (pMemFreeDesc->freePolicy & ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE)
        engine_drain(NULL);
    return release(hContext, ptr,
                   pMemFreeDesc->freePolicy & ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_DEFER_FREE);
}

ze_result_t zeMemGetAllocProperties(ze_context_handle_t hContext, const void *ptr,
                                    ze_memory_allocation_properties_t *pMemAllocProperties,
                                    ze_device_handle_t *phDevice) {
    ENTER();
    FIND(context, hContext);
    const struct allocation *allocation = memory_find(ptr);
    if (allocation && allocation->type == ZE_MEMORY_TYPE_HOST_IMPORTED)
        allocation = NULL; /* Intel's driver keeps these in a list that this call does not search */
    pMemAllocProperties->type = allocation ? allocation->type : ZE_MEMORY_TYPE_UNKNOWN;
    if (!allocation)
        return ZE_RESULT_SUCCESS;
    pMemAllocProperties->id = allocation->id;
    pMemAllocProperties->pageSize = 65536;
    if (phDevice)
        *phDevice = (void *)allocation->device;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeMemGetAddressRange(ze_context_handle_t hContext, const void *ptr, void **pBase, size_t *pSize) {
    ENTER();
    const struct allocation *allocation = memory_find(ptr);
    if (!allocation)
        return ZE_RESULT_ERROR_UNKNOWN;
    if (pBase)
        *pBase = allocation->base;
    if (pSize)
        *pSize = allocation->size_bytes;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeImageCreate(ze_context_handle_t hContext, ze_device_handle_t hDevice,
                          const ze_image_desc_t *desc, ze_image_handle_t *phImage) {
    /* The plain layouts, from ZE_IMAGE_FORMAT_LAYOUT_8 to _4_4_4_4. */
    static const uint8_t pixel_bytes[] = {1, 2, 4, 2, 4, 4, 8, 8, 16, 4, 4, 2, 2, 2};
    ENTER();
    FIND(context, hContext);
    FIND(device, hDevice);
    if (!device->card->product->xe2)
        return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
    if (desc->format.layout >= G_N_ELEMENTS(pixel_bytes))
        return ZE_RESULT_ERROR_UNSUPPORTED_IMAGE_FORMAT;
    struct image *image = object_create(&image_type);
    image->pixel_bytes = pixel_bytes[desc->format.layout];
    image->width = desc->width;
    image->height = MAX(desc->height, 1);
    image->depth = MAX(desc->depth, 1);
    image->pixels = g_malloc0_n(image->width * image->height, image->depth * image->pixel_bytes);
    *phImage = (void *)image;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeImageDestroy(ze_image_handle_t hImage) {
    ENTER();
    FIND(image, hImage);
    object_destroy(image);
    return ZE_RESULT_SUCCESS;
}
