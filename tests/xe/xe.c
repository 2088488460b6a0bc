/* The ioctls of Linux's xe driver. */
#include "tests/xe/xe.h"
#include "tests/xe/xe_queries.h"

#include <stdlib.h>

static int bind(const struct drm_xe_vm_bind *request) {
    const struct drm_xe_vm_bind_op *operations =
        request->num_binds > 1 ? POINTER(request->vector_of_binds) : &request->bind;
    for (const struct drm_xe_vm_bind_op *one = operations; one < operations + request->num_binds; one++) {
        void *host = NULL;
        if (one->op == DRM_XE_VM_BIND_OP_MAP_USERPTR)
            host = POINTER(one->userptr);
        else if (one->op == DRM_XE_VM_BIND_OP_MAP && memory_buffer(one->obj))
            host = memory_buffer(one->obj)->host + one->obj_offset;
        else if (one->op != DRM_XE_VM_BIND_OP_UNMAP)
            continue;
        int result = memory_bind(request->vm_id, one->addr, one->range, host);
        if (result < 0)
            return result;
    }

    /* Unlike a batch's fence, a binding's has a host address. */
    const struct drm_xe_sync *syncs = POINTER(request->syncs);
    for (uint32_t i = 0; i < request->num_syncs; i++)
        if (syncs[i].type == DRM_XE_SYNC_TYPE_USER_FENCE && syncs[i].addr)
            __atomic_store_n((uint64_t *)POINTER(syncs[i].addr), syncs[i].timeline_value, __ATOMIC_RELEASE);
    return 0;
}

static int create_buffer(struct drm_xe_gem_create *request) {
    return memory_create(request->size, NULL, &request->handle);
}

static int tell_offset(struct drm_xe_gem_mmap_offset *request) {
    request->offset = memory_offset(request->handle);
    return 0;
}

static int create_queue(struct drm_xe_exec_queue_create *request) {
    const struct drm_xe_engine_class_instance *engine = POINTER(request->instances);
    return queue_create(request->vm_id, engine->gt_id, &request->exec_queue_id);
}

static int submit(const struct drm_xe_exec *request) {
    struct drm_xe_sync fence = {0};
    const struct drm_xe_sync *syncs = POINTER(request->syncs);
    for (uint32_t i = 0; i < request->num_syncs; i++)
        if (syncs[i].type == DRM_XE_SYNC_TYPE_USER_FENCE)
            fence = syncs[i];
    return queue_submit(request->exec_queue_id, request->address, fence.addr, fence.timeline_value);
}

static bool fence_is_reached(const void *argument) {
    const struct drm_xe_wait_user_fence *request = argument;
    uint64_t found = __atomic_load_n((uint64_t *)POINTER(request->addr), __ATOMIC_ACQUIRE) & request->mask;
    uint64_t wanted = request->value & request->mask;
    const bool outcomes[] = {
        [DRM_XE_UFENCE_WAIT_OP_EQ] = found == wanted, [DRM_XE_UFENCE_WAIT_OP_NEQ] = found != wanted,
        [DRM_XE_UFENCE_WAIT_OP_GT] = found > wanted,  [DRM_XE_UFENCE_WAIT_OP_GTE] = found >= wanted,
        [DRM_XE_UFENCE_WAIT_OP_LT] = found < wanted,  [DRM_XE_UFENCE_WAIT_OP_LTE] = found <= wanted,
    };
    return outcomes[request->op % COUNT(outcomes)];
}

#define PROPERTIES_MAX 16

static void read_properties(uint64_t chain, uint64_t values[static PROPERTIES_MAX]) {
    for (const struct drm_xe_ext_set_property *link = POINTER(chain); link;
         link = POINTER(link->base.next_extension))
        if (link->property < PROPERTIES_MAX)
            values[link->property] = link->value;
}

static int open_counters(uint64_t properties) {
    uint64_t values[PROPERTIES_MAX] = {[DRM_XE_OA_PROPERTY_OA_BUFFER_SIZE] = 16 << 20};
    read_properties(properties, values);
    int descriptor = counters_open(
        values[DRM_XE_OA_PROPERTY_OA_UNIT_ID], values[DRM_XE_OA_PROPERTY_OA_METRIC_SET],
        values[DRM_XE_OA_PROPERTY_OA_PERIOD_EXPONENT], values[DRM_XE_OA_PROPERTY_OA_BUFFER_SIZE]);
    if (descriptor >= 0 && !values[DRM_XE_OA_PROPERTY_OA_DISABLED])
        stream_enable(stream_of(descriptor), true);
    return descriptor;
}

