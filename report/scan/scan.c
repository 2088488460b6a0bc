#include "report/read/catalog.h"
#include "report/read/parallel.h"
#include "report/scan/party.h"

struct scan {
    struct traces *traces;
    enum grouping by;
    struct symboliser *symboliser;
    GAsyncQueue *reductions; /* that no thread is adding to */
};

static void scan_party(void *context, unsigned index) {
    struct scan *scan = context;
    struct reduction *reduction = g_async_queue_try_pop(scan->reductions);
    struct party party = {.reduction = reduction ? reduction : reduction_new(scan->traces),
                          .symboliser = scan->symboliser,
                          .by = scan->by,
                          .selection = traces_selection(scan->traces),
                          .origin_ns = (uint64_t)traces_origin_ns(scan->traces)};
    party_scan(&party, traces_catalog(scan->traces)->parties->pdata[index]);
    g_async_queue_push(scan->reductions, party.reduction);
}

struct reduction *scan_traces(struct traces *traces, enum grouping by) {
    const struct catalog *catalog = traces_catalog(traces);
    struct scan scan = {traces, by, by == BY_STACK || by == FOR_SUMMARY ? symboliser_new() : NULL,
                        g_async_queue_new()};
    run_in_parallel(catalog->parties->len, scan_party, &scan);
    struct reduction *reduction = reduction_new(traces);
    for (struct reduction *part; (part = g_async_queue_try_pop(scan.reductions));)
        reduction_merge(reduction, part);
    g_async_queue_unref(scan.reductions);
    g_clear_pointer(&scan.symboliser, symboliser_free);

    EACH (const struct trace_entry, entry, catalog->entries)
        if (entry->wanted && entry->problem)
            reduction_warn(reduction, "%s. The report is partial: it leaves that file out.", entry->problem);
    if (catalog->crowded)
        reduction_warn(reduction,
                       "More than %d processes used one card at once. They were analysed in groups, so busy "
                       "time is not known, and no kernel there has samples.",
                       PARTY_MAX_FILES);
    return reduction;
}
