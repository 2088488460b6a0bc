/* Numbers and users' text, made fit to print. Any thread may call these. */
#pragma once

#include <stdint.h>
#include <stdio.h>

/* Returned by value, so it needs no freeing: printf("%s", format_ns(time_ns).text). NaN is "-". */
struct formatted {
    char text[32];
};

struct formatted format_ns(double time_ns);       /* "4.25 ms", "127.6 ms", "0 ns" */
struct formatted format_bytes(double size_bytes); /* "111 MB", in powers of 1000 */
struct formatted format_count(uint64_t count);    /* "1,738,156" */
struct formatted format_real(double value);       /* "0.03", "4.25", "189", "12,088" */
struct formatted format_fixed(double value, int decimals);

/* For a terminal: control characters, direction overrides and invalid UTF-8 become visible escapes. Free the
 * result with g_free(). */
char *format_safe(const char *text);

/* Like fprintf(), with all of the result but its newlines passed through format_safe(). Pass text that may hold
 * a newline through format_safe() first. */
void print_safe(FILE *out, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Prints `text` safely after a `heading` padded to `indent` columns, wrapped with that indent. */
void print_wrapped(FILE *out, const char *heading, int indent, const char *text);

/* One CSV field of text, quoted. A spreadsheet never takes it for a formula. The caller writes the commas. */
void print_csv_text(FILE *out, const char *text);
