/* Where a process's kernels are written or submitted, and what their source files held. */
#pragma once

#include "report/reduce/reduction.h"
#include "report/scan/stacks.h"

/* Adds the file's rows of TABLE_KERNEL_PLACES and TABLE_SOURCE_DIGESTS. */
void kernel_places_fold(struct reduction *reduction, struct symboliser *symboliser,
                        const struct recorded_file *file);
