/* Runs the stages in their order: the scan, the assembly of the model, and the diagnosis. */
#pragma once

#include "report/model/analysis.h"

/* Reads all files, on all cores, and diagnoses. */
struct analysis *analysis_run(struct traces *traces, enum grouping by, GError **error);
void analysis_free(struct analysis *analysis);
typedef struct analysis analysis_handle;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(analysis_handle, analysis_free)

/* The features that gave data in one pass of a trace directory; none if it cannot be read. */
uint64_t analysis_features_of_pass(const char *trace, uint64_t pass);
