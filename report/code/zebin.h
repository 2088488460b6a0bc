/* A module's binary as Intel's compiler writes it, or as the driver relocates it for debuggers. It finds each
 * kernel's instructions and its unit of debug info, and trusts none of the bytes. One thread. */
#pragma once

#include "report/code/ze_info.h"
#include "tracer/format/debug_info.h"
#include "tracer/format/shared_code.h"

#include <elfutils/libdw.h>
#include <glib.h>

/* Xe instructions are 8 or 16 bytes long. */
#define CODE_SLOT_BYTES 8
/* The largest kernels in use have a few megabytes. */
#define CODE_MAX_BYTES (32u << 20)
/* The largest programs link some hundred objects. */
#define ARCHIVE_MEMBERS_MAX 10000

struct zebin;

/* A function in a kernel's section, or in that of the functions which kernels share. */
struct zebin_function {
    uint32_t offset, size_bytes;
    const char *symbol;
};

/* The code at `offset` gets the address of the shared function at `target`. */
struct zebin_reference {
    uint32_t offset, target;
};

/* The 64-bit ELF files in `bytes`, which must come from g_malloc() and are taken. There are several in the
 * archive that the driver returns for a module made of several native binaries. */
GPtrArray *zebins_open(uint8_t *bytes, size_t size_bytes);

/* The same, and it says whether any part of the bytes was cut off or could not be read. */
GPtrArray *zebins_check(uint8_t *bytes, size_t size_bytes, bool *is_damaged);

/* The symbols of the kernels, in the order of the file. Their texts are valid as long as the zebin. */
GPtrArray *zebin_kernels(const struct zebin *zebin);

/* Each returns a new array, which is empty if there is no such kernel. */
GArray *zebin_functions(const struct zebin *zebin, const char *symbol);
GArray *zebin_references(const struct zebin *zebin, const char *symbol);

struct kernel_settings zebin_settings(struct zebin *zebin, const char *symbol);

/* What the SPIR-V in the binary says of the source. It is valid as long as the zebin. */
const struct debug_info *zebin_debug_info(struct zebin *zebin);

/* The version of the hardware that it was compiled for, as in ze_device_ip_version_ext_t, or 0. */
uint32_t zebin_ip_version(const struct zebin *zebin);

/* Empty if there is no such kernel, or if it is past CODE_MAX_BYTES. */
struct trace_bytes zebin_code(const struct zebin *zebin, const char *symbol);

/* False if the kernel has no debug info. The unit is valid as long as the zebin. */
bool zebin_unit(struct zebin *zebin, const char *symbol, Dwarf_Die *unit);
