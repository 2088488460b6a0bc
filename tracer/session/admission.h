/* Finds the directory for a process that has begun to use Level Zero. One thread at a time. */
#pragma once

#include "tracer/session/environment.h"
#include "tracer/session/output_dir.h"

/* Leaves the directory in `ticket`, after claiming one if the run has none, or no longer has one. False after
 * a warning. The caller creates its file, and in any case ends `reservation`. */
bool admission_begin(struct run_ticket *ticket, const struct settings *settings, const struct rank *rank,
                     struct reservation *reservation);

/* Whether the program that `zeprof record` started, and so zeprof itself, has ended before this process. */
bool admission_is_late(const struct run_ticket *ticket);
