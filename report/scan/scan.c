#include "report/read/catalog.h"
#include "report/read/parallel.h"
#include "report/scan/card_group.h"

struct scan {
    struct traces *traces;
    enum grouping by;
    struct symboliser *symboliser;
    GAsyncQueue *reductions; /* that no thread is adding to */
};

static void scan_card_group(void *context, unsigned index) {
    struct scan *scan = context;
    struct reduction *reduction = g_async_queue_try_pop(scan->reductions);
    struct card_group card_group = {.reduction = reduction ? reduction : reduction_new(scan->traces),
                                    .symboliser = scan->symboliser,
                                    .by = scan->by,
                                    .selection = traces_selection(scan->traces),
                                    .origin_ns = (uint64_t)traces_origin_ns(scan->traces)};
    card_group_scan(&card_group, traces_catalog(scan->traces)->card_groups->pdata[index]);
    g_async_queue_push(scan->reductions, card_group.reduction);
}

struct reduction *scan_traces(struct traces *traces, enum grouping by) {
    const struct file_catalog *catalog = traces_catalog(traces);
    struct scan scan = {traces, by, by == BY_STACK || by == FOR_SUMMARY ? symboliser_new() : NULL,
                        g_async_queue_new()};
    run_in_parallel(catalog->card_groups->len, scan_card_group, &scan);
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
                       CARD_GROUP_MAX_FILES);
    return reduction;
}
