#include "tracer/format/builder.h"

#include "tracer/format/file.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

/* Small enough that a damaged chunk costs little. A larger record gets a chunk of its own size. */
#define USUAL_CHUNK_BYTES (16u << 10)

struct builder_stream {
    struct trace_stream stream;
    struct trace_builder *builder;
    enum trace_chunk_kind kind;
    _Atomic uint32_t published;
};

struct trace_builder {
    int fd, error;
    uint64_t size_bytes;
    uint32_t thread;
    struct builder_stream streams[TRACE_CHUNK_SAMPLES + 1];
};

static void end_chunk(struct builder_stream *self) {
    struct trace_builder *builder = self->builder;
    uint32_t thread = self->kind == TRACE_CHUNK_EVENTS ? builder->thread : 0;
    if (!builder->error && !trace_file_write_chunk(builder->fd, self->kind, thread, self->stream.data,
                                                   self->stream.used_bytes, &builder->size_bytes))
        builder->error = errno;
    free(self->stream.data);
    self->stream.data = NULL;
    self->stream.used_bytes = self->stream.capacity_bytes = 0;
    self->published = 0;
}

static bool refill(struct trace_stream *stream, size_t need_bytes) {
    struct builder_stream *self = (struct builder_stream *)stream;
    size_t capacity_bytes = need_bytes > USUAL_CHUNK_BYTES ? need_bytes : USUAL_CHUNK_BYTES;
    end_chunk(self);
    if (self->builder->error)
        return false;
    if (capacity_bytes > TRACE_CHUNK_MAX_BYTES || !(stream->data = malloc(capacity_bytes))) {
        self->builder->error = capacity_bytes > TRACE_CHUNK_MAX_BYTES ? EMSGSIZE : ENOMEM;
        return false;
    }
    stream->capacity_bytes = (uint32_t)capacity_bytes;
    return true;
}

struct trace_builder *trace_builder_create(const char *path) {
    struct trace_builder *builder = calloc(1, sizeof *builder);
    if (!builder || (builder->fd = trace_file_create(path)) < 0) {
        free(builder);
        return NULL;
    }
    builder->size_bytes = sizeof(struct trace_file_header);
    for (int kind = TRACE_CHUNK_DEFINITIONS; kind <= TRACE_CHUNK_SAMPLES; kind++) {
        struct builder_stream *self = &builder->streams[kind];
        self->stream = (struct trace_stream){.published = &self->published, .refill = refill};
        self->builder = builder;
        self->kind = kind;
    }
    return builder;
}

struct trace_stream *trace_builder_stream(struct trace_builder *builder, enum trace_chunk_kind kind) {
    return &builder->streams[kind].stream;
}

void trace_builder_set_thread(struct trace_builder *builder, uint32_t thread) {
    if (thread != builder->thread)
        end_chunk(&builder->streams[TRACE_CHUNK_EVENTS]);
    builder->thread = thread;
}

bool trace_builder_finish(struct trace_builder *builder) {
    for (int kind = TRACE_CHUNK_DEFINITIONS; kind <= TRACE_CHUNK_SAMPLES; kind++)
        end_chunk(&builder->streams[kind]);
    int error = close(builder->fd) && !builder->error ? errno : builder->error;
    free(builder);
    errno = error;
    return !error;
}
