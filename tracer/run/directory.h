/* Gives a run its trace directory. The ranks and processes of one run each claim it on their own, in any
 * order and from any node, and end up in the same one. They agree through DIRECTORY_RUN_FOLDER, using only
 * exclusive creation and rename(), which every shared file system has. Any thread. */
#pragma once

#include "tracer/run/rank.h"
#include "tracer/run/settings.h"

#include <limits.h>

#define DIRECTORY_RUN_FOLDER ".run"
#define DIRECTORY_CONTROL_FILE "control"
#define DIRECTORY_ACK_PREFIX "ack."

struct claim_request {
    const struct settings *settings;
    const char
        *base;       /* WORKING_DIRECTORY/PROGRAM: where a relative --output starts, and the default's stem */
    uint64_t origin; /* the same for a process and its descendants, and for nobody else */
    const struct rank *rank;
};

struct claim {
    char path[PATH_MAX]; /* absolute */
    unsigned pass;
    bool first;   /* of its run to get here */
    bool created; /* the directory did not exist */
    char problem[PATH_MAX + 256];
};

/* False, with the cause and the remedy in `problem`. */
bool directory_claim(const struct claim_request *request, struct claim *claim);

/* Tidies up after a run of which no process is left. A directory without a trace is left as it was found. */
void directory_release(const struct claim *claim);

size_t directory_count_traces(const char *path);

/* A descriptor of the run folder, or -1 with errno: EPERM if it is not this user's alone. */
int directory_open_run_folder(const char *path);

/* Opens a regular file in the run folder on the same terms, never through a link. */
int directory_open_run_file(const char *path, const char *name, int flags);
