/* Keeps the recording going for as long as the program can use Level Zero, and ends it however that leaves.
 */
#include "preload/interpose.h"
#include "tracer/session/run.h"

#include <stdlib.h>
#include <unistd.h>

int __cxa_atexit(void (*handler)(void *), void *argument, void *library);

DEFINE_NEXT(_exit)

/* Python's worker processes end like this. */
EXPORTED void _exit(int status) {
    run_before_sudden_exit(status);
    next__exit()(status);
    __builtin_unreachable();
}

EXPORTED void _Exit(int status) {
    _exit(status);
}

static void at_end_of_exit(void *unused) {
    run_end();
}

/* A preloaded library's destructor runs after the program's, and before those of the other libraries. */
static __attribute__((destructor)) void at_teardown(void) {
    run_before_teardown();
}

static __attribute__((constructor)) void watch_for_exit(void) {
    next__exit(); /* a signal handler cannot look it up */

    /* Tied to no library and registered before main(), this runs after every destructor. */
    __cxa_atexit(at_end_of_exit, NULL, NULL);
}
