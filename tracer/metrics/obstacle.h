/* Works out why a device gives no counters, and what the user can do about it. The driver's result says
 * little: a missing library, a missing permission and a busy unit all come as UNKNOWN or
 * DEPENDENCY_UNAVAILABLE. The recorder's warnings and `zeprof doctor` both come from here. Any thread may
 * call these functions. */
#pragma once

#include "tracer/metrics/election.h"

#include <stdio.h>

struct obstacle {
    char cause[256];  /* without a full stop */
    char remedy[256]; /* "to allow them: sudo ..." */
};

#define OBSTACLE_SAY(text, ...) snprintf(text, sizeof(text), __VA_ARGS__)

enum obstacle_step {
    OBSTACLE_ENABLING,
    OBSTACLE_LISTING,        /* it failed, or gave no counter groups */
    OBSTACLE_LISTING_STALLS, /* it gave no stall group */
    OBSTACLE_OPENING,        /* activation or a streamer */
    OBSTACLE_OPENING_QUERIES,
};

/* `kernel_error` is errno right after the failed call, if it was 0 before. */
struct obstacle obstacle_explain(const struct ze_device *device, enum obstacle_step step, ze_result_t result,
                                 int kernel_error);

/* Whether that failure means that the kernel driver will never serve queries, though it has a streamer. */
bool obstacle_rules_out_queries(enum obstacle_step step, int kernel_error);

struct obstacle obstacle_lost_election(const struct election *election);

/* Each is true, and fills `obstacle`, if the system is in that state. */
bool obstacle_paranoid(const struct ze_device *device, struct obstacle *obstacle);
bool obstacle_libraries(struct obstacle *obstacle);
