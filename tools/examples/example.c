/* A plain Level Zero program: it uploads its data, then runs four kernels and reads a result back in each of
 * several steps. It needs only Level Zero 1.0.
 *
 *     zeprof-example [STEPS] */
#include <level_zero/ze_api.h>
#include <stdio.h>
#include <stdlib.h>

extern const unsigned char example_kernels_spirv[];
extern const size_t example_kernels_spirv_bytes;

enum {
    DEFAULT_STEPS = 100,
    GROUP_SIZE = 256,
    VALUES = 1 << 22,
    WALKERS = 1 << 14,
    HOPS = 64,
    POINTS = 1024 * 256,
    DEPTH_LIMIT = 128,
};

#define CHECK(call) check(call, #call)
#define COUNT(array) (sizeof(array) / sizeof *(array))

struct gpu {
    ze_device_handle_t device;
    ze_context_handle_t context;
    ze_module_handle_t module;
    ze_command_list_handle_t list;
    ze_event_pool_handle_t pool;
    ze_event_handle_t done;
};

struct buffers {
    float *host, *left, *right, *triad, *sums;
    uint32_t *next, *last, *depths;
};

struct argument {
    size_t size_bytes;
    const void *value;
};
#define ARGUMENT(variable) ((struct argument){sizeof(variable), &(variable)})

struct stage {
    const char *name;
    uint32_t items;
    struct argument arguments[3];
    ze_kernel_handle_t kernel;
};

static void check(ze_result_t result, const char *call) {
    if (result == ZE_RESULT_SUCCESS)
        return;
    fprintf(stderr, "example: %s failed with 0x%x\n", call, result);
    exit(1);
}

static uint32_t find_compute_ordinal(ze_device_handle_t device) {
    ze_command_queue_group_properties_t groups[8] = {0};
    uint32_t count = COUNT(groups), ordinal = 0;
    for (uint32_t i = 0; i < count; i++)
        groups[i].stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES;
    CHECK(zeDeviceGetCommandQueueGroupProperties(device, &count, groups));
    while (ordinal + 1 < count && !(groups[ordinal].flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE))
        ordinal++;
    return ordinal;
}

static struct gpu open_gpu(void) {
    struct gpu gpu = {0};
    ze_driver_handle_t driver = NULL;
    CHECK(zeInit(ZE_INIT_FLAG_GPU_ONLY));
    CHECK(zeDriverGet(&(uint32_t){1}, &driver));
    CHECK(zeDeviceGet(driver, &(uint32_t){1}, &gpu.device));
    CHECK(zeContextCreate(driver, &(ze_context_desc_t){ZE_STRUCTURE_TYPE_CONTEXT_DESC}, &gpu.context));

    ze_module_desc_t module = {.stype = ZE_STRUCTURE_TYPE_MODULE_DESC,
                               .format = ZE_MODULE_FORMAT_IL_SPIRV,
                               .inputSize = example_kernels_spirv_bytes,
                               .pInputModule = example_kernels_spirv,
                               .pBuildFlags = "-g"};
    CHECK(zeModuleCreate(gpu.context, gpu.device, &module, &gpu.module, NULL));

    ze_command_queue_desc_t queue = {.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
                                     .ordinal = find_compute_ordinal(gpu.device),
                                     .mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS};
    CHECK(zeCommandListCreateImmediate(gpu.context, gpu.device, &queue, &gpu.list));

    ze_event_pool_desc_t pool = {ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, .flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE,
                                 .count = 1};
    ze_event_desc_t event = {ZE_STRUCTURE_TYPE_EVENT_DESC, .signal = ZE_EVENT_SCOPE_FLAG_HOST};
    CHECK(zeEventPoolCreate(gpu.context, &pool, 1, &gpu.device, &gpu.pool));
    CHECK(zeEventCreate(gpu.pool, &event, &gpu.done));
    return gpu;
}

static void close_gpu(struct gpu *gpu) {
    CHECK(zeCommandListDestroy(gpu->list));
    CHECK(zeEventDestroy(gpu->done));
    CHECK(zeEventPoolDestroy(gpu->pool));
    CHECK(zeModuleDestroy(gpu->module));
    CHECK(zeContextDestroy(gpu->context));
}

