/* A reduction as a trace file: what `zeprof merge` writes. Equal reductions give equal bytes. */
#pragma once

#include "report/reduce/reduction.h"
#include "tracer/format/decode.h"

#define SUMMARY_FILE_NAME "summary" TRACE_FILE_SUFFIX

/* A summary record's kind is an enum table_id, with one row, or this, with an id and a text. */
#define SUMMARY_KIND_TEXT 0

/* The records of a summary in one piece, each after its kind and its size as varints, and the way back. */
GByteArray *summary_pack(const struct reduction *reduction);
bool summary_unpack(struct reduction *reduction, const uint8_t *data, size_t size_bytes);

/* The next record of a pack. */
bool summary_next(struct trace_cursor *pack, struct trace_summary *record);

/* `path` must not exist. */
bool summary_save(const struct reduction *reduction, const char *path, GError **error);

/* Merges a file's summary records into `reduction`, and reports those that are unsound. */
void summary_load(struct reduction *reduction, struct recorded_file *file);
