#include "report/assemble/analyse.h"

#include "report/assemble/assemble.h"
#include "report/diagnosis/diagnosis.h"
#include "report/read/catalog.h"
#include "report/scan/scan.h"
#include "report/scan/stacks.h"

#include <malloc.h>

GPtrArray *analysis_own_list(struct analysis *analysis, GPtrArray *list) {
    g_ptr_array_add(analysis->lists, list);
    return list;
}

int compare_by_time(const struct launch_stats *a, const struct launch_stats *b) {
    if (a->total_ns != b->total_ns)
        return COMPARE(b->total_ns, a->total_ns);
    return COMPARE(stall_counts_total(&b->stalls), stall_counts_total(&a->stalls));
}

static int compare_times(const void *left, const void *right, void *offset) {
    return compare_by_time((const void *)(*(char *const *)left + GPOINTER_TO_SIZE(offset)),
                           (const void *)(*(char *const *)right + GPOINTER_TO_SIZE(offset)));
}

void sort_by_time(GPtrArray *list, size_t stats_offset) {
    g_ptr_array_sort_with_data(list, compare_times, GSIZE_TO_POINTER(stats_offset));
}

static void warn_of_selection(struct analysis *analysis) {
    const struct selection *selection = traces_selection(analysis->traces);
    bool has_time = selection->has_from || selection->has_to;
    if (!analysis->kernels->len && (selection_has_patterns(selection) || has_time))
        g_ptr_array_add(analysis->warnings, g_strdup("No kernel matches the selection."));
    else if (selection->step_ranges && !analysis->steps && !has_time)
        g_ptr_array_add(analysis->warnings,
                        g_strdup(analysis->summary.estimated || analysis->summary.busy_unknown
                                     ? "There are no steps, since some launches were not timed."
                                     : "No range matches --steps. --by range lists the ranges."));
}

static struct analysis *analyse(struct traces *traces, enum grouping by, bool *is_settled) {
    struct reduction *reduction = scan_traces(traces, by);
    /* The scan's threads have freed memory that this thread cannot reuse. */
    malloc_trim(0);
    struct analysis *analysis = g_new(struct analysis, 1);
    *analysis = (struct analysis){.traces = traces,
                                  .by = by,
                                  .reduction = reduction,
                                  .gap_symboliser = symboliser_new(),
                                  .lists = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref),
                                  .kernels_by_hash = g_hash_table_new(g_int64_hash, g_int64_equal)};
    g_autoptr(GPtrArray) launch_rows = reduction_rows(analysis->reduction, TABLE_LAUNCH_ROWS);
    analysis->trend = &reduction_run(analysis->reduction)->trend;
    assemble_run(analysis);
    assemble_idle_sites(analysis);
    assemble_job(analysis);
    assemble_ranges(analysis, launch_rows);
    const GPtrArray *all_kernels = assemble_kernels(analysis, launch_rows);
    assemble_slowest_ranks(analysis);
    assemble_rows(analysis, launch_rows);
    assemble_steps(analysis);
    assemble_step_rows(analysis);
    warn_of_selection(analysis);
    analysis_diagnose(analysis);
    *is_settled = !select_by_label_and_place(analysis, all_kernels, launch_rows);
    return analysis;
}

struct analysis *analysis_run(struct traces *traces, enum grouping by, GError **error) {
    const struct selection *selection = traces_selection(traces);
    if ((selection_has_steps(selection) || selection->step_ranges || by == BY_STEP) &&
        traces_have_summary(traces)) {
        g_set_error(
            error, TRACES_ERROR, 0,
            "%s is a summary, which keeps no single steps: --step, --steps and --by step need the traces "
            "that it was made from",
            traces_name(traces));
        return NULL;
    }
    if ((selection->has_from || selection->has_to) && traces_have_summary(traces)) {
        g_set_error(error, TRACES_ERROR, 0,
                    "%s is a summary, which keeps no times of launches: --from and --to need the traces that "
                    "it was made from",
                    traces_name(traces));
        return NULL;
    }
    if (selection_has_patterns(selection) && by >= BY_DEVICE && by <= BY_RANK &&
        traces_have_summary(traces)) {
        g_set_error(error, TRACES_ERROR, 0,
                    "%s is a summary, whose rows of --by %s hold all kernels: --kernel, --exclude and "
                    "--range need the "
                    "traces that it was made from",
                    traces_name(traces), grouping_names[by]);
        return NULL;
    }
    if (!select_steps(traces, error))
        return NULL;
    bool is_settled;
    struct analysis *analysis = analyse(traces, by, &is_settled);
    if (traces_have_summary(traces) && !pooled_ranges_fit_selection(analysis->reduction)) {
        g_set_error(error, TRACES_ERROR, 0,
                    "%s is a summary, which keeps the kernels of its many numbered ranges together: "
                    "selecting some of them needs the traces that it was made from",
                    traces_name(traces));
        analysis_free(analysis);
        return NULL;
    }
    if (is_settled)
        return analysis;
    analysis_free(analysis);
    return analyse(traces, by, &is_settled);
}

void analysis_visit_gaps(const struct analysis *analysis, unsigned file_index, gap_callback *callback,
                         void *context) {
    if (analysis->longest_gaps->len &&
        ((const struct long_gap *)analysis->longest_gaps->pdata[0])->duration_ns >= GAP_LISTED_NS)
        scan_gaps(analysis->traces, file_index, analysis->gap_symboliser, callback, context);
}

void analysis_free(struct analysis *analysis) {
    if (!analysis)
        return;
    g_hash_table_unref(analysis->kernels_by_hash);
    g_ptr_array_unref(analysis->lists);
    g_array_unref(analysis->job.missing);
    g_array_unref(analysis->job.empty);
    g_array_unref(analysis->job.killed);
    g_clear_pointer(&analysis->steps, steps_free);
    g_array_unref(analysis->step_rows);
    launch_stats_clear(&analysis->all);
    symboliser_free(analysis->gap_symboliser);
    reduction_free(analysis->reduction);
    g_free(analysis);
}

uint64_t analysis_features_of_pass(const char *trace, uint64_t pass) {
    g_autoptr(traces_handle) all = traces_open((const char *const[]){trace, NULL}, NULL, NULL);
    if (!all)
        return 0;
    g_autoptr(GPtrArray) files = g_ptr_array_new();
    EACH (const struct trace_entry, entry, traces_catalog(all)->entries)
        if (entry->wanted && entry->pass == pass)
            g_ptr_array_add(files, (char *)entry->path);
    g_autoptr(traces_handle) traces = traces_open_files(files, NULL);
    g_autoptr(analysis_handle) analysis = analysis_run(traces, BY_KERNEL, NULL);
    return analysis ? analysis->features : 0;
}
