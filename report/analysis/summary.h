/* A reduction as a trace file: what `zeprof merge` writes. Equal reductions give equal bytes. */
#pragma once

#include "report/analysis/reduction.h"

#define SUMMARY_FILE_NAME "summary" TRACE_FILE_SUFFIX

/* A summary record's kind is an enum table_id, with one row, or this, with an id and a text. */
#define SUMMARY_KIND_TEXT 0

/* `path` must not exist. */
bool summary_save(const struct reduction *reduction, const char *path, GError **error);

/* Merges a file's summary records into `reduction`, and reports those that are unsound. */
void summary_load(struct reduction *reduction, struct recording *recording);
