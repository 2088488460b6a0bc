/* The sound chunks of one trace file, as it was when it was opened. One thread at a time. */
#pragma once

#include "tracer/format/decode.h"

#include <glib.h>

struct chunk {
    uint64_t offset; /* of the payload */
    uint32_t size_bytes;
    uint32_t kind : 8, thread : 24;
};

struct chunks {
    int fd;
    uint64_t size_bytes;
    GArray *index;      /* struct chunk */
    uint64_t damaged;   /* stretches that were skipped */
    uint64_t unknown;   /* chunks and records from a later version */
    uint64_t cut_bytes; /* of a last chunk that is not whole */
    GByteArray *buffer;
};

/* Events and samples are indexed only in the last `tail_bytes` of the file; before that they are not even
 * checked. Fails only if this is no trace that we can read. */
struct chunks *chunks_open(const char *path, uint64_t tail_bytes, GError **error);
void chunks_close(struct chunks *chunks);

/* A decoder on the payload, valid until the next call. */
struct trace_decoder chunks_read(struct chunks *chunks, const struct chunk *chunk);
