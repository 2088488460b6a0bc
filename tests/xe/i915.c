/* The ioctls of i915, both Linux's own and Intel's out-of-tree one, which the Max series needs. With Linux's,
 * each submission lists its buffers and their addresses. With Intel's, addresses are bound beforehand, as
 * with xe. */
#include "tests/xe/i915.h"

#include <string.h>

struct prelim_binding {
    uint32_t space, handle;
    uint64_t address, offset, size_bytes, flags, extensions;
};
struct prelim_fence {
    struct i915_user_extension base;
    uint64_t address, value;
};
struct prelim_wait {
    uint64_t extensions, address;
    uint32_t context;
    uint16_t comparison, flags;
    uint64_t value, mask;
    int64_t timeout_ns;
};
enum {
    NUMBER_WAIT_FOR_FENCE = 0x5a,
    NUMBER_UNBIND = 0x5c,
    NUMBER_BIND = 0x5d,
    EXTENSION_BATCH_FENCE = PRELIM(1),
    EXTENSION_BINDING_FENCE = PRELIM(3),
};

/* A context gets its address space and its engine after it is made, and so its queue at its first submission.
 */
static struct context { uint32_t space, tile, queue; } contexts[4096];
static uint32_t context_count;

static const void *find_extension(uint64_t chain, uint32_t name) {
    const struct i915_user_extension *link = POINTER(chain);
    while (link && link->name != name)
        link = POINTER(link->next_extension);
    return link;
}

static struct i915_engine_class_instance first_engine(const struct i915_context_param_engines *list) {
    const struct i915_context_engines_load_balance *balance =
        find_extension(list->extensions, I915_CONTEXT_ENGINES_EXT_LOAD_BALANCE);
    return balance ? balance->engines[0] : list->engines[0];
}

static int set_context(uint32_t id, const struct drm_i915_gem_context_param *request) {
    if (id > context_count)
        return -ENOENT;
    if (request->param == I915_CONTEXT_PARAM_VM)
        contexts[id].space = request->value;
    else if (request->param == I915_CONTEXT_PARAM_ENGINES)
        contexts[id].tile = i915_tile_of(first_engine(POINTER(request->value)));
    return 0;
}

static int create_context(struct drm_i915_gem_context_create_ext *request) {
    if (context_count + 1 == COUNT(contexts))
        return -ENOMEM;
    request->ctx_id = ++context_count;
    const bool extended = request->flags & I915_CONTEXT_CREATE_FLAGS_USE_EXTENSIONS;
    for (const struct drm_i915_gem_context_create_ext_setparam *link =
             POINTER(extended ? request->extensions : 0);
         link; link = POINTER(link->base.next_extension))
        if (link->base.name == I915_CONTEXT_CREATE_EXT_SETPARAM)
            set_context(request->ctx_id, &link->param);
    return contexts[context_count].space ? 0 : memory_create_space(&contexts[context_count].space);
}

static int describe_context(struct drm_i915_gem_context_param *request) {
    if (request->ctx_id > context_count)
        return -ENOENT;
    switch (request->param) {
    case I915_CONTEXT_PARAM_GTT_SIZE:
        request->value = gpu_address_mask() + 1;
        return 0;
    case I915_CONTEXT_PARAM_VM:
        request->value = contexts[request->ctx_id].space;
        return 0;
    case I915_CONTEXT_PARAM_PERSISTENCE:
        request->value = 1;
        return 0;
    default:
        return -EINVAL;
    }
}

/* Every request that creates a buffer starts like the oldest. */
static int create_buffer(struct drm_i915_gem_create *request) {
    return memory_create(request->size, NULL, &request->handle);
}

static int wrap_host_memory(struct drm_i915_gem_userptr *request) {
    return memory_create(request->user_size, POINTER(request->user_ptr), &request->handle);
}

static int tell_offset(struct drm_i915_gem_mmap_offset *request) {
    request->offset = memory_offset(request->handle);
    return 0;
}

/* Unlike a batch's fence, a binding's has a host address. */
static int bind(const struct prelim_binding *request, bool binds) {
    const struct buffer *buffer = binds ? memory_buffer(request->handle) : NULL;
    if (binds && !buffer)
        return -ENOENT;
    int result = memory_bind(request->space, request->address, request->size_bytes,
                             binds ? buffer->host + request->offset : NULL);
    const struct prelim_fence *fence = find_extension(request->extensions, EXTENSION_BINDING_FENCE);
    if (fence)
        __atomic_store_n((uint64_t *)POINTER(fence->address), fence->value, __ATOMIC_RELEASE);
    return result;
}

