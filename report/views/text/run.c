/* The top of the text report: what ran where, and whether the GPU was busy. */
#include "report/model/idle_causes.h"
#include "report/model/idle_sites.h"
#include "report/views/terminal.h"
#include "report/views/text/parts.h"

#include <string.h>

#define COMMAND_MAX_BYTES 48
#define SPARKLINE_STEPS 64
#define SPARKLINE_STEPS_MIN 10
#define SERIES_COLUMNS 11
#define PEAK_COLUMNS 18
#define RANKS_NAMED_MAX 12

static void add_devices(GString *text, const struct analysis *analysis) {
    g_autoptr(GPtrArray) kinds = g_ptr_array_new();
    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
    bool any_used = analysis->features & TRACE_FEATURE_TIMING;
    EACH (const struct device, device, analysis->devices) {
        if (any_used && !device->launches)
            continue;
        unsigned count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, device->properties.name));
        g_hash_table_insert(counts, (char *)device->properties.name, GUINT_TO_POINTER(count + 1));
        if (!count)
            g_ptr_array_add(kinds, (void *)device);
    }
    EACH (const struct device, device, kinds) {
        const struct trace_device *it = &device->properties;
        unsigned count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, it->name));
        g_string_append(text, "    ");
        if (count > 1)
            g_string_append_printf(text, "%s x ", format_count(count).text);
        g_string_append(text, *it->name ? it->name : "unknown device");
        if (it->tile_count > 1)
            g_string_append_printf(text, ", %" PRIu64 " tiles", it->tile_count);
        else if (it->tile != TRACE_UNKNOWN)
            g_string_append(text, ", one tile");
        if (it->xe_cores && it->xves_per_core)
            g_string_append_printf(text, ", %" PRIu64 " XVEs", it->xe_cores * it->xves_per_core);
    }
}

void print_heading(FILE *out, const struct analysis *analysis) {
    const struct process *first = analysis->processes->len ? analysis->processes->pdata[0] : NULL;
    const char *command = first && *first->command ? first->command : "unknown program";
    const char *program = memrchr(command, '/', strcspn(command, " "));
    command = program ? program + 1 : command;
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "zeprof: %.*s%s", COMMAND_MAX_BYTES, command,
                    strlen(command) > COMMAND_MAX_BYTES ? ".." : "");
    if (analysis->processes->len > 1)
        g_string_append_printf(text, " (%s processes)", format_count(analysis->processes->len).text);
    add_devices(text, analysis);
    g_string_append_printf(text, "    trace %s", traces_name(analysis->traces));
    g_autofree char *safe = format_safe(text->str);
    fprintf(out, "%s\n\n", safe);
}

static void add_busy(GString *text, const struct analysis *analysis) {
    const struct usage *usage = &analysis->summary;
    const char *mark = usage->estimated ? "~" : "";
    unsigned devices = 0;
    EACH (const struct device, device, analysis->devices)
        devices += device->span_ns > 0;
    if (usage->busy_unknown)
        g_string_assign(
            text,
            "Not known: the trace does not say when all commands ran, as under --time-one-in or --max-size.");
    else if (usage->filtered)
        g_string_printf(
            text,
            "Not known: --kernel or --exclude left kernels out of the recording. The rest ran for %s%s.",
            mark, format_ns((double)usage->busy_ns).text);
    else if (usage->span_ns)
        g_string_printf(text, "%s%s of %s (%s%.0f%%), first command to last%s.", mark,
                        format_ns((double)usage->busy_ns).text, format_ns((double)usage->span_ns).text, mark,
                        100 * (double)usage->busy_ns / (double)usage->span_ns,
                        devices > 1 ? ", summed over devices" : "");
    else if (usage->busy_ns)
        g_string_printf(text, "%s in all; the trace has only totals, and does not say when.",
                        format_ns((double)usage->busy_ns).text);
    else
        g_string_assign(text, "No command was timed.");
    const struct analysed_kernel *kernel =
        usage->after_gap ? analysis_find_kernel(analysis, usage->after_gap->hash) : NULL;
    if (usage_knows_gaps(usage) && usage->longest_gap_ns > usage->span_ns / 50)
        add_item(text, " ", "Longest gap %s%s%s.", format_ns((double)usage->longest_gap_ns).text,
                 kernel             ? ", before "
                 : usage->after_gap ? ""
                                    : ", before a copy",
                 kernel ? kernel->label : "");
}

