/* The devices and queues of one process. Most files only number their devices or give a handle, so the rest
 * comes from --device and from the ratios between counters. One thread. */
#pragma once

#include "report/import/processes.h"
#include "tracer/format/encode.h"

struct import_devices {
    struct import_device {
        bool is_used;
        bool has_track; /* A track has claimed it. */
        unsigned tile_count;
        unsigned tile_xves, xves; /* They count those of one tile and of all, where that is known. */
        const char *name, *pci_address;
    } at[IMPORT_MAX_HANDLES];
    unsigned first; /* It is the device of rows that name none. */
    uint32_t last_queue;
};

/* Gives each track of the process its queue, and writes the devices and queues. `name` overrides the files'
 * names, unless it is NULL. Returns NULL past a limit. Free the result with g_free(). */
struct import_devices *import_devices_write(const struct import_process *process, const char *name,
                                            struct trace_stream *definitions, GError **error);

/* These return the trace's ids. Each device has a queue of the same id, for the rows of tables. */
uint32_t import_devices_queue(const struct import_devices *devices, const struct row_of_table *row);
uint32_t import_devices_tile_id(const struct import_devices *devices, const struct row_of_table *row);
