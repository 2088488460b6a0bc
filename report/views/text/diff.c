#include "report/views/diff.h"

#include "report/views/format.h"
#include "report/views/text/diff_parts.h"

#define HEADING_COLUMNS 10
#define UNCHANGED_ROWS_MAX 8
#define EXPLAINED_MAX 8

/* Takes `text`, which may be NULL. */
static void print_line(FILE *out, const char *heading, char *text) {
    if (text)
        print_wrapped(out, heading, HEADING_COLUMNS, text);
    g_free(text);
}

static void print_table(FILE *out, struct table *table) {
    if (!table)
        return;
    fputc('\n', out);
    table_print(table, out, 0);
}

/* Returns false if nothing but its time changed. */
static bool explain_kernel(FILE *out, const struct diff *diff, const struct kernel_diff *entry) {
    g_autofree char *clock = diff_clock_sentence(entry);
    struct table *details = diff_details_table(diff, entry);
    if (!clock && !details)
        return false;
    g_autofree char *heading = g_strdup_printf("@%s %s", entry->kernel->id, entry->kernel->label);
    fputc('\n', out);
    print_wrapped(out, "", 0, heading);
    if (clock)
        print_wrapped(out, "", 2, clock);
    if (details)
        table_print(details, out, 2);
    return true;
}

void diff_text(FILE *out, const struct diff *diff, const struct gate *gate) {
    print_line(out, "Before", diff_run_text(diff->runs[BEFORE], "    "));
    print_line(out, "After", diff_run_text(diff->runs[AFTER], "    "));
    print_table(out, diff_totals_table(diff, gate));
    struct diff_row_limits left_out;
    print_table(out, diff_kernels_table(diff, gate, (struct diff_row_limits){UINT_MAX, UNCHANGED_ROWS_MAX},
                                        &left_out));
    if (left_out.unchanged)
        fprintf(out, "and %u more, unchanged\n", left_out.unchanged);
    print_table(out, diff_copies_table(diff, gate));
    unsigned explained = 0;
    EACH (struct kernel_diff, entry, diff->kernels) {
        if (explained < EXPLAINED_MAX)
            explained += explain_kernel(out, diff, entry);
    }
    fputc('\n', out);
    EACH (char, warning, diff->warnings) {
        if (diff_shows_warning(gate, warning))
            print_lines_wrapped(out, "Warning", HEADING_COLUMNS, warning);
    }
    print_line(out, "Key", diff_key_text(diff));
    print_line(out, "Kernels", diff_counts_text(diff));
    print_line(out, "Gate", diff_gate_text(diff, gate));
}
