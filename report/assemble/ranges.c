/* Makes the two lists of ranges. They differ only if the scan has pooled numbered ranges. */
#include "report/assemble/assemble.h"

struct range_list {
    GPtrArray *ranges;
    GHashTable *by_path;
};

static void range_free(void *data) {
    histogram_clear(&((struct analysed_range *)data)->durations);
    g_free(data);
}

/* A range that was entered outside --from and --to, or whose record was lost, may still own launches. */
static struct analysed_range *range_for(struct range_list *list, const struct range_path *path) {
    struct analysed_range *range = g_hash_table_lookup(list->by_path, path);
    if (range || !path || !path->selected)
        return range;
    range_for(list, path->parent);
    range = g_memdup2(&(struct analysed_range){path}, sizeof *range);
    g_hash_table_insert(list->by_path, (void *)path, range);
    g_ptr_array_add(list->ranges, range);
    return range;
}

static void add_instances(struct range_list *list, const struct range_path *path,
                          const struct range_row *row) {
    struct analysed_range *range = range_for(list, path);
    if (!range)
        return;
    range->count += row->count;
    range->host_ns += row->host_ns;
    histogram_merge(&range->durations, &row->durations);
}

static void add_gpu_time(struct range_list *list, const struct range_path *path, uint64_t time_ns) {
    struct analysed_range *range = range_for(list, path);
    if (range)
        range->gpu_self_ns += time_ns;
    for (; range; range = g_hash_table_lookup(list->by_path, range->path->parent))
        range->gpu_ns += time_ns;
}

/* Depth first, and siblings by name, with "step 2" before "step 10". */
static int compare_ranges(const void *left, const void *right) {
    return range_paths_compare((*(struct analysed_range *const *)left)->path,
                               (*(struct analysed_range *const *)right)->path, strverscmp);
}

static void finish_list(struct range_list *list) {
    g_ptr_array_sort(list->ranges, compare_ranges);
    EACH (struct analysed_range, range, list->ranges) {
        struct analysed_range *parent = g_hash_table_lookup(list->by_path, range->path->parent);
        range->host_self_ns = range->host_ns;
        if (parent)
            parent->host_self_ns -= MIN(parent->host_self_ns, range->host_ns);
    }
    g_hash_table_unref(list->by_path);
}

static struct range_list new_list(struct analysis *analysis) {
    return (struct range_list){analysis_own_list(analysis, g_ptr_array_new_with_free_func(range_free)),
                               g_hash_table_new(NULL, NULL)};
}

static uint64_t selected_ns(const struct analysis *analysis, const struct launch_row *launch_row) {
    return launch_row->tile || !launch_row_is_selected(analysis, launch_row)
               ? 0
               : launch_stats_scaled_ns(&launch_row->stats);
}

static void assemble_single_ranges(struct analysis *analysis, const GPtrArray *launch_rows,
                                   const GPtrArray *entered, const GPtrArray *pooled) {
    struct range_list list = new_list(analysis);
    g_autoptr(GHashTable) stand_ins = g_hash_table_new(NULL, NULL);
    const struct selection *selection = traces_selection(analysis->traces);
    EACH (const struct range_row, row, entered)
        add_instances(&list, row->path, row);
    EACH (const struct pooled_range_row, row, pooled) {
        g_hash_table_add(stand_ins, (void *)row->stand_in);
        if (row->gpu_self_ns)
            add_gpu_time(&list, row->path, row->gpu_self_ns);
    }
    EACH (const struct launch_row, launch_row, launch_rows)
        if (!g_hash_table_contains(stand_ins, launch_row->range))
            add_gpu_time(&list, launch_row->range, selected_ns(analysis, launch_row));
    finish_list(&list);
    analysis->single_ranges = list.ranges;
    /* A summary does not say which kernels ran in each pooled range. */
    if ((selection->kernels || selection->excluded) && traces_have_summary(analysis->traces))
        EACH (struct analysed_range, range, list.ranges)
            range->gpu_ns = range->gpu_self_ns = TRACE_UNKNOWN;
}

void assemble_ranges(struct analysis *analysis, const GPtrArray *launch_rows) {
    g_autoptr(GPtrArray) entered = reduction_rows(analysis->reduction, TABLE_RANGES);
    g_autoptr(GPtrArray) pooled = reduction_rows(analysis->reduction, TABLE_POOLED_RANGES);
    g_autoptr(GHashTable) stand_ins = g_hash_table_new(NULL, NULL);
    EACH (const struct pooled_range_row, row, pooled)
        g_hash_table_insert(stand_ins, (void *)row->path, (void *)row->stand_in);
    struct range_list list = new_list(analysis);
    EACH (const struct range_row, row, entered) {
        const struct range_path *stand_in = g_hash_table_lookup(stand_ins, row->path);
        add_instances(&list, stand_in ? stand_in : row->path, row);
    }
    EACH (const struct launch_row, launch_row, launch_rows)
        add_gpu_time(&list, launch_row->range, selected_ns(analysis, launch_row));
    finish_list(&list);
    analysis->ranges = analysis->single_ranges = list.ranges;
    if (pooled->len)
        assemble_single_ranges(analysis, launch_rows, entered, pooled);
}

bool pooled_ranges_fit_selection(const struct reduction *reduction) {
    g_autoptr(GPtrArray) pooled = reduction_rows(reduction, TABLE_POOLED_RANGES);
    EACH (const struct pooled_range_row, row, pooled)
        if (row->path->selected != row->stand_in->selected)
            return false;
    return true;
}
