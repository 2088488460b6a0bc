/* The devices of an import. The files only number them, so the rest comes from --device and from the ratios
 * between counters. One thread. */
#pragma once

#include "report/import/import.h"
#include "report/import/tables.h"
#include "tracer/format/encode.h"

/* All zero is empty. */
struct import_devices {
    unsigned tile_counts[IMPORT_MAX_DEVICES]; /* 0 for a device that has no rows */
    unsigned xves;                            /* of one tile, or 0 */
    unsigned first;                           /* the device of rows that name none */
    bool has_any;
};

/* Learns from a row of counters or stalls. False past a limit. */
bool import_devices_observe(struct import_devices *devices, const struct row_of_table *row, GError **error);

/* The trace's ids, once all rows have been observed. A device has one queue, with the same id. */
uint32_t import_devices_id(const struct import_devices *devices, const struct row_of_table *row);
uint32_t import_devices_tile_id(const struct import_devices *devices, const struct row_of_table *row);

/* `name` may be NULL. */
void import_devices_write(const struct import_devices *devices, const char *name,
                          struct trace_stream *definitions);
