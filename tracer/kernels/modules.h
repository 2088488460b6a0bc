/* The program's modules: their build time, their binaries, and where their kernels' code lies. Any thread may
 * call these functions. A kernel is examined at its first launch, since most of a library's never run. */
#pragma once

#include "tracer/kernels/local_arguments.h"
#include "tracer/kernels/variants.h"

void modules_register(const struct ze_tracer *tracer);

/* Sets whether binaries go into the trace. */
void modules_keep_binaries(bool keep);

/* Who a kernel of a module is. NULL if the module is unknown or there is no memory. */
struct variant *module_variant(ze_module_handle_t handle, ze_kernel_handle_t kernel, const char *symbol,
                               const struct local_arguments *arguments);

/* NULL if the module is unknown. */
const struct ze_device *module_device(ze_module_handle_t handle);

/* Unloads the modules that the program left in a context. */
void modules_end_context(ze_context_handle_t context);
