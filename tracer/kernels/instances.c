#include "tracer/kernels/instances.h"

#include "tracer/base/handles.h"
#include "tracer/kernels/launch_labels.h"
#include "tracer/kernels/local_arguments.h"
#include "tracer/kernels/modules.h"
#include "tracer/kernels/state.h"
#include "tracer/writer/trace.h"

#include <sys/param.h>

/* Threads may launch one kernel at once. Each LOAD pairs with the STORE of the same member, so whoever sees a
 * variant, a shape or `slm_known` also sees what was written before it. */
#define LOAD(atomic) atomic_load_explicit(&(atomic), memory_order_acquire)
#define STORE(atomic, value) atomic_store_explicit(&(atomic), value, memory_order_release)

struct instance {
    struct handle_entry entry;
    struct variant *_Atomic variant;
    const struct shape *_Atomic last_shape;
    _Atomic uint32_t local[3];
    _Atomic uint32_t slm_bytes;
    _Atomic bool slm_known;
    _Atomic bool binary_offered;
    _Atomic bool group_size_varies;
    struct local_arguments local_arguments;
    ze_module_handle_t module;
    char symbol[];
};

_Thread_local struct handle_cache instances_last_used;

static struct instance *find(ze_kernel_handle_t handle) {
    return handle_map_find_cached(&kernels_state.instances, &instances_last_used, handle);
}

static void set_local(struct instance *instance, uint32_t x, uint32_t y, uint32_t z) {
    STORE(instance->local[0], x);
    STORE(instance->local[1], y);
    STORE(instance->local[2], z);
}

/* localMemSize includes the local-memory arguments as they are now (KernelImp::getProperties). Until a group
 * size is set, a kernel has the one that it requires, or else groups of one (KernelImp::initialize). */
static void read_sizes(struct instance *instance) {
    ze_kernel_properties_t properties = {.stype = ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES};
    bool known = ze.zeKernelGetProperties((void *)instance->entry.handle, &properties) == ZE_RESULT_SUCCESS;
    if (known && LOAD(instance->local[0]) == 0 && !instance->group_size_varies)
        set_local(instance, MAX(properties.requiredGroupSizeX, 1), MAX(properties.requiredGroupSizeY, 1),
                  MAX(properties.requiredGroupSizeZ, 1));
    STORE(instance->slm_bytes, known
                                   ? local_arguments_add(&instance->local_arguments, properties.localMemSize)
                                   : SHAPE_SLM_UNKNOWN);
    STORE(instance->slm_known, true);
}

static struct variant *identify(struct instance *instance) {
    struct variant *variant = LOAD(instance->variant);
    bool keep = LOAD(kernels_inherited.keep_binaries);
    if (!variant || (keep && !LOAD(instance->binary_offered))) {
        variant = module_variant(instance->module, (void *)instance->entry.handle, instance->symbol,
                                 &instance->local_arguments);
        if (variant && variant->kernel.measured)
            variant_define_place(variant);
        STORE(instance->variant, variant);
        STORE(instance->binary_offered, keep);
    }
    return variant;
}

static bool has_sizes(const struct shape *shape, const struct instance *instance,
                      const ze_group_count_t *groups) {
    const struct launch_sizes *sizes = &shape->sizes;
    return sizes->groups[0] == groups->groupCountX && sizes->groups[1] == groups->groupCountY &&
           sizes->groups[2] == groups->groupCountZ && sizes->local[0] == LOAD(instance->local[0]) &&
           sizes->local[1] == LOAD(instance->local[1]) && sizes->local[2] == LOAD(instance->local[2]) &&
           sizes->slm_bytes == LOAD(instance->slm_bytes);
}

static const struct shape *shape_of(struct instance *instance, struct variant *variant,
                                    const ze_group_count_t *groups) {
    if (!LOAD(instance->slm_known))
        read_sizes(instance);
    const struct shape *shape = LOAD(instance->last_shape);
    const struct launch_label *label = launch_labels_current();
    uint32_t label_hash = label ? label->hash : 0;
    if (shape && has_sizes(shape, instance, groups) && shape->sizes.label_hash == label_hash)
        return shape;
    struct launch_sizes sizes = {
        {groups->groupCountX, groups->groupCountY, groups->groupCountZ},
        {LOAD(instance->local[0]), LOAD(instance->local[1]), LOAD(instance->local[2])},
        LOAD(instance->slm_bytes),
        label_hash};
    shape = shape_of_launch(&variant->shapes, variant->kernel.id, &sizes, label ? label->text : "");
    STORE(instance->last_shape, shape);
    return shape;
}

/* A loop of hundreds of kernels drives their entries out of the cache. Shapes are numbered as they are first
 * launched, so the next one's entries are fetched while the driver appends this launch. */
static void prefetch_next(const struct instance *instance, struct kernel_launch launch) {
    struct launch_footprint *own = &kernels_state.footprints[launch.shape->id % FOOTPRINTS];
    if (LOAD(own->shape) != launch.shape) {
        STORE(own->handle, instance->entry.handle);
        STORE(own->instance, instance);
        STORE(own->variant, launch.variant);
        STORE(own->shape, launch.shape);
    }
    const struct launch_footprint *next = &kernels_state.footprints[(launch.shape->id + 1) % FOOTPRINTS];
    const struct shape *shape = LOAD(next->shape);
    if (!shape)
        return;
    const struct variant *variant = LOAD(next->variant);
    instance = LOAD(next->instance);
    handle_map_prefetch(&kernels_state.instances, LOAD(next->handle));
    __builtin_prefetch(&instance->variant);
    __builtin_prefetch(&instance->binary_offered);
    __builtin_prefetch(&shape->id);
    __builtin_prefetch(&shape->sizes.label_hash);
    __builtin_prefetch(&variant->kernel.id);
    __builtin_prefetch(&variant->kernel.measured);
    __builtin_prefetch(&variant->polls);
}

