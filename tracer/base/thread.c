#include "tracer/base/thread.h"

#include "tracer/base/clock.h"
#include "tracer/base/state.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* A thread of ours may be stuck on a disk, and must not hold up a fork for longer than this. */
#define FORK_PATIENCE_NS 1000000000u
#define FORK_POLL_NS 50000u
/* In `activity`, one thread of the program that is in fork(). The bits below count ours that are awake. */
#define ONE_FORK 0x10000u

struct thread_job {
    void *(*run)(void *);
    void *argument;
};

static struct base_state {
    _Atomic unsigned started_count, ended_count;
    _Atomic uint32_t activity;
    _Atomic bool is_stuck; /* a fork has waited in vain, and not all threads have slept since */
} base_state;

static _Thread_local bool is_own_thread;

static struct timespec to_timespec(uint64_t time_ns) {
    return (struct timespec){(time_t)(time_ns / 1000000000), (long)(time_ns % 1000000000)};
}

static void wake_up(void) {
    for (uint32_t seen = base_state.activity;
         seen >= ONE_FORK || !atomic_compare_exchange_weak(&base_state.activity, &seen, seen + 1);
         seen = base_state.activity)
        if (seen >= ONE_FORK)
            syscall(SYS_futex, &base_state.activity, FUTEX_WAIT_PRIVATE, seen, NULL, NULL, 0);
}

static void fall_asleep(void) {
    if (--base_state.activity % ONE_FORK == 0)
        base_state.is_stuck = false;
}

/* A program with one thread may call anything after fork(), and our threads must not change that. A lock that
 * one of them holds at that moment, in an allocator or in the driver, would stay locked in the child for
 * ever. So a fork waits until all of them sleep, and they sleep on until it is done. */
static void before_fork(void) {
    int saved_errno = errno;
    uint64_t deadline_ns = trace_now_ns() + FORK_PATIENCE_NS;
    for (uint32_t seen = base_state.activity;; seen = base_state.activity) {
        if (seen % ONE_FORK > is_own_thread && !base_state.is_stuck) {
            syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = FORK_POLL_NS}, NULL);
            if (trace_now_ns() > deadline_ns)
                base_state.is_stuck = true;
        } else if (atomic_compare_exchange_weak(&base_state.activity, &seen, seen + ONE_FORK)) {
            break;
        }
    }
    errno = saved_errno;
}

static void after_fork_in_parent(void) {
    base_state.activity -= ONE_FORK;
    syscall(SYS_futex, &base_state.activity, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

static void base_after_fork(void) {
    state_clear(&base_state, sizeof base_state);
    is_own_thread = false;
}

/* Handlers that were registered later run earlier, so this one runs before the driver's takes its locks. */
static void watch_for_forks(void) {
    pthread_atfork(before_fork, after_fork_in_parent, base_after_fork);
}

static void *run_counted(void *allocated) {
    struct thread_job job = *(struct thread_job *)allocated;
    free(allocated);
    is_own_thread = true;
    base_state.started_count++;
    void *result = job.run(job.argument);
    base_state.ended_count++;
    fall_asleep();
    return result;
}

int trace_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument) {
    struct thread_job *job = malloc(sizeof *job);
    if (!job)
        return ENOMEM;
    *job = (struct thread_job){run, argument};
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_for_forks);
    base_state.activity++; /* It is awake from now on, since even its start allocates. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(thread, NULL, run_counted, job);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error) {
        fall_asleep();
        free(job);
    } else {
        pthread_setname_np(*thread, name);
    }
    return error;
}

struct trace_thread_counts trace_thread_counts(void) {
    unsigned ended = base_state.ended_count;
    return (struct trace_thread_counts){.started = base_state.started_count, .ended = ended};
}

struct timespec trace_thread_deadline(uint64_t timeout_ns) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    struct timespec deadline = to_timespec((uint64_t)now.tv_nsec + timeout_ns);
    deadline.tv_sec += now.tv_sec;
    return deadline;
}

bool trace_thread_join(pthread_t thread, uint64_t timeout_ns) {
    const struct timespec deadline = trace_thread_deadline(timeout_ns);
    if (!pthread_timedjoin_np(thread, NULL, &deadline))
        return true;
    pthread_detach(thread);
    return false;
}

void trace_thread_sleep(_Atomic uint32_t *word, uint32_t seen, uint64_t timeout_ns) {
    int saved_errno = errno;
    struct timespec timeout = to_timespec(timeout_ns);
    if (is_own_thread)
        fall_asleep();
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, seen, &timeout, NULL, 0);
    if (is_own_thread)
        wake_up();
    errno = saved_errno;
}

void trace_thread_wake(_Atomic uint32_t *word) {
    atomic_fetch_add(word, 1);
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}
