/* Reads trace files into a reduction. */
#pragma once

#include "report/model/idle_sites.h"
#include "report/model/steps.h"
#include "report/reduce/reduction.h"

/* Pass this instead of a grouping to keep what every grouping needs, as a summary must. */
#define FOR_SUMMARY GROUPING_COUNT

/* Scans the card groups in parallel, on all cores. Whatever is wrong with a file becomes a warning or a loss.
 */
struct reduction *scan_traces(struct traces *traces, enum grouping by);

/* Scans without samples, on the calling thread, and calls back with each selected step. The steps of one
 * process come in order. `file_index` names one of the wanted files, or is ALL_FILES. Returns whether any has
 * steps; if not, those that were reported cannot be trusted. */
bool scan_steps(struct traces *traces, unsigned file_index, step_callback *callback, void *context);

struct symboliser;

/* Reads one file again, and gives the callback each of its gaps that takes GAP_LISTED_NS or more. */
void scan_gaps(struct traces *traces, unsigned file_index, struct symboliser *symboliser,
               gap_callback *callback, void *context);
