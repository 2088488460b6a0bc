/* Writes one process as a trace file. One thread. */
#pragma once

#include "report/import/commands.h"
#include "report/import/devices.h"
#include "tracer/format/builder.h"

#define LOST_RANGES "they are ranges past the limit of 20,000 distinct ones, or nested over 64 deep"

struct process_writing {
    const struct import_process *process;
    struct spool *spool;
    struct trace_builder *builder;
    const struct import_devices *devices;
    struct command_table *commands;
};

struct process_file {
    const char *path; /* It must not exist. */
    const char *command, *device_name;
    bool is_alone; /* The import has no other process, so no other rank is missing. */
};

bool process_write(const struct import_process *process, struct spool *spool, const struct process_file *file,
                   GError **error);

/* These two write the parts that have events, and then those that have rows. */
void timeline_write(const struct process_writing *writing);
void records_write(const struct process_writing *writing);
