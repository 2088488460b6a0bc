/* The report for a terminal. */
#pragma once

#include "report/model/analysis.h"

#include <stdio.h>

/* It takes the count of analysis->mixed_stalls, and " is" or "s are". */
#define MIXED_STALLS_FORMAT                                                                                \
    "%s more stall sample%s left out, since the same kernel also ran outside the selection at that time. " \
    "To get every sample, record only the selected part."

/* `top` limits the table's rows; 0 is the default. With --kernel, each kernel follows in full. */
void report_text(FILE *out, const struct analysis *analysis, unsigned top);

/* Only the overview and the table, for a live view. */
void report_glance(FILE *out, const struct analysis *analysis, unsigned top);

/* Only the line on power, for a live view whose window holds no whole command. */
void report_power(FILE *out, const struct analysis *analysis);

/* What `zeprof -- PROGRAM` prints after the run. Returns the features that gave data, or 0 after a message on
 * stderr. */
uint64_t report_default(FILE *out, const char *trace);

/* The "Lost" and "Warning" lines that end a report. */
void report_caveats(FILE *out, const struct analysis *analysis);

/* The "Measured" line, which says what the figures rest on, for g_free(). It may be empty. */
char *measured_text(const struct analysis *analysis);

/* The trace's name with any --from and --to, as they must be typed in a shell, for g_free(). */
char *trace_argument(const struct analysis *analysis);
