#include "tracer/kernels/local_arguments.h"

#include "tracer/kernels/shapes.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct local_arguments local_arguments_on(const struct ze_device *device) {
    return (struct local_arguments){.are_left_out = device && ze_driver_is_before(device, DRIVER_24_35)};
}

void local_arguments_free(struct local_arguments *arguments) {
    free(arguments->sizes_bytes);
}

static bool make_room(struct local_arguments *arguments, uint32_t count) {
    const int saved_errno = errno;
    uint32_t *sizes = reallocarray(arguments->sizes_bytes, count, sizeof *sizes);
    errno = saved_errno;
    if (!sizes)
        return false;
    memset(sizes + arguments->count, 0, (count - arguments->count) * sizeof *sizes);
    arguments->sizes_bytes = sizes;
    arguments->count = count;
    return true;
}

void local_arguments_set(struct local_arguments *arguments, uint32_t index, size_t size_bytes) {
    if (!arguments->are_left_out)
        return;
    if (index < arguments->count || make_room(arguments, index + 1))
        arguments->sizes_bytes[index] = (uint32_t)size_bytes;
    else
        arguments->lost = true;
}

/* A null pointer is set without a value too, and cannot be told from 8 bytes of local memory. Beside other
 * SLM that makes no difference, but alone it decides whether the kernel uses any. */
uint32_t local_arguments_add(const struct local_arguments *arguments, uint32_t stated_bytes) {
    uint64_t total_bytes = stated_bytes;
    bool may_have_more = false;
    for (uint32_t i = 0; i < arguments->count; i++) {
        const bool may_be_pointer = arguments->sizes_bytes[i] == sizeof(void *);
        may_have_more |= may_be_pointer;
        total_bytes += may_be_pointer ? 0 : arguments->sizes_bytes[i];
    }
    if (arguments->lost || total_bytes >= SHAPE_SLM_UNKNOWN || (total_bytes == 0 && may_have_more))
        return SHAPE_SLM_UNKNOWN;
    return (uint32_t)total_bytes;
}
