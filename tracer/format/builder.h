/* Writes a trace file directly, with no ring and no thread: for imports, merges and tests. One thread. */
#pragma once

#include "tracer/format/encode.h"

struct trace_builder;

/* `path` must not exist. NULL, with errno, on failure. */
struct trace_builder *trace_builder_create(const char *path);

/* The stream for records of one kind, to be passed to trace_write_*(). */
struct trace_stream *trace_builder_stream(struct trace_builder *builder, enum trace_chunk_kind kind);

/* The thread that later events belong to. */
void trace_builder_set_thread(struct trace_builder *builder, uint32_t thread);

/* Writes the rest and frees the builder. False, with errno, if any write failed. */
bool trace_builder_finish(struct trace_builder *builder);
