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

/* Runs `argv`, passes signals on to it, and returns its exit status: 128 + N after signal N. `prepare` is
 * called in the new process. All signals stay blocked afterwards, so that none can replace that status. */
int child_run(char **argv, void (*prepare)(void *context), void *context, struct child *child);

#define CHILD_TASK_DIED (-1)
#define CHILD_TASK_INTERRUPTED (-2)

/* After child_run(): calls `task` in a process of its own, whose crash cannot become zeprof's, and returns
 * its result, from 0 to 255. A signal that asks zeprof to end interrupts it. */
int child_run_task(int (*task)(void *context), void *context);

/* If a signal ended the program, ends zeprof by the same one. The first process of a container survives that.
 */
void child_share_fate(const struct child *child);

/* Becomes the program. Returns the exit status, after a message, if that fails. */
int child_become(char **argv);
