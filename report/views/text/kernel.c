/* What the text report says about one kernel: a few lines by default, everything with --kernel. */
#include "report/views/limits.h"
#include "report/views/text/parts.h"

#include <string.h>

#define DETAIL_COLUMNS 21
#define STALL_MIN_PERCENT 2
#define SHAPES_MAX 12
#define BARS_MAX 10
#define BAR_COLUMNS 40

static void print_detail(FILE *out, const char *heading, GString *text) {
    g_autofree char *indented = g_strconcat("  ", heading, NULL);
    if (text->len)
        print_wrapped(out, indented, DETAIL_COLUMNS, text->str);
    g_string_truncate(text, 0);
}

void print_findings(FILE *out, const GPtrArray *findings) {
    g_autoptr(GString) text = g_string_new(NULL);
    EACH (const struct finding, finding, findings) {
        g_string_printf(text, "%s%s", finding->certain ? "" : "Likely: ", finding->evidence);
        print_detail(out, finding->rule, text);
    }
    EACH (const struct finding, finding, findings)
        if (finding->advice && *finding->advice && !strstr(text->str, finding->advice))
            add_item(text, " ", "%s", finding->advice);
    print_detail(out, "Try", text);
}

static void add_size(GString *text, uint64_t size_bytes, const char *what) {
    if (size_bytes == 0)
        add_item(text, ", ", "no %s", what);
    else if (size_bytes != TRACE_UNKNOWN && size_bytes % 1024)
        add_item(text, ", ", "%s B %s", format_count(size_bytes).text, what);
    else if (size_bytes != TRACE_UNKNOWN)
        add_item(text, ", ", "%s KiB %s", format_count(size_bytes / 1024).text, what);
}

static void add_build(GString *text, const struct trace_kernel *properties, uint64_t slm_bytes) {
    if (properties->simd != TRACE_UNKNOWN && properties->simd)
        add_item(text, ", ", "SIMD%" PRIu64, properties->simd);
    if (properties->registers != TRACE_UNKNOWN && properties->registers)
        add_item(text, ", ", "%" PRIu64 " registers", properties->registers);
    add_size(text, slm_bytes, "SLM");
    add_size(text, properties->spill_bytes, "spills");
}

/* The most frequent first. */
static void add_stalls(GString *text, struct stall_counts counts, double min_percent) {
    uint64_t total = stall_counts_total(&counts);
    for (int shown = 0; total && shown < STALL_REASON_COUNT; shown++) {
        int largest = 0;
        for (int reason = 1; reason < STALL_REASON_COUNT; reason++)
            largest = counts.of[reason] > counts.of[largest] ? reason : largest;
        double percent = 100 * (double)counts.of[largest] / (double)total;
        const char *name = stall_reason_names[largest];
        if (percent > min_percent)
            add_item(text, ", ", "%.*s %.*f%%", (int)(strlen(name) - (largest ? strlen("Stall") : 0)), name,
                     min_percent > 0 ? 0 : 1, percent);
        counts.of[largest] = 0;
    }
    if (total)
        g_string_append_printf(text, " of %s sample%s", format_count(total).text, plural(total, "s"));
}

void add_kernel_build(GString *text, const struct analysed_kernel *kernel) {
    const struct analysed_variant *variant = kernel->variants->pdata[0];
    const struct analysed_shape *shape = variant->shapes->pdata[0];
    g_autofree char *sizes = shape_text(shape);
    if (shape->local[0])
        g_string_append_printf(text, "%s%s%s",
                               variant->shapes->len > 1 || kernel->variants->len > 1 ? "mostly " : "",
                               shape->sizes ? "about " : "", sizes);
    add_build(text, &variant->properties, shape->slm_bytes);
}

void print_kernel_explanation(FILE *out, const struct analysis *analysis,
                              const struct analysed_kernel *kernel) {
    if (!kernel->findings->len && !kernel->missing_figures && !stall_counts_total(&kernel->stats.stalls))
        return;
    g_autofree char *label = format_safe(kernel->label);
    g_autoptr(GString) text = g_string_new(NULL);
    add_kernel_build(text, kernel);
    fprintf(out, "\n@%s %s%s%s\n", kernel->id, label, text->len ? "   " : "", text->str);
    add_stalls(g_string_truncate(text, 0), kernel->stats.stalls, STALL_MIN_PERCENT);
    print_detail(out, "Stalls", text);
    print_detail(out, "Not measured",
                 g_string_assign(text, kernel->missing_figures ? kernel->missing_figures : ""));
    print_findings(out, kernel->findings);
}

static void print_place(FILE *out, const struct analysed_kernel *kernel) {
    const struct place *place = &kernel->place;
    g_autoptr(GString) text = g_string_new(place->file);
    g_autofree char *function = place_function(place);
    if (place->file && place->line)
        g_string_append_printf(text, ":%u", place->line);
    if (function)
        add_item(text, ", in ", "%s", function);
    print_detail(out, kernel->place_is_body ? "Written at" : "First launched at", text);
}

