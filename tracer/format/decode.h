/* Turns a chunk's payload into records, trusting none of it. Texts and bytes point into the payload. */
#pragma once

#include "tracer/format/format.h"

#include <string.h>

/* A position in bytes. Reading past the end yields zeros and sets `broken`. */
struct trace_cursor {
    const uint8_t *at, *end;
    bool broken;
};

#define TRACE_UNION_MEMBER(name, tag) struct trace_##name name;

struct trace_record {
    unsigned tag; /* TRACE_TAG_SUBMIT, TRACE_TAG_END, TRACE_TAG_name, or one from a later version */
    union {
        const struct trace_submit *submit;
        const struct trace_end *end;
        TRACE_RECORDS(TRACE_UNION_MEMBER)
    };
};

/* Start each chunk with (struct trace_decoder){.cursor = {payload, payload + size}}. */
struct trace_decoder {
    struct trace_cursor cursor;
    struct trace_deltas deltas;
};

static inline uint64_t trace_get_varint(struct trace_cursor *cursor) {
    /* Nearly all have one byte or two. */
    const uint8_t *at = cursor->at;
    if (__builtin_expect(cursor->end - at >= 2 && (at[0] & at[1]) < 0x80, true)) {
        cursor->at += at[0] < 0x80 ? 1 : 2;
        return at[0] < 0x80 ? at[0] : (at[0] & 0x7fu) | (unsigned)at[1] << 7;
    }
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && cursor->at < cursor->end; shift += 7) {
        uint8_t byte = *cursor->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    cursor->broken = true;
    return 0;
}

static inline uint64_t trace_get_delta(struct trace_cursor *cursor, uint64_t base) {
    uint64_t zigzag = trace_get_varint(cursor);
    return base + ((zigzag >> 1) ^ -(zigzag & 1));
}

/* One value of a query or a row; NaN if it is missing. */
double trace_get_value(struct trace_cursor *cursor, enum trace_value_type type);

/* The rarer parts of trace_decode(). */
void trace_decode_bases(struct trace_decoder *decoder);
void trace_decode_fields(struct trace_decoder *decoder, struct trace_record *record);

static inline void trace_decode_submit(struct trace_cursor *cursor, unsigned tag,
                                       struct trace_submit *submit) {
    submit->sequence++;
    if (tag & TRACE_SUBMIT_QUEUE) {
        submit->queue = (uint32_t)trace_get_varint(cursor);
        submit->sequence = trace_get_delta(cursor, submit->sequence);
    }
    if (tag & TRACE_SUBMIT_SHAPE)
        submit->shape = (uint32_t)trace_get_varint(cursor);
    if (tag & TRACE_SUBMIT_CONTEXT) {
        submit->range = (uint32_t)trace_get_varint(cursor);
        submit->stack = (uint32_t)trace_get_varint(cursor);
    }
    if (tag & TRACE_SUBMIT_BYTES)
        submit->bytes = trace_get_varint(cursor);
    submit->queried = tag & TRACE_SUBMIT_QUERIED;
    submit->time_ns = trace_get_delta(cursor, submit->time_ns);
}

static inline void trace_decode_end(struct trace_cursor *cursor, unsigned tag, struct trace_deltas *deltas) {
    struct trace_end *end = &deltas->end;
    end->sequence++;
    if (tag & TRACE_END_QUEUE) {
        end->queue = (uint32_t)trace_get_varint(cursor);
        end->sequence = trace_get_delta(cursor, end->sequence);
    }
    end->seen_ns = tag & TRACE_END_SEEN ? trace_get_delta(cursor, deltas->submit.time_ns) : 0;
    end->tile = tag & TRACE_END_TILE ? (uint32_t)trace_get_varint(cursor) : 0;
    end->untimed = tag & TRACE_END_UNTIMED;
    end->refused = tag & TRACE_END_REFUSED;
    if (!end->untimed) {
        end->start_ticks = trace_get_delta(cursor, end->end_ticks);
        end->end_ticks = trace_get_delta(cursor, end->start_ticks);
    }
}

/* The next record, valid until the next call. False at the end, or if `cursor.broken`. */
static inline bool trace_decode(struct trace_decoder *decoder, struct trace_record *record) {
    struct trace_cursor *cursor = &decoder->cursor;
    while (cursor->at < cursor->end) {
        unsigned tag = *cursor->at++;
        if (tag >= TRACE_TAG_SUBMIT) {
            trace_decode_submit(cursor, tag, &decoder->deltas.submit);
            record->tag = TRACE_TAG_SUBMIT;
            record->submit = &decoder->deltas.submit;
        } else if (tag >= TRACE_TAG_END) {
            trace_decode_end(cursor, tag, &decoder->deltas);
            record->tag = TRACE_TAG_END;
            record->end = &decoder->deltas.end;
        } else if (tag == TRACE_TAG_BASES) {
            trace_decode_bases(decoder);
            continue;
        } else {
            record->tag = tag;
            trace_decode_fields(decoder, record);
        }
        return !cursor->broken;
    }
    return false;
}
