/* The report as JSON, which docs/json.md describes. */
#pragma once

#include "report/model/analysis.h"

#include <jansson.h>

/* Escaping all but ASCII keeps control codes above 127 from a terminal. */
#define JSON_PRINT_FLAGS (JSON_INDENT(1) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15))

/* A new reference. `top` limits kernels and rows; 0 keeps all. */
json_t *report_json(const struct analysis *analysis, unsigned top);

/* Prints the same, in memory that does not follow the number of kernels and rows. */
void report_json_print(FILE *out, const struct analysis *analysis, unsigned top);

/* Returns the report with "kernels" and "rows" left empty, as a new reference. */
json_t *report_json_outline(const struct analysis *analysis, unsigned top);

/* Returns one element of "kernels", as a new reference. */
json_t *json_of_report_kernel(const struct analysis *analysis, unsigned index);

/* Parts that other views share. Each returns a new reference. */
json_t *json_of_text(const char *text); /* any bytes: what is not UTF-8 is replaced; NULL gives null */
json_t *json_of_count(uint64_t count);  /* null for TRACE_UNKNOWN */
json_t *json_of_real(double value);     /* null for NaN and infinities */
json_t *json_of_place(const struct place *place); /* null for NULL, and for an unknown place */
json_t *json_of_findings(const GPtrArray *findings);
json_t *json_of_stalls(const struct analysis *analysis, const struct stall_counts *counts);

/* Writes `value`, indented and with a final newline, and takes its reference. */
void json_print(FILE *out, json_t *value);
