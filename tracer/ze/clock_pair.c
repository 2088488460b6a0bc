#include "tracer/ze/clock_pair.h"

#include "tracer/base/clock.h"
#include "tracer/base/thread.h"
#include "tracer/ze/callbacks.h"
#include "tracer/ze/state.h"

#define TRIES 4
#define QUICK_NS 10000u
/* While other threads keep the driver busy, every one of those few may be slow. */
#define SLOW_NS 100000u
#define SLOW_TRIES 32
#define SLOW_TOTAL_NS 20000000u

#define KEPT_NS 1000000000u
/* Two oscillators differ by at most one part in this many. */
#define DRIFT_DIVISOR 10000u

/* A virtual function reads its clock by a submission, which may wait for the program. Past this, a reading
 * goes ahead out of turn. */
#define TURN_WAIT_NS 250000000u

ZE_CALLBACK(before_programs_reading, ze_device_get_global_timestamps_params_t) {
    ZE_CALLBACK_GUARD();
    const struct timespec deadline = trace_thread_deadline(TURN_WAIT_NS);
    if (pthread_rwlock_timedrdlock(&ze_state.clock_calls, &deadline) == 0)
        *call = &ze_state.clock_calls;
}

ZE_CALLBACK(after_programs_reading, ze_device_get_global_timestamps_params_t) {
    ZE_CALLBACK_GUARD();
    if (*call)
        pthread_rwlock_unlock(*call);
}

void clock_pair_follow_program(const struct ze_tracer *tracer) {
    ZE_TRACER_REGISTER(tracer, DeviceGetGlobalTimestamps, before_programs_reading, after_programs_reading);
}

static bool is_worth_trying(unsigned tries, uint64_t least_ns, uint64_t total_ns) {
    return tries < TRIES ? least_ns > QUICK_NS
                         : tries < SLOW_TRIES && least_ns > SLOW_NS && total_ns < SLOW_TOTAL_NS;
}

/* On i915 the driver asks the kernel for the device's clock, and only then reads the host's
 * (IoctlHelperI915::setGpuCpuTimes). If the thread loses its core in between, the pair is off by
 * milliseconds. The time from before the call to the host's reading bounds that error, so of several tries
 * the quickest is taken. */
static bool read_quickest(const struct ze_device *device, struct clock_pair *pair) {
    uint64_t least_ns = UINT64_MAX, total_ns = 0;
    for (unsigned tries = 0; is_worth_trying(tries, least_ns, total_ns); tries++) {
        struct clock_pair read;
        const uint64_t before_ns = trace_now_ns();
        if (ze.zeDeviceGetGlobalTimestamps(device->handle, &read.host_ns, &read.device_ticks) !=
            ZE_RESULT_SUCCESS)
            return tries > 0;
        read.error_ns = read.host_ns > before_ns ? read.host_ns - before_ns : 0;
        total_ns += read.error_ns;
        if (read.error_ns < least_ns) {
            least_ns = read.error_ns;
            *pair = read;
        }
    }
    return true;
}

bool clock_pair_read(const struct ze_device *device, struct clock_pair *pair) {
    const struct timespec deadline = trace_thread_deadline(TURN_WAIT_NS);
    const bool has_turn = pthread_rwlock_timedwrlock(&ze_state.clock_calls, &deadline) == 0;
    const bool is_read = read_quickest(device, pair);
    if (has_turn)
        pthread_rwlock_unlock(&ze_state.clock_calls);
    return is_read;
}

bool clock_pair_best(const struct ze_device *device, struct clock_pair *pair) {
    if (!clock_pair_read(device, pair))
        return false;
    lock_take(&ze_state.clock_pairs_lock);
    struct clock_pair *kept = &ze_state.clock_pairs[device->id - 1];
    const uint64_t age_ns = pair->host_ns > kept->host_ns ? pair->host_ns - kept->host_ns : 0;
    if (age_ns < KEPT_NS && pair->error_ns > QUICK_NS + 2 * kept->error_ns + age_ns / DRIFT_DIVISOR)
        *pair = *kept;
    else
        *kept = *pair;
    lock_release(&ze_state.clock_pairs_lock);
    return true;
}
