/* Reads the numbers of a table, as a profiler printed them or as a spreadsheet rewrote them. Any thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* What a column holds, which decides whether 6.409 is six or six thousand. */
struct number_style {
    bool is_whole;           /* counts, bytes and nanoseconds */
    bool comma_is_delimiter; /* so the file comes from a place with decimal points */
};

/* Each returns NULL, or what is wrong and what to do about it, as a phrase that follows the value. */

/* An empty cell, "nan" and the like give NaN. */
const char *number_read(const char *text, struct number_style style, double *value);

/* Hexadecimal, with or without 0x. */
const char *number_read_address(const char *text, uint64_t *address);
