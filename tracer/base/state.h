/* Each folder of the tracer keeps its variables in two structs, which its state.h declares. FOLDER_state
 * belongs to one process: all zeros is its start, and FOLDER_after_fork() returns it to that in the child of
 * a fork. FOLDER_inherited has what the child keeps, such as the options.
 *
 * What the state pointed to is left allocated in the child, since another thread may have been changing it.
 */
#pragma once

#include <stddef.h>

/* Lets other files address such a struct directly, which saves instructions on the path of a launch. */
#define STATE_EXTERN extern __attribute__((visibility("hidden")))

/* Sets a state to all zeros, which also unlocks its locks. It writes only where the state is not zero, so the
 * unused pages of a sparse array take no memory. */
void state_clear(void *state, size_t size_bytes);
