/* Contexts, allocations and images. All simulated memory is host memory. Call under the driver's lock. */
#pragma once

#include "tools/simgpu/core/device.h"

struct context {
    struct object object;
};

struct allocation {
    struct object object;
    char *base;
    size_t size_bytes;
    ze_memory_type_t type;
    struct device *device; /* may be NULL */
    uint64_t id;
    bool is_watched; /* host memory of the profiler's */
    bool deferred;   /* freed, but commands that were submitted earlier may go on using it */
};

struct image {
    struct object object;
    char *pixels;
    size_t pixel_bytes, width, height, depth;
};

extern const struct object_type context_type, allocation_type, image_type;

/* The live allocation that holds this address, or NULL. */
struct allocation *memory_find(const void *address);
