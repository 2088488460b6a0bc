/* The members of each row of a reduction, once, for merging, ordering, saving and loading them. */
#pragma once

#include "report/reduce/reduction.h"

/* Outside a key, a kind also says how two values merge. Of two texts or symbols the greater stays. */
enum member_kind {
    MEMBER_END,
    MEMBER_TEXT,
    MEMBER_SYMBOL,
    MEMBER_RANGE,
    MEMBER_SUM, /* this and the next two: one or more uint64_t */
    MEMBER_MAX,
    MEMBER_BITS,
    MEMBER_FLAG,
    MEMBER_WIDE_SUM, /* this and the next: one or more of 128 bits */
    MEMBER_WIDE_MAX,
    MEMBER_LOWEST, /* this and the next: a double */
    MEMBER_HIGHEST,
    MEMBER_HISTOGRAM,
    MEMBER_STATS,
    MEMBER_SITES,
    MEMBER_TREND,
    MEMBER_STRATA, /* of the row's launch_stats, which merges and frees them */
};

struct member {
    enum member_kind kind;
    uint16_t offset, size_bytes;
    bool optional; /* a pointer that may be NULL, or numbers that may be TRACE_UNKNOWN */
    bool is_list;  /* numbers that are saved as a part of their own, so that there can be more */
};

#define LAYOUT_KEY_MAX_BYTES 128

/* The list of members is the schema of a summary, whatever their order in the structure. Summaries hold them
 * in this order for ever, so new ones go at the end of the list. The members of a key come first in the
 * structure. docs/trace-format.md has the encoding. */
struct layout {
    size_t size_bytes, key_bytes;
    const struct member *members;
    unsigned rows_max; /* If it is not 0, a table keeps only its first rows, in the order of their keys. */
};

extern const struct layout table_layouts[TABLE_END];

/* These are only saved and loaded by their layout. */
extern const struct layout launch_stats_layout, stratum_layout, metric_sum_layout;

/* Frees what a row points to. */
void layout_clear_row(const struct layout *layout, void *row);
