#include "report/reduce/sites.h"

#include <stdlib.h>

static int compare_sites(const void *left, const void *right) {
    const struct stall_site *a = left, *b = right;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

void sites_sort(struct sites *sites) {
    if (sites->sorted == sites->count)
        return;
    qsort(sites->at, sites->count, sizeof *sites->at, compare_sites);
    struct stall_site *last = sites->at;
    for (size_t i = 1; i < sites->count; i++) {
        if (sites->at[i].offset == last->offset)
            stall_counts_add(&last->counts, &sites->at[i].counts);
        else
            *++last = sites->at[i];
    }
    sites->sorted = sites->count = (size_t)(last - sites->at) + 1;
}

static void reserve(struct sites *sites, size_t count) {
    if (count > sites->capacity) {
        sites->capacity = MAX(count, 2 * sites->capacity);
        sites->at = g_renew(struct stall_site, sites->at, sites->capacity);
    }
}

void sites_add(struct sites *sites, uint64_t offset, const struct stall_counts *counts) {
    struct stall_site site = {offset, *counts};
    bool ascends = sites->sorted == 0 || sites->at[sites->sorted - 1].offset < offset;
    struct stall_site *known =
        ascends ? NULL : bsearch(&site, sites->at, sites->sorted, sizeof site, compare_sites);
    if (known) {
        stall_counts_add(&known->counts, counts);
        return;
    }
    reserve(sites, sites->count + 1);
    sites->sorted += ascends && sites->sorted == sites->count;
    sites->at[sites->count++] = site;
    if (sites->count > 2 * sites->sorted)
        sites_sort(sites);
}

void sites_merge(struct sites *into, const struct sites *from) {
    reserve(into, from->count);
    for (size_t i = 0; i < from->count; i++)
        sites_add(into, from->at[i].offset, &from->at[i].counts);
}

void sites_clear(struct sites *sites) {
    g_free(sites->at);
    *sites = (struct sites){0};
}
