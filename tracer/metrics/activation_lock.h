/* Keeps a change of the active metric groups apart from the calls that read them without a lock: list
 * submission and QueryBegin (Device::activateMetricGroups). Any number of the program's threads may be
 * inside; one thread closes and opens it. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* All zero: open and empty. */
struct activation_lock {
    _Atomic uint32_t state; /* the threads inside, and a flag while it is closed */
    _Atomic uint32_t openings;
    _Atomic bool jammed; /* a thread has given up waiting, so others do not try */
};

/* Waits while it is closed, but not for ever: the closer may itself wait, inside the driver, for work that
 * this thread is about to release. False if it gave up. Either way the thread is inside and must leave. */
bool activation_lock_enter(struct activation_lock *activation_lock);
void activation_lock_leave(struct activation_lock *activation_lock);

/* False if a thread is inside. Nobody may wait for it to leave, since a submission can block on the program.
 */
bool activation_lock_try_close(struct activation_lock *activation_lock);
void activation_lock_open(struct activation_lock *activation_lock);
