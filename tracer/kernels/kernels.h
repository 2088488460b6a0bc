/* The program's modules and kernels: who each kernel is, its shapes, its binaries and where its code lies.
 * Any thread may call these functions. A `struct kernel` lives as long as the process. */
#pragma once

#include "tracer/format/format.h"
#include "tracer/format/pattern.h"
#include "tracer/ze/callbacks.h"
#include "tracer/ze/device.h"

/* One binary of one kernel name, however many handles the program makes for it. */
struct kernel {
    uint32_t id; /* in the trace; counts up from 1 */
    const char *symbol;
    uint64_t code_hash;
    const char *file; /* where its body is written, or NULL */
    unsigned line;
    const char *label; /* what the program called its first launch, or NULL */
    bool measured;     /* it passes --kernel and --exclude */
};

/* Whether the pattern selects the kernel. It demangles, so ask once per kernel. */
bool kernel_matches(const struct name_pattern *pattern, const struct kernel *kernel);

/* Sets the function that returns the id of the calling thread's stack. A kernel without debug information is
 * known by the stack of its first launch. */
void kernels_set_stack_source(uint32_t (*take_stack)(void));

/* Writes the definitions of a device, its root and its tiles, once each, and from then on their clock pairs.
 * Call it before a record names a device that may have no queue. */
void kernels_define_device(const struct ze_device *device);

/* Grows whenever code leaves an address, which a later kernel may then take. */
uint32_t kernels_unload_count(void);
