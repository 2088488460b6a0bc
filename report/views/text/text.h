/* The report for a terminal. */
#pragma once

#include "report/model/analysis.h"

#include <stdio.h>

/* It follows the count of analysis->mixed_stalls. */
#define MIXED_STALLS_TEXT                                                                                   \
    "more stall samples are left out, since launches of the same kernel outside the selection share their " \
    "intervals. To get them, record only the selected part."

/* `top` limits the table's rows; 0 is the default. With --kernel, each kernel follows in full. */
void report_text(FILE *out, const struct analysis *analysis, unsigned top);

/* Only the overview and the table, for a live view. */
void report_glance(FILE *out, const struct analysis *analysis, unsigned top);

/* What `zeprof -- PROGRAM` prints after the run. Returns the features that gave data, or 0 after a message on
 * stderr. */
uint64_t report_default(FILE *out, const char *trace);

/* The "Lost" and "Warning" lines that end a report. */
void report_caveats(FILE *out, const struct analysis *analysis);

/* The trace's name as it must be typed in a shell, for g_free(). */
char *trace_argument(const struct analysis *analysis);
