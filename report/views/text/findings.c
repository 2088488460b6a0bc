/* The ranked list of findings that the text report opens with. */
#include "report/views/text/parts.h"

#include <string.h>

/* The kernels' own paragraphs have the findings that this leaves out. */
#define KERNEL_FINDINGS_MAX 5
#define MINOR_GAIN_DIVISOR 20
#define GAIN_COLUMNS 15

static int first_sentence_bytes(const char *text) {
    const char *end = strstr(text, ". ");
    return end ? (int)(end + 1 - text) : (int)strlen(text);
}

static char *gain_text(const struct analysis *analysis, const struct finding *finding) {
    uint64_t wall_ns = analysis->summary.wall_ns;
    if (finding->gain_ns == TRACE_UNKNOWN)
        return g_strdup("not known");
    if (wall_ns == TRACE_UNKNOWN || finding->gain_ns > wall_ns)
        return g_strdup(format_ns((double)finding->gain_ns).text);
    double percent = 100 * (double)finding->gain_ns / (double)wall_ns;
    return g_strdup_printf("%-8s %3.*f%%", format_ns((double)finding->gain_ns).text, percent < 1, percent);
}

/* A kernel's finding takes one sentence, since the kernel's paragraph has its evidence and advice in full. So
 * does a finding of the run whose gain is nothing beside that of the run's first. */
static bool is_brief(const struct analysis *analysis, const struct finding *finding) {
    if (finding->kernel)
        return true;
    const struct finding *first = analysis->findings->pdata[0];
    return finding->gain_ns != TRACE_UNKNOWN && finding->gain_ns < first->gain_ns / MINOR_GAIN_DIVISOR;
}

static void print_ranked(FILE *out, const struct analysis *analysis, const struct finding *finding) {
    g_autofree char *gain = gain_text(analysis, finding), *place = place_text(&finding->place);
    g_autoptr(GString) text = g_string_new(finding->rule);
    if (finding->kernel)
        g_string_append_printf(text, " in %s", finding->kernel->label);
    if (place)
        g_string_append_printf(text, " %s %s", finding->place.file ? "at" : "in", place);
    g_string_append_printf(text, "%s: %.*s", finding->certain ? "" : " (likely)",
                           is_brief(analysis, finding) ? first_sentence_bytes(finding->evidence) : INT_MAX,
                           finding->evidence);
    print_wrapped(out, gain, GAIN_COLUMNS, text->str);
    g_string_printf(text, "Try: %s", finding->advice);
    if (!is_brief(analysis, finding))
        print_wrapped(out, "", GAIN_COLUMNS, text->str);
}

void print_ranked_findings(FILE *out, const struct analysis *analysis) {
    if (!analysis->ranked_findings->len)
        return;
    fputc('\n', out);
    print_wrapped(out, "SAVES UP TO", GAIN_COLUMNS, "FINDING");
    unsigned of_kernels = 0;
    EACH (const struct finding, finding, analysis->ranked_findings)
        if (!finding->kernel || of_kernels++ < KERNEL_FINDINGS_MAX)
            print_ranked(out, analysis, finding);
    if (of_kernels > KERNEL_FINDINGS_MAX) {
        g_autofree char *more =
            g_strdup_printf("--format json lists %u more.", of_kernels - KERNEL_FINDINGS_MAX);
        print_wrapped(out, "", GAIN_COLUMNS, more);
    }
}
