/* Tries the driver out in a child process. For a single-threaded command that has not started Level Zero. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Runs `trial` with no output and for a bounded time. If it returns true, so does this, with a copy of what
 * it left in `answer`, which is 1 to PIPE_BUF bytes. */
bool probe_run(bool (*trial)(void *answer), void *answer, size_t answer_bytes);

/* Whether ZET_ENABLE_METRICS=1 is needed and safe. Only drivers before 25.13 need it, since they cannot
 * enable metrics at run time. Prints nothing. */
bool probe_needs_metrics_variable(void);

/* Whether Level Zero can be relied on to find its GPUs under that variable. Driver::initialize fails under it
 * when any device has no source of metrics. Prints nothing. */
bool probe_metrics_variable(void);
