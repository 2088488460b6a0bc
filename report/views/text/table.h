/* A table for a terminal, with columns as wide as their cells. Cells are made safe to print. */
#pragma once

#include <stdio.h>

struct table;

/* Headings end with NULL. One that starts with '<' is aligned left, the others right. A column that holds
 * nothing but "-" is left out if its heading starts with '?'. */
struct table *table_new(const char *const *headings);

/* The next cell; a row ends after its last column. */
void table_add(struct table *table, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Leaves the rest of a row empty. */
void table_end_row(struct table *table);

/* Prints each line after `indent` spaces, and frees the table. It keeps to terminal_columns(): texts are
 * folded, and the columns that still do not fit follow in a further table. Nothing is left out. */
void table_print(struct table *table, FILE *out, int indent);

/* Prints the table as Markdown, with its cells escaped, and frees it. Put an empty line before and after it.
 */
void table_print_markdown(struct table *table, FILE *out);
