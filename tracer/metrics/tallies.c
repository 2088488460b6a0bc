#include "tracer/metrics/tallies.h"

#include "tracer/trace/trace.h"

#include <stdlib.h>

enum exclusion {
    UNDECIDED,
    INCLUDED,
    EXCLUDED,
};

static struct tally *tally_of(struct tallies *tallies, uint32_t kernel) {
    if (kernel >= TRACE_ID_MAX)
        return NULL;
    _Atomic(struct tally *) *slot = &tallies->pages[kernel / TALLY_PAGE_KERNELS];
    struct tally *page = *slot;
    if (!page) {
        struct tally *fresh = calloc(TALLY_PAGE_KERNELS, sizeof *fresh);
        if (!fresh)
            return NULL;
        if (atomic_compare_exchange_strong(slot, &page, fresh))
            page = fresh;
        else
            free(fresh);
    }
    return &page[kernel % TALLY_PAGE_KERNELS];
}

struct tally *tallies_admit(struct tallies *tallies, const struct plan *plan, const struct kernel *kernel) {
    struct tally *tally = tally_of(tallies, kernel->id);
    if (!tally) {
        trace_count_loss("queries", "out of memory", 1);
        return NULL;
    }
    if (plan->excludes && tally->exclusion == UNDECIDED)
        tally->exclusion = kernel_pattern_matches(&plan->exclusion, kernel->symbol) ? EXCLUDED : INCLUDED;
    if (tally->exclusion == EXCLUDED)
        return NULL;
    if (!plan->query_skip && !plan->query_count)
        return tally;
    const uint64_t earlier = tally->launches++;
    const bool admitted =
        earlier >= plan->query_skip && (!plan->query_count || earlier - plan->query_skip < plan->query_count);
    return admitted ? tally : NULL;
}
