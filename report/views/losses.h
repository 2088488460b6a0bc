/* Says in words what a trace lost. Traces and the JSON keep the short `what` and `why`, which scripts read.
 */
#pragma once

#include "report/model/analysis.h"

/* What follows the word "Lost": the thing, the cause, and what it means for the report. An example is
 * "1 counter query: the driver refused to begin it. Kernels' counters rest on fewer samples." The text is not
 * yet safe to print. Free it with g_free(). */
char *loss_text(const struct loss *loss);
