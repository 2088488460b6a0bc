/* What a live view's window misses: commands that began before it, or that have not ended. */
#pragma once

#include "report/read/traces.h"

#include <stdio.h>

/* `traces` must select no time. Prints a line for the commands that have not ended at `now_ns`, and one for
 * those that began before `from_ns` and ended after it. Short ones count only with `shows_all`. Returns
 * whether it printed any. */
bool print_running(FILE *out, struct traces *traces, int64_t from_ns, int64_t now_ns, bool shows_all);
