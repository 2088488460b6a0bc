/* Trace files on disk: their headers and chunks, and the binaries beside them. Functions that return bool or
 * a descriptor leave the cause of a failure in errno. */
#pragma once

#include "tracer/format/format.h"

#include <limits.h>
#include <sys/uio.h>

uint64_t trace_hash(const void *data, size_t size_bytes);

/* What `header->checksum` must be for this payload. */
uint32_t trace_chunk_checksum(const struct trace_chunk_header *header, const void *payload);

struct trace_chunk_header trace_chunk_header(enum trace_chunk_kind kind, uint32_t thread, const void *payload,
                                             uint32_t size_bytes);

/* The name of a process's file up to its counter and suffix: HOST-PID, after the rank if there is one. */
void trace_file_stem(const struct trace_process *process, char stem[NAME_MAX + 1]);

/* What tells a trace file from all others, under any name: the checksum and size of its first chunk, which
 * holds the process and its clocks. Never 0. */
uint64_t trace_file_identity(const struct trace_chunk_header *first);

/* Creates `path`, which must not exist, with a file header. Returns a descriptor or -1. */
int trace_file_create(const char *path);

/* Writes all of `data` at `offset`. */
bool trace_file_write(int fd, const void *data, size_t size_bytes, uint64_t offset);

/* These two move `*offset` past what they wrote, if they wrote it all. The first uses up `parts`. */
bool trace_file_write_parts(int fd, struct iovec *parts, int count, uint64_t *offset);
bool trace_file_write_chunk(int fd, enum trace_chunk_kind kind, uint32_t thread, const void *payload,
                            uint32_t size_bytes, uint64_t *offset);

/* This process's `ulimit -f`, in bytes. Growing a file past it raises SIGXFSZ; the writes here do not. */
uint64_t trace_file_size_limit(void);

/* A number for a file name that others cannot guess. */
uint64_t trace_file_unique(void);

bool trace_file_has_binary(const char *directory, uint64_t hash);

/* Puts a binary under its hash in a trace directory, atomically. */
bool trace_file_store_binary(const char *directory, uint64_t hash, const void *data, size_t size_bytes);

/* Gives an open file a high descriptor, and passes on a negative one. A program that closes all descriptors
 * opens its own files at the low ones, where a write of ours that is under way would land. One that starts
 * with a standard stream closed would print into our file. */
int trace_file_move_aside(int fd);
