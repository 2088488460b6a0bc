/* The program's kernel handles, with the sizes that it has set on them. Any thread may call these functions,
 * and several may launch one handle at once. */
#pragma once

#include "tracer/kernels/variants.h"

/* What a launch would run. `shape` is NULL if the kernel is not measured. */
struct kernel_launch {
    struct variant *variant;
    const struct shape *shape;
};

void instances_register(const struct ze_tracer *tracer);

/* `groups` is NULL if only the device knows them. A kernel that we could not follow is counted as lost. */
struct kernel_launch instance_launch(ze_kernel_handle_t handle, const ze_group_count_t *groups);

/* For launches that set the group size and the arguments themselves, with no call that we would see. */
void instance_set_group_size(ze_kernel_handle_t handle, uint32_t x, uint32_t y, uint32_t z);
void instance_arguments_changed(ze_kernel_handle_t handle);

/* For a clone that the driver has made of a kernel: launching it runs what `original` did. */
void instance_adopt(ze_kernel_handle_t clone, struct kernel_launch original);

/* From now on the kernel's group size is in a variable of its list's, which only the driver follows. */
void instance_forget_group_size(ze_kernel_handle_t handle);
