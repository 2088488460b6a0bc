/* What needs single steps: --step, the rows of --by step, and timelines. The steps of a file are known only
 * once it has been read, so each of these reads the files once more. */
#include "report/assemble/analyse.h"
#include "report/assemble/assemble.h"
#include "report/common/units.h"
#include "report/read/catalog.h"
#include "report/scan/scan.h"

#include <inttypes.h>

#define STEP_ROWS_MAX 100000

void analysis_visit_steps(const struct analysis *analysis, unsigned file_index, step_callback *callback,
                          void *context) {
    if (analysis->steps && !traces_have_summary(analysis->traces))
        scan_steps(analysis->traces, file_index, callback, context);
}

struct step_search {
    const struct selection *selection;
    struct time_window *windows; /* The index is that of a file. */
    uint64_t last_index;
    bool has_found;
};

static void widen_window(void *context, const struct step *step) {
    struct step_search *search = context;
    const struct selection *selection = search->selection;
    struct time_window *window = &search->windows[step->file_index];
    search->last_index = MAX(search->last_index, step->index);
    if (selection->steady_steps ? step->is_warm_up
                                : step->index < selection->first_step || step->index > selection->last_step)
        return;
    window->from_ns = MIN(window->from_ns, step->start_ns);
    window->to_ns = MAX(window->to_ns, step->start_ns + (int64_t)step->duration_ns);
    search->has_found = true;
}

bool select_steps(struct traces *traces, GError **error) {
    const struct selection *selection = traces_selection(traces);
    if (!selection_has_steps(selection) || selection->has_from)
        return true;
    unsigned count = traces_catalog(traces)->readable;
    g_autofree struct time_window *windows = g_new(struct time_window, count);
    for (unsigned i = 0; i < count; i++)
        windows[i] = (struct time_window){INT64_MAX, INT64_MIN};
    struct step_search search = {selection, windows};
    bool has_steps = scan_steps(traces, ALL_FILES, widen_window, &search);
    if (!has_steps)
        g_set_error(error, TRACES_ERROR, 0, "--step: %s has no steps\n  %s", traces_name(traces),
                    selection->step_ranges ? "no range matches --steps, or some launches were not timed"
                                           : "if ranges mark them, name those with --steps PATTERN");
    else if (!search.has_found)
        g_set_error(error, TRACES_ERROR, 0, "--step: %s has only %" PRIu64 " step%s", traces_name(traces),
                    search.last_index, search.last_index == 1 ? "" : "s");
    else
        traces_narrow(traces, windows);
    return has_steps && search.has_found;
}

struct step_list {
    GArray *rows;
    uint64_t left_out;
};

static void add_row(void *context, const struct step *step) {
    struct step_list *list = context;
    if (list->rows->len < STEP_ROWS_MAX)
        g_array_append_vals(list->rows, step, 1);
    else
        list->left_out++;
}

static int compare_steps(const void *left, const void *right) {
    const struct step *a = left, *b = right;
    return a->index != b->index ? COMPARE(a->index, b->index)
           : a->rank != b->rank ? COMPARE(a->rank, b->rank)
                                : COMPARE(a->file_index, b->file_index);
}

void assemble_step_rows(struct analysis *analysis) {
    struct step_list list = {analysis->step_rows = g_array_new(false, false, sizeof(struct step))};
    if (analysis->by != BY_STEP)
        return;
    if (!scan_steps(analysis->traces, ALL_FILES, add_row, &list))
        g_array_set_size(list.rows, 0);
    else if (list.left_out)
        g_ptr_array_add(
            analysis->warnings,
            g_strdup_printf("--by step leaves out %s steps beyond the first %s. To see them, select "
                            "them with --step N-M, or export them to SQLite.",
                            format_count(list.left_out).text, format_count(STEP_ROWS_MAX).text));
    g_array_sort(list.rows, compare_steps);
}
