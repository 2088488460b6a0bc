/* Writes imported rows as trace records. One thread. */
#pragma once

#include "report/import/devices.h"
#include "tracer/format/builder.h"

/* Launches are printed only roughly in order; a clock that goes back further than this has wrapped. */
#define IMPORT_WRAP_NS 1e10

/* What a first reading of all files has settled. */
struct import_plan {
    enum table_kind launch_source;           /* the one kind of table whose rows count as launches */
    double host_origin_ns, device_origin_ns; /* the earliest time on each clock */
    bool has_host_totals;                    /* the host timing is that of one process */
    struct import_devices devices;
};

struct records;

struct records *records_new(struct trace_builder *builder, const struct import_plan *plan);

/* Call it before the rows of each file. */
void records_start_file(struct records *records);

bool records_add(struct records *records, const struct row_of_table *row, GError **error);

/* Writes what was held back, and frees `records`. */
void records_finish(struct records *records);

/* When a row's launch or sample began, on the file's own clock; NaN if it does not say. */
double row_start_ns(const struct row_of_table *row);
