#include "tracer/trace/thread.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

struct thread_job {
    void *(*run)(void *);
    void *argument;
};

static _Atomic unsigned started_count, ended_count;

static struct timespec to_timespec(uint64_t time_ns) {
    return (struct timespec){(time_t)(time_ns / 1000000000), (long)(time_ns % 1000000000)};
}

static void *run_counted(void *allocated) {
    struct thread_job job = *(struct thread_job *)allocated;
    free(allocated);
    started_count++;
    void *result = job.run(job.argument);
    ended_count++;
    return result;
}

int trace_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument) {
    struct thread_job *job = malloc(sizeof *job);
    if (!job)
        return ENOMEM;
    *job = (struct thread_job){run, argument};
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(thread, NULL, run_counted, job);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error)
        free(job);
    else
        pthread_setname_np(*thread, name);
    return error;
}

struct trace_thread_counts trace_thread_counts(void) {
    unsigned ended = ended_count;
    return (struct trace_thread_counts){.started = started_count, .ended = ended};
}

void trace_thread_forget(void) {
    started_count = ended_count = 0;
}

bool trace_thread_join(pthread_t thread, uint64_t timeout_ns) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    struct timespec deadline = to_timespec((uint64_t)now.tv_nsec + timeout_ns);
    deadline.tv_sec += now.tv_sec;
    if (!pthread_timedjoin_np(thread, NULL, &deadline))
        return true;
    pthread_detach(thread);
    return false;
}

void trace_thread_sleep(_Atomic uint32_t *word, uint32_t seen, uint64_t timeout_ns) {
    int saved_errno = errno;
    struct timespec timeout = to_timespec(timeout_ns);
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, seen, &timeout, NULL, 0);
    errno = saved_errno;
}

void trace_thread_wake(_Atomic uint32_t *word) {
    atomic_fetch_add(word, 1);
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}
