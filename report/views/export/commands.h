/* How the exports name a command and the place where it ran. Pure functions. */
#pragma once

#include "report/model/analysis.h"
#include "report/read/visit.h"

#include <string.h>

/* "kernel", "H2D", "fill" and so on. */
static inline const char *command_kind(const struct recorded_shape *shape) {
    return shape->kernel ? "kernel" : shape->transfer;
}

static inline const char *command_state(const struct launch_event *event) {
    static const char *const names[] = {
        [LAUNCH_TIMED] = "timed", [LAUNCH_UNTIMED] = "untimed", [LAUNCH_UNFINISHED] = "unfinished"};
    return names[event->state];
}

/* NULL for a transfer, and for a kernel that a running job first launched after the analysis. */
static inline const struct analysed_kernel *command_kernel(const struct analysis *analysis,
                                                           const struct recorded_shape *shape) {
    return shape->kernel ? analysis_find_kernel(analysis, shape->kernel->symbol->hash) : NULL;
}

/* A kernel that Kokkos launched under several labels is shown under that of each launch. */
static inline const char *command_label(const struct analysed_kernel *kernel,
                                        const struct recorded_shape *shape) {
    for (unsigned i = 0; kernel->given_labels->len > 1 && i < kernel->given_labels->len; i++)
        if (strcmp(kernel->given_labels->pdata[i], shape->record.label) == 0)
            return shape->record.label;
    return kernel->label;
}

/* A launch size, which the trace gives as 0 where the tracer could not know it. */
static inline uint64_t command_size(uint64_t size) {
    return size ? size : TRACE_UNKNOWN;
}

static inline uint64_t command_bytes(const struct launch_event *event) {
    return event->shape->kernel ? TRACE_UNKNOWN : command_size(event->bytes);
}

/* What the process's CLOCK_MONOTONIC_RAW read at the start of the run. */
static inline int64_t command_origin_ns(const struct recorded_file *file) {
    return (int64_t) - (uint64_t)file->offset_ns;
}
