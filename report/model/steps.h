/* A step is one turn of the program's main loop. The first few may be warm-up, and the rest are the steady
 * state. Times are nanoseconds from the start of the run. */
#pragma once

#include "report/model/analysis.h"

/* One step of one process. */
struct step {
    unsigned file_index; /* It is the `index` of the process's recorded_file. */
    uint64_t pid, rank;  /* The rank may be unknown. */
    uint64_t index;      /* Steps count from 1. */
    int64_t start_ns;
    uint64_t duration_ns;
    const struct range_path *range; /* It is NULL if the step was detected. */
    uint64_t launches, kernel_ns;
    uint64_t idle_ns[IDLE_CAUSE_COUNT];
    bool knows_idle, knows_causes; /* An import has idle time, but does not say what the host did. */
    bool is_warm_up;
    bool is_partial; /* The trace does not show all of it, so it has no part in the steady state's figures. */
};

/* This stands for a file's index where any file is meant. */
#define ALL_FILES UINT_MAX

typedef void step_callback(void *context, const struct step *step);

/* One kernel's part of the mean step. */
struct step_kernel {
    const struct analysed_kernel *kernel;
    double launches, time_ns;
};

/* The steps of a run. With several processes, the counts are those of the median process, and the durations
 * are those of all. */
struct steps {
    const char *range; /* It is the path of the ranges that are the steps, or NULL if they were detected. */
    uint64_t processes;
    uint64_t count, warm_up; /* The count includes the warm-up. */
    uint64_t least_count, most_count;
    uint64_t first_index; /* It is 1, unless a time is selected. */
    uint64_t launches;    /* A typical step has this many kernel launches. */

    /* The rest describes the steady state. The histogram is never empty. */
    struct histogram durations;
    int64_t steady_from_ns, steady_to_ns;
    uint64_t idle_ns[IDLE_CAUSE_COUNT]; /* These are sums over the steps of the histogram. */
    bool knows_idle, knows_causes;
    GArray *kernels; /* It holds a struct step_kernel for each selected kernel, by time. */
    double
        unlisted_ns; /* Of thousands of kernels, the shortest are not listed, and take this long together. */
    struct rank_spread mean_ns; /* It compares the ranks' mean steps. */

    struct {
        uint64_t index, duration_ns;
        int64_t start_ns;
        uint64_t rank;                  /* It is unknown unless several ranks have steps. */
        const struct range_path *range; /* It is NULL if the step was detected. */
        bool stands_out;
        char *why; /* "29 ms more in host code"; NULL if nothing sets the step apart. */
    } slowest;

    /* Start-up is the time from the first command to the steady state, in the median process. */
    uint64_t start_up_ns, start_up_compile_ns;
    bool start_up_dominates;
    struct trend trend; /* It covers the steady state, and is empty unless start-up dominates. */
};

/* Tells whether the report's headline and timeline show the steady state instead of the whole run. */
static inline bool steps_lead_report(const struct analysis *analysis) {
    return analysis->steps && analysis->steps->start_up_dominates;
}

/* Returns how much of `duration_ns` the GPU was busy, given its idle time by cause. */
uint64_t steps_busy_ns(uint64_t duration_ns, const uint64_t idle_ns[IDLE_CAUSE_COUNT]);

/* "in host code", "compiling": words that follow a time. */
const char *step_cause_phrase(enum idle_cause cause);

void steps_free(struct steps *steps);
