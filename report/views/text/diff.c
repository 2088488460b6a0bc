#include "report/views/diff.h"
#include "report/views/format.h"
#include "report/views/text/table.h"

#include <math.h>

#define HEADING_COLUMNS 10
#define UNCHANGED_ROWS_MAX 8
#define EXPLAINED_MAX 8

static struct formatted format_value(double value, const char *unit) {
    if (g_strcmp0(unit, "ns") == 0)
        return format_ns(value);
    if (g_strcmp0(unit, "bytes") == 0)
        return format_bytes(value);
    struct formatted result = *unit ? format_real(value) : format_fixed(value, 0);
    if (!isnan(value) && (g_str_equal(unit, "percent") || g_str_equal(unit, "J")))
        g_strlcat(result.text, *unit == 'J' ? " J" : "%", sizeof result.text);
    return result;
}

static struct formatted format_percent(double percent, bool signed_) {
    struct formatted result = {"-"};
    if (fabs(percent) < 0.05)
        percent = 0; /* not "-0.0" */
    if (isfinite(percent))
        g_snprintf(result.text, sizeof result.text, "%s%s%%", signed_ && percent >= 0 ? "+" : "",
                   format_fixed(percent, fabs(percent) < 99.95).text);
    return result;
}

static const char *verdict_word(enum diff_verdict verdict, const char *unit) {
    static const char *const time_words[VERDICT_COUNT] = {
        [VERDICT_WORSE] = "slower", [VERDICT_BETTER] = "faster"};
    return g_strcmp0(unit, "ns") == 0 && time_words[verdict] ? time_words[verdict] : verdict_names[verdict];
}

static void add_change(struct table *table, const struct change *change, const char *unit, bool by_clock,
                       double limit_percent) {
    table_add(table, "%s", format_value(change->before, unit).text);
    table_add(table, "%s", format_value(change->after, unit).text);
    table_add(table, "%s", format_percent(change->percent, true).text);
    table_add(table, "%s", format_percent(change->noise_percent, false).text);
    table_add(table, "%s%s%s%s",
              change->verdict == VERDICT_UNJUDGED ? "" : verdict_word(change->verdict, unit),
              change->trimmed ? " without outliers" : "", by_clock ? ", by the clock" : "",
              change_fails(change, limit_percent) ? "  FAILS" : "");
}

static void add_counts(struct table *table, const struct launch_stats *before,
                       const struct launch_stats *after) {
    if (before && after && before->launches != after->launches)
        table_add(table, "%s -> %s", format_count(before->launches).text, format_count(after->launches).text);
    else
        table_add(table, "%s", format_count((after ? after : before)->launches).text);
}

static void print_heading(FILE *out, const char *heading, const struct analysis *analysis) {
    const struct device *used = NULL;
    EACH (struct device, device, analysis->devices) {
        used = used && used->launches ? used : device;
    }
    g_autofree char *text = g_strconcat(traces_name(analysis->traces), used ? "    " : NULL,
                                        used ? used->properties.name : NULL, NULL);
    print_wrapped(out, heading, HEADING_COLUMNS, text);
}

static void print_totals(FILE *out, const struct diff *diff, struct gate gate) {
    g_autofree char *kernels = g_strconcat("Kernel ", diff->metric, NULL);
    const struct {
        const char *name, *unit;
        const struct change *change;
        double limit_percent;
    } totals[] = {
        {kernels, diff->unit, &diff->kernels_total, gate.kernels_percent},
        {"Copy time", "ns", &diff->copies_total_ns, gate.copies_percent},
        {"GPU busy", "ns", &diff->busy_ns, NAN},
        {"Wall time", "ns", &diff->wall_ns, NAN},
        {"Energy", "J", &diff->energy_j, NAN},
    };
    struct table *table =
        table_new((const char *const[]){"<RUN", "BEFORE", "AFTER", "CHANGE", "NOISE", "<", NULL});
    for (size_t i = 0; i < G_N_ELEMENTS(totals); i++) {
        if (totals[i].change->verdict == VERDICT_UNMEASURED)
            continue;
        table_add(table, "%s", totals[i].name);
        add_change(table, totals[i].change, totals[i].unit, i == 0 && diff->clock_explains,
                   totals[i].limit_percent);
    }
    table_print(table, out, 0);
}

static void print_kernels(FILE *out, const struct diff *diff, struct gate gate) {
    g_autofree char *heading = g_strdup_printf("<KERNEL (%s%s)", diff->metric, " per launch");
    struct table *table = table_new(
        (const char *const[]){"<ID", heading, "CALLS", "BEFORE", "AFTER", "CHANGE", "NOISE", "<", NULL});
    unsigned unchanged = 0;
    EACH (struct kernel_diff, entry, diff->kernels) {
        if (entry->change.verdict == VERDICT_UNCHANGED && ++unchanged > UNCHANGED_ROWS_MAX)
            continue;
        table_add(table, "@%s", entry->kernel->id);
        table_add(table, "%s", entry->kernel->label);
        add_counts(table, entry->before ? &entry->before->stats : NULL,
                   entry->after ? &entry->after->stats : NULL);
        add_change(table, &entry->change, diff->unit, diff->is_time && entry->clock_explains,
                   gate.kernels_percent);
    }
    table_print(table, out, 0);
    if (unchanged > UNCHANGED_ROWS_MAX)
        fprintf(out, "and %u more, unchanged\n", unchanged - UNCHANGED_ROWS_MAX);
}

