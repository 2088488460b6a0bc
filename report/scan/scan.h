/* Reads trace files into a reduction. */
#pragma once

#include "report/reduce/reduction.h"

/* Pass this instead of a grouping to keep what every grouping needs, as a summary must. */
#define FOR_SUMMARY GROUPING_COUNT

/* Scans the card groups in parallel, on all cores. Whatever is wrong with a file becomes a warning or a loss.
 */
struct reduction *scan_traces(struct traces *traces, enum grouping by);
