#include "report/views/text/diff_parts.h"

#include "report/views/format.h"

#include <math.h>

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
    table_add(table, "%s%s%s%s%s",
              change->verdict == VERDICT_UNJUDGED ? "" : verdict_word(change->verdict, unit),
              change->trimmed ? " without outliers" : "", change->reweighted ? ", size by size" : "",
              by_clock ? ", by the clock" : "", change_fails(change, limit_percent) ? "  FAILS" : "");
}

static struct formatted format_per_pass(uint64_t launches, const struct passes *run) {
    return launches % run->count ? format_real((double)launches / run->count)
                                 : format_count(launches / run->count);
}

static void add_counts(struct table *table, const struct diff *diff, const uint64_t launches[SIDE_COUNT]) {
    struct formatted before = format_per_pass(launches[BEFORE], diff->runs[BEFORE]);
    struct formatted after = format_per_pass(launches[AFTER], diff->runs[AFTER]);
    if (launches[BEFORE] && launches[AFTER] && !g_str_equal(before.text, after.text))
        table_add(table, "%s -> %s", before.text, after.text);
    else
        table_add(table, "%s", launches[AFTER] ? after.text : before.text);
}

struct table *diff_totals_table(const struct diff *diff, const struct gate *gate) {
    g_autofree char *kernels = g_strconcat("Kernel ", diff->metric, NULL);
    const struct {
        const char *name, *unit;
        const struct change *change;
        double limit_percent;
    } totals[] = {
        {kernels, diff->unit, &diff->kernels_total, gate->limits.kernels_percent},
        {"Copy time", "ns", &diff->copies_total_ns, gate->limits.copies_percent},
        {"Each step", "ns", &diff->steps.time, gate->limits.steps_percent},
        {"GPU busy", "ns", &diff->busy_ns, NAN},
        {"Wall time", "ns", &diff->wall_ns, NAN},
        {"Energy", "J", &diff->energy_j, NAN},
    };
    struct table *table = table_new((const char *const[]){
        diff->runs[BEFORE]->count + diff->runs[AFTER]->count > 2 ? "<RUN (per pass)" : "<RUN", "BEFORE",
        "AFTER", "CHANGE", "NOISE", "<", NULL});
    for (size_t i = 0; i < G_N_ELEMENTS(totals); i++) {
        if (totals[i].change->verdict == VERDICT_UNMEASURED)
            continue;
        table_add(table, "%s", totals[i].name);
        add_change(table, totals[i].change, totals[i].unit, i == 0 && diff->clock_explains,
                   totals[i].limit_percent);
    }
    return table;
}

static void add_kernel(struct table *table, const struct diff *diff, const struct kernel_diff *entry,
                       double limit_percent) {
    table_add(table, "@%s", entry->kernel->id);
    if (entry->paired_by > PAIRED_BY_NAME && !g_str_equal(entry->before->label, entry->after->label))
        table_add(table, "%s, was %s", entry->after->label, entry->before->label);
    else
        table_add(table, "%s", entry->kernel->label);
    g_autofree char *place = place_text(&entry->kernel->place);
    table_add(table, "%s", place ? place : "-");
    add_counts(table, diff, entry->launches);
    add_change(table, &entry->change, diff->unit, diff->is_time && entry->clock_explains, limit_percent);
}

static void add_group(struct table *table, const struct diff *diff, const struct unsure_group *group,
                      double limit_percent) {
    table_add(table, "%s", "");
    table_add(table, "%s, in total", group->label);
    table_add(table, "%s", "");
    add_counts(table, diff, group->launches);
    add_change(table, &group->total, diff->unit, false, limit_percent);
}

/* Returns the change of the row that stands for the entry, or NULL if an earlier entry has that row. */
static const struct change *row_change(const struct kernel_diff *entry) {
    return !entry->group                              ? &entry->change
           : entry->group->members->pdata[0] == entry ? &entry->group->total
                                                      : NULL;
}

struct table *diff_kernels_table(const struct diff *diff, const struct gate *gate,
                                 struct diff_row_limits limits, struct diff_row_limits *left_out) {
    g_autofree char *heading = g_strdup_printf("<KERNEL (%s per launch)", diff->metric);
    double limit_percent = gate->limits.kernels_percent;
    struct table *table = NULL;
    *left_out = (struct diff_row_limits){0};
    for (int fails = true; fails >= false; fails--) {
        EACH (const struct kernel_diff, entry, diff->kernels) {
            const struct change *change = row_change(entry);
            if (!change || change_fails(change, limit_percent) != fails)
                continue;
            bool is_unchanged = change->verdict == VERDICT_UNCHANGED;
            unsigned *room = is_unchanged ? &limits.unchanged : &limits.changed;
            if (*room == 0) {
                ++*(is_unchanged ? &left_out->unchanged : &left_out->changed);
                continue;
            }
            --*room;
            if (!table)
                table = table_new((const char *const[]){"<ID", heading, "<?WHERE", "CALLS", "BEFORE", "AFTER",
                                                        "CHANGE", "NOISE", "<", NULL});
            if (entry->group)
                add_group(table, diff, entry->group, limit_percent);
            else
                add_kernel(table, diff, entry, limit_percent);
        }
    }
    return table;
}

