/* A kernel's standing against its device's limits, for the report. Any thread. */
#pragma once

#include "report/model/analysis.h"

#include <jansson.h>
#include <stdio.h>

/* A kernel's "limits" object, which docs/diagnosis.md describes. A new reference. */
json_t *json_of_limits(const struct analysed_kernel *kernel);

/* A line each for occupancy, memory, caches and the roofline, where they are known, with headings padded to
 * `indent` columns. */
void print_limits(FILE *out, const struct analysed_kernel *kernel, int indent);
