/* The page is a template that the build makes, with blocks of JSON in its middle. */
#include "report/views/page/parts.h"
#include "report/views/text/text.h"
#include "tracer/format/pattern.h"

#define TEXT_MAX_BYTES 4096
/* With fewer digits, the page would round some figures otherwise than the findings that quote them. */
#define REPORT_DIGITS 17
/* A chart cannot show more. */
#define TIMELINE_DIGITS 5

extern const char page_head[], page_tail[];

json_t *page_text(const char *text, size_t max_bytes) {
    if (!text || strlen(text) <= max_bytes)
        return json_of_text(text);
    const char *end = g_utf8_find_prev_char(text, text + max_bytes);
    g_autofree char *start = g_strdup_printf("%.*s…", end ? (int)(end - text) : 0, text);
    return json_of_text(start);
}

json_t *page_texts(const GPtrArray *texts) {
    json_t *array = json_array();
    EACH (char, text, texts) {
        json_array_append_new(array, page_text(text, TEXT_MAX_BYTES));
    }
    return array;
}

/* With no "<" in it, nothing in a block can end its element or open a comment. */
static int write_without_tags(const char *text, size_t size_bytes, void *out) {
    for (size_t i = 0; i < size_bytes; i++) {
        if (text[i] == '<')
            fputs("\\u003c", out);
        else
            putc_unlocked(text[i], out);
    }
    return 0;
}

/* Takes the reference. False if there is no value. */
static bool write_block(FILE *out, const char *name, json_t *value, size_t flags) {
    if (!value)
        return false;
    fprintf(out, "<script type=\"application/json\" id=\"%s-data\">", name);
    json_dump_callback(value, write_without_tags, out, JSON_COMPACT | JSON_ENCODE_ANY | flags);
    fputs("</script>\n", out);
    json_decref(value);
    return true;
}

/* From the start of the run. An import may have no times, and then this is 0. */
static uint64_t run_end_ns(const struct analysis *analysis) {
    int64_t end_ns = 0;
    EACH (const struct process, process, analysis->processes)
        end_ns = MAX(end_ns, process->end_ns - traces_origin_ns(analysis->traces));
    return (uint64_t)end_ns;
}

static void add_patterns(GString *options, const char *option, const GPtrArray *patterns) {
    for (unsigned i = 0; patterns && i < patterns->len; i++) {
        const struct name_pattern *pattern = patterns->pdata[i];
        g_autofree char *quoted = pattern->text ? g_shell_quote(pattern->text) : NULL;
        if (quoted)
            g_string_append_printf(options, " %s=%s", option, quoted);
        else
            g_string_append_printf(options, " %s=@%s%s%s", option, pattern->kernel_digits,
                                   *pattern->variant_digits ? "." : "", pattern->variant_digits);
    }
}

static json_t *json_of_selection(const struct selection *selection) {
    g_autoptr(GString) options = g_string_new(NULL);
    add_patterns(options, "--kernel", selection->kernels);
    add_patterns(options, "--exclude", selection->excluded);
    add_patterns(options, "--range", selection->ranges);
    add_patterns(options, "--steps", selection->step_ranges);
    return json_pack("{s:o,s:b,s:b,s:o,s:o}", "options", json_of_text(options->str), "patterns",
                     selection_has_patterns(selection), "steps", selection_has_steps(selection), "from_ns",
                     selection->has_from ? json_integer(selection->from_ns) : json_null(), "to_ns",
                     selection->has_to ? json_integer(selection->to_ns) : json_null());
}

static json_t *page_about(const struct analysis *analysis, const GPtrArray *source_files) {
    const struct traces *traces = analysis->traces;
    g_autofree char *argument = trace_argument(analysis), *measured = measured_text(analysis);
    return json_pack("{s:s,s:o,s:o,s:I,s:o,s:o,s:o,s:b,s:o}", "version", ZEPROF_VERSION, "trace",
                     page_text(traces_name(traces), TEXT_MAX_BYTES), "trace_argument",
                     page_text(argument, TEXT_MAX_BYTES), "start_ms",
                     (json_int_t)(traces_origin_ns(traces) / 1000000), "end_ns",
                     json_of_count(run_end_ns(analysis)), "selection",
                     json_of_selection(traces_selection(traces)), "measured", json_of_text(measured),
                     "merged", traces_have_summary(traces), "source_files", page_texts(source_files));
}

bool page_write(FILE *out, const struct analysis *analysis, const struct page_options *options,
                GPtrArray *source_files, GError **error) {
    fputs(page_head, out);
    bool written =
        write_block(out, "report", page_report(analysis), JSON_REAL_PRECISION(REPORT_DIGITS)) &&
        write_block(out, "columns", page_columns(), 0) &&
        write_block(out, "listings", page_listings(analysis, options, source_files), 0) &&
        write_block(out, "about", page_about(analysis, source_files), 0) &&
        write_block(out, "flame", page_flame(analysis, error), 0) &&
        write_block(out, "timeline", page_timeline(analysis, error), JSON_REAL_PRECISION(TIMELINE_DIGITS));
    fputs(page_tail, out);
    return written;
}
