/* Reads trace files into a reduction. */
#pragma once

#include "report/reduce/reduction.h"

/* In place of a grouping: keep what every grouping needs, for a summary. */
#define FOR_SUMMARY GROUPING_COUNT

/* Works on all cores. Whatever is wrong with a file becomes a warning or a loss. */
struct reduction *scan_traces(struct traces *traces, enum grouping by);
