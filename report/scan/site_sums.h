/* The sums of one process's idle sites. What belongs to calls without a stack is kept under stack 0, and is
 * in the end shared among the sampled calls of the same kind. One thread. */
#pragma once

#include "report/scan/idle_sites.h"

struct site_sums {
    struct site_ids site;
    uint64_t of[SITE_SUM_COUNT];
    double unseen[SITE_SUM_COUNT]; /* The calls that were skipped beside this site's would add about this. */
    uint64_t latest_gap;           /* It is the number of the last gap that SITE_GAPS counted. */
};

/* This is one call's site. Beside itself, the call stands for `weight` others that have no stack. */
struct site_share {
    struct site_sums *sums;
    float weight;
};

struct site_table *site_table_new(void);
void site_table_free(struct site_table *table);

/* Past a limit on their number, new sites are given the sums of stack 0. */
struct site_sums *site_table_find(struct site_table *table, struct site_ids site);

/* Makes the sites of each cause add up to `idle_ns`, shares out what has no stack, and returns the list of
 * struct site_sums, which the table owns. `append_function` is the id of the function that appends. */
const GPtrArray *site_table_finish(struct site_table *table, const uint64_t idle_ns[IDLE_CAUSE_COUNT],
                                   uint16_t append_function);

/* A sampled call that took longer than this was probably interrupted, so it stands for no more. */
#define SITE_SAMPLE_MAX_NS 200000u

static inline void site_share_add(struct site_share share, enum site_sum sum, uint64_t value) {
    share.sums->of[sum] += value;
    if (share.weight > 0)
        share.sums->unseen[sum] += share.weight * (double)MIN(value, SITE_SAMPLE_MAX_NS);
}
