/* Tells from a header which of the profilers' tables follows. Any thread. */
#pragma once

#include "report/import/tables.h"

struct import_layout {
    enum table_kind kind;
    GArray *columns;
    size_t name_column; /* the number of columns if there is none */
    uint32_t required;  /* a bit for each role whose value a row must have */
    const char *fault;  /* why the table cannot be read, or NULL */
    size_t faulty_column;
};

/* False if the cells are not the header of a known table. */
bool layout_recognise(const char *const *cells, size_t count, bool under_query_title,
                      struct import_layout *layout);
void layout_clear(struct import_layout *layout);
