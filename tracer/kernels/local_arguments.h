/* The local memory that a kernel handle's arguments ask for. Drivers before 24.35 leave it out of
 * localMemSize (KernelImp::getProperties), so for them it is added up here. Level Zero lets one thread at a
 * time set a handle's arguments, and never during its launch. */
#pragma once

#include "tracer/ze/device.h"

struct local_arguments {
    bool are_left_out; /* by the driver */
    bool lost;         /* for want of memory */
    uint32_t count;
    uint32_t *sizes_bytes; /* by the argument's index; 0 for other kinds of argument */
};

/* `device` may be NULL. */
struct local_arguments local_arguments_on(const struct ze_device *device);
void local_arguments_free(struct local_arguments *arguments);

/* Notes an argument that was set without a value. It leaves errno as it is. */
void local_arguments_set(struct local_arguments *arguments, uint32_t index, size_t size_bytes);

/* A group's whole SLM, given the driver's localMemSize; or SHAPE_SLM_UNKNOWN. */
uint32_t local_arguments_add(const struct local_arguments *arguments, uint32_t stated_bytes);
