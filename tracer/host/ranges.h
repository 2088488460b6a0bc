/* The named ranges that the program opens and closes. Each thread has its own nest of them. Any thread may
 * call these functions, also before Level Zero has started: what happened by then is written once it has. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Both return the id of the thread's innermost range afterwards, 0 for none. A pop too many does nothing. */
uint32_t ranges_push(const char *name);
uint32_t ranges_pop(void);

/* Just before each pause_set() of the records. One thread at a time. */
void ranges_note_pause(bool paused);

/* Once the trace is open: writes the ranges that exist. Later calls do nothing. */
void ranges_open(void);

/* Writes what the calling thread did before the trace was open. */
void ranges_catch_up(void);

/* Around a fork. The child keeps the ranges that its thread is in, but records nothing until ranges_open().
 */
void ranges_before_fork(void);
void ranges_resume_parent(void);
void ranges_resume_child(void);
