/* Users' text, made fit for Markdown as GitHub and GitLab show it. The text never becomes markup, HTML, a
 * link or a mention of a person. table_print_markdown() writes tables. Any thread may call these functions.
 */
#pragma once

#include <stdio.h>

/* Returns the text for a sentence or a table's cell, on one line. Free the result with g_free(). */
char *markdown_text(const char *text);

/* Returns the text as a span of code, with its backticks, for use outside tables. Free it with g_free(). */
char *markdown_code(const char *text);

/* Prints the lines of `text` as a fenced block, which no line of it can end. */
void markdown_print_block(FILE *out, const char *text);