static void print_times(FILE *out, const struct analysed_kernel *kernel) {
    const struct launch_stats *stats = &kernel->stats;
    const struct histogram *durations = &stats->durations;
    g_autoptr(GString) text = g_string_new(NULL);
    if (stats->launches)
        g_string_printf(text, "%s: %s timed, %s queried, %s unfinished", format_count(stats->launches).text,
                        format_count(stats->timed).text, format_count(stats->queried).text,
                        format_count(stats->unfinished).text);
    print_detail(out, "Launches", text);
    if (launch_stats_has_extremes(stats))
        g_string_printf(text, "min %s", format_ns((double)stats->min_ns).text);
    const struct column_subject subject = {SUBJECT_KERNELS, stats};
    g_autoptr(GPtrArray) columns = columns_of(VIEW_JSON, subject.kind);
    EACH (const struct report_column, column, columns)
        if (column->percentile && durations->count)
            add_item(text, ", ", "p%g %s", column->percentile, column_text(column, &subject).text);
    if (launch_stats_has_extremes(stats))
        add_item(text, ", ", "max %s", format_ns((double)stats->max_ns).text);
    if (durations->count > 1)
        g_string_append_printf(text, "; sd %s", format_ns(histogram_deviation_ns(durations)).text);
    print_detail(out, "Duration", text);
    if (stats->queried && stats->queried < stats->timed)
        g_string_printf(
            text, "mean %s with a query, %s without",
            format_ns((double)stats->queried_ns / (double)stats->queried).text,
            format_ns((double)(stats->timed_ns - stats->queried_ns) / (double)(stats->timed - stats->queried))
                .text);
    print_detail(out, "Queried", text);
    if (stats->delay_ns)
        g_string_printf(text, "mean %s (%s to %s), with the wait for earlier commands",
                        format_ns((double)stats->delay_ns / (double)stats->delayed).text,
                        format_ns((double)stats->min_delay_ns).text,
                        format_ns((double)stats->max_delay_ns).text);
    print_detail(out, "Submit to start", text);
    if (kernel->rank_ns.count > 1)
        g_string_printf(text, "%s/%s/%s min/median/max of %s ranks", format_ns(kernel->rank_ns.min).text,
                        format_ns(kernel->rank_ns.median).text, format_ns(kernel->rank_ns.max).text,
                        format_count(kernel->rank_ns.count).text);
    if (kernel->rank_ns.max_stands_out)
        g_string_append_printf(text, ", slowest %" PRIu64, kernel->rank_ns.max_rank);
    print_detail(out, "Time per rank", text);
}

static void print_sensors(FILE *out, const struct launch_stats *stats) {
    g_autoptr(GString) text = g_string_new(NULL);
    if (stats->energy_covered_ns)
        g_string_printf(text, "~%s J, at ~%s W while it ran", format_real(launch_stats_energy_j(stats)).text,
                        format_real((double)stats->energy_nj / (double)stats->energy_covered_ns).text);
    else if (stats->energy_missed_ns)
        g_string_assign(
            text, "not known, since the kernel seldom kept the GPU to itself from one reading to the next "
                  "(a shorter --telemetry-period helps with long launches)");
    if (stats->throttled_ns) {
        add_item(text, "; ", "throttled for %.0f%% of its time",
                 100 * (double)stats->throttled_ns / (double)MAX(stats->throttle_covered_ns, 1));
        add_throttle_reasons(text, stats->throttle_reasons);
    }
    print_detail(out, "Power", text);
}

static void print_histogram(FILE *out, const struct histogram *durations) {
    uint32_t first = histogram_bucket(durations->min_ns),
             span = histogram_bucket(durations->max_ns) - first + 1;
    uint32_t step = (span + BARS_MAX - 1) / BARS_MAX;
    if (durations->count < BARS_MAX || span < 3)
        return;
    uint64_t counts[BARS_MAX] = {0}, most = 1;
    for (uint32_t i = 0; i < span; i++) {
        counts[i / step] += durations->buckets[first + i - durations->first];
        most = MAX(most, counts[i / step]);
    }
    struct table *table = table_new((const char *const[]){"FROM", "LAUNCHES", "<", NULL});
    for (uint32_t bar = 0; bar * step < span; bar++) {
        g_autofree char *marks =
            g_strnfill((size_t)ceil(BAR_COLUMNS * (double)counts[bar] / (double)most), '#');
        table_add(table, "%s",
                  format_ns((double)MAX(histogram_bucket_ns(first + bar * step), durations->min_ns)).text);
        table_add(table, "%s", format_count(counts[bar]).text);
        table_add(table, "%s", marks);
    }
    fputc('\n', out);
    table_print(table, out, 2);
}

