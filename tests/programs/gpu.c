/* Level Zero objects and commands, with the descriptors filled in. */
#include "tests/programs/program.h"

#include <dlfcn.h>

extern const unsigned char test_kernels_spirv[];
extern const size_t test_kernels_spirv_bytes;

enum {
    MOST_HANDLES = 16
};

static void find_ordinals(struct gpu *gpu) {
    ze_command_queue_group_properties_t groups[MOST_HANDLES] = {0};
    uint32_t count = COUNT(groups);
    for (uint32_t i = 0; i < count; i++)
        groups[i].stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES;
    ZE(zeDeviceGetCommandQueueGroupProperties(gpu->device, &count, groups));
    for (uint32_t i = count; i-- > 0;)
        if (groups[i].flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE)
            gpu->compute_ordinal = i;
        else
            gpu->copy_ordinal = i;
}

struct gpu gpu_open_on(ze_driver_handle_t driver, ze_device_handle_t device) {
    struct gpu gpu = {.driver = driver, .device = device};
    ZE(zeContextCreate(driver, &(ze_context_desc_t){ZE_STRUCTURE_TYPE_CONTEXT_DESC}, &gpu.context));
    find_ordinals(&gpu);
    gpu.module = gpu_module(&gpu, test_kernels_spirv, test_kernels_spirv_bytes);
    gpu.alpha = gpu_kernel(&gpu, "alpha");
    gpu.beta = gpu_kernel(&gpu, "beta");
    gpu.gamma = gpu_kernel(&gpu, "gamma");
    gpu.delta = gpu_kernel(&gpu, "delta");
    return gpu;
}

size_t gpu_open_all(struct gpu *gpus, size_t room) {
    ze_driver_handle_t drivers[MOST_HANDLES];
    uint32_t driver_count = COUNT(drivers);
    size_t count = 0;
    ZE(zeInit(ZE_INIT_FLAG_GPU_ONLY));
    ZE(zeDriverGet(&driver_count, drivers));
    for (uint32_t i = 0; i < driver_count; i++) {
        ze_device_handle_t devices[MOST_HANDLES];
        uint32_t device_count = COUNT(devices);
        ZE(zeDeviceGet(drivers[i], &device_count, devices));
        for (uint32_t j = 0; j < device_count && count < room; j++)
            gpus[count++] = gpu_open_on(drivers[i], devices[j]);
    }
    return count;
}

struct gpu gpu_open(void) {
    struct gpu gpu;
    REQUIRE(gpu_open_all(&gpu, 1) == 1);
    return gpu;
}

void gpu_close(struct gpu *gpu) {
    ze_kernel_handle_t kernels[] = {gpu->alpha, gpu->beta, gpu->gamma, gpu->delta};
    for (size_t i = 0; i < COUNT(kernels); i++)
        ZE(zeKernelDestroy(kernels[i]));
    ZE(zeModuleDestroy(gpu->module));
    ZE(zeContextDestroy(gpu->context));
}

void *gpu_extension(const struct gpu *gpu, const char *name) {
    void *function = NULL;
    if (ZE_TRY(zeDriverGetExtensionFunctionAddress(gpu->driver, name, &function)) != ZE_RESULT_SUCCESS)
        program_unsupported(name);
    return function;
}

ze_module_handle_t gpu_module(const struct gpu *gpu, const unsigned char *spirv, size_t size_bytes) {
    ze_module_handle_t module;
    ze_module_desc_t description = {.stype = ZE_STRUCTURE_TYPE_MODULE_DESC,
                                    .format = ZE_MODULE_FORMAT_IL_SPIRV,
                                    .inputSize = size_bytes,
                                    .pInputModule = spirv,
                                    .pBuildFlags = "-g"};
    ZE(zeModuleCreate(gpu->context, gpu->device, &description, &module, NULL));
    return module;
}

