/* How a run reaches its processes: ZEPROF_RUN names it, and one variable holds each setting. */
#pragma once

#include "tracer/session/settings.h"

#include <limits.h>

#define ENVIRONMENT_UNCLAIMED (-1)

/* What the first process of a run hands down to all the others. */
struct run_ticket {
    uint64_t origin;
    uint64_t start_realtime_ns;
    int pass; /* or ENVIRONMENT_UNCLAIMED: whoever first uses Level Zero claims the directory */
    /* The name of the run in its directory. While unclaimed, that of the job which has `slot`. */
    uint64_t launch;
    /* The rank of a `zeprof record` that --ranks left out, for the workers of a launcher that it runs; or
     * TRACE_UNKNOWN. */
    uint64_t slot;
    int program_pid; /* once this process has ended, a directory without traces is removed; 0 if it never is
                      */
    char path[PATH_MAX]; /* the trace directory; while unclaimed, WORKING_DIRECTORY/PROGRAM */
};

/* An unclaimed ticket for a run that starts now. */
void environment_new_ticket(struct run_ticket *ticket, const char *program);

/* False if this process belongs to no run. */
bool environment_read_ticket(struct run_ticket *ticket);

/* A process on this node that was started with the ticket, or 0. It misses one that has overwritten its first
 * environment. */
int environment_find_member(const struct run_ticket *ticket);

/* Sets the ticket, unless it is NULL, and what the loader and ITT need in order to call `library`.
 * Not while other threads read the environment. */
void environment_export(const struct run_ticket *ticket, const char *library);

/* Once: the defaults, changed by the variables. `complain` hears of each one that is not valid. */
struct settings environment_read_settings(void (*complain)(const struct setting *setting, const char *text,
                                                           const char *expected));
