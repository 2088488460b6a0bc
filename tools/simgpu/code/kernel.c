#include "tools/simgpu/code/kernel.h"

#include "tools/simgpu/code/opencl.h"
#include "tools/simgpu/core/extensions.h"

#include <stdio.h>

enum {
    REGISTER_FILE_SIZE_EXTENSION = 0x00030012
};

struct register_file_size {
    ze_base_properties_t head;
    uint32_t registers;
};

static void finalize_kernel(void *object) {
    struct kernel *kernel = object;
    g_ptr_array_unref(kernel->arguments);
    g_byte_array_unref(kernel->all_arguments);
    g_string_free(kernel->unprinted, true);
    g_free(kernel->local_bytes);
    object_unref(kernel->module);
}

const struct object_type kernel_type = {"kernel", sizeof(struct kernel), finalize_kernel};

void kernel_print(struct kernel *kernel) {
    LOCK();
    if (!kernel->unprinted->len)
        return;
    fputs(kernel->unprinted->str, stdout);
    fflush(stdout);
    g_string_truncate(kernel->unprinted, 0);
}

ze_result_t zeKernelCreate(ze_module_handle_t hModule, const ze_kernel_desc_t *desc,
                           ze_kernel_handle_t *phKernel) {
    ENTER();
    FIND(module, hModule);
    struct function *function = module_function(module, desc->pKernelName);
    if (!function)
        return ZE_RESULT_ERROR_INVALID_KERNEL_NAME;
    size_t parameter_count = function->parameters ? function->parameters->len : 0;
    struct kernel *kernel = object_create(&kernel_type);
    kernel->module = object_ref(module);
    kernel->function = function;
    for (size_t i = 0; i < 3; i++)
        kernel->group_size[i] = (function->source ? function->source->required_group_size[i] : 0) ?: 1;
    kernel->arguments = g_ptr_array_new_with_free_func((GDestroyNotify)g_byte_array_unref);
    for (size_t i = 0; i < parameter_count; i++)
        g_ptr_array_add(kernel->arguments, g_byte_array_new());
    kernel->local_bytes = g_new0(uint32_t, parameter_count);
    kernel->all_arguments = g_byte_array_new();
    kernel->unprinted = g_string_new(NULL);
    *phKernel = (void *)kernel;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeKernelDestroy(ze_kernel_handle_t hKernel) {
    ENTER();
    FIND(kernel, hKernel);
    kernel_print(kernel);
    object_destroy(kernel);
    return ZE_RESULT_SUCCESS;
}

ze_result_t kernel_set_group_size(struct kernel *kernel, uint32_t x, uint32_t y, uint32_t z) {
    const uint32_t sizes[3] = {x, y, z};
    const struct spirv_kernel *source = kernel->function->source;
    if (!x || !y || !z)
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    if ((double)x * y * z > MAX_GROUP_SIZE || (source && source->required_group_size[0] &&
                                               memcmp(sizes, source->required_group_size, sizeof sizes) != 0))
        return ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION;
    memcpy(kernel->group_size, sizes, sizeof sizes);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeKernelSetGroupSize(ze_kernel_handle_t hKernel, uint32_t groupSizeX, uint32_t groupSizeY,
                                 uint32_t groupSizeZ) {
    ENTER_HOT();
    FIND(kernel, hKernel);
    return kernel_set_group_size(kernel, groupSizeX, groupSizeY, groupSizeZ);
}

static uint32_t largest_divisor(uint32_t number, uint32_t limit) {
    uint32_t divisor = CLAMP(number, 1, limit);
    while (number % divisor)
        divisor--;
    return divisor;
}

ze_result_t zeKernelSuggestGroupSize(ze_kernel_handle_t hKernel, uint32_t globalSizeX, uint32_t globalSizeY,
                                     uint32_t globalSizeZ, uint32_t *groupSizeX, uint32_t *groupSizeY,
                                     uint32_t *groupSizeZ) {
    ENTER_HOT();
    FIND(kernel, hKernel);
    *groupSizeX = largest_divisor(globalSizeX, 256);
    *groupSizeY = largest_divisor(globalSizeY, 256 / *groupSizeX);
    *groupSizeZ = largest_divisor(globalSizeZ, 256 / *groupSizeX / *groupSizeY);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeKernelSuggestMaxCooperativeGroupCount(ze_kernel_handle_t hKernel, uint32_t *totalGroupCount) {
    ENTER();
    FIND(kernel, hKernel);
    const struct product *product = kernel->module->device->card->product;
    *totalGroupCount = product->slices * product->cores_per_slice;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t set_argument(struct kernel *kernel, uint32_t index, size_t size_bytes, const void *value) {
    const GArray *parameters = kernel->function->parameters;
    if (!parameters)
        return ZE_RESULT_SUCCESS;
    if (index >= parameters->len)
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    if (g_array_index(parameters, struct parameter, index).kind == PARAMETER_LOCAL_POINTER) {
        kernel->dynamic_slm_bytes += size_bytes - kernel->local_bytes[index];
        kernel->local_bytes[index] = size_bytes;
    }
    if (kernel->function->executable)
        opencl_pack_argument(g_byte_array_set_size(kernel->arguments->pdata[index], 0), index, size_bytes,
                             value);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeKernelSetArgumentValue(ze_kernel_handle_t hKernel, uint32_t argIndex, size_t argSize,
                                     const void *pArgValue) {
    ENTER_HOT();
    FIND(kernel, hKernel);
    return set_argument(kernel, argIndex, argSize, pArgValue);
}

/* For local memory, the value is its size. */
ze_result_t kernel_set_arguments(struct kernel *kernel, void **values) {
    for (uint32_t i = 0; i < kernel->arguments->len; i++) {
        const struct parameter *parameter = &g_array_index(kernel->function->parameters, struct parameter, i);
        if (!values)
            return ZE_RESULT_ERROR_INVALID_NULL_POINTER;
        if (parameter->kind == PARAMETER_LOCAL_POINTER)
            TRY(set_argument(kernel, i, *(const size_t *)values[i], NULL));
        else
            TRY(set_argument(kernel, i, parameter->size_bytes, values[i]));
    }
    return ZE_RESULT_SUCCESS;
}

const void *kernel_arguments(struct kernel *kernel, size_t *size_bytes) {
    g_byte_array_set_size(kernel->all_arguments, 0);
    for (size_t i = 0; i < kernel->arguments->len; i++) {
        const GByteArray *argument = kernel->arguments->pdata[i];
        g_byte_array_append(kernel->all_arguments, argument->data, argument->len);
    }
    *size_bytes = kernel->all_arguments->len;
    return kernel->all_arguments->data;
}

ze_result_t zeKernelSetGlobalOffsetExp(ze_kernel_handle_t hKernel, uint32_t offsetX, uint32_t offsetY,
                                       uint32_t offsetZ) {
    ENTER_HOT();
    FIND(kernel, hKernel);
    memcpy(kernel->offset, (uint32_t[]){offsetX, offsetY, offsetZ}, sizeof kernel->offset);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeKernelSetIndirectAccess(ze_kernel_handle_t hKernel, ze_kernel_indirect_access_flags_t flags) {
    ENTER_HOT();
    FIND(kernel, hKernel);
    kernel->indirect_access = flags;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeKernelGetIndirectAccess(ze_kernel_handle_t hKernel, ze_kernel_indirect_access_flags_t *pFlags) {
    ENTER_HOT();
    FIND(kernel, hKernel);
    *pFlags = kernel->indirect_access;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeKernelSetCacheConfig(ze_kernel_handle_t hKernel, ze_cache_config_flags_t flags) {
    ENTER_HOT();
    FIND(kernel, hKernel);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeKernelGetProperties(ze_kernel_handle_t hKernel, ze_kernel_properties_t *pKernelProperties) {
    ENTER_HOT();
    FIND(kernel, hKernel);
    const struct function *function = kernel->function;
    const struct spirv_kernel *source = function->source ?: &(struct spirv_kernel){0};
    *pKernelProperties = (ze_kernel_properties_t){
        .stype = pKernelProperties->stype,
        .pNext = pKernelProperties->pNext,
        .numKernelArgs = kernel->arguments->len,
        .requiredGroupSizeX = source->required_group_size[0],
        .requiredGroupSizeY = source->required_group_size[1],
        .requiredGroupSizeZ = source->required_group_size[2],
        .requiredSubgroupSize = source->required_simd,
        .maxSubgroupSize = function->simd,
        .maxNumSubgroups = MAX_GROUP_SIZE / function->simd,
        .localMemSize = scenario_release(sim.scenario)->omits_local_arguments ? function->slm_bytes
                                                                              : kernel_slm_bytes(kernel),
        .privateMemSize = function->private_bytes,
        .spillMemSize = function->spill_bytes,
    };
    struct register_file_size *file = call_extension(pKernelProperties->pNext, REGISTER_FILE_SIZE_EXTENSION);
    if (file)
        file->registers = function->registers;
    ze_kernel_max_group_size_properties_ext_t *largest =
        call_extension(pKernelProperties->pNext, ZE_STRUCTURE_TYPE_KERNEL_MAX_GROUP_SIZE_EXT_PROPERTIES);
    if (largest)
        largest->maxGroupSize = MAX_GROUP_SIZE;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeKernelGetName(ze_kernel_handle_t hKernel, size_t *pSize, char *pName) {
    ENTER_HOT();
    FIND(kernel, hKernel);
    size_t needed_bytes = strlen(kernel->function->name) + 1;
    if (*pSize && pName)
        g_strlcpy(pName, kernel->function->name, *pSize = MIN(*pSize, needed_bytes));
    else
        *pSize = needed_bytes;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeKernelGetBinaryExp(ze_kernel_handle_t hKernel, size_t *pSize, uint8_t *pKernelBinary) {
    ENTER();
    FIND(kernel, hKernel);
    size_t size_bytes;
    const void *code = g_bytes_get_data(kernel->function->code, &size_bytes);
    if (*pSize && pKernelBinary)
        memcpy(pKernelBinary, code, *pSize = MIN(*pSize, size_bytes));
    else
        *pSize = size_bytes;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zexKernelGetBaseAddress(ze_kernel_handle_t handle, uint64_t *address) {
    ENTER();
    FIND(kernel, handle);
    *address = kernel->function->address;
    return ZE_RESULT_SUCCESS;
}
