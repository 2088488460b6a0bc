/* The tables and sentences that a diff has both as text and as Markdown. Free the texts with g_free(). */
#pragma once

#include "report/diff/gate.h"
#include "report/views/text/table.h"

struct table *diff_totals_table(const struct diff *diff, const struct gate *gate);

/* Which kernels a table of them has. */
struct diff_row_limits {
    unsigned changed, unchanged; /* the most rows of each kind. Rows that fail the gate come first. */
};

/* Returns NULL if the table has no row. `left_out` gets the numbers of rows beyond the limits. */
struct table *diff_kernels_table(const struct diff *diff, const struct gate *gate,
                                 struct diff_row_limits limits, struct diff_row_limits *left_out);

/* Returns NULL if neither run has a copy. */
struct table *diff_copies_table(const struct diff *diff, const struct gate *gate);

/* Returns the counters, stalls and properties that changed, or NULL if none did. */
struct table *diff_details_table(const struct diff *diff, const struct kernel_diff *entry);

/* Returns NULL unless the clock explains the kernel's change. */
char *diff_clock_sentence(const struct kernel_diff *entry);

/* "main.zeprof    3 passes    Intel(R) Arc(TM) B580 Graphics", with that separator. */
char *diff_run_text(const struct passes *run, const char *separator);

/* What NOISE means, and the marks that the tables use. */
char *diff_key_text(const struct diff *diff);

/* "1 slower, 3 unchanged" */
char *diff_counts_text(const struct diff *diff);

/* Returns NULL if there is no limit. */
char *diff_gate_text(const struct diff *diff, const struct gate *gate);

/* Returns false for a warning that diff_gate_text() repeats. */
bool diff_shows_warning(const struct gate *gate, const char *warning);
