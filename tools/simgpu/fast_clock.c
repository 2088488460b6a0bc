/* libsimclock.so: preloaded, it speeds up CLOCK_MONOTONIC_RAW, the clock that Level Zero pairs with device
 * ticks. Scale and epoch come from the environment, so all processes of a run agree on the time. */
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static int64_t scale = 1, epoch_ns;

__attribute__((constructor)) static void read_environment(void) {
    scale = strtoll(getenv("SIMGPU_TIME_SCALE") ?: "1", NULL, 10);
    epoch_ns = strtoll(getenv("SIMGPU_TIME_EPOCH_NS") ?: "0", NULL, 10);
}

/* A system call, since dlsym may be hooked, and sanitizers read the clock before it can be used. */
int clock_gettime(clockid_t clock_id, struct timespec *tp) {
    int status = (int)syscall(SYS_clock_gettime, clock_id, tp);
    if (status == 0 && clock_id == CLOCK_MONOTONIC_RAW) {
        int64_t time_ns = epoch_ns + (tp->tv_sec * 1000000000 + tp->tv_nsec - epoch_ns) * scale;
        *tp = (struct timespec){time_ns / 1000000000, time_ns % 1000000000};
    }
    return status;
}
