/* A kernel's counters are estimated by strata. A stratum holds the launches of one binary that have nearly
 * the same size and the same duration, with the samples that were taken from them. Strata merge exactly, and
 * their number does not follow that of the launches. One thread at a time; all zero is empty. */
#pragma once

#include "report/model/launch_stats.h"

#include <glib.h>
#include <stdbool.h>

/* There are 8 classes to each doubling of a duration or a size. */
#define STRATUM_CLASS_SHIFT (HISTOGRAM_STEP_BITS - 3)
#define STRATUM_CLASSES (HISTOGRAM_BUCKETS >> STRATUM_CLASS_SHIFT)

/* The duration class of samples whose launches are not known one by one, as in an import. */
#define STRATUM_ANY_DURATION UINT32_MAX

struct stratum {
    uint64_t family; /* A hash of the kernel, its binary, its group size and its SLM. */
    uint64_t size_class, duration_class;
    uint64_t launches; /* It is 0 if they are not known, and then `time_ns` is the time that was sampled. */
    uint64_t time_ns;
    uint64_t sampled_ns; /* It is the time in the processes and ranges that have samples. */
    uint64_t distant_ns; /* This part of that came long after the last sample, or between samples in step. */
    bool is_chosen;      /* The user chose the launches to query, and wants figures however few they are. */
    GArray *sums;        /* struct metric_sum; NULL if there is no sample */
};

static inline uint32_t stratum_duration_class(uint64_t duration_ns) {
    return histogram_bucket(duration_ns) >> STRATUM_CLASS_SHIFT;
}

/* An empty stratum for launches of this kind. */
struct stratum stratum_for(uint64_t symbol_hash, uint64_t code_hash, const uint64_t groups[3],
                           const uint64_t local[3], uint64_t slm_bytes);

/* Both add a copy. With `only_figures`, they leave out the metrics that no headline figure uses. */
void strata_add(struct strata *strata, const struct stratum *stratum, bool only_figures);
void strata_merge(struct strata *into, const struct strata *from, bool only_figures);

/* Makes all of them ascend, without repeats. */
void strata_sort(struct strata *strata);
void strata_clear(struct strata *strata);
bool strata_have_samples(const struct strata *strata);

/* Weighs each stratum's samples by the time of its launches, and adds the result to `estimates`, a list of
 * struct metric_estimate that may be NULL at first. */
void strata_estimate(struct strata *strata, GArray **estimates);
