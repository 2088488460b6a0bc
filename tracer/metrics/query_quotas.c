#include "tracer/metrics/query_quotas.h"

#include "tracer/writer/trace.h"

#include <stdlib.h>

enum exclusion {
    UNDECIDED,
    INCLUDED,
    EXCLUDED,
};

static struct query_quota *quota_of(struct query_quotas *quotas, uint32_t kernel) {
    if (kernel >= TRACE_ID_MAX)
        return NULL;
    _Atomic(struct query_quota *) *slot = &quotas->pages[kernel / QUOTA_PAGE_KERNELS];
    struct query_quota *page = *slot;
    if (!page) {
        struct query_quota *fresh = calloc(QUOTA_PAGE_KERNELS, sizeof *fresh);
        if (!fresh)
            return NULL;
        if (atomic_compare_exchange_strong(slot, &page, fresh))
            page = fresh;
        else
            free(fresh);
    }
    return &page[kernel % QUOTA_PAGE_KERNELS];
}

struct query_quota *query_quotas_admit(struct query_quotas *quotas, const struct plan *plan,
                                       const struct kernel *kernel) {
    struct query_quota *quota = quota_of(quotas, kernel->id);
    if (!quota) {
        trace_count_loss("queries", "out of memory", 1);
        return NULL;
    }
    if (plan->excludes && quota->exclusion == UNDECIDED)
        quota->exclusion = kernel_matches(&plan->exclusion, kernel) ? EXCLUDED : INCLUDED;
    if (quota->exclusion == EXCLUDED)
        return NULL;
    if (!plan->query_skip && !plan->query_count)
        return quota;
    const uint64_t earlier = quota->launches++;
    const bool admitted =
        earlier >= plan->query_skip && (!plan->query_count || earlier - plan->query_skip < plan->query_count);
    return admitted ? quota : NULL;
}
