/* Whether the recording is paused. Any thread may ask, and one thread at a time changes it. The child of a
 * fork inherits it.
 *
 * The counters take milliseconds to start and to stop, and a launch counts only while they are ready. So a
 * pause reaches the records first and the counters second, and a resume reaches them in the opposite order.
 */
#pragma once

#include "tracer/base/state.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum pause_scope {
    PAUSE_RECORDS = 1, /* launches, waits, allocations and ranges */
    PAUSE_COUNTERS = 2,
};

STATE_EXTERN struct base_inherited { _Atomic uint8_t paused; /* bits of enum pause_scope */ } base_inherited;

static inline bool pause_covers(enum pause_scope scope) {
    return base_inherited.paused & scope;
}

static inline void pause_set(enum pause_scope scope, bool paused) {
    if (paused)
        base_inherited.paused |= scope;
    else
        base_inherited.paused &= ~scope;
}
