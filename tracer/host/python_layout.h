/* Where the releases of CPython keep a thread's frames, and how they encode lines. Any thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* These offsets are the same in every known release. */
#define PYTHON_TYPE_OFFSET 8
#define PYTHON_LENGTH_OFFSET 16
#define PYTHON_TEXT_STATE_OFFSET 32
#define PYTHON_BYTES_DATA_OFFSET 32

/* The members of a frame and of a code object that zeprof reads lie within these sizes. */
#define PYTHON_FRAME_MAX_BYTES 112
#define PYTHON_CODE_MAX_BYTES 144

/* The offsets of members, in bytes. Those that a release lacks are 0, unless the comment says otherwise. */
struct python_layout {
    unsigned minor_version;
    /* The thread's state points to its innermost frame, or in 3.11 and 3.12 to a _PyCFrame that does. */
    unsigned thread_frame, c_frame_frame;
    bool has_c_frame;
    unsigned frame_previous, frame_code;
    unsigned frame_position; /* a pointer to an instruction from 3.11 on, and before that an int */
    unsigned frame_is_entry; /* 3.11 marks a frame that native code has called */
    unsigned frame_owner;    /* later releases put a frame with a special owner below such a one */
    unsigned code_file, code_name, code_first_line, code_line_table, code_instructions;
    unsigned ascii_data, wide_data; /* where the characters of a compact string begin */
};

/* `version` is what Py_GetVersion() gives. NULL for an unknown release, a pre-release or a free-threaded
 * build. */
const struct python_layout *python_layout_of(const char *version);

/* The line of the instruction `offset_bytes` into a code object, or 0 if it has none. */
unsigned python_layout_line(const struct python_layout *layout, const uint8_t *table, size_t table_bytes,
                            int first_line, size_t offset_bytes);
