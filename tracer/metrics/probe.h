/* Tries the driver out in a child process. For a single-threaded command that has not started Level Zero. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Runs `trial` with no output and for a bounded time. If it returns true, so does this, with a copy of what
 * it left in `answer`, which is 1 to PIPE_BUF bytes. */
bool probe_run(bool (*trial)(void *answer), void *answer, size_t answer_bytes);

/* Whether Level Zero finds GPUs, all with counters, under ZET_ENABLE_METRICS=1. Queries on immediate lists
 * need that variable, but Driver::initialize fails under it when any device has no source of metrics. Prints
 * nothing.
 */
bool probe_metrics_variable(void);
