/* Stall counts by offset within one kernel. Memory follows the number of distinct offsets. One thread at a
 * time; all zero is empty. */
#pragma once

#include "report/model/analysis.h"

struct sites {
    struct stall_site *at;
    size_t count, capacity;
    size_t sorted; /* this many ascend, without repeats */
};

void sites_add(struct sites *sites, uint64_t offset, const struct stall_counts *counts);
void sites_merge(struct sites *into, const struct sites *from);

/* Makes all of them ascend, without repeats. */
void sites_sort(struct sites *sites);
void sites_clear(struct sites *sites);