static int submit(const struct drm_i915_gem_execbuffer2 *request) {
    const uint32_t id = i915_execbuffer2_get_context_id(*request);
    if (id == 0 || id > context_count || request->buffer_count == 0)
        return -ENOENT;
    struct context *context = &contexts[id];
    int result = context->queue ? 0 : queue_create(context->space, context->tile, &context->queue);
    const struct drm_i915_gem_exec_object2 *objects = POINTER(request->buffers_ptr);
    for (uint32_t i = 0; result == 0 && i < request->buffer_count; i++) {
        struct buffer *buffer = memory_buffer(objects[i].handle);
        if (!buffer) /* a batch that is bound already has no handle */
            continue;
        buffer->last_use = queue_next_batch(context->queue);
        result = memory_bind(context->space, objects[i].offset, buffer->size_bytes, buffer->host);
    }
    if (result < 0)
        return result;
    const uint64_t batch =
        objects[request->flags & I915_EXEC_BATCH_FIRST ? 0 : request->buffer_count - 1].offset;
    const struct prelim_fence *fence = find_extension(
        request->flags & I915_EXEC_USE_EXTENSIONS ? request->cliprects_ptr : 0, EXTENSION_BATCH_FENCE);
    return queue_submit(context->queue, batch + request->batch_start_offset, fence ? fence->address : 0,
                        fence ? fence->value : 0);
}

static int wait_for_buffer(const struct drm_i915_gem_wait *request) {
    const struct buffer *buffer = memory_buffer(request->bo_handle);
    return buffer ? queues_wait_for_batch(buffer->last_use, request->timeout_ns) : -ENOENT;
}

/* The driver asks for no other comparison than "at least". */
static bool fence_is_reached(const void *argument) {
    const struct prelim_wait *request = argument;
    uint64_t found = 0;
    memcpy(&found, POINTER(request->address), __builtin_popcountll(request->mask) / 8);
    return found >= (request->value & request->mask);
}

/* The driver reads the host's clock after this returns, so a thread that loses its core here gets a skewed
 * pair. */
static int read_clock(struct drm_i915_reg_read *request) {
    static uint64_t readings;
    request->val = clock_pair(CLOCK_MONOTONIC_RAW, &(uint64_t){0});
    const uint64_t interval = xe_setting("XE_LATE_CLOCK_EVERY", 0);
    if (interval && ++readings % interval == 0)
        xe_sleep(LATE_NS);
    return 0;
}

static int answer_prelim(uint32_t number, void *argument) {
    switch (number) {
    case NUMBER_BIND:
    case NUMBER_UNBIND:
        return bind(argument, number == NUMBER_BIND);
    case NUMBER_WAIT_FOR_FENCE:
        return queues_wait(fence_is_reached, argument, ((struct prelim_wait *)argument)->timeout_ns);
    default:
        return -EINVAL;
    }
}

/* Like Linux, this goes by a request's number alone, since its structure has grown over time. */
static int answer(uint32_t request, void *argument) {
    if (request == DRM_IOCTL_GEM_CLOSE)
        return memory_close(argument);
    const uint32_t number = _IOC_NR(request) - DRM_COMMAND_BASE;
    switch (number) {
    case DRM_I915_GETPARAM:
        return i915_parameter(argument);
    case DRM_I915_QUERY:
        return i915_query(argument);
    case DRM_I915_REG_READ:
        return read_clock(argument);
    case DRM_I915_GEM_CREATE:
    case DRM_I915_GEM_CREATE_EXT:
        return create_buffer(argument);
    case DRM_I915_GEM_USERPTR:
        return wrap_host_memory(argument);
    case DRM_I915_GEM_MMAP_GTT:
        return tell_offset(argument);
    case DRM_I915_GEM_VM_CREATE:
        return memory_create_space(&((struct drm_i915_gem_vm_control *)argument)->vm_id);
    case DRM_I915_GEM_CONTEXT_CREATE:
        return create_context(argument);
    case DRM_I915_GEM_CONTEXT_SETPARAM:
        return set_context(((struct drm_i915_gem_context_param *)argument)->ctx_id, argument);
    case DRM_I915_GEM_CONTEXT_GETPARAM:
        return describe_context(argument);
    case DRM_I915_GEM_EXECBUFFER2:
        return submit(argument);
    case DRM_I915_GEM_WAIT:
        return wait_for_buffer(argument);
    case DRM_I915_PERF_OPEN:
        return i915_open_stream(argument);
    case DRM_I915_PERF_ADD_CONFIG:
        return i915_add_configuration(argument);
    case DRM_I915_PERF_REMOVE_CONFIG:
        return i915_remove_configuration(argument);
    case DRM_I915_GEM_SET_DOMAIN:
    case DRM_I915_GEM_SET_TILING:
    case DRM_I915_GET_RESET_STATS: /* the caller's zeros say that nothing has hung */
    case DRM_I915_GEM_VM_DESTROY:
    case DRM_I915_GEM_CONTEXT_DESTROY:
        return 0;
    default:
        return i915_is_intels() ? answer_prelim(number, argument) : -EINVAL;
    }
}

const struct kernel_driver intel_i915_driver = {
    "i915", answer, i915_control_stream, i915_read_stream, {"i915_perf", "i915_eu_stall"}};
const struct kernel_driver linux_i915_driver = {
    "i915", answer, i915_control_stream, i915_read_stream, {"i915_perf", "i915_eu_stall"}};
