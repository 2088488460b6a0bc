/* Logs the failures of the calls that zeprof makes to Level Zero. */
#pragma once

/* With a log, a function to call in place of `function`, which must return a ze_result_t and take at most ten
 * integers or pointers. Without one, `function` itself. `name` must last. Any thread may call this. */
void *ze_with_logging(const char *name, void *function);
