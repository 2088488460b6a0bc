/* For the files that print the report for a terminal. */
#pragma once

#include "report/model/figures.h"
#include "report/model/steps.h"
#include "report/views/columns.h"
#include "report/views/format.h"
#include "report/views/text/table.h"
#include "report/views/text/text.h"

#include <inttypes.h>
#include <math.h>

#define HEADING_COLUMNS 10
#define DEFAULT_ROWS 8

/* A paragraph of the form "Heading   text". Empties `text`, and prints nothing if it is empty. */
void print_line(FILE *out, const char *heading, GString *text);

/* Appends to `text`, after `separator` unless it is the first item. */
void add_item(GString *text, const char *separator, const char *format, ...) G_GNUC_PRINTF(3, 4);

static inline const char *plural(uint64_t count, const char *ending) {
    return count == 1 ? "" : ending;
}

void add_throttle_reasons(GString *text, uint64_t reasons);

/* kernel_table.c */
void print_kernel_table(FILE *out, const struct analysis *analysis, unsigned top);
/* Whether the table has figures under ACT and STALL, which then need their key. */
bool table_shows_activity(const struct analysis *analysis);
/* A table that has the report's columns after its own first ones, and those columns' cells for one line. */
struct table *table_with_columns(const char *const *first_headings, enum subject_kind kind);
void add_column_cells(struct table *table, struct column_subject subject);

/* findings.c */
void print_ranked_findings(FILE *out, const struct analysis *analysis);

/* idle_sites.c */
void print_idle_sites(FILE *out, const struct analysis *analysis, unsigned top);

/* kernel.c */
void print_findings(FILE *out, const GPtrArray *findings);
/* Appends its main shape and how it was built, as in "64 groups of 256, SIMD32, 128 registers". */
void add_kernel_build(GString *text, const struct analysed_kernel *kernel);
void print_kernel_explanation(FILE *out, const struct analysis *analysis,
                              const struct analysed_kernel *kernel);
void print_kernel_detail(FILE *out, const struct analysis *analysis, const struct analysed_kernel *kernel);

/* run.c */
void print_heading(FILE *out, const struct analysis *analysis);
void print_overview(FILE *out, const struct analysis *analysis);
void print_sparklines(FILE *out, const struct analysis *analysis);

/* steps.c. Each add_ function appends a sentence or two, or nothing. */
void print_steps(FILE *out, const struct analysis *analysis);
void print_step_table(FILE *out, const struct analysis *analysis, unsigned top);
void add_steps_summary(GString *text, const struct steps *steps);
void add_typical_step(GString *text, const struct steps *steps);
void add_slowest_step(GString *text, const struct steps *steps);
void add_steady_busy(GString *text, const struct steps *steps);
void add_start_up(GString *text, const struct analysis *analysis);

/* host.c: the tables of ranges, calls, memory, and with --by device, sensors. */
void print_host_tables(FILE *out, const struct analysis *analysis, unsigned top);
