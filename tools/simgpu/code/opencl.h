/* Runs SPIR-V kernels on an OpenCL CPU device, so that programs get real results. The library is found at run
 * time. Any thread may build; only the device's thread runs kernels. */
#pragma once

#include "tools/simgpu/code/spirv.h"

#include <level_zero/ze_api.h>

/* Call during zeInit: the runtime's exit handlers must be older than the program's. */
void opencl_start(void);

/* At exit, once no kernel runs: the runtime is not called again. */
void opencl_stop(void);

/* NULL without OpenCL, or after a message if the module cannot be built. */
void *opencl_build(GBytes *bytes, const struct spirv *spirv, const ze_module_constants_t *constants);
void *opencl_kernel(void *program, const char *name);
void opencl_release_program(void *program);
void opencl_release_kernel(void *kernel);

/* Adds an argument to those that opencl_run() takes. `value` may be NULL, as in zeKernelSetArgumentValue. */
void opencl_pack_argument(GByteArray *arguments, uint32_t index, size_t size_bytes, const void *value);

/* Returns when the kernel has ended. */
void opencl_run(void *kernel, const GArray *parameters, const void *arguments, size_t argument_bytes,
                const uint32_t groups[3], const uint32_t group_size[3], const uint32_t offset[3]);
