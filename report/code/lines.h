/* Maps the offsets of one kernel to source lines, through every level of inlining. One thread. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>
#include <stdint.h>

/* A source line, and the call that brought it here if it was inlined. */
struct source_line {
    const char *file; /* interned: equal paths are one pointer */
    unsigned line;
    bool in_library; /* a header of SYCL, the compiler or the system */
    const struct source_line *inlined_at;
    unsigned column;    /* or 0 */
    const char *callee; /* of a call: the function that was inlined here, interned; or NULL */
    /* The compiler leaves out which code some inlined calls have, so their chain lacks the user's line. This
     * is that line, if only one of the user's calls the function; else NULL. */
    const struct source_line *only_caller;
};

struct line_table;

/* NULL if the unit has no lines. The table does not refer to the unit afterwards. */
struct line_table *line_table_read(Dwarf_Die *unit, size_t code_bytes);
void line_table_free(struct line_table *table);

/* NULL where the compiler gave no line. Valid as long as the table. */
const struct source_line *line_table_find(const struct line_table *table, uint64_t offset);

/* The innermost line of the chain that is the user's own; failing that, the innermost line. */
const struct source_line *place_of_user(const struct source_line *place);
