#include "report/common/progress.h"
#include "report/read/catalog.h"
#include "report/read/parallel.h"
#include "report/scan/card_group.h"

struct scan {
    struct traces *traces;
    enum grouping by;
    struct symboliser *symboliser;
    GAsyncQueue *reductions; /* that no thread is adding to */
};

/* A trend has a fixed number of bins, so it shows little of a short steady state after a long start-up. Such
 * a group is scanned again, for the trend of that time alone. */
static void add_steady_trend(const struct card_group *card_group, const GPtrArray *entries) {
    struct selection steady = *card_group->selection;
    uint64_t from_ns = UINT64_MAX, to_ns = 0, span_ns = 0;
    EACH (const struct steps_row, row, card_group->steps_rows) {
        if (!steps_row_starts_slowly(row))
            return;
        from_ns = MIN(from_ns, row->steady_from_ns);
        to_ns = MAX(to_ns, row->steady_to_ns);
        span_ns = MAX(span_ns, row->span_ns);
    }
    if (from_ns >= to_ns || to_ns - from_ns > span_ns / 3)
        return;
    steady.has_from = steady.has_to = true;
    steady.from_ns = (int64_t)(from_ns - card_group->origin_ns);
    steady.to_ns = (int64_t)(to_ns - card_group->origin_ns);
    struct card_group again = {.reduction = reduction_new(reduction_traces(card_group->reduction)),
                               .selection = &steady,
                               .origin_ns = card_group->origin_ns,
                               .skips_steps = true};
    card_group_scan(&again, entries);
    trend_merge(&reduction_run(card_group->reduction)->steady_trend, &reduction_run(again.reduction)->trend);
    reduction_free(again.reduction);
    EACH (struct steps_row, row, card_group->steps_rows)
        row->has_trend = true;
}

/* A process's steps do not depend on its neighbours, so each file is read alone. */
bool scan_steps(struct traces *traces, unsigned file_index, step_callback *callback, void *context) {
    if (file_index == ALL_FILES)
        catalog_begin_progress(traces_catalog(traces), "finding the steps");
    g_autoptr(GPtrArray) steps_rows = g_ptr_array_new(), one = g_ptr_array_new();
    EACH (struct trace_entry, entry, traces_catalog(traces)->entries) {
        if (!entry->wanted || entry->problem || (file_index != ALL_FILES && entry->index != file_index))
            continue;
        g_ptr_array_set_size(one, 0);
        g_ptr_array_add(one, entry);
        struct card_group card_group = {.reduction = reduction_new(traces),
                                        .selection = traces_file_selection(traces, entry->index),
                                        .origin_ns = (uint64_t)traces_origin_ns(traces),
                                        .on_step = callback,
                                        .step_context = context,
                                        .steps_rows = steps_rows};
        card_group_scan(&card_group, one);
        reduction_free(card_group.reduction);
    }
    return steps_rows->len > 0;
}

/* A process's gaps do not depend on its neighbours either. */
void scan_gaps(struct traces *traces, unsigned file_index, struct symboliser *symboliser,
               gap_callback *callback, void *context) {
    g_autoptr(GPtrArray) one = g_ptr_array_new();
    g_ptr_array_add(one, traces_catalog(traces)->entries->pdata[file_index]);
    struct card_group card_group = {.reduction = reduction_new(traces),
                                    .site_symboliser = symboliser,
                                    .on_gap = callback,
                                    .gap_context = context,
                                    .selection = traces_file_selection(traces, file_index),
                                    .origin_ns = (uint64_t)traces_origin_ns(traces),
                                    .skips_steps = true};
    card_group_scan(&card_group, one);
    reduction_free(card_group.reduction);
}

static void scan_card_group(void *context, unsigned index) {
    struct scan *scan = context;
    struct reduction *reduction = g_async_queue_try_pop(scan->reductions);
    g_autoptr(GPtrArray) steps_rows = g_ptr_array_new();
    struct card_group card_group = {
        .reduction = reduction ? reduction : reduction_new(scan->traces),
        .symboliser = scan->by == BY_STACK || scan->by == FOR_SUMMARY ? scan->symboliser : NULL,
        .site_symboliser = scan->symboliser,
        .by = scan->by,
        .selection = traces_selection(scan->traces),
        .origin_ns = (uint64_t)traces_origin_ns(scan->traces),
        .steps_rows = steps_rows};
    const GPtrArray *entries = traces_catalog(scan->traces)->card_groups->pdata[index];
    card_group_scan(&card_group, entries);
    add_steady_trend(&card_group, entries);
    g_async_queue_push(scan->reductions, card_group.reduction);
}

struct reduction *scan_traces(struct traces *traces, enum grouping by) {
    const struct file_catalog *catalog = traces_catalog(traces);
    struct scan scan = {traces, by, symboliser_new(), g_async_queue_new()};
    catalog_begin_progress(catalog, "reading the trace");
    run_in_parallel(catalog->card_groups->len, scan_card_group, &scan);
    progress_begin("analysing", 0);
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
