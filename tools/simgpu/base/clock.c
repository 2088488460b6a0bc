#include "tools/simgpu/base/clock.h"

#include <errno.h>
#include <math.h>

#define WANDER_RADIANS_PER_NS (2 * G_PI / 1200e9)

static int64_t read_ns(clockid_t id) {
    struct timespec now;
    clock_gettime(id, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

int64_t clock_now_ns(void) {
    return read_ns(CLOCK_MONOTONIC_RAW);
}

int64_t clock_real_ns(void) {
    return read_ns(CLOCK_MONOTONIC);
}

static int64_t time_scale = 1;

__attribute__((constructor)) static void read_time_scale(void) {
    time_scale = MAX(1, g_ascii_strtoll(g_getenv("SIMGPU_TIME_SCALE") ?: "1", NULL, 10));
}

int64_t clock_real_deadline_ns(int64_t time_ns) {
    return time_ns == NEVER ? NEVER : clock_real_ns() + (time_ns - clock_now_ns()) / time_scale;
}

struct timespec clock_timespec(int64_t time_ns) {
    return (struct timespec){time_ns / 1000000000, time_ns % 1000000000};
}

void clock_sleep(int64_t duration_ns) {
    if (duration_ns <= 0)
        return;
    struct timespec deadline = clock_timespec(clock_real_deadline_ns(clock_now_ns() + duration_ns));
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, NULL) == EINTR)
        continue;
}

struct device_clock clock_create(const struct card_settings *settings, int64_t epoch_ns) {
    double nominal = settings->clock_hz / 1e9;
    uint64_t start_ticks = (uint64_t)(int64_t)settings->clock_start_ticks;
    return (struct device_clock){
        .epoch_ns = epoch_ns,
        .start_ticks =
            settings->clock_start_ticks < 0 ? clock_wrap(start_ticks, settings->clock_bits) : start_ticks,
        .ticks_per_ns = nominal * (settings->broken.timestamps ? 1.2 : 1 + settings->drift_ppm / 1e6),
        .wander_ticks = nominal * settings->wander_ppm / 1e6 / WANDER_RADIANS_PER_NS,
    };
}

uint64_t clock_ticks(const struct device_clock *clock, int64_t time_ns) {
    double elapsed_ns = (double)(time_ns - clock->epoch_ns);
    double ticks = elapsed_ns * clock->ticks_per_ns;
    if (clock->wander_ticks)
        ticks += clock->wander_ticks * (1 - cos(elapsed_ns * WANDER_RADIANS_PER_NS));
    return clock->start_ticks + (uint64_t)(int64_t)ticks;
}
