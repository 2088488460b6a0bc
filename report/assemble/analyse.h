/* Runs the stages in their order: the scan, the assembly of the model, and the diagnosis. */
#pragma once

#include "report/model/idle_sites.h"
#include "report/model/steps.h"

/* Reads all files, on all cores, and diagnoses. */
struct analysis *analysis_run(struct traces *traces, enum grouping by, GError **error);
void analysis_free(struct analysis *analysis);
typedef struct analysis analysis_handle;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(analysis_handle, analysis_free)

/* Reads the files again, and calls back with each selected step: those of one process in order. It does
 * nothing for a summary, or if the analysis has no steps. `file_index` is that of a recorded_file, or
 * ALL_FILES. */
void analysis_visit_steps(const struct analysis *analysis, unsigned file_index, step_callback *callback,
                          void *context);

/* The features that gave data in one pass of a trace directory; none if it cannot be read. */
uint64_t analysis_features_of_pass(const char *trace, uint64_t pass);

/* Reads one file again, and gives the callback each of its gaps that takes GAP_LISTED_NS or more, in order.
 */
void analysis_visit_gaps(const struct analysis *analysis, unsigned file_index, gap_callback *callback,
                         void *context);
