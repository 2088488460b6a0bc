/* Keeps the recording going for as long as the program can use Level Zero, and ends it however that leaves.
 */
#include "preload/bootstrap.h"
#include "tracer/session/run.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

int __cxa_atexit(void (*handler)(void *), void *argument, void *library);
int __cxa_thread_atexit_impl(void (*destructor)(void *), void *object, void *library);

DEFINE_NEXT(_exit)
DEFINE_NEXT(__cxa_thread_atexit_impl)

struct deferred {
    void (*destructor)(void *);
    void *object;
    struct deferred *next;
};

static pthread_key_t deferred_key;
static bool has_deferred_key;

static void run_deferred(void *list) {
    for (struct deferred *deferred = list, *next; deferred; deferred = next) {
        next = deferred->next;
        deferred->destructor(deferred->object);
        free(deferred);
    }
}

static void create_deferred_key(void) {
    has_deferred_key = pthread_key_create(&deferred_key, run_deferred) == 0;
}

static bool defer_to_thread_end(void (*destructor)(void *), void *object) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_deferred_key);
    struct deferred *deferred = has_deferred_key ? malloc(sizeof *deferred) : NULL;
    if (!deferred)
        return false;
    *deferred = (struct deferred){destructor, object, pthread_getspecific(deferred_key)};
    if (pthread_setspecific(deferred_key, deferred) == 0)
        return true;
    free(deferred);
    return false;
}

/* exit() begins by destroying the thread's C++ thread-local objects, and without its own the tracing layer
 * makes no more callbacks on that thread. We would miss what atexit handlers and static destructors launch,
 * and go on using what they destroy. A key's destructor runs when a thread ends, but not in exit(). */
EXPORTED int __cxa_thread_atexit_impl(void (*destructor)(void *), void *object, void *library) {
    if (bootstrap_in_tracing_layer(library) && defer_to_thread_end(destructor, object))
        return 0;
    return next___cxa_thread_atexit_impl()(destructor, object, library);
}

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

static __attribute__((constructor)) void watch_for_exit(void) {
    next__exit(); /* a signal handler cannot look it up */

    /* Tied to no library and registered before main(), this runs after every destructor. */
    __cxa_atexit(at_end_of_exit, NULL, NULL);
}
