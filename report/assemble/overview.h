/* A run's timeline in a bounded size, however long it was. Events stay exact while they fit. Past that, those
 * of a lane that start within one step are joined into a bin, which keeps the lowest and the highest: a spike
 * is never averaged away. Read-only once made; free it before its analysis. */
#pragma once

#include "report/model/analysis.h"
#include "report/model/figures.h"

/* An event's value is its duration in nanoseconds; a sample's is what was measured. */
struct bin {
    int64_t start_ns, end_ns; /* from the first start to the last end */
    uint64_t count;
    double covered_ns; /* the sum of the durations */
    double integral;   /* of value over time, so that integral / covered_ns is the mean */
    double low, high;
    int64_t high_start_ns; /* when the highest began */
    uint32_t high_name;    /* and what it was, as an index into `names`, or the step's number */
};

enum lane_kind {
    LANE_STEPS,
    LANE_RANGES,
    LANE_HOST,
    LANE_KERNELS,
    LANE_TRANSFERS,
    LANE_SIGNAL,
    LANE_KIND_COUNT,
};

/* The quantities that are charted. The others of enum figure_kind are not. */
#define OVERVIEW_POWER FIGURE_KIND_COUNT

struct lane {
    enum lane_kind kind;
    /* Of events. */
    unsigned process; /* counts the files */
    uint64_t pid, rank;
    uint64_t number; /* of the queue or thread; 0 for the lane of all further ones */
    unsigned depth;  /* of ranges */
    /* Of a signal. */
    const char *device_uuid;
    int quantity; /* an enum figure_kind, or OVERVIEW_POWER */
    bool from_sensor;

    GArray *bins; /* by start */
};

struct event_name {
    const char *text;
    const struct analysed_kernel *kernel; /* or NULL */
};

struct overview {
    GPtrArray *lanes; /* struct lane: by process and kind, signals last */
    GArray *names;    /* struct event_name */
    uint64_t step_ns; /* the coarsest that any lane was reduced to; 0 if all are exact */
    unsigned omitted_processes;
};

/* Empty for a merged trace. */
struct overview *overview_new(const struct analysis *analysis, GError **error);
void overview_free(struct overview *overview);
