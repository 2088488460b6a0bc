/* Kernel time by path, from main through the kernel to its stall reasons: what a flame graph draws. */
#pragma once

#include "report/model/analysis.h"

struct flame_path {
    const struct call_stack *stack; /* NULL for launches without one */
    const struct analysed_kernel *kernel;
    const char *reason; /* NULL for a kernel without stall samples */
    uint64_t time_ns;   /* the launches' time, divided among the reasons by their samples */
};

/* The struct flame_path of an analysis BY_STACK. Their times add up to those of its rows exactly. */
GArray *flame_paths(const struct analysis *analysis);
