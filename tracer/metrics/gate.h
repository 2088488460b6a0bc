/* Keeps a change of the active metric groups apart from the calls that read them without a lock: list
 * submission and QueryBegin (Device::activateMetricGroups). Any number of the program's threads may be
 * inside; one thread closes and opens it. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* All zero: open and empty. */
struct gate {
    _Atomic uint32_t state; /* the threads inside, and a flag while it is closed */
    _Atomic uint32_t openings;
    _Atomic bool jammed; /* a thread has given up waiting, so others do not try */
};

/* Waits while it is closed, but not for ever: the closer may itself wait, inside the driver, for work that
 * this thread is about to release. False if it gave up. Either way the thread is inside and must leave. */
bool gate_enter(struct gate *gate);
void gate_leave(struct gate *gate);

/* False if a thread is inside. Nobody may wait for it to leave, since a submission can block on the program.
 */
bool gate_try_close(struct gate *gate);
void gate_open(struct gate *gate);
