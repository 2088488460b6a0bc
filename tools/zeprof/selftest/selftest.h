/* `zeprof doctor --selftest`: checks on the user's GPU what zeprof assumes of the hardware. */
#pragma once

#include <stdbool.h>

/* Prints a result that holds nothing personal. False if a check failed or none could run. Each check runs in
 * a process of its own, so call it from a single thread that has not started Level Zero. `wanted` names the
 * checks to run and ends with NULL; no name means all. */
bool selftest_run(char **wanted);
