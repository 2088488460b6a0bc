/* Whether two runs hold all that their programs would have done. */
#pragma once

#include "report/diff/change.h"
#include "report/model/passes.h"

/* Adds a sentence to `reasons` for each way in which a run is partial. */
void completeness_check(const struct passes *const runs[SIDE_COUNT], GPtrArray *reasons);