/* The largest cause first, and none that is too small to matter. */
static void add_idle(GString *text, const struct usage *usage) {
    static const char *const phrases[IDLE_CAUSE_COUNT] = {[IDLE_COMPILING] = "compiling",
                                                          [IDLE_ALLOCATING] = "allocating",
                                                          [IDLE_LAUNCHING] = "launching",
                                                          [IDLE_WAITING] = "waking from waits",
                                                          [IDLE_OUTSIDE] = "outside Level Zero",
                                                          [IDLE_PROFILER] = "waiting for zeprof",
                                                          [IDLE_BETWEEN_PROCESSES] = "between processes",
                                                          [IDLE_MPI] = "in MPI"};
    uint64_t left_ns[IDLE_CAUSE_COUNT];
    memcpy(left_ns, usage->idle_ns, sizeof left_ns);
    left_ns[IDLE_COPYING] = 0;
    double idle_ns = 0;
    for (int cause = 0; cause < IDLE_CAUSE_COUNT; cause++)
        idle_ns += (double)left_ns[cause];
    for (int shown = 0; shown < IDLE_CAUSE_COUNT; shown++) {
        int largest = 0;
        for (int cause = 1; cause < IDLE_CAUSE_COUNT; cause++)
            largest = left_ns[cause] > left_ns[largest] ? cause : largest;
        if (left_ns[largest] > usage->span_ns / 200)
            add_item(text, ", ", "%s %s", phrases[largest], format_ns((double)left_ns[largest]).text);
        left_ns[largest] = 0;
    }
    if (text->len)
        g_string_append_c(g_string_prepend(g_string_prepend(text, ": "), format_ns(idle_ns).text), '.');
    if (usage->idle_ns[IDLE_COPYING] > usage->span_ns / 200)
        add_item(text, " ", "Kernels also waited %s for copies, which count as busy.",
                 format_ns((double)usage->idle_ns[IDLE_COPYING]).text);
}

static void add_host(GString *text, const struct analysis *analysis) {
    const struct usage *usage = &analysis->summary;
    const struct {
        const char *name;
        uint64_t time_ns;
    } times[] = {{"wall", usage->wall_ns},
                 {"paused", usage->paused_ns ? usage->paused_ns : TRACE_UNKNOWN},
                 {"compiling", usage->host_ns[TRACE_ACTIVITY_COMPILING]},
                 {"allocating", usage->host_ns[TRACE_ACTIVITY_ALLOCATING]},
                 {"launching", usage->host_ns[TRACE_ACTIVITY_LAUNCHING]},
                 {"waiting", usage->host_ns[TRACE_ACTIVITY_WAITING]},
                 {"in MPI", usage->host_ns[TRACE_ACTIVITY_MPI]},
                 {"delayed by zeprof", usage->host_ns[TRACE_ACTIVITY_PROFILER]
                                           ? usage->host_ns[TRACE_ACTIVITY_PROFILER]
                                           : TRACE_UNKNOWN}};
    for (size_t i = 0; i < G_N_ELEMENTS(times); i++)
        if (times[i].time_ns != TRACE_UNKNOWN)
            add_item(text, i == 2 && analysis->processes->len > 1 ? "; over all processes, " : ", ", "%s %s",
                     times[i].name, format_ns((double)times[i].time_ns).text);
}

