/* Reads the host's clock and a device's at one instant. Any thread may. Each reading costs a system call. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct ze_device;
struct ze_tracer;

struct clock_pair {
    uint64_t host_ns; /* CLOCK_MONOTONIC_RAW */
    uint64_t device_ticks;
    uint64_t error_ns; /* The device's clock was read at most this long before `host_ns`. */
};

/* Intel's driver reads the clocks without a lock (DeviceTime::getGpuCpuTimestamps), and a call that another
 * overtakes can return wrong ticks. So our readings take turns with each other and, from here on, with the
 * program's. */
void clock_pair_follow_program(const struct ze_tracer *tracer);

bool clock_pair_read(const struct ze_device *device, struct clock_pair *pair);

/* The same, unless a pair of the last second tells the present time better than a new one does. */
bool clock_pair_best(const struct ze_device *device, struct clock_pair *pair);
