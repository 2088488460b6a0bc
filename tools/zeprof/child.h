/* Runs the profiled program as if nobody stood between it and its caller. Main thread only. */
#pragma once

#include <sys/types.h>

struct child {
    pid_t pid; /* 0 if it could not be started */
    int wait_status;
};

/* 0 if `program` looks as if it can be run; else, after a message, the exit status that a shell would give.
 */
int child_check(const char *program);

/* Runs `argv`, passes signals on to it, and returns its exit status: 128 + N after signal N.
 * Signals stay blocked, so that one which came too late for the program cannot keep its trace from being
 * saved. */
int child_run(char **argv, struct child *child);

/* Drops those signals, and lets new ones through. */
void child_stop_watching(void);

/* Becomes the program. Returns the exit status, after a message, if that fails. */
int child_become(char **argv);
