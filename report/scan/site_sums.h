/* The sums of one process's idle sites. What belongs to calls without a stack is kept under stack 0, and is
 * in the end shared among the sampled calls of the same kind. One thread. */
#pragma once

#include "report/scan/idle_sites.h"

#include <string.h>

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

#define RECENT_SITES 64

struct site_table {
    GHashTable *by_ids;
    GPtrArray *list;
    struct site_sums *recent[RECENT_SITES];
};

struct site_table *site_table_new(void);
void site_table_free(struct site_table *table);

/* Past a limit on their number, new sites are given the sums of stack 0. */
struct site_sums *site_table_search(struct site_table *table, struct site_ids site);

static inline uint64_t site_ids_word(struct site_ids site) {
    uint64_t word;
    memcpy(&word, &site, sizeof word);
    return word;
}

static inline unsigned site_ids_hash(struct site_ids site) {
    return (unsigned)(site_ids_word(site) * 0x9e3779b97f4a7c15u >> 40);
}

/* Does the same, and is quick for a site that was found lately. */
static inline struct site_sums *site_table_find(struct site_table *table, struct site_ids site) {
    struct site_sums *sums = table->recent[site_ids_hash(site) % RECENT_SITES];
    return sums && site_ids_word(sums->site) == site_ids_word(site) ? sums : site_table_search(table, site);
}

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
