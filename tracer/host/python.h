/* The frames of Python code on the calling thread, read from the interpreter's memory. They need no GIL: only
 * a thread itself changes its frames, and they keep their code alive. Any thread. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define PYTHON_FRAMES_MAX 256
/* Twice an id, plus one, takes at most four bytes. */
#define PYTHON_FRAMES_MAX_BYTES (4 * PYTHON_FRAMES_MAX)

/* Looks for CPython in this process, unless it has been found. One thread at a time, outside any launch. */
void python_find(void);

/* Writes the `python_frames` of a stack record, and defines their lines. Returns the size, which is 0 if this
 * thread runs no Python code, or if its frames cannot be read. */
size_t python_current_frames(uint8_t frames[PYTHON_FRAMES_MAX_BYTES]);
