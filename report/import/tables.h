/* Reads the lines of the profilers' tables, whatever their delimiter, and tells them from the program's own
 * lines. One thread. */
#pragma once

#include "report/import/store.h"

/* Where the lines of one process have got to. All zero is before the first table. */
struct table_state {
    const struct import_layout *layout; /* It is NULL between tables. */
    uint64_t header_hash;
    char delimiter;
    bool is_adjacent; /* The line before was the header or a row. */
    bool has_quotes;  /* The rows so far began with a quote. */
    bool under_query_title;
    /* These are the latest tables that had unitrace's own padding, for rows that come after other lines. */
    const struct import_layout *padded[TABLE_API + 1];
};

enum line_verdict {
    LINE_FOREIGN, /* It belongs to no table. */
    LINE_HEADER,
    LINE_UNKNOWN_HEADER,
    LINE_ROW,
    LINE_SUM,    /* It is a row named Total, which someone added. */
    LINE_RAGGED, /* It is a row that lacks cells. */
    LINE_FAILED,
};

struct table_reader;

/* A reader serves one file. */
struct table_reader *table_reader_new(struct import_store *store, char decimal_mark);
void table_reader_free(struct table_reader *reader);

/* For LINE_ROW, it fills in `row`, all but its device. The row is valid until the next line. */
enum line_verdict table_read_line(struct table_reader *reader, struct table_state *state, const char *line,
                                  struct row_of_table *row, GError **error);

/* Returns the clues of all rows so far. `cell` becomes the first that depends on the decimal mark, or NULL.
 */
unsigned table_reader_clues(const struct table_reader *reader, const char **cell);

/* Takes unitrace's "Tile #1: " or onetrace's "(1T)" off a name. Returns 1 + the tile, or 0 if there is none.
 */
unsigned name_take_tile(GString *name);
