/* The formats of `zeprof export`. Each reads the traces of an analysis once more, in constant memory, and
 * leaves errors of the stream for output_commit() to find. One thread. */
#pragma once

#include "report/model/analysis.h"
#include "report/views/output.h"

bool export_chrome(struct output *output, const struct analysis *analysis, GError **error);
bool export_perfetto(struct output *output, const struct analysis *analysis, GError **error);
bool export_sqlite(struct output *output, const struct analysis *analysis, GError **error);
bool export_csv(struct output *output, const struct analysis *analysis, GError **error);

/* The analysis must be BY_STACK. */
bool export_folded(struct output *output, const struct analysis *analysis, GError **error);
