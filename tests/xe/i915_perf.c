/* The streams of i915. Only Intel's out-of-tree driver samples stalls, lets a caller choose the size of the
 * counters' ring, and lets it map that ring, which queries need. */
#include "tests/xe/i915.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

enum {
    FLAG_STALLS = 1 << 16,
    PROPERTY_RING_BYTES = PRELIM(1),
    PROPERTY_ENGINE_INSTANCE = PRELIM(3),
    STALL_PROPERTY_POLL_NS = 1003,
    STALL_PROPERTY_ENGINE_INSTANCE = 1005,
    STALL_RECORD_FLAGS = 50, /* the offset of 16 bits, of which this one says that samples were dropped: */
    STALL_FLAG_OVERFLOW = 1 << 8,
};

struct ring_place {
    uint32_t type, flags;
    uint64_t size_bytes, offset, reserved;
};
#define IOCTL_RING_PLACE _IOWR('i', 0x80, struct ring_place)

static uint64_t property(const struct drm_i915_perf_open_param *request, uint64_t key, uint64_t otherwise) {
    const uint64_t(*pairs)[2] = POINTER(request->properties_ptr);
    for (uint32_t i = 0; i < request->num_properties; i++)
        if (pairs[i][0] == key)
            return pairs[i][1];
    return otherwise;
}

static bool needs_intels_driver(const struct drm_i915_perf_open_param *request) {
    const uint64_t(*pairs)[2] = POINTER(request->properties_ptr);
    for (uint32_t i = 0; i < request->num_properties; i++)
        if (pairs[i][0] >= DRM_I915_PERF_PROP_MAX)
            return true;
    return request->flags & FLAG_STALLS;
}

static int open_stalls(const struct drm_i915_perf_open_param *request) {
    if (!gpu_model()->stall_reasons[0])
        return -EPERM;
    return stalls_open(property(request, STALL_PROPERTY_ENGINE_INSTANCE, 0),
                       property(request, STALL_PROPERTY_POLL_NS, POLL_NS));
}

static int open_counters(const struct drm_i915_perf_open_param *request) {
    return counters_open(property(request, PROPERTY_ENGINE_INSTANCE, 0),
                         property(request, DRM_I915_PERF_PROP_OA_METRICS_SET, 0),
                         property(request, DRM_I915_PERF_PROP_OA_EXPONENT, UINT64_MAX),
                         property(request, PROPERTY_RING_BYTES, 16 << 20));
}

int i915_open_stream(const struct drm_i915_perf_open_param *request) {
    if (!i915_is_intels() && needs_intels_driver(request))
        return -EINVAL;
    if (getenv("XE_PARANOID"))
        return -EACCES;
    int descriptor = request->flags & FLAG_STALLS ? open_stalls(request) : open_counters(request);
    if (descriptor >= 0 && request->flags & I915_PERF_FLAG_FD_CLOEXEC)
        fcntl(descriptor, F_SETFD, FD_CLOEXEC);
    if (descriptor >= 0 && !(request->flags & I915_PERF_FLAG_DISABLED))
        stream_enable(stream_of(descriptor), true);
    return descriptor;
}

int i915_add_configuration(const struct drm_i915_perf_oa_config *request) {
    const uint32_t registers = request->n_mux_regs + request->n_boolean_regs + request->n_flex_regs;
    return getenv("XE_PARANOID") ? -EACCES : configuration_add(request->uuid, registers);
}

int i915_remove_configuration(const uint64_t *id) {
    return getenv("XE_PARANOID") ? -EACCES : configuration_remove(*id);
}

int i915_control_stream(struct stream *stream, uint32_t request, void *argument) {
    if (request == I915_PERF_IOCTL_ENABLE || request == I915_PERF_IOCTL_DISABLE) {
        stream_enable(stream, request == I915_PERF_IOCTL_ENABLE);
        return 0;
    }
    if (stream->kind != STREAM_COUNTERS)
        return -EINVAL;
    /* Unlike xe, i915 never waits here, and does nothing if the configuration is the one that the stream has.
     */
    if (request == I915_PERF_IOCTL_CONFIG)
        return counters_configure_when_idle(stream->tile, (uintptr_t)argument);
    if (request != IOCTL_RING_PLACE || !i915_is_intels())
        return -EINVAL;
    *(struct ring_place *)argument = (struct ring_place){.size_bytes = stream->size_bytes};
    return 0;
}

/* An overflow is a flag in the records that follow it. */
static size_t read_stalls(struct stream *stream, char *target, size_t room) {
    const size_t size_bytes = stream_take(stream, target, room);
    const uint16_t flags = size_bytes && stream_overflowed(stream) ? STALL_FLAG_OVERFLOW : 0;
    for (size_t offset = 0; offset < size_bytes; offset += stream->record_bytes)
        memcpy(target + offset + STALL_RECORD_FLAGS, &flags, sizeof flags);
    return size_bytes;
}

/* Each report has a header. An overflow is a header without a report, and empties the ring. */
static size_t read_reports(struct stream *stream, char *target, size_t room) {
    struct drm_i915_perf_record_header header = {DRM_I915_PERF_RECORD_OA_BUFFER_LOST, .size = sizeof header};
    if (room >= sizeof header && stream_overflowed(stream)) {
        stream_enable(stream, false);
        stream_enable(stream, true);
        memcpy(target, &header, sizeof header);
        return sizeof header;
    }
    header.type = DRM_I915_PERF_RECORD_SAMPLE;
    header.size += stream->record_bytes;
    size_t used = 0;
    for (; used + header.size <= room &&
           stream_take(stream, target + used + sizeof header, stream->record_bytes);
         used += header.size)
        memcpy(target + used, &header, sizeof header);
    return used;
}

ssize_t i915_read_stream(struct stream *stream, char *target, size_t room) {
    if (!stream->enabled)
        return -EIO;
    size_t size_bytes = (stream->kind == STREAM_STALLS ? read_stalls : read_reports)(stream, target, room);
    return size_bytes ? (ssize_t)size_bytes : -EAGAIN;
}
