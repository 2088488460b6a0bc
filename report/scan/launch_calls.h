/* Finds the calls that appended and submitted a command, among a process's latest launching spans. Spans and
 * commands must come in the order of their starts. One thread; all zero is empty. */
#pragma once

#include "report/read/recorded_file.h"
#include "report/scan/order.h"

struct host_call {
    int64_t start_ns, end_ns;
    struct span_site site;
    uint8_t cause; /* It is an enum idle_cause. */
    bool is_known;
};

struct launch_calls {
    struct host_call *ring;
    uint64_t count;
    uint32_t capacity;
    uint8_t *kinds;      /* The index is a function's id. */
    uint64_t submission; /* It is 1 more than the index of the call that the latest command was found in. */
    uint64_t appends[2]; /* So are these, for the appends of that call's latest transfer and kernel. */
    uint64_t batch;      /* The appends that this call may have submitted begin at this index. */
};

void launch_calls_add(struct launch_calls *calls, const struct host_call *call);
void launch_calls_clear(struct launch_calls *calls);

/* Returns the call that was under way at a command's submission, or NULL. If that executes a regular list, it
 * sets `*append` to the call that put the command there, if one is known. Otherwise that is the same call. */
const struct host_call *launch_calls_find(struct launch_calls *calls, const struct recorded_file *file,
                                          int64_t submit_ns, bool is_kernel, const struct host_call **append);
