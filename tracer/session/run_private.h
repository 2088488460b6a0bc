/* What run_start.c, run_steering.c and run_exit.c share. Others use run.h. */
#pragma once

#include "tracer/session/run.h"
#include "tracer/session/state.h"

#define KEEP_ERRNO() __attribute__((cleanup(ze_restore_errno), unused)) const int saved_errno = errno

/* Reads the settings from the environment, the first time that it is called. */
void run_set_up(void);

/* Take and release the session's lock. The release first puts any change of the steering into effect. */
void run_lock(void);
void run_unlock(void);

/* Pauses or resumes as PTI_ENABLE_COLLECTION says. It needs the lock, except inside run_set_up(). */
void run_obey_pti_variable(void);

/* Starts to listen to `zeprof ctl`, and obeys the commands that are there already. It needs the lock. */
void run_listen(const struct trace_process *process);

/* One round of the background thread. Returns the time until the next. */
uint64_t run_round(void);

/* The handler for atexit(), which stops the collectors while the driver is alive. */
void run_at_exit(void);
