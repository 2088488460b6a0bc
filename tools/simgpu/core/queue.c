/* Command queues and their fences. */
#include "tools/simgpu/base/machine.h"
#include "tools/simgpu/code/kernel.h"
#include "tools/simgpu/core/list.h"
#include "tools/simgpu/metrics/metrics.h"

struct fence {
    struct object object;
    struct queue *queue;
    uint64_t target; /* the jobs of the queue that must have ended */
};

#define FENCE_RESET UINT64_MAX

static void finalize_queue(void *object) {
    struct queue *queue = object;
    g_ptr_array_unref(queue->printers);
    g_array_unref(queue->measured);
    json_decref(queue->measured_names);
}

static void finalize_fence(void *object) {
    object_unref(((struct fence *)object)->queue);
}

const struct object_type queue_type = {"command queue", sizeof(struct queue), finalize_queue};
static const struct object_type fence_type = {"fence", sizeof(struct fence), finalize_fence};

struct queue *queue_create(struct device *device, const ze_command_queue_desc_t *desc) {
    static uint32_t count;
    struct queue *queue = object_create(&queue_type);
    queue->device = device;
    queue->desc = *desc;
    queue->number = count++;
    queue->printers = g_ptr_array_new_with_free_func(object_unref);
    queue->measured = g_array_new(false, false, sizeof(struct activity));
    queue->measured_names = json_array();
    machine_use(device_tile(device, 0), 0);
    return queue;
}

json_t *job_describe(const struct job *job) {
    const struct device *device = job->queue->device;
    const struct device_clock *clock = &device->card->clock;
    return json_pack("{si si si si sI sI sI sI sI sI}", "device", device->card->number, "tile",
                     device_ledger_tile(device), "queue", job->queue->number, "tid", job->thread, "submit_ns",
                     job->submit_ns, "start_ns", job->start_ns, "end_ns", job->end_ns, "duration_ns",
                     job->end_ns - job->start_ns, "start_ticks", clock_ticks(clock, job->start_ns),
                     "end_ticks", clock_ticks(clock, job->end_ns));
}

struct progress {
    const struct queue *queue;
    uint64_t target;
};

static bool has_reached(void *data) {
    const struct progress *progress = data;
    return progress->queue->finished >= progress->target;
}

static ze_result_t wait_quietly(struct queue *queue, uint64_t target, uint64_t timeout_ns) {
    if (!queue->active)
        return ZE_RESULT_SUCCESS;
    LOCK();
    object_ref(queue);
    ze_result_t result = engine_wait(has_reached, &(struct progress){queue, target}, timeout_ns);
    object_unref(queue);
    return result;
}

ze_result_t queue_wait(struct queue *queue, uint64_t target, uint64_t timeout_ns) {
    TRY(wait_quietly(queue, target, timeout_ns));
    for (size_t i = 0; !queue->object.destroyed && i < queue->printers->len; i++)
        kernel_print(queue->printers->pdata[i]);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeCommandQueueCreate(ze_context_handle_t hContext, ze_device_handle_t hDevice,
                                 const ze_command_queue_desc_t *desc,
                                 ze_command_queue_handle_t *phCommandQueue) {
    ENTER();
    FIND(context, hContext);
    FIND(device, hDevice);
    if (desc->index >= device_engines(device, desc->ordinal))
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    *phCommandQueue = (void *)queue_create(device, desc);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeCommandQueueDestroy(ze_command_queue_handle_t hCommandQueue) {
    ENTER();
    FIND(queue, hCommandQueue);
    object_destroy(queue);
    return ZE_RESULT_SUCCESS;
}

static ze_result_t execute(struct queue *queue, uint32_t count, ze_command_list_handle_t *lists,
                           ze_fence_handle_t fence_handle) {
    struct fence *fence = fence_handle ? object_find(fence_handle, &fence_type) : NULL;
    if (fence_handle && (!fence || fence->queue != queue))
        return ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT;
    TRY(lists_check(queue, count, lists));
    lists_submit(queue, count, lists);
    engine_submit(queue, &(struct command){.type = &marker_command, .ordered = true}, false);
    if (fence)
        fence->target = queue->submitted;
    engine_notify();
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeCommandQueueExecuteCommandLists(ze_command_queue_handle_t hCommandQueue,
                                              uint32_t numCommandLists,
                                              ze_command_list_handle_t *phCommandLists,
                                              ze_fence_handle_t hFence) {
    SUBMITTING(queue, hCommandQueue);
    ENTER_HOT();
    call_spend_launch_time();
    FIND(queue, hCommandQueue);
    metrics_configure(queue->device);
    TRY(execute(queue, numCommandLists, phCommandLists, hFence));
    if (queue->desc.mode == ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS)
        return queue_wait(queue, queue->flushed, UINT64_MAX);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeCommandQueueSynchronize(ze_command_queue_handle_t hCommandQueue, uint64_t timeout) {
    ENTER_HOT();
    FIND(queue, hCommandQueue);
    return queue_wait(queue, queue->flushed, timeout);
}

OBJECT_GETTER(zeCommandQueueGetOrdinal, queue, ze_command_queue_handle_t, uint32_t, queue->desc.ordinal)
OBJECT_GETTER(zeCommandQueueGetIndex, queue, ze_command_queue_handle_t, uint32_t, queue->desc.index)
OBJECT_GETTER(zeCommandQueueGetFlags, queue, ze_command_queue_handle_t, ze_command_queue_flags_t,
              queue->desc.flags)
OBJECT_GETTER(zeCommandQueueGetMode, queue, ze_command_queue_handle_t, ze_command_queue_mode_t,
              queue->desc.mode)
OBJECT_GETTER(zeCommandQueueGetPriority, queue, ze_command_queue_handle_t, ze_command_queue_priority_t,
              queue->desc.priority)

ze_result_t zeFenceCreate(ze_command_queue_handle_t hCommandQueue, const ze_fence_desc_t *desc,
                          ze_fence_handle_t *phFence) {
    ENTER();
    FIND(queue, hCommandQueue);
    struct fence *fence = object_create(&fence_type);
    fence->queue = object_ref(queue);
    fence->target = desc->flags & ZE_FENCE_FLAG_SIGNALED ? 0 : FENCE_RESET;
    *phFence = (void *)fence;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeFenceDestroy(ze_fence_handle_t hFence) {
    ENTER();
    FIND(fence, hFence);
    object_destroy(fence);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeFenceHostSynchronize(ze_fence_handle_t hFence, uint64_t timeout) {
    ENTER_HOT();
    FIND(fence, hFence);
    return fence->target == FENCE_RESET ? ZE_RESULT_NOT_READY
                                        : queue_wait(fence->queue, fence->target, timeout);
}

ze_result_t zeFenceQueryStatus(ze_fence_handle_t hFence) {
    ENTER_HOT();
    FIND(fence, hFence);
    bool pending = fence->target == FENCE_RESET || wait_quietly(fence->queue, fence->target, 0);
    return pending ? ZE_RESULT_NOT_READY : ZE_RESULT_SUCCESS;
}

ze_result_t zeFenceReset(ze_fence_handle_t hFence) {
    ENTER_HOT();
    FIND(fence, hFence);
    fence->target = FENCE_RESET;
    return ZE_RESULT_SUCCESS;
}
