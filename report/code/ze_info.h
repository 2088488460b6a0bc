/* How each kernel was compiled, which a binary states as YAML in its .ze_info section. Any thread. */
#pragma once

#include "tracer/format/format.h"

#include <glib.h>

/* All zero is a kernel that the section does not describe. */
struct kernel_settings {
    uint32_t simd, registers;
    uint32_t slm_bytes, spill_bytes, private_bytes;
    uint32_t local_ids_end; /* The instructions before this offset fetch the local ids. */
    uint32_t has_call_stack;
};

/* Returns `struct kernel_settings` by symbol, for the kernels before anything that cannot be read. */
GHashTable *ze_info_read(struct trace_bytes text);
