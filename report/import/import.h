/* Turns the text that unitrace, oneprof and onetrace print into a trace. Memory follows the number of
 * distinct kernels and shapes, not the size of the files. One thread. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define IMPORT_ERROR g_quark_from_static_string("zeprof-import")

/* Limits, all far above real use. */
#define IMPORT_LINE_MAX_BYTES (1u << 20)
#define IMPORT_MAX_COLUMNS 1024
#define IMPORT_MAX_SHAPES 100000 /* kernels and functions count too */
#define IMPORT_NAMES_MAX_BYTES (32u << 20)
#define IMPORT_MAX_GROUPS 256
#define IMPORT_MAX_DEVICES 64
#define IMPORT_MAX_TILES 8

struct import_request {
    const char *const *paths; /* files of one run; ends with NULL */
    const char *device_name;  /* or NULL */
    const char *trace_file;   /* must not exist; it is removed after a failure */
};

/* Adds to `messages`, for g_free(), what was read from each file and what was left out. */
bool import_run(const struct import_request *request, GPtrArray *messages, GError **error);
