#include "tracer/metrics/stream_guard.h"

#include "tracer/metrics/catalog.h"
#include "tracer/metrics/state.h"
#include "tracer/writer/log.h"
#include "tracer/writer/trace.h"
#include "tracer/ze/callbacks.h"

#include <errno.h>
#include <sys/ioctl.h>

/* DRM_IOCTL_XE_OBSERVATION and DRM_IOCTL_I915_PERF_OPEN. Older systems have no header for the first. */
#define XE_OBSERVATION _IOW('d', 0x4b, uint64_t[4])
#define I915_PERF_OPEN _IOW('d', 0x76, uint64_t[2])

/* A process that only tries the stream out has it for about this long. A program that opens a stream by
 * itself may mean to wait its turn, but must not hang because zeprof has the stream in another process. */
#define OWN_PATIENCE_NS UINT64_C(2000000)
#define PROGRAM_PATIENCE_NS UINT64_C(2000000000)
#define RETRY_NAP_NS 200000
/* Refusals that lie further apart belong to different attempts. */
#define ATTEMPT_GAP_NS UINT64_C(1000000000)

static _Thread_local struct {
    int error;
    uint64_t first_ns, latest_ns; /* of the refusals of one attempt */
} refusal;

static bool patience_is_over(void) {
    const uint64_t now_ns = trace_now_ns();
    if (now_ns - refusal.latest_ns > ATTEMPT_GAP_NS) {
        refusal.first_ns = refusal.latest_ns = now_ns;
        return false;
    }
    nanosleep(&(struct timespec){.tv_nsec = RETRY_NAP_NS}, NULL);
    refusal.latest_ns = now_ns;
    /* With the variable, the driver tries the stream out inside the program's zeInit. */
    const bool is_ours = ze_own_calls > 0 || catalog_enabled_by_variable();
    return now_ns - refusal.first_ns > (is_ours ? OWN_PATIENCE_NS : PROGRAM_PATIENCE_NS);
}

void stream_guard_ioctl_failed(unsigned long request) {
    if ((uint32_t)request != XE_OBSERVATION && (uint32_t)request != I915_PERF_OPEN)
        return;
    int error = errno;
    if (error == EBUSY || error == EACCES || error == EPERM)
        refusal.error = error;
    else if (error == EINVAL && (uint32_t)request == I915_PERF_OPEN && !refusal.error)
        refusal.error = STREAM_GUARD_UNKNOWN_TO_I915;
    if (error == EBUSY && patience_is_over()) {
        TRACE_LOG("a counter stream stays busy, so the driver is made to give up");
        refusal.latest_ns = 0;
        metrics_inherited.guard_gave_up = true;
        error = EALREADY;
    }
    errno = error;
}

void stream_guard_begin(void) {
    refusal.error = errno = 0;
    refusal.latest_ns = 0;
    ze_own_calls++;
}

void stream_guard_end(void) {
    ze_own_calls--;
    if (refusal.error)
        errno = refusal.error;
}

bool stream_guard_gave_up(void) {
    return metrics_inherited.guard_gave_up;
}
