/* Holds the clock of every visible GPU at one frequency. A guardian process sets it and puts it back, so it
 * is restored however the caller ends. For a single-threaded command that has not started Level Zero. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct clock_lock {
    int guardian; /* a socket, closed on exec; the guardian restores the clocks when it closes */
};

/* False, with the cause and the remedy in `error` and every clock as it was. Processes that ask for the same
 * frequency share the lock. */
bool clock_lock_acquire(struct clock_lock *lock, uint64_t mhz, char *error, size_t error_bytes);

/* Returns once the clocks are restored, or are left to the other processes that share the lock. False, with
 * the cause in `error`, if one could not be restored. */
bool clock_lock_release(struct clock_lock *lock, char *error, size_t error_bytes);
