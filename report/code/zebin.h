/* A module's binary as Intel's compiler writes it, or as the driver relocates it for debuggers. It finds each
 * kernel's instructions and its unit of debug info, and trusts none of the bytes. One thread. */
#pragma once

#include "tracer/format/format.h"

#include <elfutils/libdw.h>
#include <glib.h>

/* Xe instructions are 8 or 16 bytes long. */
#define CODE_SLOT_BYTES 8
/* The largest kernels in use have a few megabytes. */
#define CODE_MAX_BYTES (32u << 20)
/* The largest programs link some hundred objects. */
#define ARCHIVE_MEMBERS_MAX 10000

struct zebin;

/* The 64-bit ELF files in `bytes`, which must come from g_malloc() and are taken. There are several in the
 * archive that the driver returns for a module made of several native binaries. */
GPtrArray *zebins_open(uint8_t *bytes, size_t size_bytes);

/* The version of the hardware that it was compiled for, as in ze_device_ip_version_ext_t, or 0. */
uint32_t zebin_ip_version(const struct zebin *zebin);

/* Empty if there is no such kernel, or if it is past CODE_MAX_BYTES. */
struct trace_bytes zebin_code(const struct zebin *zebin, const char *symbol);

/* False if the kernel has no debug info. The unit is valid as long as the zebin. */
bool zebin_unit(struct zebin *zebin, const char *symbol, Dwarf_Die *unit);