struct table *diff_copies_table(const struct diff *diff, const struct gate *gate) {
    if (!diff->transfers->len)
        return NULL;
    struct table *table = table_new(
        (const char *const[]){"<COPY (time each)", "COUNT", "BEFORE", "AFTER", "CHANGE", "NOISE", "<", NULL});
    EACH (struct transfer_diff, entry, diff->transfers) {
        table_add(table, "%s%s", entry->transfer->kind, entry->transfer->pageable ? " pageable" : "");
        add_counts(table, diff, entry->launches);
        add_change(table, &entry->time, "ns", false, gate->limits.copies_percent);
    }
    return table;
}

static void add_details(struct table **table, const GArray *details, const char *prefix,
                        bool only_headlines) {
    for (unsigned i = 0; i < details->len; i++) {
        const struct detail *detail = &g_array_index(details, struct detail, i);
        if (!change_is_called(&detail->change) || (only_headlines && !detail->headline))
            continue;
        if (!*table)
            *table = table_new((const char *const[]){"<WHAT CHANGED", "BEFORE", "AFTER", NULL});
        table_add(*table, "%s%s", prefix, detail->name);
        table_add(*table, "%s", format_value(detail->change.before, detail->unit).text);
        table_add(*table, "%s", format_value(detail->change.after, detail->unit).text);
    }
}

/* With --kernel, the table has every counter and count that changed. Otherwise it has the few that the report
 * shows. */
struct table *diff_details_table(const struct diff *diff, const struct kernel_diff *entry) {
    struct table *table = NULL;
    add_details(&table, entry->properties, "", false);
    add_details(&table, entry->code, "", !traces_selection(diff->after->traces)->kernels);
    add_details(&table, entry->counters, "", !traces_selection(diff->after->traces)->kernels);
    add_details(&table, entry->stalls, "stall samples: ", false);
    return table;
}

char *diff_clock_sentence(const struct kernel_diff *entry) {
    if (!entry->clock_explains)
        return NULL;
    return g_strdup_printf(
        "The clock went from %s to %s MHz, which explains the time. Compare with --metric cycles.",
        format_fixed(entry->clock_mhz.before, 0).text, format_fixed(entry->clock_mhz.after, 0).text);
}

char *diff_run_text(const struct passes *run, const char *separator) {
    const struct device *used = NULL;
    EACH (struct device, device, run->whole->devices) {
        used = used && used->launches ? used : device;
    }
    GString *text = g_string_new(traces_name(run->whole->traces));
    if (run->count > 1)
        g_string_append_printf(text, "%s%u passes", separator, run->count);
    if (used)
        g_string_append_printf(text, "%s%s", separator, used->properties.name);
    return g_string_free(text, false);
}

char *diff_key_text(const struct diff *diff) {
    bool is_reweighted = false;
    EACH (const struct kernel_diff, entry, diff->kernels)
        is_reweighted |= entry->change.reweighted;
    return g_strconcat(
        "A CHANGE within NOISE counts as unchanged. ",
        diff->has_repeats ? "NOISE was measured between the passes."
                          : "NOISE is assumed from the spread of the launches; passes that are "
                            "added with record --append measure it.",
        is_reweighted ? " Size by size: the mix of sizes changed, so both means are for the earlier mix."
                      : NULL,
        NULL);
}

char *diff_counts_text(const struct diff *diff) {
    unsigned counts[VERDICT_COUNT] = {0}, unsure = 0;
    EACH (struct kernel_diff, entry, diff->kernels) {
        counts[entry->change.verdict] += !entry->group;
        unsure += entry->group && entry->after;
    }
    GString *text = g_string_new(NULL);
    for (enum diff_verdict verdict = 0; verdict < VERDICT_COUNT; verdict++)
        if (counts[verdict])
            g_string_append_printf(text, "%s%u %s", text->len ? ", " : "", counts[verdict],
                                   verdict_word(verdict, diff->unit));
    if (unsure)
        g_string_append_printf(text, "%s%u judged only in total", text->len ? ", " : "", unsure);
    return g_string_free(text, false);
}

char *diff_gate_text(const struct diff *diff, const struct gate *gate) {
    if (gate->outcome == GATE_NONE)
        return NULL;
    GString *text = g_string_new(NULL);
    if (gate->outcome == GATE_FAILED)
        g_string_printf(text, "Failed: %u %s past the limit.", gate->failures,
                        gate->failures == 1 ? "row is" : "rows are");
    else
        g_string_assign(text, gate->outcome == GATE_PASSED ? "Passed." : "Not passed, for want of data.");
    EACH (const char, reason, gate->lacking)
        g_string_append_printf(text, " %s", reason);
    if (gate->outcome == GATE_PASSED && gate->doubts)
        g_string_append_printf(text, " %u %s past the limit, but within the noise. %s would tell.",
                               gate->doubts, gate->doubts == 1 ? "row is" : "rows are",
                               diff->has_repeats ? "More passes" : "Three passes of each run");
    return g_string_free(text, false);
}

bool diff_shows_warning(const struct gate *gate, const char *warning) {
    return !g_ptr_array_find_with_equal_func(gate->lacking, warning, g_str_equal, NULL);
}