static void print_variant(FILE *out, const struct analysed_variant *variant) {
    g_autoptr(GString) text = g_string_new(NULL);
    add_build(text, &variant->properties, variant->properties.slm_bytes);
    add_size(text, variant->properties.private_bytes, "private memory");
    fprintf(out, "\n  Variant @%s%s%s\n", variant->id, text->len ? "   " : "", text->str);
    struct table *table = table_with_columns((const char *const[]){"<SHAPE", NULL}, SUBJECT_PART);
    for (unsigned i = 0; i < MIN(variant->shapes->len, SHAPES_MAX); i++) {
        const struct analysed_shape *shape = variant->shapes->pdata[i];
        g_autofree char *sizes = shape_text(shape);
        g_string_assign(text, sizes);
        if (shape->slm_bytes != variant->properties.slm_bytes)
            add_size(text, shape->slm_bytes, "SLM");
        if (shape->label && variant->kernel->given_labels->len > 1)
            add_item(text, ", ", "as %s", shape->label);
        table_add(table, "%s", text->str);
        add_column_cells(table, (struct column_subject){SUBJECT_PART, shape->stats});
    }
    if (variant->shapes->len > SHAPES_MAX) {
        table_add(table, "%u more (--by shape)", variant->shapes->len - SHAPES_MAX);
        table_end_row(table);
    }
    table_print(table, out, 2);
}

static void print_tiles(FILE *out, const struct analysed_kernel *kernel) {
    if (!kernel->tiles->len)
        return;
    struct table *table = table_with_columns((const char *const[]){"<TILE", NULL}, SUBJECT_PART);
    EACH (const struct tile_part, part, kernel->tiles) {
        table_add(table, "%u", part->tile);
        add_column_cells(table, (struct column_subject){SUBJECT_PART, &part->stats});
    }
    fputc('\n', out);
    table_print(table, out, 2);
}

static void print_counters(FILE *out, const struct launch_stats *stats) {
    if (!stats->metric_count)
        return;
    struct table *table = table_new(
        (const char *const[]){"<COUNTER", "VALUE", "<UNIT", "?MIN", "?MAX", "?COVERS", "<FROM", NULL});
    for (const struct metric *metric = stats->metrics; metric < stats->metrics + stats->metric_count;
         metric++) {
        bool is_streamed = metric->source == METRIC_FROM_STREAM, varies = metric->min != metric->max;
        table_add(table, "%s", metric->name);
        table_add(table, "%s%s", is_streamed && !isnan(metric->value) ? "~" : "",
                  format_real(metric->value).text);
        table_add(table, "%s%s", metric->unit, isnan(metric->per_ns) ? "" : "/launch");
        table_add(table, "%s", varies ? format_real(metric->min).text : "");
        table_add(table, "%s", varies ? format_real(metric->max).text : "");
        if (isnan(metric->coverage))
            table_add(table, "%s", "");
        else
            table_add(table, "%.0f%%", floor(100 * metric->coverage));
        g_autoptr(GString) from = g_string_new(NULL);
        if (metric->queries)
            add_item(from, "", "%s %s", format_count(metric->queries).text,
                     metric->queries == 1 ? "query" : "queries");
        if (metric->rows)
            add_item(from, ", ", "%s row%s", format_count(metric->rows).text, plural(metric->rows, "s"));
        table_add(table, "%s", from->str);
    }
    fputc('\n', out);
    table_print(table, out, 2);
}

void print_kernel_detail(FILE *out, const struct analysis *analysis, const struct analysed_kernel *kernel) {
    g_autofree char *label = format_safe(kernel->label);
    g_autoptr(GString) text =
        g_string_new(strcmp(kernel->symbol->name, kernel->label) != 0 ? kernel->symbol->name : "");
    fprintf(out, "\n@%s %s\n", kernel->id, label);
    print_detail(out, "Name", text);
    print_detail(out, "Symbol",
                 g_string_assign(
                     text, kernel->symbol->mangled != kernel->symbol->name ? kernel->symbol->mangled : ""));
    print_place(out, kernel);
    print_times(out, kernel);
    print_sensors(out, &kernel->stats);
    print_limits(out, kernel, DETAIL_COLUMNS);
    add_stalls(text, kernel->stats.stalls, 0);
    print_detail(out, "Stalls", text);
    print_detail(out, "Not measured",
                 g_string_assign(text, kernel->missing_figures ? kernel->missing_figures : ""));
    print_findings(out, kernel->findings);
    print_histogram(out, &kernel->stats.durations);
    EACH (const struct analysed_variant, variant, kernel->variants)
        print_variant(out, variant);
    print_tiles(out, kernel);
    print_counters(out, &kernel->stats);
}
