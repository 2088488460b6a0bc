/* Notes that a thread sleeps for a set time. The report can then tell a pause that the program chose from a
 * wait for a request, although the thread is asleep in both. */
#include "preload/interpose.h"
#include "tracer/session/run.h"

#include <time.h>
#include <unistd.h>

DEFINE_NEXT(nanosleep)
DEFINE_NEXT(clock_nanosleep)
DEFINE_NEXT(usleep)

EXPORTED BEFORE_SANITIZERS int nanosleep(const struct timespec *requested_time, struct timespec *remaining) {
    run_note_sleep();
    return next_nanosleep()(requested_time, remaining);
}

EXPORTED BEFORE_SANITIZERS int clock_nanosleep(clockid_t clock_id, int flags, const struct timespec *req,
                                               struct timespec *rem) {
    run_note_sleep();
    return next_clock_nanosleep()(clock_id, flags, req, rem);
}

EXPORTED BEFORE_SANITIZERS int usleep(useconds_t useconds) {
    run_note_sleep();
    return next_usleep()(useconds);
}

/* A signal handler may sleep, and must then not be the first to look a function up. */
__attribute__((constructor)) static void find_sleeps(void) {
    next_nanosleep();
    next_clock_nanosleep();
    next_usleep();
}
