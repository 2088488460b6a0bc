/* The kernels, transfers and functions that one process's rows name, as "name[SIMD32 {8; 1; 1} {256; 1; 1}]"
 * or "zeCommandListAppendMemoryCopy(M2D)[4096]". It gives them ids, and keeps their totals. One thread. */
#pragma once

#include "report/import/store.h"
#include "tracer/format/encode.h"

struct imported_command {
    struct trace_kernel *kernel; /* It is NULL for a transfer. */
    struct trace_shape shape;    /* Its id is 0 for a barrier and other commands that do no work. */
    uint64_t bytes;              /* They are those of one transfer. */
    GArray *totals;              /* It is NULL until some are added. */
    uint64_t moved_bytes, moves; /* They are what a table of traffic gives for all its transfers. */
};

struct imported_function {
    uint64_t id;
    const char *name;
    bool has_activity, has_events;
    enum trace_activity activity;
};

struct command_table;

struct command_table *command_table_new(void);
void command_table_free(struct command_table *commands);

/* The result is valid as long as the table. `backends` has the bits of the command's track, if it has one. */
struct imported_command *command_table_find(struct command_table *commands, const struct import_label *label,
                                            unsigned backends);
struct imported_function *command_table_function(struct command_table *commands,
                                                 const struct import_label *label);

/* Adds launches that have no record of their own; `more` needs no shape and no bytes. `tile_part` is as in a
 * row. */
void command_table_add_totals(struct imported_command *entry, struct trace_totals more, uint32_t tile_part);

void command_table_write(struct command_table *commands, struct trace_stream *definitions);
