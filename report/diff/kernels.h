/* The kernels of a diff. */
#pragma once

#include "report/diff/diff.h"

/* Fills `kernels`, `unsure` and `kernels_total`. */
void kernels_compare(struct diff *diff);

/* Returns the counter that the diff judges by, or NULL if the kernel lacks it or is NULL. */
const struct metric *kernels_metric(const struct diff *diff, const struct analysed_kernel *kernel);

void kernel_diff_free(void *data);
void unsure_group_free(void *data);
