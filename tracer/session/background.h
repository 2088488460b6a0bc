/* The recording's background thread. It does a round of work at intervals, and tasks for the program's
 * threads. A program may leave from a signal handler that interrupted zeprof, the driver or malloc(); work
 * done on that thread could then wait for ever, whereas a task is only waited for so long. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* `round` returns how long to sleep before the next. Returns 0 or an error number. */
int background_start(uint64_t (*round)(void));

/* Runs `task` between two rounds, or on the calling thread if there is no other. Any thread may ask, also
 * in a signal handler. Gives up on a task that is stuck, and on all that follow while it is. */
void background_run(void (*task)(void));

/* Starts the next round now. */
void background_wake(void);

/* From a task: there are no more rounds. */
void background_end(void);
