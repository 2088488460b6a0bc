/* Tries the driver out in a child process. For a single-threaded command that has not started Level Zero. */
#pragma once

#include <stdbool.h>

/* Whether Level Zero still finds a GPU with ZET_ENABLE_METRICS=1. Queries on immediate lists need that
 * variable, but Driver::initialize fails under it when any device has no source of metrics. Prints nothing.
 */
bool probe_metrics_variable(void);
