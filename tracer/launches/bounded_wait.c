#include "tracer/launches/bounded_wait.h"

#include "tracer/kernels/activity.h"
#include "tracer/launches/state.h"
#include "tracer/writer/trace.h"

#include <stdatomic.h>
#include <sys/param.h>

#define PATIENCE_NS INT64_C(200000000)
#define POLL_NS 50000
#define RECOVERY_RATIO 100

static bool poll_until(bool (*is_over)(void *), void *argument, int64_t start_ns, int64_t patience_ns,
                       int64_t *waited_ns) {
    bool over;
    do {
        nanosleep(&(struct timespec){.tv_nsec = POLL_NS}, NULL);
        /* The clock is read first, so that a thread that was descheduled still has one more look. */
        *waited_ns = (int64_t)trace_now_ns() - start_ns;
        over = is_over(argument);
    } while (!over && *waited_ns < patience_ns);
    activity_record_delay((uint64_t)start_ns, (uint64_t)*waited_ns);
    return over;
}

bool bounded_wait(bool (*is_over)(void *argument), void *argument) {
    if (is_over(argument))
        return true;
    int64_t now_ns = (int64_t)trace_now_ns(), waited_ns;
    int64_t spent_ns = MAX(launches_state.allowance_recovered_ns - now_ns, 0) / RECOVERY_RATIO;
    bool over = poll_until(is_over, argument, now_ns, PATIENCE_NS - spent_ns, &waited_ns);
    launches_state.allowance_recovered_ns =
        now_ns + MIN(spent_ns + (over ? -waited_ns : waited_ns), PATIENCE_NS) * RECOVERY_RATIO;
    return over;
}

bool bounded_wait_regardless(bool (*is_over)(void *argument), void *argument) {
    int64_t waited_ns;
    return is_over(argument) ||
           poll_until(is_over, argument, (int64_t)trace_now_ns(), PATIENCE_NS, &waited_ns);
}