ze_kernel_handle_t gpu_kernel(const struct gpu *gpu, const char *name) {
    ze_kernel_handle_t kernel;
    ze_kernel_desc_t description = {ZE_STRUCTURE_TYPE_KERNEL_DESC, .pKernelName = name};
    ZE(zeKernelCreate(gpu->module, &description, &kernel));
    ZE(zeKernelSetGroupSize(kernel, 32, 1, 1));
    return kernel;
}

static const ze_device_mem_alloc_desc_t on_device = {ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
static const ze_host_mem_alloc_desc_t on_host = {ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};

void *gpu_device_memory(const struct gpu *gpu, size_t size_bytes) {
    void *memory;
    ZE(zeMemAllocDevice(gpu->context, &on_device, size_bytes, 64, gpu->device, &memory));
    return memory;
}

void *gpu_host_memory(const struct gpu *gpu, size_t size_bytes) {
    void *memory;
    ZE(zeMemAllocHost(gpu->context, &on_host, size_bytes, 64, &memory));
    return memory;
}

void *gpu_shared_memory(const struct gpu *gpu, size_t size_bytes) {
    void *memory;
    ZE(zeMemAllocShared(gpu->context, &on_device, &on_host, size_bytes, 64, gpu->device, &memory));
    return memory;
}

static uint32_t ordinal(const struct gpu *gpu, unsigned list_flags) {
    return list_flags & LIST_COPY_ONLY ? gpu->copy_ordinal : gpu->compute_ordinal;
}

static ze_command_queue_desc_t describe_queue(const struct gpu *gpu, unsigned list_flags) {
    return (ze_command_queue_desc_t){.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
                                     .ordinal = ordinal(gpu, list_flags),
                                     .flags = list_flags & LIST_IN_ORDER ? ZE_COMMAND_QUEUE_FLAG_IN_ORDER : 0,
                                     .mode = list_flags & LIST_SYNCHRONOUS
                                                 ? ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS
                                                 : ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS};
}

ze_command_list_handle_t gpu_immediate(const struct gpu *gpu, unsigned list_flags) {
    ze_command_list_handle_t list;
    ze_command_queue_desc_t description = describe_queue(gpu, list_flags);
    ZE(zeCommandListCreateImmediate(gpu->context, gpu->device, &description, &list));
    return list;
}

ze_command_queue_handle_t gpu_queue(const struct gpu *gpu, unsigned list_flags) {
    ze_command_queue_handle_t queue;
    ze_command_queue_desc_t description = describe_queue(gpu, list_flags & ~LIST_IN_ORDER);
    ZE(zeCommandQueueCreate(gpu->context, gpu->device, &description, &queue));
    return queue;
}

ze_command_list_handle_t gpu_list(const struct gpu *gpu, unsigned list_flags) {
    ze_command_list_handle_t list;
    ze_mutable_command_list_exp_desc_t mutable = {ZE_STRUCTURE_TYPE_MUTABLE_COMMAND_LIST_EXP_DESC};
    ze_command_list_desc_t description = {.stype = ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC,
                                          .pNext = list_flags & LIST_MUTABLE ? &mutable : NULL,
                                          .commandQueueGroupOrdinal = ordinal(gpu, list_flags),
                                          .flags =
                                              list_flags & LIST_IN_ORDER ? ZE_COMMAND_LIST_FLAG_IN_ORDER : 0};
    ZE(zeCommandListCreate(gpu->context, gpu->device, &description, &list));
    return list;
}

ze_fence_handle_t queue_fence(ze_command_queue_handle_t queue) {
    ze_fence_handle_t fence;
    ZE(zeFenceCreate(queue, &(ze_fence_desc_t){ZE_STRUCTURE_TYPE_FENCE_DESC}, &fence));
    return fence;
}

ze_event_pool_handle_t gpu_event_pool(const struct gpu *gpu, unsigned event_flags, uint32_t count) {
    ze_event_pool_counter_based_exp_desc_t counter = {
        .stype = ZE_STRUCTURE_TYPE_COUNTER_BASED_EVENT_POOL_EXP_DESC,
        .flags =
            (event_flags & EVENT_COUNTER ? ZE_EVENT_POOL_COUNTER_BASED_EXP_FLAG_IMMEDIATE : 0) |
            (event_flags & EVENT_COUNTER_REGULAR ? ZE_EVENT_POOL_COUNTER_BASED_EXP_FLAG_NON_IMMEDIATE : 0)};
    ze_event_pool_desc_t description = {
        .stype = ZE_STRUCTURE_TYPE_EVENT_POOL_DESC,
        .pNext = counter.flags ? &counter : NULL,
        .flags = (event_flags & EVENT_DEVICE_ONLY ? 0 : ZE_EVENT_POOL_FLAG_HOST_VISIBLE) |
                 (event_flags & EVENT_TIMESTAMP ? ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP : 0) |
                 (event_flags & EVENT_IPC ? ZE_EVENT_POOL_FLAG_IPC : 0),
        .count = count};
    ze_event_pool_handle_t pool;
    ze_device_handle_t device = gpu->device;
    ZE(zeEventPoolCreate(gpu->context, &description, 1, &device, &pool));
    return pool;
}

static ze_event_handle_t scoped_event(ze_event_pool_handle_t pool, uint32_t index,
                                      ze_event_scope_flags_t scope) {
    ze_event_handle_t event;
    ze_event_desc_t description = {ZE_STRUCTURE_TYPE_EVENT_DESC, .index = index, .signal = scope,
                                   .wait = scope};
    ZE(zeEventCreate(pool, &description, &event));
    return event;
}

ze_event_handle_t pool_event(ze_event_pool_handle_t pool, uint32_t index) {
    return scoped_event(pool, index, ZE_EVENT_SCOPE_FLAG_HOST);
}

ze_event_handle_t gpu_event(const struct gpu *gpu, unsigned event_flags) {
    return scoped_event(gpu_event_pool(gpu, event_flags, 1), 0,
                        event_flags & EVENT_DEVICE_ONLY ? ZE_EVENT_SCOPE_FLAG_DEVICE
                                                        : ZE_EVENT_SCOPE_FLAG_HOST);
}

void launch_after(ze_command_list_handle_t list, ze_kernel_handle_t kernel, ze_event_handle_t signal,
                  ze_event_handle_t wait) {
    ze_group_count_t groups = {1, 1, 1};
    ZE(zeCommandListAppendLaunchKernel(list, kernel, &groups, signal, wait ? 1 : 0, wait ? &wait : NULL));
}

void launch(ze_command_list_handle_t list, ze_kernel_handle_t kernel, ze_event_handle_t signal) {
    launch_after(list, kernel, signal, NULL);
}

void execute(ze_command_queue_handle_t queue, ze_command_list_handle_t list, ze_fence_handle_t fence) {
    ZE(zeCommandQueueExecuteCommandLists(queue, 1, &list, fence));
}

void wait_event(ze_event_handle_t event) {
    ZE(zeEventHostSynchronize(event, UINT64_MAX));
}

void wait_queue(ze_command_queue_handle_t queue) {
    ZE(zeCommandQueueSynchronize(queue, UINT64_MAX));
}

void wait_list(const struct gpu *gpu, ze_command_list_handle_t list) {
    __typeof__(&zeCommandListHostSynchronize) synchronize =
        dlsym(RTLD_DEFAULT, "zeCommandListHostSynchronize");
    if (synchronize) {
        ZE(synchronize(list, UINT64_MAX));
        return;
    }
    ze_event_pool_handle_t pool = gpu_event_pool(gpu, 0, 1);
    ze_event_handle_t done = pool_event(pool, 0);
    ZE(zeCommandListAppendBarrier(list, done, 0, NULL));
    wait_event(done);
    ZE(zeEventDestroy(done));
    ZE(zeEventPoolDestroy(pool));
}

ze_event_handle_t gate_close(const struct gpu *gpu, ze_command_list_handle_t list) {
    ze_event_handle_t gate = gpu_event(gpu, 0);
    ZE(zeCommandListAppendWaitOnEvents(list, 1, &gate));
    return gate;
}

void gate_open(ze_event_handle_t gate) {
    ZE(zeEventHostSignal(gate));
}
