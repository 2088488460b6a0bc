/* Reads the GPUs' counters: queries around kernels, the counter streamer and stall sampling.
 * This is all that a recording needs of metrics/. Any thread may call these functions. */
#pragma once

#include "tracer/launches/hooks.h"

struct metrics_options {
    const char *groups; /* names, separated by commas */
    uint64_t stream_period_ns;
    uint64_t stall_period_ns;  /* 0: the device's slowest */
    const char *query_exclude; /* a kernel pattern, or NULL */
    uint64_t query_skip;
    uint64_t query_count; /* 0: as the query windows see fit */
    const char *run_name; /* the same in all processes of one run, such as its directory */
    unsigned features;    /* enum trace_feature bits; all but query, stream and stalls are ignored */
    bool paused;
    /* Ends the launches that have finished, without waiting, so that a query window can close. */
    void (*collect_launches)(void);
};

/* For launches_set_hooks(). They are needed from the start even if no counters are, to allow them later. */
extern const struct launch_hooks metrics_hooks;

/* Once, before any hook is called. Copies the texts, calls no driver and starts no thread. */
void metrics_start(const struct metrics_options *options);

/* Changes what is collected, and returns once every device in use has obeyed, or after a bounded wait.
 * A pause frees the counters, unless every launch is queried, or the last pause was short and so far this one
 * is too. Without any counter feature, metrics are also
 * disabled again. */
void metrics_collect(unsigned features, bool paused);

/* Before the program's own zetContextActivateMetricGroups reaches the loader: gives it that device's counters
 * for good. Ignores calls of ours. */
void metrics_yield(ze_device_handle_t handle);

/* At exit or exec, after launches_finish() and while the driver is alive: writes what is pending, frees the
 * counters and ends the thread. metrics_collect() starts again, as after a failed exec. */
void metrics_stop(void);
