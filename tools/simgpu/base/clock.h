/* Host time, and each card's clock as a function of it. Any thread. */
#pragma once

#include "tools/simgpu/base/scenario.h"

#include <time.h>

#define NEVER INT64_MAX

struct device_clock {
    int64_t epoch_ns;
    uint64_t start_ticks;
    double ticks_per_ns, wander_ticks;
};

/* CLOCK_MONOTONIC_RAW, which libsimclock.so may have sped up. */
int64_t clock_now_ns(void);

/* CLOCK_MONOTONIC, in which the program's timeouts count. */
int64_t clock_real_ns(void);

/* The real time at which clock_now_ns() reaches `time_ns`. */
int64_t clock_real_deadline_ns(int64_t time_ns);

struct timespec clock_timespec(int64_t time_ns);
void clock_sleep(int64_t duration_ns);

struct device_clock clock_create(const struct card_settings *settings, int64_t epoch_ns);

/* Not wrapped to the valid bits. */
uint64_t clock_ticks(const struct device_clock *clock, int64_t time_ns);

static inline uint64_t clock_wrap(uint64_t ticks, uint32_t bits) {
    return ticks & (UINT64_MAX >> (64 - bits));
}
