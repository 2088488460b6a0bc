/* Finds the tables in a profiler's output, among titles and the program's own lines, and hands out their
 * rows. A table is known by the names of its columns, whatever their order and delimiter. One thread. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum table_kind {
    TABLE_TIMING,
    TABLE_PROPERTIES,
    TABLE_API,
    TABLE_TIMELINE,  /* a line per command, in host time */
    TABLE_INTERVALS, /* a row per launch and tile, in device time */
    TABLE_QUERY,
    TABLE_AGGREGATED, /* a row per launch and tile, summed from the stream */
    TABLE_STREAM,
    TABLE_RAW_STREAM, /* without kernels */
    TABLE_STALLS,
    TABLE_STALL_SHARES, /* without addresses */
    TABLE_KIND_COUNT,
};

/* What a column is for. Those from ROLE_GPU_TIME on are metrics too. */
enum role {
    ROLE_KERNEL,
    ROLE_FUNCTION,
    ROLE_CALLS,
    ROLE_TIME,
    ROLE_MIN,
    ROLE_MAX,
    ROLE_SIMD,
    ROLE_ARGUMENTS,
    ROLE_SLM,
    ROLE_PRIVATE,
    ROLE_SPILL,
    ROLE_REGISTERS,
    ROLE_INSTANCE,
    ROLE_TILE,
    ROLE_SUBMIT,
    ROLE_START,
    ROLE_END,
    ROLE_KERNEL_TIME,
    ROLE_ADDRESS,
    ROLE_SAMPLES,
    ROLE_GPU_TIME,
    ROLE_CLOCKS,
    ROLE_BEGIN_TIME,
    ROLE_QUERY_FLAG,
    ROLE_SBID,
    ROLE_OTHER,
    ROLE_COUNT,
};

struct import_column {
    char *name, *unit; /* from "NAME[unit]" or "NAME (unit)" */
    enum role role;
    bool is_whole;
    bool is_stall; /* a stall reason of a table of stalls */
};

/* Valid until the visitor returns. */
struct row_of_table {
    enum table_kind kind;
    const struct import_column *columns;
    size_t column_count;
    uint64_t header;       /* changes when the columns do */
    unsigned device;       /* from the title "Device #N Metrics" */
    const char *name;      /* of the kernel or function; "" if the table has none */
    uint64_t address;      /* of a stall row */
    const double *values;  /* by column; NaN is missing */
    double of[ROLE_COUNT]; /* the same by role */
};

struct tables_visitor {
    bool (*row)(const struct row_of_table *row, void *data, GError **error);
    void *data;
};

/* What a file holds besides its rows. */
struct tables_summary {
    uint64_t wall_ns;                        /* "Total Execution Time", or 0 */
    uint64_t ragged_rows, first_ragged_line; /* rows that were left out for lack of cells */
    uint64_t sum_rows;                       /* rows named Total, which someone added */
    uint64_t unknown_header_line;            /* of the first table of kernels that is not known, or 0 */
};

/* Errors name the file and the line. */
bool tables_read(const char *path, const struct tables_visitor *visitor, struct tables_summary *summary,
                 GError **error);

/* "timing", "metric queries" and so on. */
const char *table_kind_name(enum table_kind kind);
