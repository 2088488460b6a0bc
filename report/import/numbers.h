/* Reads the numbers of a table, as a profiler printed them or as a spreadsheet rewrote them. A cell like
 * 1,024 can be read in two ways, so the cells give clues, from which the whole file's format is decided. Any
 * thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum number_clue {
    CLUE_POINT = 1,          /* The cell makes sense only where decimals follow a point. */
    CLUE_COMMA = 2,          /* It makes sense only where they follow a comma. */
    CLUE_LEANS_TO_POINT = 4, /* It is 0.000000, or like 1.024 between commas. */
    CLUE_DEPENDS = 8,        /* Its value depends on the file's decimal mark. */
};

struct number_style {
    bool is_whole; /* The column has counts, bytes or nanoseconds. */
    bool comma_is_delimiter;
    char decimal_mark;
};

/* Each of these two returns NULL, or what is wrong and what to do, as a phrase that follows the value. */

/* An empty cell, "nan" and the like give NaN. The cell's clues are added to `clues`. */
const char *number_read(const char *text, struct number_style style, double *value, unsigned *clues);

/* An address is hexadecimal, with or without 0x. */
const char *number_read_address(const char *text, uint64_t *address);

/* Returns the decimal mark of a file with these clues, or NUL if the file is ambiguous. */
char number_decimal_mark(unsigned clues);
