/* Turns records into bytes. A stream belongs to one writing thread at a time; another thread or process may
 * take what it has published. */
#pragma once

#include "tracer/format/format.h"

#include <stdatomic.h>

struct trace_stream {
    uint8_t *data;               /* the block being filled */
    _Atomic uint32_t *published; /* its length, stored after each whole record */
    uint32_t used_bytes, capacity_bytes;
    /* Gives up the block and points the four fields above at an empty one with this much room, or fails. */
    bool (*refill)(struct trace_stream *stream, size_t need_bytes);
    struct trace_deltas deltas;
};

/* trace_write_row(stream, &(struct trace_row){...}) and so on. False if the record was dropped. */
bool trace_write_submit(struct trace_stream *stream, const struct trace_submit *record);
bool trace_write_end(struct trace_stream *stream, const struct trace_end *record);
#define TRACE_DECLARE_WRITE(name, tag) \
    bool trace_write_##name(struct trace_stream *stream, const struct trace_##name *record);
TRACE_RECORDS(TRACE_DECLARE_WRITE)

/* For building byte fields. Each returns the position after what it wrote, at most this far on. */
#define TRACE_VARINT_MAX_BYTES 10

#define TRACE_BASES_MAX_BYTES (1 + 10 * TRACE_VARINT_MAX_BYTES)

uint8_t *trace_put_bases(uint8_t *at, const struct trace_deltas *deltas);

static inline uint8_t *trace_put_varint(uint8_t *at, uint64_t value) {
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    return at;
}

static inline uint8_t *trace_put_float32(uint8_t *at, float value) {
    return (uint8_t *)__builtin_mempcpy(at, &value, sizeof value);
}

static inline uint8_t *trace_put_float64(uint8_t *at, double value) {
    return (uint8_t *)__builtin_mempcpy(at, &value, sizeof value);
}
