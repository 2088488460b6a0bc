/* The copies of a diff. */
#pragma once

#include "report/diff/diff.h"

/* Fills `transfers` and `copies_total_ns`. */
void copies_compare(struct diff *diff);
