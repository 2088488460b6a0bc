/* The report's table as CSV: a row for each kernel, or for each row of --by. */
#pragma once

#include "report/model/analysis.h"

#include <stdio.h>

/* `top` limits the rows; 0 keeps all. */
void report_csv(FILE *out, const struct analysis *analysis, unsigned top);
