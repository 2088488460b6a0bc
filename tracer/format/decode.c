#include "tracer/format/decode.h"

#include <math.h>
#include <string.h>

/* The next `size_bytes`, or none if fewer remain. */
static struct trace_bytes take(struct trace_cursor *cursor, uint64_t size_bytes) {
    if (cursor->broken || size_bytes > (uint64_t)(cursor->end - cursor->at)) {
        cursor->broken = true;
        return (struct trace_bytes){cursor->at, 0};
    }
    cursor->at += size_bytes;
    return (struct trace_bytes){cursor->at - size_bytes, size_bytes};
}

static struct trace_bytes get_bytes(struct trace_cursor *cursor) {
    return take(cursor, trace_get_varint(cursor));
}

static const char *get_text(struct trace_cursor *cursor) {
    struct trace_bytes text = get_bytes(cursor), terminator = take(cursor, 1);
    if (cursor->broken || *terminator.data || text.size > TRACE_TEXT_MAX_BYTES) {
        cursor->broken = true;
        return "";
    }
    return (const char *)text.data;
}

double trace_get_value(struct trace_cursor *cursor, enum trace_value_type type) {
    float narrow = NAN;
    double wide = NAN;
    struct trace_bytes bytes;
    switch (type) {
    case TRACE_VALUE_UINT:
        wide = (double)trace_get_varint(cursor);
        return cursor->broken ? NAN : wide;
    case TRACE_VALUE_FLOAT32:
        bytes = take(cursor, sizeof narrow);
        if (bytes.size)
            memcpy(&narrow, bytes.data, sizeof narrow);
        return narrow;
    case TRACE_VALUE_FLOAT64:
        bytes = take(cursor, sizeof wide);
        if (bytes.size)
            memcpy(&wide, bytes.data, sizeof wide);
        return wide;
    }
    cursor->broken = true;
    return NAN;
}

/* A record written before a field was added simply ends early. */
#define GET(field, expression, missing) out->field = fields.at < fields.end ? (expression) : (missing);
#define GET_UNSIGNED(field) GET(field, trace_get_varint(&fields), 0)
#define GET_OPTIONAL(field) GET(field, trace_get_varint(&fields) - 1, TRACE_UNKNOWN)
#define GET_TIME(field) GET(field, *time_ns = trace_get_delta(&fields, *time_ns), 0)
#define GET_REAL(field) GET(field, trace_get_value(&fields, TRACE_VALUE_FLOAT64), NAN)
#define GET_TEXT(field) GET(field, get_text(&fields), "")
#define GET_BYTES(field) GET(field, get_bytes(&fields), take(&fields, 0))

#define DECODE_CASE(name, tag)                                                                    \
    case tag: {                                                                                   \
        struct trace_##name *out = &record->name;                                                 \
        TRACE_FIELDS_##name(GET_UNSIGNED, GET_OPTIONAL, GET_TIME, GET_REAL, GET_TEXT, GET_BYTES); \
        break;                                                                                    \
    }

void trace_decode_fields(struct trace_decoder *decoder, struct trace_record *record) {
    struct trace_bytes bytes = get_bytes(&decoder->cursor);
    struct trace_cursor fields = {bytes.data, bytes.data + bytes.size, false};
    uint64_t *time_ns = &decoder->deltas.submit.time_ns;
    switch (record->tag) {
        TRACE_RECORDS(DECODE_CASE)
    default:
        break;
    }
    decoder->cursor.broken |= fields.broken;
}

void trace_decode_bases(struct trace_decoder *decoder) {
#define GET_BASE(member) decoder->deltas.member = trace_get_varint(&decoder->cursor);
    TRACE_BASES(GET_BASE)
}
