/* What one trace file defines: its process, devices, queues, kernels and so on, with references resolved and
 * checked. One thread uses a file at a time. Host times inside the raw `record`s are the file's own:
 * recorded_file_time_ns() puts them on the run's clock. */
#pragma once

#include "report/read/ticks.h"
#include "report/read/traces.h"
#include "tracer/format/format.h"

#define RECORDED_MAX_TILES 16

struct recorded_device {
    struct trace_device record;
    const char *uuid; /* as text; the same in every process that uses the device */
    const struct recorded_device *parent;
    unsigned child_count; /* tiles that this file defines */
    struct tick_clock clock;
};

struct recorded_queue {
    struct trace_queue record;
    struct recorded_device *device;
    int64_t last_end_ns;
};

struct recorded_kernel {
    struct trace_kernel record;
    const struct symbol *symbol;
    bool selected;
};

struct recorded_shape {
    struct trace_shape record;
    const struct recorded_kernel *kernel; /* NULL for a transfer */
    const char *transfer;                 /* "H2D", "fill" and so on; NULL for a kernel */
    bool pageable;
};

struct recorded_group {
    struct trace_group record;
    struct trace_metric *metrics; /* record.metric_count of them */
};

struct recorded_sensor {
    struct trace_sensor record;
    const struct recorded_device *device;
};

struct recorded_file {
    struct traces *traces;
    const char *path;
    unsigned index; /* among the files that are read, from 0 */
    struct trace_process process;
    int64_t offset_ns;
    int64_t start_ns;
    int64_t end_ns; /* of the exit or death; INT64_MIN if there is neither */
    bool exited, died;
    struct trace_death death;

    /* By id, with NULL where there is none: use recorded_file_find(). */
    GPtrArray *devices, *queues, *kernels, *shapes, *groups, *sensors; /* struct recorded_NAME */
    GPtrArray *ranges;                                                 /* struct range_path */
    GPtrArray *stacks;                                                 /* struct trace_stack */
    GPtrArray *functions;                                              /* struct trace_function */

    /* The other definitions, in the file's order: use RECORDED_EACH(). */
    GArray *lists[TRACE_TAG_END];

    struct chunks *chunks;
    uint64_t bad_records; /* that referred to nothing or made no sense */
    uint64_t orphans;     /* ends whose submission is missing */
    GPtrArray *owned;
};

struct trace_entry;

/* NULL, with an error, if the file can no longer be read. */
struct recorded_file *recorded_file_load(struct traces *traces, const struct trace_entry *entry,
                                         GError **error);
void recorded_file_free(struct recorded_file *file);

/* How long, between two times, none of these enum trace_feature bits was collected. With all bits: paused. */
uint64_t recorded_file_time_without(const struct recorded_file *file, uint64_t features, int64_t from_ns,
                                    int64_t to_ns);

/* Whether the selection ends with a capture of `zeprof ctl`, or before the end of one. The file then has all
 * that is selected, even if its process is still running. */
bool recorded_file_covers_selection(const struct recorded_file *file);

static inline void *recorded_file_find(const GPtrArray *table, uint64_t id) {
    return id < table->len ? table->pdata[id] : NULL;
}

/* RECORDED_EACH(file, holder, it) { ... it->device ... } */
#define RECORDED_EACH(file, name, it)                                                              \
    for (const struct trace_##name *it = recorded_file_list((file), TRACE_TAG_##name, false),      \
                                   *it##_end = recorded_file_list((file), TRACE_TAG_##name, true); \
         it != it##_end; it++)
const void *recorded_file_list(const struct recorded_file *file, unsigned tag, bool end);

static inline int64_t recorded_file_time_ns(const struct recorded_file *file, uint64_t host_ns) {
    int64_t time_ns = (int64_t)(host_ns + (uint64_t)file->offset_ns);
    return CLAMP(time_ns, -TIME_MAX_NS, TIME_MAX_NS);
}
