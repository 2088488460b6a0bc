/* The kinds of data that the profilers write, and how a table's header tells its kind. A table is known by
 * the names of its columns, whatever their order and letter case. Any thread. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum table_kind {
    /* These are lists of events, which have no header. The first three are on the clock of a JSON file. */
    TABLE_JSON_TIMELINE,
    TABLE_JSON_CALLS,
    TABLE_JSON_MARKS, /* It has ranges, and the moments at which commands were submitted. */
    TABLE_TIMELINE,
    TABLE_CALL_LOG,

    /* These sum up a whole process. */
    TABLE_TIMING,
    TABLE_SUBMISSION,
    TABLE_PROPERTIES,
    TABLE_TRAFFIC,
    TABLE_API,

    /* These belong to one device, and have its times. */
    TABLE_INTERVALS, /* It has a row for each launch and tile. */
    TABLE_QUERY,
    TABLE_AGGREGATED, /* It has a row for each launch and tile, summed from the stream. */
    TABLE_STREAM,
    TABLE_RAW_STREAM, /* It names no kernels. */
    TABLE_STALLS,
    TABLE_STALL_SHARES, /* It has no addresses. */
    TABLE_KIND_COUNT,
};

static inline bool table_has_events(enum table_kind kind) {
    return kind <= TABLE_CALL_LOG;
}

static inline bool table_is_json(enum table_kind kind) {
    return kind <= TABLE_JSON_MARKS;
}

static inline bool table_names_device(enum table_kind kind) {
    return kind >= TABLE_INTERVALS;
}

/* Returns "device timing", "metric queries" and so on. */
const char *table_kind_name(enum table_kind kind);

/* What a column is for. Those from ROLE_GPU_TIME on are metrics too. */
enum role {
    ROLE_KERNEL,
    ROLE_FUNCTION,
    ROLE_CALLS,
    ROLE_TIME,
    ROLE_AVERAGE,
    ROLE_MIN,
    ROLE_MAX,
    ROLE_EXECUTE,
    ROLE_BYTES,
    ROLE_SIMD,
    ROLE_ARGUMENTS,
    ROLE_SLM,
    ROLE_PRIVATE,
    ROLE_SPILL,
    ROLE_REGISTERS,
    ROLE_INSTANCE,
    ROLE_DEVICE,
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
    char *name, *unit; /* They come from "NAME[unit]" or "NAME (unit)". */
    enum role role;
    bool is_whole;
    bool is_stall; /* It is a stall reason in a table of stalls. */
};

struct import_layout {
    enum table_kind kind;
    struct import_column *columns;
    size_t column_count;
    size_t name_column; /* It is the number of columns if there is none. */
    uint32_t required;  /* It has a bit for each role whose value a row must have. */
    const char *fault;  /* It says why the table cannot be read, or is NULL. */
    size_t faulty_column;
};

/* Returns NULL if the cells are not the header of a known table. */
struct import_layout *layout_recognise(const char *const *cells, size_t count, bool under_query_title);
void layout_free(struct import_layout *layout);

/* These are for a GHashTable. */
unsigned layout_hash(const void *key);
gboolean layout_equal(const void *left, const void *right);