static void print_copies(FILE *out, const struct analysis *analysis) {
    g_autoptr(GString) text = g_string_new(NULL);
    const char *heading = "Copies";
    EACH (const struct transfer, transfer, analysis->transfers) {
        const struct launch_stats *stats = &transfer->stats;
        g_string_printf(text, "%s %s %s", transfer->kind, format_count(stats->launches).text,
                        stats->bytes           ? "x"
                        : stats->launches == 1 ? "time"
                                               : "times");
        if (stats->bytes)
            g_string_append_printf(text, " %s",
                                   format_bytes((double)stats->bytes / (double)stats->launches).text);
        if (stats->timed)
            g_string_append_printf(text, " in %s", format_total(stats).text);
        if (!isnan(launch_stats_gbps(stats)))
            add_item(text, ", ", "%s GB/s", format_real(launch_stats_gbps(stats)).text);
        if (transfer->pageable)
            add_item(text, ", ", "pageable");
        print_line(out, heading, text);
        heading = "";
    }
}

static void add_power(GString *text, const struct analysis *analysis) {
    if (!isnan(analysis->energy_j))
        g_string_printf(text, "%s W, %s J", format_real(analysis->power_w).text,
                        format_real(analysis->energy_j).text);
    double hottest = NAN, errors = 0, throttled_ns = 0, covered_ns = 0;
    uint64_t reasons = 0;
    EACH (const struct sensor_series, series, analysis->telemetry) {
        hottest = g_str_equal(series->name, "temperature") ? fmax(hottest, series->max) : hottest;
        errors +=
            g_str_has_suffix(series->name, "correctable_errors") && series->cumulative ? series->total : 0;
        covered_ns += g_str_equal(series->name, TRACE_SENSOR_THROTTLE) ? (double)series->covered_ns : 0;
        throttled_ns += (double)series->throttled_ns;
        reasons |= series->throttle_reasons;
    }
    if (!isnan(hottest))
        add_item(text, ", ", "at most %.0f C", hottest);
    if (throttled_ns > 0 && covered_ns > 0) {
        add_item(text, ", ", "throttled %.0f%% of the time", 100 * throttled_ns / covered_ns);
        add_throttle_reasons(text, reasons);
    }
    if (errors >= 0.5)
        add_item(text, ", ", "%.0f hardware errors (see --by device)", errors);
}

/* "Missing: 0, 4-7." */
static void add_ranks(GString *text, const char *label, const GArray *list) {
    const uint64_t *ranks = (const uint64_t *)list->data;
    for (unsigned first = 0, last, named = 0; first < list->len; first = last + 1) {
        for (last = first; last + 1 < list->len && ranks[last + 1] == ranks[last] + 1;)
            last++;
        if (named++ == RANKS_NAMED_MAX) {
            g_string_append_printf(text, " and %u more", list->len - first);
            break;
        }
        add_item(text, first ? ", " : " ", "%s%" PRIu64, first ? "" : label, ranks[first]);
        if (last > first)
            g_string_append_printf(text, "-%" PRIu64, ranks[last]);
    }
    g_string_append(text, list->len ? "." : "");
}

static void add_job(GString *text, const struct job *job) {
    if (job->count < 2 && !job->missing->len)
        return;
    g_string_printf(text, "%s rank%s", format_count(job->count).text, plural(job->count, "s"));
    if (job->busy_percent.count > 1)
        g_string_append_printf(text, ": busy %.0f/%.0f/%.0f%% and %s/%s/%s min/median/max",
                               job->busy_percent.min, job->busy_percent.median, job->busy_percent.max,
                               format_ns(job->busy_ns.min).text, format_ns(job->busy_ns.median).text,
                               format_ns(job->busy_ns.max).text);
    if (job->busy_ns.max_stands_out)
        g_string_append_printf(text, ", slowest %" PRIu64, job->busy_ns.max_rank);
    g_string_append_c(text, '.');
    add_ranks(text, "Missing: ", job->missing);
    add_ranks(text, "No GPU work: ", job->empty);
    add_ranks(text, "Killed or cut off: ", job->killed);
}

