/* Works out why a device gives no counters, and what the user can do about it. The driver's result says
 * little: a missing library, a missing permission and a busy unit all come as UNKNOWN or
 * DEPENDENCY_UNAVAILABLE. The recorder's warnings and `zeprof doctor` both come from here. Any thread may
 * call these functions. */
#pragma once

#include "tracer/metrics/election.h"

#include <stdio.h>

struct failure_reason {
    char cause[256];  /* without a full stop */
    char remedy[256]; /* "to allow them: sudo ..." */
};

#define FAILURE_SAY(text, ...) snprintf(text, sizeof(text), __VA_ARGS__)

enum failure_step {
    FAILURE_IN_ENABLING,
    FAILURE_IN_LISTING,        /* it failed, or gave no counter groups */
    FAILURE_IN_LISTING_STALLS, /* it gave no stall group */
    FAILURE_IN_OPENING,        /* activation or a streamer */
    FAILURE_IN_OPENING_QUERIES,
};

/* `kernel_error` is errno right after the failed call, if it was 0 before. */
struct failure_reason failure_reason_explain(const struct ze_device *device, enum failure_step step,
                                             ze_result_t result, int kernel_error);

/* Whether that failure means that the kernel driver will never serve queries, though it has a streamer. */
bool failure_reason_rules_out_queries(enum failure_step step, int kernel_error);

struct failure_reason failure_reason_lost_election(const struct election *election);

/* Each is true, and fills `failure`, if the system is in that state. */
bool failure_reason_paranoid(const struct ze_device *device, struct failure_reason *failure);
bool failure_reason_libraries(struct failure_reason *failure);
