/* What the system knows about a process. Any thread. */
#pragma once

#include "tracer/format/format.h"

#include <time.h>

static inline uint64_t clock_now_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000u + (uint64_t)now.tv_nsec;
}

/* The start of /proc/PID/NAME, with a NUL after it. Returns its length, 0 on failure. */
size_t process_read(int pid, const char *name, char *text, size_t size_bytes);

/* All of /proc/PID/NAME, with a NUL after it, for free(). NULL and a size of 0 on failure. */
char *process_read_whole(int pid, const char *name, size_t *size_bytes);

/* The letter that ps shows, such as T for stopped and Z for ended; '?' if there is no such process. */
char process_state(int pid);

/* 0 if it is not known. */
int process_parent(int pid);

/* This process's command line, with its secrets masked. It lasts until the next call. */
const char *process_command_line(void);

/* Notes the time, when the library is loaded and in the child of a fork. */
void process_mark_start(void);

/* This process, but for its rank and pass. The texts last until the next call. */
struct trace_process process_describe(void);

/* False only if it is certain that all threads have ended but zeprof's own. */
bool process_has_program_threads(void);
