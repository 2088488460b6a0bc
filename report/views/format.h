/* Users' text, made fit to print. Any thread may call these. */
#pragma once

#include "report/common/units.h"

#include <stdio.h>

/* For a terminal: control characters, direction overrides and invalid UTF-8 become visible escapes. Free the
 * result with g_free(). */
char *format_safe(const char *text);

/* Like fprintf(), with all of the result but its newlines passed through format_safe(). Pass text that may
 * hold a newline through format_safe() first. */
void print_safe(FILE *out, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Prints `text` safely after a `heading` padded to `indent` columns, wrapped with that indent. */
void print_wrapped(FILE *out, const char *heading, int indent, const char *text);

/* The same for a message of zeprof's own that has several lines, such as a cause and its remedy. */
void print_lines_wrapped(FILE *out, const char *heading, int indent, const char *message);

/* One CSV field of text, quoted. A spreadsheet never takes it for a formula. The caller writes the commas. */
void print_csv_text(FILE *out, const char *text);
