/* Random choices, so that no sample falls in step with the program's loop. Any thread may make them. */
#pragma once

#include "tracer/base/clock.h"

/* A number from 0 to just below `limit`. */
static inline uint64_t chance_below(uint64_t limit) {
    static _Thread_local uint64_t state;
    if (state == 0)
        state = trace_now_ns();
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (uint64_t)(((unsigned __int128)(state >> 32) * limit) >> 32);
}

/* From half of `mean` to one and a half times it. */
static inline uint64_t chance_around(uint64_t mean) {
    return mean / 2 + chance_below(mean);
}
