#include "report/scan/site_sums.h"

#include "report/model/exact.h"

#include <string.h>

#define SITES_MAX 20000

static unsigned hash_ids(const void *key) {
    return site_ids_hash(*(const struct site_ids *)key);
}

static gboolean equal_ids(const void *left, const void *right) {
    return memcmp(left, right, sizeof(struct site_ids)) == 0;
}

struct site_table *site_table_new(void) {
    struct site_table *table = g_new0(struct site_table, 1);
    table->by_ids = g_hash_table_new(hash_ids, equal_ids);
    table->list = g_ptr_array_new_with_free_func(g_free);
    return table;
}

void site_table_free(struct site_table *table) {
    g_hash_table_unref(table->by_ids);
    g_ptr_array_unref(table->list);
    g_free(table);
}

struct site_sums *site_table_search(struct site_table *table, struct site_ids site) {
    struct site_sums **recent = &table->recent[site_ids_hash(site) % RECENT_SITES];
    struct site_sums *sums = g_hash_table_lookup(table->by_ids, &site);
    if (!sums && table->list->len >= SITES_MAX) {
        site.stack = site.until_stack = 0;
        site.function = table->list->len < 2 * SITES_MAX ? site.function : 0;
        sums = g_hash_table_lookup(table->by_ids, &site);
    }
    if (!sums) {
        sums = g_new0(struct site_sums, 1);
        sums->site = site;
        g_hash_table_insert(table->by_ids, &sums->site, sums);
        g_ptr_array_add(table->list, sums);
    }
    return *recent = sums;
}

/* Returns the next part of `total`. The parts are rounded so that they add up to it. */
static uint64_t next_part(uint64_t *total, double *weights, double weight) {
    uint64_t part = weight <= 0                       ? 0
                    : weight >= *weights * (1 - 1e-9) ? *total
                                                      : count_from((double)*total * weight / *weights);
    part = MIN(part, *total);
    *total -= part;
    *weights -= weight;
    return part;
}

static uint64_t short_ns(const struct site_sums *sums) {
    return sums->of[SITE_IDLE_NS] -
           MIN(sums->of[SITE_IDLE_NS], sums->of[SITE_LONG_NS] + sums->of[SITE_ASLEEP_NS]);
}

static uint64_t whole_ns(const struct site_sums *sums) {
    return sums->of[SITE_IDLE_NS];
}

/* Takes time from the sites of a cause, in proportion to what each can give, and returns what is missing. */
static uint64_t take_from(const GPtrArray *list, enum idle_cause cause, uint64_t wanted_ns,
                          uint64_t (*available_ns)(const struct site_sums *)) {
    double all_ns = 0;
    EACH (const struct site_sums, sums, list)
        all_ns += sums->site.cause == cause ? (double)available_ns(sums) : 0;
    uint64_t missing_ns = 0;
    EACH (struct site_sums, sums, list) {
        if (sums->site.cause != cause)
            continue;
        uint64_t part_ns = next_part(&wanted_ns, &all_ns, (double)available_ns(sums));
        uint64_t taken_ns = MIN(part_ns, available_ns(sums));
        missing_ns += part_ns - taken_ns;
        sums->of[SITE_IDLE_NS] -= taken_ns;
        sums->of[SITE_LONG_NS] = MIN(sums->of[SITE_LONG_NS], sums->of[SITE_IDLE_NS]);
        sums->of[SITE_ASLEEP_NS] = MIN(sums->of[SITE_ASLEEP_NS], sums->of[SITE_IDLE_NS]);
    }
    return missing_ns + wanted_ns;
}

/* The time of appends and delays that have no spans has been moved between the causes of the usage. It lay in
 * the short steps between calls. */
static void match_usage(struct site_table *table, enum idle_cause cause, uint64_t idle_ns,
                        uint16_t function) {
    uint64_t charged_ns = 0;
    EACH (const struct site_sums, sums, table->list)
        charged_ns += sums->site.cause == cause ? sums->of[SITE_IDLE_NS] : 0;
    if (charged_ns > idle_ns)
        take_from(table->list, cause, take_from(table->list, cause, charged_ns - idle_ns, short_ns),
                  whole_ns);
    else if (charged_ns < idle_ns)
        site_table_find(table, (struct site_ids){.function = function, .cause = (uint8_t)cause})
            ->of[SITE_IDLE_NS] += idle_ns - charged_ns;
}

static uint32_t kind_of(const struct site_sums *sums) {
    return (uint32_t)sums->site.function << 16 | (uint32_t)sums->site.cause << 8 | sums->site.traits;
}

static int compare_sites(const void *left, const void *right) {
    const struct site_sums *a = *(void *const *)left, *b = *(void *const *)right;
    uint64_t a_stacks = (uint64_t)a->site.until_stack << 32 | a->site.stack;
    uint64_t b_stacks = (uint64_t)b->site.until_stack << 32 | b->site.stack;
    if (kind_of(a) != kind_of(b))
        return kind_of(a) < kind_of(b) ? -1 : 1;
    return (a_stacks > b_stacks) - (a_stacks < b_stacks);
}

/* A sum goes by what the samples say of that sum. Failing that, it goes by the calls that were sampled, and
 * then by those that were seen because they were long. */
static double weight_of(const struct site_sums *sums, enum site_sum sum, int choice) {
    enum site_sum count = sums->site.cause == IDLE_OUTSIDE ? SITE_GAPS : SITE_CALLS;
    const double weights[] = {sums->unseen[sum], sums->unseen[count], (double)sums->of[sum],
                              (double)sums->of[count]};
    return sums->site.stack ? weights[choice] : 0;
}

/* Shares the first of these sites among the others, if it has no stack. */
static void share_out(struct site_sums **sites, unsigned count) {
    for (enum site_sum sum = 0; sum < SITE_SUM_COUNT && !sites[0]->site.stack; sum++) {
        for (int choice = 0; choice < 4 && sites[0]->of[sum]; choice++) {
            double weights = 0;
            for (unsigned i = 1; i < count; i++)
                weights += weight_of(sites[i], sum, choice);
            for (unsigned i = 1; i < count; i++)
                sites[i]->of[sum] +=
                    next_part(&sites[0]->of[sum], &weights, weight_of(sites[i], sum, choice));
        }
    }
}

const GPtrArray *site_table_finish(struct site_table *table, const uint64_t idle_ns[IDLE_CAUSE_COUNT],
                                   uint16_t append_function) {
    for (enum idle_cause cause = 0; cause < IDLE_CAUSE_COUNT; cause++)
        match_usage(table, cause, idle_ns[cause], cause == IDLE_LAUNCHING ? append_function : 0);
    g_ptr_array_sort(table->list, compare_sites);
    struct site_sums **sites = (struct site_sums **)table->list->pdata;
    /* Host code whose end alone is known goes to the sites with the same end. Then the rest goes to all. */
    for (int same_end = 1; same_end >= 0; same_end--) {
        for (unsigned first = 0, end = 0; first < table->list->len; first = end) {
            while (end < table->list->len && kind_of(sites[end]) == kind_of(sites[first]) &&
                   (!same_end || sites[end]->site.until_stack == sites[first]->site.until_stack))
                end++;
            if ((sites[first]->site.until_stack != 0) == same_end)
                share_out(sites + first, end - first);
        }
    }
    return table->list;
}
