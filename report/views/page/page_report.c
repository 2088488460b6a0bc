/* The report's JSON as the page gets it: long lists cut short, and what only the page draws added. */
#include "report/diagnosis/balance.h"
#include "report/model/steps.h"
#include "report/views/columns.h"
#include "report/views/losses.h"
#include "report/views/page/parts.h"

#define KERNELS_MAX 2000
#define DETAILED_KERNELS_MAX 120 /* the others keep only their row of the table */
#define NAME_MAX_BYTES 2000
#define SHORT_NAME_MAX_BYTES 200
#define LIST_MAX 1000
#define PARTS_MAX 10 /* variants of a kernel, and shapes of a variant */
#define BARS_MAX 48

size_t page_cut_list(json_t *list, size_t max) {
    size_t size = json_array_size(list);
    while (json_array_size(list) > max)
        json_array_remove(list, json_array_size(list) - 1);
    return size - json_array_size(list);
}

static json_t *json_of_bars(const struct histogram *histogram) {
    uint32_t first = histogram_bucket(histogram->min_ns), last = histogram_bucket(histogram->max_ns);
    uint32_t step = (last - first) / BARS_MAX + 1;
    json_t *edges = json_array(), *counts = json_array();
    for (uint32_t bar = first;; bar += step) {
        json_array_append_new(edges, json_of_count(histogram_bucket_ns(MIN(bar, HISTOGRAM_BUCKETS - 1))));
        if (bar > last)
            break;
        uint64_t count = 0;
        for (uint32_t bucket = bar; bucket < bar + step && bucket <= last; bucket++)
            count += histogram->buckets[bucket - histogram->first];
        json_array_append_new(counts, json_of_count(count));
    }
    return json_pack("{s:o,s:o}", "edges_ns", edges, "counts", counts);
}

static void fit_details(json_t *object, const struct analysed_kernel *kernel) {
    json_t *variants = json_object_get(object, "variants"), *variant;
    size_t index, omitted = page_cut_list(variants, PARTS_MAX);
    json_array_foreach (variants, index, variant) {
        json_object_del(variant, "label");
        omitted += page_cut_list(json_object_get(variant, "shapes"), PARTS_MAX);
    }
    json_object_set_new(object, "omitted_parts", json_of_count(omitted));
    if (kernel->rank_ns.max_stands_out)
        json_object_set_new(object, "slowest_rank", json_of_count(kernel->rank_ns.max_rank));
    if (kernel->stats.durations.count)
        json_object_set_new(object, "histogram", json_of_bars(&kernel->stats.durations));
}

/* A new reference to what the table needs of a kernel, with the little that its dialog then shows. */
static json_t *table_row(json_t *object) {
    static const char *const keys[] = {"id",     "timed",   "unfinished", "timed_ns", "min_ns",  "max_ns",
                                       "p50_ns", "figures", "findings",   "place",    "place_is"};
    json_t *row = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        json_object_set(row, keys[i], json_object_get(object, keys[i]));
    g_autoptr(GPtrArray) columns = columns_of(VIEW_PAGE, SUBJECT_KERNELS);
    EACH (const struct report_column, column, columns)
        if (column->key)
            json_object_set(row, column->key, json_object_get(object, column->key));
    return row;
}

json_t *page_columns(void) {
    static const char *const unit_names[COLUMN_UNIT_COUNT] = {
        [COLUMN_COUNT] = "count",     [COLUMN_NS] = "ns",       [COLUMN_SHARE] = "share",
        [COLUMN_PERCENT] = "percent", [COLUMN_WHOLE] = "whole", [COLUMN_REAL] = "real"};
    json_t *array = json_array();
    g_autoptr(GPtrArray) columns = columns_of(VIEW_PAGE, SUBJECT_KERNELS);
    EACH (const struct report_column, column, columns)
        json_array_append_new(array, json_pack("{s:s,s:s,s:o,s:s,s:b,s:b}", "key",
                                               column->is_figure ? figure_names[column->figure] : column->key,
                                               "title", column->title, "hint", json_of_text(column->hint),
                                               "unit", unit_names[column->unit], "is_figure",
                                               column->is_figure, "is_percentile", column->percentile > 0));
    return array;
}

static void fit_kernel(json_t *kernels, size_t index, const struct analysed_kernel *kernel) {
    bool detailed = index < DETAILED_KERNELS_MAX;
    if (detailed)
        fit_details(json_array_get(kernels, index), kernel);
    else
        json_array_set_new(kernels, index, table_row(json_array_get(kernels, index)));
    json_t *object = json_array_get(kernels, index);
    json_object_del(object, "symbol");
    json_object_set_new(object, "label", page_text(kernel->label, SHORT_NAME_MAX_BYTES));
    json_object_set_new(object, "name",
                        page_text(kernel->symbol->name, detailed ? NAME_MAX_BYTES : SHORT_NAME_MAX_BYTES));
}

static json_t *json_of_lag(struct rank_lag lag) {
    static const char *const cause_names[LAG_CAUSE_COUNT] = {[LAG_NONE] = "none",
                                                             [LAG_GPU_WORK] = "gpu_work",
                                                             [LAG_COMPILING] = "compiling",
                                                             [LAG_ALLOCATING] = "allocating",
                                                             [LAG_HOST_CODE] = "host_code"};
    if (lag.cause == LAG_UNKNOWN)
        return json_null();
    return json_pack("{s:s,s:o,s:f,s:f,s:s*,s:f}", "cause", cause_names[lag.cause], "rank",
                     json_of_count(lag.rank), "typical_ns", lag.typical_ns, "excess_ns", lag.excess_ns,
                     "kernel", lag.kernel ? lag.kernel->id : NULL, "kernel_excess_ns", lag.kernel_excess_ns);
}

json_t *page_report(const struct analysis *analysis) {
    json_t *report = report_json(analysis, KERNELS_MAX), *omitted = json_object(), *value;
    json_t *kernels = json_object_get(report, "kernels");
    for (size_t index = 0; index < json_array_size(kernels); index++)
        fit_kernel(kernels, index, analysis->kernels->pdata[index]);
    if (analysis->kernels->len > KERNELS_MAX)
        json_object_set_new(omitted, "kernels", json_integer(analysis->kernels->len - KERNELS_MAX));

    json_object_del(report, "rows");
    const char *key;
    json_object_foreach (report, key, value) {
        size_t removed = value == kernels ? 0 : page_cut_list(value, LIST_MAX);
        if (removed)
            json_object_set_new(omitted, key, json_of_count(removed));
    }
    json_t *losses = json_object_get(report, "losses");
    for (size_t index = 0; index < json_array_size(losses); index++) {
        g_autofree char *text = loss_text(analysis->losses->pdata[index]);
        json_object_set_new(json_array_get(losses, index), "text", json_of_text(text));
    }
    if (analysis->steps)
        json_object_set_new(json_object_get(json_object_get(report, "steps"), "slowest"), "stands_out",
                            json_boolean(analysis->steps->slowest.stands_out));
    json_object_set_new(report, "lag", json_of_lag(rank_lag_of(analysis)));
    json_object_set_new(report, "omitted", omitted);
    return report;
}
