/* Everything that happened in a run, one event at a time, in constant memory. Times are nanoseconds from the
 * start of the run. Files come one after another; within one, events are only roughly in order of time.
 * An event lasts for its callback, a file and its parts until `end` returns, and texts, symbols and
 * range paths as long as the traces. */
#pragma once

#include "report/read/recorded_file.h"

enum launch_state {
    LAUNCH_TIMED,
    LAUNCH_UNTIMED,    /* it finished, but has no times */
    LAUNCH_UNFINISHED, /* never seen to end; these come last */
};

/* A kernel or a transfer: a submission joined with its end. */
struct launch_event {
    const struct recorded_queue *queue;
    const struct recorded_shape *shape;
    const struct range_path *range; /* or NULL */
    uint64_t sequence;              /* unique within the queue */
    int64_t submit_ns, start_ns;
    uint64_t duration_ns;
    uint64_t bytes;
    uint32_t thread; /* that submitted it */
    uint32_t stack;
    uint32_t tile; /* 0 for the launch itself; 1 + index for one tile's part of it */
    enum launch_state state;
    bool queried;
};

/* A host thread inside Level Zero, a call or a range. */
struct span_event {
    int64_t start_ns;
    uint64_t duration_ns;
    uint32_t thread;
    const char *name;                     /* "compiling", the function's or the range's */
    enum trace_activity activity;         /* of a host span */
    uint32_t function, result;            /* of a call; the result is a ze_result_t */
    const struct range_path *range;       /* of a range */
    const struct trace_host_span *record; /* of a host span */
};

/* One row of the streamer, or one queried launch on one tile. */
struct counters_event {
    int64_t start_ns;     /* of a query: the submission */
    uint64_t duration_ns; /* of a query: 0 */
    const struct recorded_device *device;
    const struct recorded_group *group;
    const double *values;               /* one per metric of the group; NaN if missing */
    const struct recorded_shape *shape; /* of a query or an imported row; else NULL */
    const struct recorded_queue *queue; /* this and the rest: of a query */
    const struct range_path *range;
    uint64_t sequence;
    uint32_t stack;
};

struct reading_event {
    int64_t time_ns;
    const struct recorded_sensor *sensor;
    double value;
};

struct allocation_event {
    int64_t time_ns;
    uint32_t thread;
    const struct trace_allocation *record;
};

struct stalls_event {
    int64_t start_ns;
    uint64_t duration_ns;
    const struct recorded_device *device;
    const struct recorded_group *group;
    const struct recorded_kernel *kernel; /* only in an import */
    unsigned address_bits;
    struct trace_bytes rows;
};

/* Any callback may be NULL. */
struct visitor {
    void (*begin)(void *context, const struct recorded_file *file);
    void (*launch)(void *context, const struct launch_event *event);
    void (*tile_part)(void *context, const struct launch_event *event);
    void (*host_span)(void *context, const struct span_event *event);
    void (*call)(void *context, const struct span_event *event);
    void (*range)(void *context, const struct span_event *event); /* when it ends: children first */
    /* From this time on, `range` is the thread's innermost, or NULL. Only a walk that has `range` calls it.
     */
    void (*range_switch)(void *context, uint32_t thread, const struct range_path *range, int64_t time_ns);
    void (*row)(void *context, const struct counters_event *event);
    void (*query)(void *context, const struct counters_event *event);
    void (*stalls)(void *context, const struct stalls_event *event);
    void (*reading)(void *context, const struct reading_event *event);
    void (*allocation)(void *context, const struct allocation_event *event);
    void (*end)(void *context, const struct recorded_file *file);
};

/* Visits what the selection keeps: launches that start in its time, and spans that touch it. --kernel leaves
 * transfers out. Fails on a merged summary. Damage is skipped; the analysis reports it. */
bool traces_visit(struct traces *traces, const struct visitor *visitor, void *context, GError **error);
