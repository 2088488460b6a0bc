/* Stacks for zeprof's own threads. The tracing layer keeps pointers into the thread-local storage of every
 * thread that has called Level Zero, and writes through them at exit. In the child of a fork, glibc hands the
 * stacks that it made for the parent's threads to new threads, and frees that storage. It leaves a stack that
 * we made alone. Any thread may call these functions. */
#pragma once

#include <pthread.h>
#include <stddef.h>

struct thread_stack {
    char *base; /* NULL for none */
    size_t size_bytes;
};

/* Maps a stack of the default size with a guard page below it, and puts it into `attributes`. */
struct thread_stack thread_stack_map(pthread_attr_t *attributes);

/* Once its thread has been joined, or was never started. */
void thread_stack_unmap(struct thread_stack stack);

/* The stack of a thread that thread_stack_map() has served, or none if it cannot be found. */
struct thread_stack thread_stack_of(pthread_t thread);