struct kernel_launch instance_launch(ze_kernel_handle_t handle, const ze_group_count_t *groups) {
    static const ze_group_count_t unknown_groups;
    struct instance *instance = find(handle);
    struct kernel_launch launch = {.variant = instance ? identify(instance) : NULL};
    if (launch.variant && !launch.variant->kernel.measured)
        return launch;
    if (launch.variant)
        launch.shape = shape_of(instance, launch.variant, groups ? groups : &unknown_groups);
    if (launch.shape)
        prefetch_next(instance, launch);
    else
        trace_count_loss("launches", "their kernel could not be identified", 1);
    return launch;
}

void instance_set_group_size(ze_kernel_handle_t handle, uint32_t x, uint32_t y, uint32_t z) {
    struct instance *instance = find(handle);
    if (instance && !LOAD(instance->group_size_varies))
        set_local(instance, x, y, z);
}

void instance_arguments_changed(ze_kernel_handle_t handle) {
    struct instance *instance = find(handle);
    if (instance)
        STORE(instance->slm_known, false);
}

static void destroy(struct instance *instance) {
    if (instance)
        local_arguments_free(&instance->local_arguments);
    free(instance);
}

static bool has_name(ze_kernel_handle_t handle, const char *symbol) {
    size_t size_bytes = 0;
    if (ze.zeKernelGetName(handle, &size_bytes, NULL) != ZE_RESULT_SUCCESS)
        return false;
    char *name = calloc(1, size_bytes + 1);
    bool is_same = name && ze.zeKernelGetName(handle, &size_bytes, name) == ZE_RESULT_SUCCESS &&
                   strncmp(name, symbol, TRACE_TEXT_MAX_BYTES - 1) == 0;
    free(name);
    return is_same;
}

/* No call says when a clone goes, so its entry stays until another kernel has its address. */
void instance_adopt(ze_kernel_handle_t clone, struct kernel_launch original) {
    destroy(handle_map_remove(&kernels_state.instances, clone));
    if (!original.variant ||
        (original.variant->kernel.measured && !has_name(clone, original.variant->symbol)))
        return;
    struct instance *instance = calloc(1, sizeof *instance + 1);
    if (!instance)
        return;
    instance->variant = original.variant;
    instance->binary_offered = true;
    if (original.shape) {
        const struct launch_sizes *sizes = &original.shape->sizes;
        set_local(instance, sizes->local[0], sizes->local[1], sizes->local[2]);
        instance->slm_bytes = sizes->slm_bytes;
        instance->slm_known = true;
    }
    if (!handle_map_add(&kernels_state.instances, clone, &instance->entry))
        free(instance);
}

void instance_forget_group_size(ze_kernel_handle_t handle) {
    struct instance *instance = find(handle);
    if (!instance)
        return;
    instance->group_size_varies = true;
    set_local(instance, 0, 0, 0);
}

ZE_CALLBACK(after_create, ze_kernel_create_params_t) {
    ZE_CALLBACK_GUARD();
    if (result != ZE_RESULT_SUCCESS)
        return;
    destroy(handle_map_remove(&kernels_state.instances, **params->pphKernel));
    const char *symbol = (*params->pdesc)->pKernelName;
    size_t length = strnlen(symbol, TRACE_TEXT_MAX_BYTES - 1);
    struct instance *instance = calloc(1, sizeof *instance + length + 1);
    if (!instance)
        return;
    instance->module = *params->phModule;
    instance->local_arguments = local_arguments_on(module_device(instance->module));
    memcpy(instance->symbol, symbol, length);
    if (!handle_map_add(&kernels_state.instances, **params->pphKernel, &instance->entry))
        free(instance);
}

ZE_CALLBACK(before_destroy, ze_kernel_destroy_params_t) {
    ZE_CALLBACK_GUARD();
    destroy(handle_map_remove(&kernels_state.instances, *params->phKernel));
}

/* These two come with every SYCL launch. They leave errno as it is, and so need no guard. */

ZE_CALLBACK(after_set_group_size, ze_kernel_set_group_size_params_t) {
    if (result == ZE_RESULT_SUCCESS)
        instance_set_group_size(*params->phKernel, *params->pgroupSizeX, *params->pgroupSizeY,
                                *params->pgroupSizeZ);
}

ZE_CALLBACK(after_set_argument, ze_kernel_set_argument_value_params_t) {
    struct instance *instance = *params->ppArgValue ? NULL : find(*params->phKernel);
    if (!instance) /* local memory is set without a value */
        return;
    if (result == ZE_RESULT_SUCCESS)
        local_arguments_set(&instance->local_arguments, *params->pargIndex, *params->pargSize);
    STORE(instance->slm_known, false);
}

void instances_register(const struct ze_tracer *tracer) {
    ZE_TRACER_REGISTER(tracer, KernelCreate, NULL, after_create);
    ZE_TRACER_REGISTER(tracer, KernelDestroy, before_destroy, NULL);
    ZE_TRACER_REGISTER(tracer, KernelSetGroupSize, NULL, after_set_group_size);
    ZE_TRACER_REGISTER(tracer, KernelSetArgumentValue, NULL, after_set_argument);
}
