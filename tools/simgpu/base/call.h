/* What every entry point does first: take the driver's one lock, be counted, and perhaps be made to fail.
 * In instant mode the entry points on a launch's path take no lock. */
#pragma once

#include "tools/simgpu/base/scenario.h"

#include <pthread.h>
#include <stdatomic.h>

struct simulator {
    const struct scenario *scenario; /* NULL until the driver has started */
    bool instant;
    bool inspects_calls; /* there are faults to inject or calls to count */
    atomic_bool device_lost;
    GRand *random;
};

extern struct simulator sim;

/* 0, or 1 in the copy of the library that is the second driver. */
extern const unsigned driver_number;

struct call {
    bool locked;
    ze_result_t result;
};

struct call call_enter(const char *function);
void call_unlock(void);
void call_lock(void);

static inline void call_leave(const struct call *call) {
    if (call->locked)
        call_unlock();
}

#define CALL_SCOPE(name) __attribute__((cleanup(call_leave), unused)) const struct call name

/* Holds the lock to the end of the block, unless this thread holds it already. */
#define LOCK() CALL_SCOPE(lock_scope) = call_enter(NULL)

#define ENTER_UNLESS(skip)                                               \
    CALL_SCOPE(call) = (skip) ? (struct call){0} : call_enter(__func__); \
    if (call.result)                                                     \
    return call.result

#define ENTER() ENTER_UNLESS(false)
#define ENTER_HOT() ENTER_UNLESS(sim.instant && !sim.inspects_calls)

/* Returns a result other than success from the calling function. */
#define TRY(expression)                   \
    do {                                  \
        ze_result_t tried = (expression); \
        if (tried)                        \
            return tried;                 \
    } while (0)

/* Starts the above, once the scenario is known. */
void call_configure(const struct scenario *scenario);

/* Without the lock until `condition` is signalled or the real time is `deadline_ns`. */
void call_wait(pthread_cond_t *condition, int64_t deadline_ns);

/* Spends host time without the lock. */
void call_sleep(int64_t duration_ns);

/* Spends the scenario's launch_time. Call it before any handle is looked up. */
void call_spend_launch_time(void);

/* The entry point that this thread is in. */
const char *call_function(void);

/* Whether the caller is the library which the scenario watches. */
bool call_is_watched(void);

pid_t call_thread_id(void);

/* In a forked child, whose parent took the lock first. */
void call_after_fork(void);

/* Reports something that real hardware would answer with a hang, a fault or wrong data. */
void complain(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* The usual two-step enumeration: how many of `available` items to store in `items`. Sets `*count`. */
uint32_t call_enumerate(uint32_t *count, const void *items, uint32_t available);

/* The extension structure of that type in a pNext chain, or NULL. */
void *call_extension(const void *chain, uint32_t type);
