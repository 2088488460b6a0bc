/* Puts the lines of Python code into a host call stack, in place of the interpreter's own frames. Any thread.
 */
#pragma once

#include "report/read/recorded_file.h"

/* `stack` has the lines of a stack's description, innermost first, and does not own them. The lines that this
 * adds live as long as the traces. A stack whose record has no Python frames stays as it is. */
void python_frames_splice(GPtrArray *stack, const struct recorded_file *file,
                          const struct trace_stack *record);

/* For a native frame of this object that is left out of `stack` unnamed: keeps its position if it is the
 * interpreter's. */
void python_frames_note_skipped(GPtrArray *stack, const char *object);
