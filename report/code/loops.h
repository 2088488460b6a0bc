/* Finds the loops of a kernel's control flow. Only flow.c calls it. */
#pragma once

#include "report/code/flow.h"

/* Fills the flow's loops, and each block's. The edges are those of a lane that steps over calls. */
void loops_find(struct flow *flow, struct flow_edges next, struct flow_edges previous);
