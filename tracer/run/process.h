/* What the system knows about a process. Any thread. */
#pragma once

#include "tracer/trace/format.h"

#include <time.h>

static inline uint64_t clock_now_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000u + (uint64_t)now.tv_nsec;
}

/* The start of /proc/PID/NAME, with a NUL after it. Returns its length, 0 on failure. */
size_t process_read(int pid, const char *name, char *text, size_t size_bytes);

/* Notes the time, when the library is loaded and in the child of a fork. */
void process_mark_start(void);

/* This process, but for its rank and pass. The texts last until the next call. */
struct trace_process process_describe(void);

/* Whether any thread is left but the main one and zeprof's own. */
bool process_has_program_threads(void);