static void print_transfers(FILE *out, const struct diff *diff, struct gate gate) {
    struct table *table = table_new(
        (const char *const[]){"<COPY (time each)", "COUNT", "BEFORE", "AFTER", "CHANGE", "NOISE", "<", NULL});
    EACH (struct transfer_diff, entry, diff->transfers) {
        table_add(table, "%s%s", entry->transfer->kind, entry->transfer->pageable ? " pageable" : "");
        add_counts(table, entry->before ? &entry->before->stats : NULL,
                   entry->after ? &entry->after->stats : NULL);
        add_change(table, &entry->time, "ns", false, gate.copies_percent);
    }
    table_print(table, out, 0);
}

static void describe_details(GString *text, const GArray *details, const char *prefix, bool only_headlines) {
    for (unsigned i = 0; i < details->len; i++) {
        const struct detail *detail = &g_array_index(details, struct detail, i);
        if (!change_is_called(&detail->change) || (only_headlines && !detail->headline))
            continue;
        g_autofree char *name = g_strconcat(prefix, detail->name, NULL), *safe = format_safe(name);
        g_string_append_printf(text, "  %-40s %11s -> %s\n", safe,
                               format_value(detail->change.before, detail->unit).text,
                               format_value(detail->change.after, detail->unit).text);
    }
}

/* With --kernel, every counter that changed; else the few that the report shows. False if nothing did. */
static bool explain_kernel(FILE *out, const struct diff *diff, const struct kernel_diff *entry) {
    g_autoptr(GString) text = g_string_new(NULL);
    if (entry->clock_explains)
        g_string_append_printf(text,
                               "  The clock went from %s to %s MHz, which explains the time. "
                               "Compare with --metric cycles.\n",
                               format_fixed(entry->clock_mhz.before, 0).text,
                               format_fixed(entry->clock_mhz.after, 0).text);
    describe_details(text, entry->properties, "", false);
    describe_details(text, entry->counters, "", !traces_selection(diff->after->traces)->kernels);
    describe_details(text, entry->stalls, "stall samples: ", false);
    if (text->len == 0)
        return false;
    g_autofree char *label = format_safe(entry->kernel->label);
    fprintf(out, "\n@%s %s\n%s", entry->kernel->id, label, text->str);
    return true;
}

static void print_result(FILE *out, const struct diff *diff, struct gate gate) {
    unsigned counts[VERDICT_COUNT] = {0};
    EACH (struct kernel_diff, entry, diff->kernels) {
        counts[entry->change.verdict]++;
    }
    g_autoptr(GString) text = g_string_new(NULL);
    for (enum diff_verdict verdict = 0; verdict < VERDICT_COUNT; verdict++)
        if (counts[verdict])
            g_string_append_printf(text, "%s%u %s", text->len ? ", " : "", counts[verdict],
                                   verdict_word(verdict, diff->unit));
    print_wrapped(out, "Kernels", HEADING_COLUMNS, text->str);
    if (isnan(gate.kernels_percent) && isnan(gate.copies_percent))
        return;
    unsigned failures = diff_failures(diff, gate);
    if (failures)
        fprintf(out, "%-*sFailed: %u %s past the limit.\n", HEADING_COLUMNS, "Gate", failures,
                failures == 1 ? "row is" : "rows are");
    else
        print_wrapped(out, "Gate", HEADING_COLUMNS, "Passed.");
}

void diff_text(FILE *out, const struct diff *diff, struct gate gate) {
    print_heading(out, "Before", diff->before);
    print_heading(out, "After", diff->after);
    fputc('\n', out);
    print_totals(out, diff, gate);
    fputc('\n', out);
    print_kernels(out, diff, gate);
    if (diff->transfers->len) {
        fputc('\n', out);
        print_transfers(out, diff, gate);
    }
    unsigned explained = 0;
    EACH (struct kernel_diff, entry, diff->kernels) {
        if (explained < EXPLAINED_MAX)
            explained += explain_kernel(out, diff, entry);
    }
    fputc('\n', out);
    EACH (char, warning, diff->warnings) {
        print_wrapped(out, "Warning", HEADING_COLUMNS, warning);
    }
    print_wrapped(
        out, "Key", HEADING_COLUMNS,
        "A CHANGE within NOISE, which follows from the spread of the launches, counts as unchanged.");
    print_result(out, diff, gate);
}
