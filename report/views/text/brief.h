/* The report as a short Markdown text that stands alone, for a ticket or a coding assistant. One thread. */
#pragma once

#include "report/code/sources.h"
#include "report/model/analysis.h"

#include <stdio.h>

#define BRIEF_MAX_BYTES 8000

/* `sources` is NULL to quote no source. `top` limits the table's rows, and 0 is the default. The path of each
 * quoted file is added to `quoted`, as a new string. */
void report_brief(FILE *out, const struct analysis *analysis, struct sources *sources, unsigned top,
                  GPtrArray *quoted);
