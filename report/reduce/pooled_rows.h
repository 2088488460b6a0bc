/* The reduction's rows about single ranges and sizes whose launches were pooled with others. */
#pragma once

#include "report/model/analysis.h"

/* The launch rows have the range's commands under its stand-in. */
struct pooled_range_row {
    const struct range_path *path, *stand_in;
    uint64_t gpu_self_ns;
};

/* The first five members are those of the launch rows that have these launches. */
struct pooled_size_row {
    const struct symbol *symbol;
    uint64_t code_hash;
    uint64_t groups[3], local[3], slm_bytes;
    struct single_size size;
};

static inline void pooled_counts_add(struct pooled_counts *into, const struct pooled_counts *from) {
    into->launches += from->launches;
    into->finished += from->finished;
    into->timed += from->timed;
    into->timed_ns += from->timed_ns;
}
