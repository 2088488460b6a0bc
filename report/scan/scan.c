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

/* Scans one file without its neighbours, into a reduction of its own, which it returns. */
static struct reduction *scan_alone(struct traces *traces, struct trace_entry *entry,
                                    struct card_group card_group) {
    g_autoptr(GPtrArray) one = g_ptr_array_new();
    g_ptr_array_add(one, entry);
    card_group.reduction = reduction_new(traces);
    card_group.selection =
        card_group.selection ? card_group.selection : traces_file_selection(traces, entry->index);
    card_group.origin_ns = (uint64_t)traces_origin_ns(traces);
    card_group_scan(&card_group, one);
    return card_group.reduction;
}

static bool is_file(const struct trace_entry *entry, unsigned file_index) {
    return entry->wanted && !entry->problem && (file_index == ALL_FILES || entry->index == file_index);
}

/* A trend has a fixed number of bins, so it shows little of a short steady state after a long start-up. Such
 * a file is scanned again, for the trend of that time alone. */
static void add_steady_trend(const struct card_group *card_group, struct trace_entry *entry) {
    struct steps_row *row = g_hash_table_lookup(card_group->steps_rows, GUINT_TO_POINTER(entry->index));
    if (!is_file(entry, ALL_FILES) || !row || !steps_row_starts_slowly(row) ||
        row->steady_to_ns - row->steady_from_ns > row->span_ns / 3)
        return;
    struct selection steady = *card_group->selection;
    steady.has_from = steady.has_to = true;
    steady.from_ns = (int64_t)(row->steady_from_ns - card_group->origin_ns);
    steady.to_ns = (int64_t)(row->steady_to_ns - card_group->origin_ns);
    struct reduction *again = scan_alone(reduction_traces(card_group->reduction), entry,
                                         (struct card_group){.selection = &steady, .skips_steps = true});
    trend_merge(&reduction_run(card_group->reduction)->steady_trend, &reduction_run(again)->trend);
    reduction_free(again);
    row->has_trend = true;
}

/* A process's steps do not depend on its neighbours, so each file is read alone. */
bool scan_steps(struct traces *traces, unsigned file_index, step_callback *callback, void *context) {
    if (file_index == ALL_FILES)
        catalog_begin_progress(traces_catalog(traces), "finding the steps");
    g_autoptr(GHashTable) steps_rows = g_hash_table_new(NULL, NULL);
    EACH (struct trace_entry, entry, traces_catalog(traces)->entries)
        if (is_file(entry, file_index))
            reduction_free(scan_alone(
                traces, entry,
                (struct card_group){.on_step = callback, .step_context = context, .steps_rows = steps_rows}));
    return g_hash_table_size(steps_rows) > 0;
}

/* A process's gaps do not depend on its neighbours either. */
void scan_gaps(struct traces *traces, unsigned file_index, struct symboliser *symboliser,
               gap_callback *callback, void *context) {
    EACH (struct trace_entry, entry, traces_catalog(traces)->entries)
        if (is_file(entry, file_index))
            reduction_free(scan_alone(traces, entry,
                                      (struct card_group){.site_symboliser = symboliser,
                                                          .on_gap = callback,
                                                          .gap_context = context,
                                                          .skips_steps = true}));
}

static void scan_card_group(void *context, unsigned index) {
    struct scan *scan = context;
    struct reduction *reduction = g_async_queue_try_pop(scan->reductions);
    g_autoptr(GHashTable) steps_rows = g_hash_table_new(NULL, NULL);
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
    EACH (struct trace_entry, entry, entries)
        add_steady_trend(&card_group, entry);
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
