/* What the driver must know of a SPIR-V module: its kernels and how their arguments are passed. Any thread.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct parameter {
    enum {
        PARAMETER_VALUE,
        PARAMETER_GLOBAL_POINTER,
        PARAMETER_LOCAL_POINTER,
    } kind;
    uint32_t size_bytes;
};

struct spirv_kernel {
    char *name;
    GArray *parameters; /* struct parameter */
    uint32_t required_group_size[3], required_simd;
};

struct spirv {
    GPtrArray *kernels;         /* struct spirv_kernel */
    GHashTable *constant_bytes; /* the size of each specialisation constant, by its id */
};

/* NULL if the bytes are not SPIR-V. */
struct spirv *spirv_parse(GBytes *bytes);
void spirv_free(struct spirv *spirv);
