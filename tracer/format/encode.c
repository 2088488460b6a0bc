#include "tracer/format/encode.h"

#include <string.h>

/* A tag and the most fields that a submission or an end can have. */
#define HOT_RECORD_MAX_BYTES (1 + 7 * TRACE_VARINT_MAX_BYTES)

/* Finds room for a record, or returns NULL. */
static inline uint8_t *reserve(struct trace_stream *stream, size_t need_bytes) {
    if (__builtin_expect(stream->capacity_bytes - stream->used_bytes < need_bytes, 0)) {
        if (!stream->refill(stream, need_bytes))
            return NULL;
        memset(&stream->deltas, 0, sizeof stream->deltas);
    }
    return stream->data + stream->used_bytes;
}

static inline bool commit(struct trace_stream *stream, const uint8_t *end) {
    stream->used_bytes = (uint32_t)(end - stream->data);
    /* This pairs with the load of `published` in ring.c, which may then read the whole record. */
    atomic_store_explicit(stream->published, stream->used_bytes, memory_order_release);
    return true;
}

static inline uint8_t *put_delta(uint8_t *at, uint64_t value, uint64_t base) {
    uint64_t delta = value - base;
    return trace_put_varint(at, (delta << 1) ^ -(delta >> 63));
}

static inline uint8_t *put_submit(uint8_t *tag, const struct trace_submit *record,
                                  struct trace_submit *last) {
    uint8_t *at = tag + 1;
    unsigned flags = record->queried ? TRACE_SUBMIT_QUERIED : 0;
    if (record->queue != last->queue || record->sequence != last->sequence + 1) {
        flags |= TRACE_SUBMIT_QUEUE;
        at = put_delta(trace_put_varint(at, record->queue), record->sequence, last->sequence + 1);
        last->queue = record->queue;
    }
    if (record->shape != last->shape) {
        flags |= TRACE_SUBMIT_SHAPE;
        at = trace_put_varint(at, last->shape = record->shape);
    }
    if (record->range != last->range || record->stack != last->stack) {
        flags |= TRACE_SUBMIT_CONTEXT;
        at = trace_put_varint(at, last->range = record->range);
        at = trace_put_varint(at, last->stack = record->stack);
    }
    if (record->bytes != last->bytes) {
        flags |= TRACE_SUBMIT_BYTES;
        at = trace_put_varint(at, last->bytes = record->bytes);
    }
    at = put_delta(at, record->time_ns, last->time_ns);
    last->sequence = record->sequence;
    last->time_ns = record->time_ns;
    *tag = (uint8_t)(TRACE_TAG_SUBMIT | flags);
    return at;
}

static inline uint8_t *put_end(uint8_t *tag, const struct trace_end *record, struct trace_deltas *deltas) {
    struct trace_end *last = &deltas->end;
    uint8_t *at = tag + 1;
    unsigned flags = record->refused ? TRACE_END_REFUSED : 0;
    if (record->queue != last->queue || record->sequence != last->sequence + 1) {
        flags |= TRACE_END_QUEUE;
        at = put_delta(trace_put_varint(at, record->queue), record->sequence, last->sequence + 1);
        last->queue = record->queue;
    }
    if (record->seen_ns) {
        flags |= TRACE_END_SEEN;
        at = put_delta(at, record->seen_ns, deltas->submit.time_ns);
    }
    if (record->tile) {
        flags |= TRACE_END_TILE;
        at = trace_put_varint(at, record->tile);
    }
    if (record->untimed) {
        flags |= TRACE_END_UNTIMED;
    } else {
        at = put_delta(at, record->start_ticks, last->end_ticks);
        at = put_delta(at, record->end_ticks, record->start_ticks);
        last->end_ticks = record->end_ticks;
    }
    last->sequence = record->sequence;
    *tag = (uint8_t)(TRACE_TAG_END | flags);
    return at;
}

bool trace_write_submit(struct trace_stream *stream, const struct trace_submit *record) {
    uint8_t *at = reserve(stream, HOT_RECORD_MAX_BYTES);
    return at && commit(stream, put_submit(at, record, &stream->deltas.submit));
}

