/* Binaries of Intel's graphics compiler: getting one, and reading it. Any thread. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct zebin_kernel {
    char *name;
    GBytes *code;        /* the whole section */
    uint32_t used_bytes; /* without the padding */
    uint32_t simd, registers, slm_bytes, spill_bytes, private_bytes;
};

/* From `ocloc`, or the cache. NULL where that is missing or fails. */
GBytes *zebin_compile(GBytes *spirv, const char *device_name, const char *options);

/* The struct zebin_kernel in it, or NULL if it is no such binary. */
GPtrArray *zebin_kernels(GBytes *zebin);

/* The same ELF as an executable, with each kernel at the address that `address_of` gives. */
GBytes *zebin_relocate(GBytes *zebin, uint64_t (*address_of)(void *data, const char *kernel), void *data);
