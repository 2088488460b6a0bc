/* A lock for the path of every launch, where it is almost never contended. Unlike a mutex it is released with
 * a plain store, which halves its cost; in return a waiter has to poll. It leaves errno alone. All zeros
 * is unlocked. */
#pragma once

#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <time.h>

#define LOCK_YIELDS 16
#define LOCK_NAP_NS 20000

struct lock {
    _Atomic bool taken;
};

static inline void lock_take(struct lock *lock) {
    /* This pairs with the store in lock_release(). */
    for (unsigned tries = 0; atomic_exchange_explicit(&lock->taken, true, memory_order_acquire); tries++) {
        if (tries < LOCK_YIELDS)
            sched_yield();
        else
            clock_nanosleep(CLOCK_MONOTONIC, 0, &(struct timespec){.tv_nsec = LOCK_NAP_NS}, NULL);
    }
}

static inline void lock_release(struct lock *lock) {
    /* This pairs with the exchange in lock_take(). */
    atomic_store_explicit(&lock->taken, false, memory_order_release);
}
