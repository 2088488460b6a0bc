#include "report/assemble/assemble.h"

static int compare_idle_times(const void *left, const void *right) {
    const struct idle_site *a = *(void *const *)left, *b = *(void *const *)right;
    return COMPARE(b->sums[SITE_IDLE_NS], a->sums[SITE_IDLE_NS]);
}

static GPtrArray *own_list(struct analysis *analysis) {
    return analysis_own_list(analysis, g_ptr_array_new_with_free_func(g_free));
}

/* The traits are the last of a key, so rows that differ only in them are together. */
static void add_sites(struct analysis *analysis) {
    g_autoptr(GPtrArray) rows = reduction_rows(analysis->reduction, TABLE_IDLE_SITES);
    const struct idle_site_row *listed_row = NULL;
    struct idle_site *listed = NULL;
    EACH (const struct idle_site_row, row, rows) {
        if (row->key.cause >= IDLE_CAUSE_COUNT)
            continue;
        struct idle_site site = idle_site_from(&row->key);
        memcpy(site.sums, row->sums, sizeof site.sums);
        g_ptr_array_add(analysis->call_sites, g_memdup2(&site, sizeof site));
        if (listed && memcmp(&listed_row->key, &row->key, offsetof(struct idle_site_key, traits)) == 0) {
            for (enum site_sum sum = 0; sum < SITE_SUM_COUNT; sum++)
                listed->sums[sum] += site.sums[sum];
        } else if (site.sums[SITE_IDLE_NS]) {
            site.traits = 0;
            g_ptr_array_add(analysis->idle_sites, listed = g_memdup2(&site, sizeof site));
            listed_row = row;
        }
    }
    /* Scaling may give a site time from a gap that it rounds away. */
    EACH (struct idle_site, site, analysis->idle_sites)
        site->sums[SITE_GAPS] = MAX(site->sums[SITE_GAPS], 1);
    g_ptr_array_sort(analysis->idle_sites, compare_idle_times);
}

static void add_longest_gaps(struct analysis *analysis) {
    g_autoptr(GPtrArray) rows = reduction_rows(analysis->reduction, TABLE_LONG_GAPS);
    EACH (const struct long_gap_row, row, rows) {
        struct long_gap gap = long_gap_from(row, (uint64_t)assemble_origin_ns(analysis));
        g_ptr_array_add(analysis->longest_gaps, g_memdup2(&gap, sizeof gap));
    }
}

void assemble_idle_sites(struct analysis *analysis) {
    analysis->idle_sites = own_list(analysis);
    analysis->call_sites = own_list(analysis);
    analysis->longest_gaps = own_list(analysis);
    if (!usage_knows_gaps(&analysis->summary))
        return;
    add_sites(analysis);
    add_longest_gaps(analysis);
    EACH (const struct process, process, analysis->processes)
        analysis->features |= process->features & TRACE_FEATURE_SITES;
}
