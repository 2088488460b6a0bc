/* Modules, the functions in them, and the kernel handles that launch those. Under the driver's lock, except
 * that in instant mode a kernel belongs to the thread that uses it. */
#pragma once

#include "tools/simgpu/code/spirv.h"
#include "tools/simgpu/core/device.h"

#include <jansson.h>

struct module {
    struct object object;
    struct device *device;
    GBytes *native;      /* a binary of Intel's compiler if there is one, else what the program gave */
    GPtrArray *compiled; /* struct zebin_kernel, or NULL */
    struct spirv *spirv;
    void *program; /* OpenCL's */
    GPtrArray *functions;
    GHashTable *by_name;
    bool has_every_name;
    uint32_t hash; /* of what the program gave */
};

/* One of the ways in which successive launches behave. */
struct variant {
    const struct kernel_settings *settings;
    uint32_t behaviour;
};

struct function {
    char *name;
    json_t *ledger_name;
    const struct spirv_kernel *source; /* may be NULL */
    const GArray *parameters;          /* NULL if it takes anything */
    void *executable;                  /* OpenCL's kernel */
    GBytes *code;
    uint64_t address;
    uint32_t simd, registers, slm_bytes, spill_bytes, private_bytes;
    bool prints;
    GArray *settings; /* struct kernel_settings */
    struct variant *variants;
    uint64_t *launches; /* of this name, in all modules */
};

struct kernel {
    struct object object;
    struct module *module;
    struct function *function;
    uint32_t group_size[3], offset[3];
    ze_kernel_indirect_access_flags_t indirect_access;
    GPtrArray *arguments;  /* per parameter a GByteArray with its packed value */
    uint32_t *local_bytes; /* per parameter */
    uint32_t dynamic_slm_bytes;
    GByteArray *all_arguments;
    GString *unprinted;
};

extern const struct object_type module_type, kernel_type;

struct zebin_kernel;

/* `source` and `compiled` may be NULL. Without the latter, the code is made up. */
struct function *function_create(const struct module *module, const char *name,
                                 const struct spirv_kernel *source, const struct zebin_kernel *compiled);
void function_free(struct function *function);
const struct variant *function_next_variant(struct function *function);

/* NULL if the module has no kernel of that name. */
struct function *module_function(struct module *module, const char *name);

static inline bool kernel_prints(const struct kernel *kernel) {
    return kernel->function->prints;
}

static inline uint64_t kernel_slm_bytes(const struct kernel *kernel) {
    return (uint64_t)kernel->function->slm_bytes + kernel->dynamic_slm_bytes;
}

ze_result_t kernel_set_group_size(struct kernel *kernel, uint32_t x, uint32_t y, uint32_t z);
ze_result_t kernel_set_arguments(struct kernel *kernel, void **values);

/* For opencl_run(); valid until the next call. */
const void *kernel_arguments(struct kernel *kernel, size_t *size_bytes);

/* Writes what its finished launches have printed. */
void kernel_print(struct kernel *kernel);
