/* Where the functions that a module's kernels share lie on the device, and which of them each kernel may
 * call. A stall sample in such a function is outside every kernel's own code. The caller holds the module's
 * lock. */
#pragma once

#include "tracer/format/format.h"

struct shared_functions;

/* It reads the driver's debug ELF, which has the addresses. Returns NULL if the module shares no functions.
 */
struct shared_functions *shared_functions_read(const uint8_t *bytes, size_t size_bytes);
void shared_functions_free(struct shared_functions *shared);

/* It writes a record for each run of functions that the kernel may call. `own` is the load of its own code.
 */
void shared_functions_define(struct shared_functions *shared, const char *symbol,
                             const struct trace_code_load *own);
