/* Background threads that the profiled program cannot notice through signals, or after a fork. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Starts a joinable thread with every signal blocked. Returns 0 or an error number. */
int trace_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);

/* Of those threads. Each counts itself from inside, so Linux never lists fewer than started and did not end.
 */
struct trace_thread_counts {
    unsigned started, ended;
};
struct trace_thread_counts trace_thread_counts(void);

/* The moment that far from now, as the timed functions of pthreads take it. */
struct timespec trace_thread_deadline(uint64_t timeout_ns);

/* Joins the thread, or detaches it and returns false when the time is up. */
bool trace_thread_join(pthread_t thread, uint64_t timeout_ns);

/* Sleeps while `*word` is `seen`, until trace_thread_wake() or the timeout. May return early. A fork
 * waits, for a second at most, until all of our threads sleep here. */
void trace_thread_sleep(_Atomic uint32_t *word, uint32_t seen, uint64_t timeout_ns);

/* Adds one to `*word` and wakes those that sleep on it. */
void trace_thread_wake(_Atomic uint32_t *word);