static void *allocate_words(struct gpu *gpu, size_t count) {
    void *memory;
    ze_device_mem_alloc_desc_t description = {ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
    CHECK(zeMemAllocDevice(gpu->context, &description, count * 4, 64, gpu->device, &memory));
    return memory;
}

static struct buffers allocate_buffers(struct gpu *gpu) {
    void *host;
    ze_host_mem_alloc_desc_t description = {ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
    CHECK(zeMemAllocHost(gpu->context, &description, VALUES * sizeof(float), 64, &host));
    return (struct buffers){.host = host,
                            .left = allocate_words(gpu, VALUES),
                            .right = allocate_words(gpu, VALUES),
                            .triad = allocate_words(gpu, VALUES),
                            .sums = allocate_words(gpu, VALUES / GROUP_SIZE),
                            .next = allocate_words(gpu, VALUES),
                            .last = allocate_words(gpu, WALKERS),
                            .depths = allocate_words(gpu, POINTS)};
}

static void free_buffers(struct gpu *gpu, struct buffers *data) {
    void *all[] = {data->host, data->left, data->right, data->triad,
                   data->sums, data->next, data->last,  data->depths};
    for (size_t i = 0; i < COUNT(all); i++)
        CHECK(zeMemFree(gpu->context, all[i]));
}

static void prepare_stage(struct gpu *gpu, struct stage *stage) {
    ze_kernel_desc_t description = {ZE_STRUCTURE_TYPE_KERNEL_DESC, .pKernelName = stage->name};
    CHECK(zeKernelCreate(gpu->module, &description, &stage->kernel));
    CHECK(zeKernelSetGroupSize(stage->kernel, GROUP_SIZE, 1, 1));
    for (uint32_t i = 0; i < COUNT(stage->arguments) && stage->arguments[i].value; i++)
        CHECK(zeKernelSetArgumentValue(stage->kernel, i, stage->arguments[i].size_bytes,
                                       stage->arguments[i].value));
}

static void launch(struct gpu *gpu, const struct stage *stage) {
    ze_group_count_t groups = {stage->items / GROUP_SIZE, 1, 1};
    CHECK(zeCommandListAppendLaunchKernel(gpu->list, stage->kernel, &groups, NULL, 0, NULL));
    CHECK(zeCommandListAppendBarrier(gpu->list, NULL, 0, NULL));
}

static void copy_and_wait(struct gpu *gpu, void *target, const void *source, size_t size_bytes) {
    CHECK(zeCommandListAppendMemoryCopy(gpu->list, target, source, size_bytes, gpu->done, 0, NULL));
    CHECK(zeEventHostSynchronize(gpu->done, UINT64_MAX));
    CHECK(zeEventHostReset(gpu->done));
}

static void upload(struct gpu *gpu, struct buffers *data) {
    float one = 1;
    for (size_t i = 0; i < VALUES; i++)
        data->host[i] = (float)(i % 16);
    CHECK(zeCommandListAppendMemoryFill(gpu->list, data->right, &one, sizeof one, VALUES * sizeof one, NULL,
                                        0, NULL));
    copy_and_wait(gpu, data->left, data->host, VALUES * sizeof(float));
}

static void run_steps(struct gpu *gpu, struct buffers *data, long steps) {
    uint32_t mask = VALUES - 1, hops = HOPS, limit = DEPTH_LIMIT;
    struct stage stages[] = {
        {"link_chain", VALUES, {ARGUMENT(data->next), ARGUMENT(mask)}},
        {"stream_triad", VALUES / 4, {ARGUMENT(data->triad), ARGUMENT(data->left), ARGUMENT(data->right)}},
        {"follow_chain", WALKERS, {ARGUMENT(data->last), ARGUMENT(data->next), ARGUMENT(hops)}},
        {"sum_blocks", VALUES, {ARGUMENT(data->sums), ARGUMENT(data->triad)}},
        {"mandelbrot", POINTS, {ARGUMENT(data->depths), ARGUMENT(limit)}},
    };
    for (size_t i = 0; i < COUNT(stages); i++)
        prepare_stage(gpu, &stages[i]);

    launch(gpu, &stages[0]);
    for (long step = 0; step < steps; step++) {
        for (size_t i = 1; i < COUNT(stages); i++)
            launch(gpu, &stages[i]);
        copy_and_wait(gpu, data->host, data->sums, VALUES / GROUP_SIZE * sizeof(float));
    }

    for (size_t i = 0; i < COUNT(stages); i++)
        CHECK(zeKernelDestroy(stages[i].kernel));
}

int main(int argc, char **argv) {
    long steps = argc > 1 ? strtol(argv[1], NULL, 10) : DEFAULT_STEPS;
    if (argc > 2 || steps < 1) {
        fprintf(stderr, "usage: %s [STEPS]\n", argv[0]);
        return 2;
    }
    struct gpu gpu = open_gpu();
    struct buffers data = allocate_buffers(&gpu);
    upload(&gpu, &data);
    run_steps(&gpu, &data, steps);

    ze_device_properties_t properties = {ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES};
    CHECK(zeDeviceGetProperties(gpu.device, &properties));
    printf("%ld steps on %s\n", steps, properties.name);
    free_buffers(&gpu, &data);
    close_gpu(&gpu);
    return 0;
}
