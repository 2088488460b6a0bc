/* The host's clock. Any thread may read it, also in a signal handler. */
#pragma once

#include <stdint.h>
#include <time.h>

/* The trace's host clock, which is also the one that Level Zero pairs with device ticks. */
static inline uint64_t trace_now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_RAW, &now);
    return (uint64_t)now.tv_sec * 1000000000u + (uint64_t)now.tv_nsec;
}
