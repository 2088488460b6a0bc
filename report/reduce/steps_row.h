/* The reduction's rows about steps. Times of day are since 1970. */
#pragma once

#include "report/model/analysis.h"

/* This is the slowest steady step of a process. */
struct slowest_step {
    uint64_t index, start_ns;
    const struct range_path *range; /* or NULL */
    uint64_t kernels_ns;
    uint64_t idle_ns[IDLE_CAUSE_COUNT];
    const struct symbol *kernel; /* It exceeds its usual time the most; or NULL. */
    uint64_t kernel_excess_ns, kernel_launches, kernel_usual_launches;
    const char *site; /* Its gaps exceed their usual time the most, as in "after serve.py:31"; or NULL. */
    uint64_t site_cause, site_excess_ns;
};

/* These are the steps of one process. */
struct steps_row {
    const char *host;
    uint64_t pid, start_ns;
    uint64_t rank;     /* or unknown */
    uint64_t identity; /* It is the same for processes that run the same loop. */
    const char *range; /* It is NULL if the steps were detected. */
    uint64_t count, warm_up, first_index, launches;
    bool knows_idle, knows_causes;
    bool has_trend; /* The run's `steady_trend` has this process. */

    /* These describe the steady state. */
    struct histogram durations;
    uint64_t kernels_ns;
    uint64_t idle_ns[IDLE_CAUSE_COUNT];
    uint64_t steady_from_ns, steady_to_ns;
    struct slowest_step slowest;

    uint64_t span_ns; /* It is that of the process's usage. */
    uint64_t start_up_ns, start_up_idle_ns, start_up_compile_ns;
};

/* Start-up dominates a process if it leaves the GPU without a kernel for a quarter of the process's span. */
static inline bool steps_row_starts_slowly(const struct steps_row *row) {
    return row->durations.count && row->knows_idle && row->start_up_idle_ns >= row->span_ns / 4;
}

/* These are one kernel's launches in the steady steps of all processes that run one loop. */
struct step_kernel_row {
    uint64_t identity;
    const struct symbol *symbol;
    uint64_t launches, time_ns;
};
