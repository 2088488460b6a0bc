/* The kernels and transfers that imported rows name, as "name[SIMD32 {8; 1; 1} {256; 1; 1}]" or
 * "zeCommandListAppendMemoryCopy(M2D)[4096]". It gives them ids, and keeps their totals. One thread. */
#pragma once

#include "report/import/import.h"
#include "tracer/format/encode.h"

struct imported_command {
    struct trace_kernel *kernel; /* NULL for a transfer */
    struct trace_shape shape;    /* its id is 0 for a barrier and other commands that do no work */
    uint64_t bytes;              /* of one transfer */
    struct trace_totals *totals; /* NULL until some are added */
};

struct command_table;

struct command_table *command_table_new(void);
void command_table_free(struct command_table *commands);

/* Valid as long as the table. NULL past a limit. */
struct imported_command *command_table_find(struct command_table *commands, const char *label,
                                            GError **error);

/* The id of a host function, from 1; 0 past a limit. */
uint64_t command_table_function(struct command_table *commands, const char *name, GError **error);

/* Adds launches that have no record of their own; `more` needs no shape and no bytes. */
void command_table_add_totals(struct imported_command *entry, struct trace_totals more);

void command_table_write(struct command_table *commands, struct trace_stream *definitions);
