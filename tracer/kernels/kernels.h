/* The program's modules and kernels: who each kernel is, its shapes, its binaries and where its code lies.
 * Any thread may call these functions. A `struct kernel` lives as long as the process. */
#pragma once

#include "tracer/format/format.h"
#include "tracer/ze/callbacks.h"
#include "tracer/ze/device.h"

#include <regex.h>

/* One binary of one kernel name, however many handles the program makes for it. */
struct kernel {
    uint32_t id; /* in the trace; counts up from 1 */
    const char *symbol;
    bool measured; /* it passes --kernel and --exclude */
};

/* A POSIX extended regular expression on the demangled name, or @ and the leading digits of a kernel's id. */
struct kernel_pattern {
    char id_digits[17]; /* empty for a regular expression */
    regex_t regex;
};

/* False, with the reason in `error`, if `text` is neither. */
bool kernel_pattern_compile(struct kernel_pattern *pattern, const char *text, char *error,
                            size_t error_bytes);
/* Demangles, so ask once per kernel. */
bool kernel_pattern_matches(const struct kernel_pattern *pattern, const char *symbol);
void kernel_pattern_free(struct kernel_pattern *pattern);

/* Writes the definitions of a device, its root and its tiles, once each, and from then on their clock pairs.
 * Call it before a record names a device that may have no queue. */
void kernels_define_device(const struct ze_device *device);

/* Grows whenever code leaves an address, which a later kernel may then take. */
uint32_t kernels_unload_count(void);
