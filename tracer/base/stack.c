#include "tracer/base/stack.h"

#include <sys/mman.h>
#include <unistd.h>

struct thread_stack thread_stack_map(pthread_attr_t *attributes) {
    const size_t guard_bytes = (size_t)getpagesize();
    size_t usable_bytes;
    pthread_attr_getstacksize(attributes, &usable_bytes);
    struct thread_stack stack = {.size_bytes = guard_bytes + usable_bytes};
    stack.base = mmap(NULL, stack.size_bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
    if (stack.base == MAP_FAILED)
        return (struct thread_stack){0};
    mprotect(stack.base, guard_bytes, PROT_NONE);
    /* A huge page would make each thread cost 2 MiB. */
    madvise(stack.base, stack.size_bytes, MADV_NOHUGEPAGE);
    pthread_attr_setstack(attributes, stack.base + guard_bytes, usable_bytes);
    return stack;
}

void thread_stack_unmap(struct thread_stack stack) {
    if (stack.base)
        munmap(stack.base, stack.size_bytes);
}

struct thread_stack thread_stack_of(pthread_t thread) {
    const size_t guard_bytes = (size_t)getpagesize();
    pthread_attr_t attributes;
    void *usable;
    size_t usable_bytes;
    if (pthread_getattr_np(thread, &attributes) != 0)
        return (struct thread_stack){0};
    pthread_attr_getstack(&attributes, &usable, &usable_bytes);
    pthread_attr_destroy(&attributes);
    return (struct thread_stack){(char *)usable - guard_bytes, guard_bytes + usable_bytes};
}