bool trace_write_end(struct trace_stream *stream, const struct trace_end *record) {
    uint8_t *at = reserve(stream, HOT_RECORD_MAX_BYTES);
    return at && commit(stream, put_end(at, record, &stream->deltas));
}

uint8_t *trace_put_bases(uint8_t *at, const struct trace_deltas *deltas) {
    *at++ = TRACE_TAG_BASES;
#define PUT_BASE(member) at = trace_put_varint(at, deltas->member);
    TRACE_BASES(PUT_BASE)
    return at;
}

static size_t text_bytes(const char *text) {
    return text ? strnlen(text, TRACE_TEXT_MAX_BYTES) : 0;
}

static uint8_t *put_bytes(uint8_t *at, const void *data, size_t size_bytes) {
    at = trace_put_varint(at, size_bytes);
    return size_bytes ? mempcpy(at, data, size_bytes) : at;
}

static uint8_t *put_text(uint8_t *at, const char *text) {
    at = put_bytes(at, text, text_bytes(text));
    *at = '\0';
    return at + 1;
}

/* The fields were written after a tag and one byte of length; most need no more. Returns the record's end. */
static inline uint8_t *put_tag_and_length(uint8_t *start, unsigned tag, uint8_t *end) {
    uint8_t *fields = start + 2;
    size_t size_bytes = (size_t)(end - fields);
    start[0] = (uint8_t)tag;
    if (size_bytes < 0x80) {
        start[1] = (uint8_t)size_bytes;
        return end;
    }
    uint8_t length[TRACE_VARINT_MAX_BYTES];
    size_t length_bytes = (size_t)(trace_put_varint(length, size_bytes) - length);
    memmove(start + 1 + length_bytes, fields, size_bytes);
    memcpy(start + 1, length, length_bytes);
    return end + length_bytes - 1;
}

/* Only the number 0 ends in a zero byte, and a missing field reads as 0. Most spans have no stack. */
static inline uint8_t *trim_zeros(unsigned tag, const uint8_t *fields, uint8_t *end) {
    while (tag == TRACE_TAG_host_span && end > fields && !end[-1])
        end--;
    return end;
}

#define ROOM_NUMBER(field) +TRACE_VARINT_MAX_BYTES
#define ROOM_TEXT(field) +TRACE_VARINT_MAX_BYTES + text_bytes(record->field) + 1
#define ROOM_BYTES(field) +TRACE_VARINT_MAX_BYTES + record->field.size

#define PUT_UNSIGNED(field) at = trace_put_varint(at, record->field);
#define PUT_OPTIONAL(field) at = trace_put_varint(at, record->field + 1);
#define PUT_TIME(field)                                               \
    at = put_delta(at, record->field, stream->deltas.submit.time_ns); \
    stream->deltas.submit.time_ns = record->field;
#define PUT_REAL(field) at = trace_put_float64(at, record->field);
#define PUT_TEXT(field) at = put_text(at, record->field);
#define PUT_BYTES(field) at = put_bytes(at, record->field.data, record->field.size);

#define DEFINE_WRITE(name, tag)                                                                   \
    bool trace_write_##name(struct trace_stream *stream, const struct trace_##name *record) {     \
        size_t need_bytes =                                                                       \
            1 + TRACE_VARINT_MAX_BYTES TRACE_FIELDS_##name(ROOM_NUMBER, ROOM_NUMBER, ROOM_NUMBER, \
                                                           ROOM_NUMBER, ROOM_TEXT, ROOM_BYTES);   \
        uint8_t *start = reserve(stream, need_bytes);                                             \
        if (!start)                                                                               \
            return false;                                                                         \
        uint8_t *at = start + 2;                                                                  \
        TRACE_FIELDS_##name(PUT_UNSIGNED, PUT_OPTIONAL, PUT_TIME, PUT_REAL, PUT_TEXT, PUT_BYTES); \
        return commit(stream, put_tag_and_length(start, tag, trim_zeros(tag, start + 2, at)));    \
    }
TRACE_RECORDS(DEFINE_WRITE)
