/* The steps of a diff. */
#pragma once

#include "report/diff/diff.h"

/* Fills `steps`. */
void steps_compare(struct diff *diff);
