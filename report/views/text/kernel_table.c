/* The text report's main table: kernels, or the rows of --by. */
#include "report/views/text/parts.h"
#include "report/views/text/stack_texts.h"

#include <string.h>

#define KEY_MAX_BYTES 72

static const char *const build_headings[] = {"SIMD", "REGISTERS", "SLM BYTES", "SPILL BYTES"};

struct table *table_with_columns(const char *const *first_headings, enum subject_kind kind) {
    g_autoptr(GPtrArray) headings = g_ptr_array_new(), columns = columns_of(VIEW_TEXT, kind);
    for (; *first_headings; first_headings++)
        g_ptr_array_add(headings, (char *)*first_headings);
    EACH (const struct report_column, column, columns)
        g_ptr_array_add(headings,
                        (char *)(kind == SUBJECT_RANGE && column->range_heading ? column->range_heading
                                                                                : column->heading));
    g_ptr_array_add(headings, NULL);
    return table_new((const char *const *)headings->pdata);
}

void add_column_cells(struct table *table, struct column_subject subject) {
    g_autoptr(GPtrArray) columns = columns_of(VIEW_TEXT, subject.kind);
    EACH (const struct report_column, column, columns)
        table_add(table, "%s", column_text(column, &subject).text);
}

static void add_property(struct table *table, uint64_t value) {
    table_add(table, "%s", value == TRACE_UNKNOWN ? "-" : format_count(value).text);
}

/* These cells lie between a row's key and its times. */
static void add_kernel_cells(struct table *table, const struct analysis *analysis, const struct row *row) {
    g_autofree char *place = row->kernel && analysis->by != BY_STACK ? place_text(&row->kernel->place) : NULL;
    table_add(table, "%s", place ? place : "-");
    if (analysis->by != BY_VARIANT)
        return;
    const struct trace_kernel *properties = &row->variant->properties;
    add_property(table, properties->simd ? properties->simd : TRACE_UNKNOWN);
    add_property(table, properties->registers ? properties->registers : TRACE_UNKNOWN);
    add_property(table, properties->slm_bytes);
    add_property(table, properties->spill_bytes);
}

static void add_row(struct table *table, const struct analysis *analysis, const struct row *row,
                    const char *key) {
    table_add(table, "%s%s", row->kernel ? "@" : "",
              row->variant  ? row->variant->id
              : row->kernel ? row->kernel->id
                            : "");
    if (row->range)
        table_add(table, "%*s%.*s", 2 * (int)MIN(row->range->path->depth, 16), "", KEY_MAX_BYTES,
                  row->range->path->name);
    else
        table_add(table, "%s", key);
    add_kernel_cells(table, analysis, row);
    add_column_cells(table, subject_of_row(analysis, row));
}

/* Ranges hold one another, so those that are left out have no sum. */
static void add_rest(struct table *table, const struct analysis *analysis, const GPtrArray *list,
                     unsigned top) {
    struct launch_stats rest = {0};
    double share = 0;
    for (unsigned i = top; i < list->len && analysis->by != BY_RANGE; i++) {
        const struct analysed_kernel *kernel = list->pdata[i];
        const struct row *row = list->pdata[i];
        const struct launch_stats *stats = analysis->by == BY_KERNEL ? &kernel->stats : &row->stats;
        rest.launches += stats->launches;
        rest.timed += stats->timed;
        rest.timed_ns += stats->timed_ns;
        rest.total_ns += stats->total_ns;
        share += analysis->by == BY_KERNEL ? kernel->share : row->share;
    }
    table_add(table, "%s", "");
    table_add(table, "%s more (--top 0)", format_count(list->len - top).text);
    for (unsigned i = 0; i < 1 + (analysis->by == BY_VARIANT ? G_N_ELEMENTS(build_headings) : 0); i++)
        table_add(table, "%s", "");
    const struct column_subject subject = {subject_kind_of(analysis), &rest, share};
    g_autoptr(GPtrArray) columns = columns_of(VIEW_TEXT, subject.kind);
    EACH (const struct report_column, column, columns) {
        long double sum = column->adds_up ? column_value(column, &subject) : NAN;
        bool is_empty = isnan(sum) || (column->unit == COLUMN_COUNT && sum == 0);
        table_add(table, "%s", is_empty ? "" : column_text(column, &subject).text);
    }
}

static const char *why_no_kernel(const struct analysis *analysis) {
    const struct selection *selection = traces_selection(analysis->traces);
    if (analysis->summary.launches)
        return "No kernel is selected.";
    if (selection->has_from || selection->has_to)
        return "No kernel started in the selected time.";
    if (analysis->summary.paused_ns && analysis->summary.paused_ns != TRACE_UNKNOWN)
        return "No kernel was recorded. Launches during a pause, as under --delay or --start-paused, are "
               "left out.";
    return "No kernel was launched through Level Zero. A SYCL program may have chosen an OpenCL device.\n"
           "To make it use Level Zero: export ONEAPI_DEVICE_SELECTOR=level_zero:gpu";
}

bool table_shows_activity(const struct analysis *analysis) {
    if (analysis->by == BY_SITE || analysis->by == BY_STEP)
        return false;
    const GPtrArray *list = analysis->by == BY_KERNEL ? analysis->kernels : analysis->rows;
    for (unsigned i = 0; i < list->len; i++) {
        const struct analysed_kernel *kernel = list->pdata[i];
        const struct row *row = list->pdata[i];
        if (!isnan(figure_of(analysis->by == BY_KERNEL ? &kernel->stats : &row->stats, FIGURE_ACTIVE).value))
            return true;
    }
    return false;
}

void print_kernel_table(FILE *out, const struct analysis *analysis, unsigned top) {
    const GPtrArray *list = analysis->by == BY_KERNEL ? analysis->kernels : analysis->rows;
    if (analysis->by == BY_STEP) {
        print_step_table(out, analysis, top);
        return;
    }
    if (!analysis->kernels->len) {
        fprintf(out, "%s\n", why_no_kernel(analysis));
        return;
    }
    g_autofree char *name = g_ascii_strup(grouping_names[analysis->by], -1),
                    *heading = g_strconcat("<", name, NULL);
    const char *headings[4 + G_N_ELEMENTS(build_headings)] = {"<?ID", heading, "<?WHERE"};
    if (analysis->by == BY_VARIANT)
        memcpy(headings + 3, build_headings, sizeof build_headings);
    struct table *table = table_with_columns(headings, subject_kind_of(analysis));
    g_autoptr(GPtrArray) stacks =
        analysis->by == BY_STACK ? stack_texts(list, MIN(list->len, top), KEY_MAX_BYTES) : NULL;
    for (unsigned i = 0; i < MIN(list->len, top); i++) {
        const struct row *row = list->pdata[i];
        const struct analysed_kernel *kernel = list->pdata[i];
        if (analysis->by == BY_KERNEL)
            add_row(table, analysis,
                    &(struct row){kernel->label, kernel, .stats = kernel->stats, .share = kernel->share},
                    kernel->label);
        else
            add_row(table, analysis, row, stacks ? stacks->pdata[i] : row->key);
    }
    if (list->len > top)
        add_rest(table, analysis, list, top);
    table_print(table, out, 0);
}
