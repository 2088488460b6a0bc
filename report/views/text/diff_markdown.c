/* A diff as a comment on a pull request: the verdict first, and what did not change folded away. */
#include "report/views/diff.h"
#include "report/views/markdown.h"
#include "report/views/text/diff_parts.h"

/* These keep a comment under the 65,536 characters that GitHub takes. */
#define CHANGED_ROWS_MAX 30
#define UNCHANGED_ROWS_MAX 20
#define EXPLAINED_MAX 5
#define WARNINGS_MAX 10
#define SENTENCE_MAX_BYTES 1000

/* Takes `text`, which may be NULL. */
static void print_paragraph(FILE *out, const char *lead, char *text) {
    g_autofree char *cut = text ? g_strndup(text, SENTENCE_MAX_BYTES) : NULL;
    g_autofree char *safe = cut ? markdown_text(cut) : NULL;
    if (safe)
        fprintf(out, "\n%s%s%s\n", lead, safe, g_str_equal(cut, text) ? "" : "...");
    g_free(text);
}

static void print_table(FILE *out, struct table *table) {
    if (!table)
        return;
    fputc('\n', out);
    table_print_markdown(table, out);
}

static bool explain_kernel(FILE *out, const struct diff *diff, const struct kernel_diff *entry) {
    char *clock = diff_clock_sentence(entry);
    struct table *details = diff_details_table(diff, entry);
    if (!clock && !details)
        return false;
    print_paragraph(out, "#### ", g_strdup(entry->kernel->label));
    print_paragraph(out, "", clock);
    print_table(out, details);
    return true;
}

static void print_folded(FILE *out, const struct diff *diff, const struct gate *gate) {
    fputs("\n<details><summary>The runs, and the kernels that did not change</summary>\n", out);
    print_paragraph(out, "Before: ", diff_run_text(diff->runs[BEFORE], ", "));
    print_paragraph(out, "After: ", diff_run_text(diff->runs[AFTER], ", "));
    struct diff_row_limits left_out;
    print_table(out,
                diff_kernels_table(diff, gate, (struct diff_row_limits){0, UNCHANGED_ROWS_MAX}, &left_out));
    if (left_out.unchanged)
        fprintf(out, "\nAnd %u more.\n", left_out.unchanged);
    print_paragraph(out, "", diff_key_text(diff));
    fputs("\n</details>\n", out);
}

void diff_markdown(FILE *out, const struct diff *diff, const struct gate *gate) {
    static const char *const headings[GATE_OUTCOME_COUNT] = {"", ": passed", ": failed", ": not passed"};
    fprintf(out, "### zeprof diff%s\n", headings[gate->outcome]);
    print_paragraph(out, "**Gate:** ", diff_gate_text(diff, gate));
    print_paragraph(out, "**Kernels:** ", diff_counts_text(diff));
    print_table(out, diff_totals_table(diff, gate));
    struct diff_row_limits left_out;
    print_table(out,
                diff_kernels_table(diff, gate, (struct diff_row_limits){CHANGED_ROWS_MAX, 0}, &left_out));
    if (left_out.changed)
        fprintf(out, "\nAnd %u more that changed, which `zeprof diff` lists as text.\n", left_out.changed);
    print_table(out, diff_copies_table(diff, gate));
    unsigned explained = 0, warned = 0;
    EACH (const struct kernel_diff, entry, diff->kernels)
        if (explained < EXPLAINED_MAX)
            explained += explain_kernel(out, diff, entry);
    EACH (const char, warning, diff->warnings)
        if (diff_shows_warning(gate, warning) && warned++ < WARNINGS_MAX)
            print_paragraph(out, "**Warning:** ", g_strdelimit(g_strdup(warning), "\n", ' '));
    if (warned > WARNINGS_MAX)
        fprintf(out, "\nAnd %u more warnings.\n", warned - WARNINGS_MAX);
    print_folded(out, diff, gate);
}