static void print_steady_use(FILE *out, const struct analysis *analysis) {
    g_autoptr(GString) text = g_string_new(NULL);
    struct usage steady = {.span_ns = analysis->steps->durations.total_ns};
    memcpy(steady.idle_ns, analysis->steps->idle_ns, sizeof steady.idle_ns);
    add_steady_busy(text, analysis->steps);
    print_line(out, "GPU busy", text);
    if (analysis->steps->knows_causes)
        add_idle(text, &steady);
    print_line(out, "GPU idle", text);
    add_start_up(text, analysis);
    print_line(out, "Start-up", text);
}

static void print_use(FILE *out, const struct analysis *analysis) {
    g_autoptr(GString) text = g_string_new(NULL);
    add_busy(text, analysis);
    print_line(out, "GPU busy", text);
    if (usage_knows_causes(&analysis->summary))
        add_idle(text, &analysis->summary);
    uint64_t asleep_ns = idle_sites_asleep_ns(analysis);
    if (text->len && asleep_ns > analysis->summary.span_ns / 50)
        add_item(text, " ", "For %s of it the host was asleep, as when it waits for requests or input.",
                 format_ns((double)asleep_ns).text);
    print_line(out, "GPU idle", text);
}

void report_power(FILE *out, const struct analysis *analysis) {
    g_autoptr(GString) text = g_string_new(NULL);
    add_power(text, analysis);
    print_line(out, "Power", text);
}

void print_overview(FILE *out, const struct analysis *analysis) {
    g_autoptr(GString) text = g_string_new(NULL);
    (steps_lead_report(analysis) ? print_steady_use : print_use)(out, analysis);
    print_steps(out, analysis);
    add_job(text, &analysis->job);
    print_line(out, "Ranks", text);
    add_host(text, analysis);
    print_line(out, "Host", text);
    print_copies(out, analysis);
    report_power(out, analysis);
}

static void print_sparkline(FILE *out, const double *values, int count, double full) {
    static const char *const blocks[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char *const plain[] = {"_", ".", ":", "-", "=", "+", "*", "#"};
    const char *const *levels = terminal_is_ascii() ? plain : blocks;
    for (int step = 0; step < count; step++)
        fputs(isnan(values[step]) ? " " : levels[(int)fmax(0, fmin(8 * values[step] / full, 7))], out);
}

void print_sparklines(FILE *out, const struct analysis *analysis) {
    static const char *const names[TREND_SERIES_COUNT] = {"GPU busy", "XVE active", "XVE stall", "occupancy",
                                                          "memory"};
    int columns = terminal_columns(out), room = columns - HEADING_COLUMNS - SERIES_COLUMNS - PEAK_COLUMNS;
    int count = columns ? MIN(room, SPARKLINE_STEPS) : SPARKLINE_STEPS;
    if (count < SPARKLINE_STEPS_MIN)
        return;
    uint64_t shown_ns = 0;
    for (enum trend_series series = 0; series < TREND_SERIES_COUNT; series++) {
        double values[SPARKLINE_STEPS], peak = 0;
        uint64_t length_ns = steps_lead_report(analysis)
                                 ? trend_sample(&analysis->steps->trend, series, values, (size_t)count)
                                 : analysis_trend(analysis, series, values, (size_t)count);
        if (!length_ns)
            continue;
        for (int step = 0; step < count; step++)
            peak = fmax(peak, values[step]);
        fprintf(out, "%s%-*s%-*s", shown_ns ? "" : "\n", HEADING_COLUMNS, shown_ns ? "" : "Timeline",
                SERIES_COLUMNS, names[series]);
        print_sparkline(out, values, count, series == TREND_MEMORY_GBPS ? fmax(peak, 1) : 100);
        if (series == TREND_MEMORY_GBPS)
            fprintf(out, "  up to %s GB/s\n", format_real(peak).text);
        else
            fprintf(out, "  up to %.0f%%\n", peak);
        shown_ns = shown_ns ? shown_ns : length_ns;
    }
    const char *origin = steps_lead_report(analysis) ? "0 (the steady state) " : "0";
    if (shown_ns)
        fprintf(out, "%*s%s%*s\n", HEADING_COLUMNS + SERIES_COLUMNS, "", origin,
                MAX(count - (int)strlen(origin), 0), format_ns((double)shown_ns).text);
}