static int open_stalls(uint64_t properties) {
    uint64_t values[PROPERTIES_MAX] = {0};
    read_properties(properties, values);
    return stalls_open(values[DRM_XE_EU_STALL_PROP_GT_ID], POLL_NS);
}

static int observe(const struct drm_xe_observation_param *request) {
    if (getenv("XE_PARANOID"))
        return -EACCES;
    if (request->observation_type == DRM_XE_OBSERVATION_TYPE_EU_STALL)
        return open_stalls(request->param);
    const struct drm_xe_oa_config *configuration = POINTER(request->param);
    switch (request->observation_op) {
    case DRM_XE_OBSERVATION_OP_STREAM_OPEN:
        return open_counters(request->param);
    case DRM_XE_OBSERVATION_OP_ADD_CONFIG:
        return configuration_add(configuration->uuid, configuration->n_regs);
    case DRM_XE_OBSERVATION_OP_REMOVE_CONFIG:
        return configuration_remove(*(const uint64_t *)POINTER(request->param));
    default:
        return -EINVAL;
    }
}

static int answer(uint32_t request, void *argument) {
    switch (request) {
    case DRM_IOCTL_XE_DEVICE_QUERY:
        return xe_query(argument);
    case DRM_IOCTL_XE_GEM_CREATE:
        return create_buffer(argument);
    case DRM_IOCTL_XE_GEM_MMAP_OFFSET:
        return tell_offset(argument);
    case DRM_IOCTL_GEM_CLOSE:
        return memory_close(argument);
    case DRM_IOCTL_XE_VM_CREATE:
        return memory_create_space(&((struct drm_xe_vm_create *)argument)->vm_id);
    case DRM_IOCTL_XE_VM_BIND:
        return bind(argument);
    case DRM_IOCTL_XE_EXEC_QUEUE_CREATE:
        return create_queue(argument);
    case DRM_IOCTL_XE_EXEC:
        return submit(argument);
    case DRM_IOCTL_XE_WAIT_USER_FENCE:
        return queues_wait(fence_is_reached, argument, ((struct drm_xe_wait_user_fence *)argument)->timeout);
    case DRM_IOCTL_XE_OBSERVATION:
        return observe(argument);
    case DRM_IOCTL_XE_EXEC_QUEUE_GET_PROPERTY: /* "not banned" */
        ((struct drm_xe_exec_queue_get_property *)argument)->value = 0;
        return 0;
    case DRM_IOCTL_XE_VM_DESTROY:
    case DRM_IOCTL_XE_EXEC_QUEUE_DESTROY:
        return 0;
    default:
        return -EINVAL;
    }
}

/* xe programs the counters again, and waits for them, even if the configuration is the one that they have. */
static int configure(const struct stream *stream, uint64_t properties) {
    uint64_t values[PROPERTIES_MAX] = {0};
    read_properties(properties, values);
    int before = counters_configure(stream->tile, values[DRM_XE_OA_PROPERTY_OA_METRIC_SET]);
    if (before >= 0)
        counters_settle(stream->tile);
    return before;
}

static int control(struct stream *stream, uint32_t request, void *argument) {
    if (request == DRM_XE_OBSERVATION_IOCTL_ENABLE || request == DRM_XE_OBSERVATION_IOCTL_DISABLE) {
        stream_enable(stream, request == DRM_XE_OBSERVATION_IOCTL_ENABLE);
        return 0;
    }
    if (stream->kind != STREAM_COUNTERS)
        return -EINVAL;
    switch (request) {
    case DRM_XE_OBSERVATION_IOCTL_CONFIG:
        return configure(stream, (uintptr_t)argument);
    case DRM_XE_OBSERVATION_IOCTL_INFO:
        *(struct drm_xe_oa_stream_info *)argument =
            (struct drm_xe_oa_stream_info){.oa_buf_size = stream->size_bytes};
        return 0;
    case DRM_XE_OBSERVATION_IOCTL_STATUS: /* asked for only after a read has failed */
        *(struct drm_xe_oa_stream_status *)argument =
            (struct drm_xe_oa_stream_status){.oa_status = DRM_XE_OASTATUS_BUFFER_OVERFLOW};
        return 0;
    default:
        return -EINVAL;
    }
}

static ssize_t read_stream(struct stream *stream, char *target, size_t room) {
    if (!stream->enabled)
        return -EINVAL;
    if (stream_overflowed(stream))
        return -EIO;
    size_t size_bytes = stream_take(stream, target, room);
    return size_bytes ? (ssize_t)size_bytes : -EAGAIN;
}

const struct kernel_driver xe_driver = {"xe", answer, control, read_stream, {"xe_oa", "xe_eu_stall"}};
