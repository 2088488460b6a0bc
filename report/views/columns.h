/* The columns of the table of kernels, which the text report, JSON, CSV, SQLite and the page all take from
 * the one table in columns.c. Any thread may call these functions. */
#pragma once

#include "report/common/units.h"
#include "report/model/analysis.h"
#include "report/model/figures.h"

#include <jansson.h>

/* What a line of a table describes. */
enum subject_kind {
    SUBJECT_KERNELS, /* a kernel, or a row of --by */
    SUBJECT_RANGE,   /* a row of --by range */
    SUBJECT_PART,    /* one shape or tile of a kernel, or one kind of transfer */
};

struct column_subject {
    enum subject_kind kind;
    const struct launch_stats *stats;
    double share;                       /* of all kernels' time, from 0 to 1; a part has none */
    uint64_t self_ns;                   /* only a range has it */
    const struct analysed_range *range; /* NULL for the launches outside all ranges */
};

static inline enum subject_kind subject_kind_of(const struct analysis *analysis) {
    return analysis->by == BY_RANGE ? SUBJECT_RANGE : SUBJECT_KERNELS;
}

static inline struct column_subject subject_of_row(const struct analysis *analysis, const struct row *row) {
    return (struct column_subject){subject_kind_of(analysis), &row->stats, row->share, row->self_ns,
                                   row->range};
}

enum column_scope {
    COLUMN_FOR_KERNELS, /* and for ranges, but not for parts */
    COLUMN_FOR_RANGES,
    COLUMN_FOR_ALL,
};

/* The unit decides how a value is written. In JSON, CSV and SQLite the first two are integers. */
enum column_unit {
    COLUMN_COUNT,   /* 1,738 */
    COLUMN_NS,      /* 4.25 ms */
    COLUMN_SHARE,   /* from 0 to 1, shown as 12.5% */
    COLUMN_PERCENT, /* from 0 to 100, shown as 13% */
    COLUMN_WHOLE,   /* 1600 */
    COLUMN_REAL,    /* 4.25 */
    COLUMN_UNIT_COUNT,
};

struct report_column {
    const char *key; /* in JSON, and the column's name in CSV and SQLite; NULL if it is only shown */
    enum column_unit unit;

    /* A column has one of these four. `value` returns NaN for what was not measured, and its type holds every
     * 64-bit count exactly. */
    long double (*value)(const struct column_subject *subject);
    double percentile; /* of the launches' durations, from 0 to 100 */
    bool is_figure;    /* `figure` says which; JSON and CSV list all figures by themselves */
    json_t *(*json)(const struct column_subject *subject); /* for JSON only; NULL leaves the key out */
    enum figure_kind figure;

    enum column_scope scope;

    /* JSON and SQLite keep the order of the table. The other views order columns by these numbers. */
    unsigned csv_order;   /* 0 leaves it out of the CSV */
    unsigned shown_order; /* in the text report and on the page */
    bool in_sqlite;

    const char *heading; /* in the text report, with the marks that table_new() takes; NULL leaves it out */
    const char *range_heading;                                      /* if a row of --by range needs another */
    struct formatted (*text)(const struct column_subject *subject); /* if the unit's usual form will not do */
    bool in_part_tables; /* the text report also has it in a kernel's tables of shapes and tiles */
    bool
        adds_up; /* the line for the rows beyond --top has it; that line has only counts, times and a share */

    const char *title; /* on the page; NULL leaves it out */
    const char *hint;  /* that the page shows over the title, or NULL */
};

enum column_view {
    VIEW_JSON,
    VIEW_CSV,
    VIEW_SQLITE,
    VIEW_TEXT,
    VIEW_PAGE,
};

/* The columns that a view has for this kind of subject, in that view's order. Unref the list. */
GPtrArray *columns_of(enum column_view view, enum subject_kind kind);

/* NaN if it was not measured. */
long double column_value(const struct report_column *column, const struct column_subject *subject);

/* The cell of the text report. */
struct formatted column_text(const struct report_column *column, const struct column_subject *subject);

static inline bool column_is_integer(const struct report_column *column) {
    return column->unit == COLUMN_COUNT || column->unit == COLUMN_NS;
}

/* "-" if nothing was timed; after "~" if it is scaled up from the timed launches. */
struct formatted format_total(const struct launch_stats *stats);
