/* Turns what other profilers wrote into a trace. Memory follows the number of distinct kernels and
 * processes, not the size of the files. One thread. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define IMPORT_ERROR g_quark_from_static_string("zeprof-import")

enum import_failure {
    IMPORT_FAILED,
    IMPORT_NOTHING, /* The file has nothing to import, which matters only if no other file has. */
};

/* Limits, all far above real use. */
#define IMPORT_LINE_MAX_BYTES (1u << 20)
#define IMPORT_MAX_COLUMNS 1024
#define IMPORT_MAX_SHAPES 100000 /* kernels and functions count too */
#define IMPORT_MAX_RANGES 20000
#define IMPORT_NAMES_MAX_BYTES (32u << 20)
#define IMPORT_MAX_HEADERS 256
#define IMPORT_MAX_DEVICES 64   /* that a file numbers */
#define IMPORT_MAX_HANDLES 1024 /* devices of one process, with those that a file knows by a handle */
#define IMPORT_MAX_TILES 8
#define IMPORT_MAX_SOURCES 65536
#define IMPORT_MAX_TRACKS 100000

struct import_request {
    const char *const *paths; /* These are files and folders, and end with NULL. */
    const char *device_name;  /* It may be NULL. */
    const char *folder;       /* It must be empty, and is left so after a failure. */
};

struct import_outcome {
    GPtrArray *messages; /* They say what was read from each file, and what was left out. */
    char *device_name;   /* It is the GPU that the request or the files name, or NULL. */
};

/* The outcome needs import_outcome_clear(), also after a failure. */
bool import_run(const struct import_request *request, struct import_outcome *outcome, GError **error);
void import_outcome_clear(struct import_outcome *outcome);
