/* Gives a run its trace directory. The ranks and processes of one run each claim it on their own, in any
 * order and from any node, and end up in the same one. They agree through the files of run_folder.h.
 * Any thread. */
#pragma once

#include "tracer/session/rank.h"
#include "tracer/session/settings.h"

#include <limits.h>

#define OUTPUT_DIR_RUN_FOLDER ".run"
#define OUTPUT_DIR_CONTROL_FILE "control"
#define OUTPUT_DIR_ACK_PREFIX "ack."

struct output_dir_request {
    const struct settings *settings;
    const char
        *base;       /* WORKING_DIRECTORY/PROGRAM: where a relative --output starts, and the default's stem */
    uint64_t origin; /* the same for a process and its descendants, and for nobody else */
    const struct rank *rank;
    bool is_under_way; /* other processes of the run have started already */
};

struct output_dir {
    char path[PATH_MAX]; /* absolute */
    uint64_t launch;     /* the name of the run in it */
    unsigned pass;
    bool first;        /* of its run to get here */
    bool created;      /* the directory did not exist */
    bool diverted;     /* it is not the one that --output names */
    bool is_under_way; /* after a failure: the job may have started, so the program must run all the same */
    char problem[2 * PATH_MAX + 512];
};

/* False, with the cause and the remedy in `problem`. After a success, `problem` is empty or is a notice. */
bool output_dir_claim(const struct output_dir_request *request, struct output_dir *output_dir);

struct reservation {
    char name[32]; /* empty if nothing is reserved */
};

/* Keeps output_dir_release() from removing a directory while this process creates its file there. False if
 * the directory no longer holds `launch`. Either way, output_dir_end_reservation() must follow. */
bool output_dir_reserve(const char *path, uint64_t launch, unsigned pass, struct reservation *reservation);
void output_dir_end_reservation(const char *path, const struct reservation *reservation);

/* Tidies up after a run of which no process is left. A directory without a trace is left as it was found. */
void output_dir_release(const struct output_dir *output_dir);

size_t output_dir_count_traces(const char *path);

/* Whether exactly one rank has joined the run so far. */
bool output_dir_has_one_rank(const char *path);

/* A descriptor of the run folder, or -1 with errno: EPERM if it is not this user's alone. */
int output_dir_open_run_folder(const char *path);

/* Opens a regular file in the run folder on the same terms, never through a link. */
int output_dir_open_run_file(const char *path, const char *name, int flags);
