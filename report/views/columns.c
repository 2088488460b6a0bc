/* To add a column, write a function that computes it, and give it an entry in `columns` below. */
#include "report/views/columns.h"

#include "report/views/json/parts.h"

#include <math.h>
#include <string.h>

static long double if_known(bool is_known, uint64_t count) {
    return is_known ? (long double)count : NAN;
}

/* The times of a range's row are those of its own instances. */
static const struct histogram *durations_of(const struct column_subject *subject) {
    static const struct histogram none;
    return subject->kind != SUBJECT_RANGE ? &subject->stats->durations
           : subject->range               ? &subject->range->durations
                                          : &none;
}

static long double instances(const struct column_subject *subject) {
    return subject->range && subject->range->count ? (long double)subject->range->count : NAN;
}

static long double kernels_each_ns(const struct column_subject *subject) {
    return subject->stats->timed ? (long double)subject->stats->total_ns / instances(subject) : NAN;
}

static long double launches(const struct column_subject *subject) {
    return subject->stats->launches;
}

static long double timed(const struct column_subject *subject) {
    return subject->stats->timed;
}

static long double unfinished(const struct column_subject *subject) {
    return subject->stats->unfinished;
}

static long double total_ns(const struct column_subject *subject) {
    return if_known(subject->stats->timed, subject->stats->total_ns);
}

static long double timed_ns(const struct column_subject *subject) {
    return if_known(subject->stats->timed, subject->stats->timed_ns);
}

static long double mean_ns(const struct column_subject *subject) {
    if (subject->kind != SUBJECT_RANGE)
        return launch_stats_mean_ns(subject->stats);
    return durations_of(subject)->count || !subject->range
               ? histogram_mean_ns(durations_of(subject))
               : (long double)subject->range->host_ns / instances(subject);
}

static long double min_ns(const struct column_subject *subject) {
    if (subject->kind == SUBJECT_RANGE)
        return if_known(durations_of(subject)->count, durations_of(subject)->min_ns);
    return if_known(launch_stats_has_extremes(subject->stats), subject->stats->min_ns);
}

static long double max_ns(const struct column_subject *subject) {
    if (subject->kind == SUBJECT_RANGE)
        return if_known(durations_of(subject)->count, durations_of(subject)->max_ns);
    return if_known(launch_stats_has_extremes(subject->stats), subject->stats->max_ns);
}

static long double deviation_ns(const struct column_subject *subject) {
    return histogram_deviation_ns(durations_of(subject));
}

static long double self_ns(const struct column_subject *subject) {
    return subject->self_ns;
}

static long double share(const struct column_subject *subject) {
    return subject->stats->timed ? subject->share : NAN;
}

static long double queried(const struct column_subject *subject) {
    return subject->stats->queried;
}

static long double queried_ns(const struct column_subject *subject) {
    return if_known(subject->stats->queried, subject->stats->queried_ns);
}

static long double energy_j(const struct column_subject *subject) {
    return launch_stats_energy_j(subject->stats);
}

static long double throttled_ns(const struct column_subject *subject) {
    return if_known(subject->stats->throttle_covered_ns, subject->stats->throttled_ns);
}

static long double top_pipe(const struct column_subject *subject) {
    const char *name;
    return figure_top_pipe(subject->stats, &name).value;
}

static json_t *submit_to_start(const struct column_subject *subject) {
    const struct launch_stats *stats = subject->stats;
    /* An import that does not say when a command was submitted gives it no delay at all. */
    if (!stats->delayed || !stats->max_delay_ns)
        return NULL;
    json_t *delay = json_object();
    put_ns(delay, "mean_ns", (double)stats->delay_ns / (double)stats->delayed);
    put_count(delay, "min_ns", stats->min_delay_ns);
    put_count(delay, "max_ns", stats->max_delay_ns);
    return delay;
}

static struct formatted marked(bool is_estimated, struct formatted value) {
    struct formatted cell = {"~"};
    g_strlcat(cell.text, value.text, sizeof cell.text);
    return is_estimated ? cell : value;
}

struct formatted format_total(const struct launch_stats *stats) {
    return marked(stats->timed && stats->total_ns != stats->timed_ns,
                  format_ns(stats->timed ? (double)stats->total_ns : NAN));
}

static struct formatted total_text(const struct column_subject *subject) {
    return format_total(subject->stats);
}

/* An import may have a kernel's counters or stalls without saying how often it ran. */
static struct formatted launches_text(const struct column_subject *subject) {
    const struct launch_stats *stats = subject->stats;
    bool is_unknown = !stats->launches && (stats->metric_count || stall_counts_total(&stats->stalls));
    return is_unknown && subject->kind != SUBJECT_PART ? (struct formatted){"-"}
                                                       : format_count(stats->launches);
}

static struct formatted top_pipe_text(const struct column_subject *subject) {
    const char *name;
    struct figure top = figure_top_pipe(subject->stats, &name);
    struct formatted cell = {"-"}, value = format_fixed(top.value, 0);
    if (!isnan(top.value))
        g_snprintf(cell.text, sizeof cell.text, "%-4s%*s%s", name, MAX(4 - (int)strlen(value.text), 1),
                   top.estimated ? "~" : "", value.text);
    return cell;
}

#define FIGURE(kind) .is_figure = true, .figure = (kind), .scope = COLUMN_FOR_ALL, .in_part_tables = true

/* Users' scripts rely on each released key, and on its place in CSV and SQLite. So a new entry goes at the
 * end, with a csv_order above all others. */
/* clang-format off */
static const struct report_column columns[] = {
    {"launches", COLUMN_COUNT, launches, .scope = COLUMN_FOR_ALL, .csv_order = 1, .in_sqlite = true,
     .shown_order = 40, .heading = "CALLS", .range_heading = "LAUNCHES",
     .text = launches_text, .in_part_tables = true, .adds_up = true,
     .title = "Launches"},
    {"timed", COLUMN_COUNT, timed, .scope = COLUMN_FOR_ALL, .csv_order = 2, .in_sqlite = true},
    {"unfinished", COLUMN_COUNT, unfinished, .scope = COLUMN_FOR_ALL, .csv_order = 3, .in_sqlite = true},
    {"total_ns", COLUMN_NS, total_ns, .scope = COLUMN_FOR_ALL, .csv_order = 4, .in_sqlite = true,
     .shown_order = 10, .heading = "TIME", .range_heading = "KERNELS",
     .text = total_text, .in_part_tables = true, .adds_up = true,
     .title = "Time"},
    {"timed_ns", COLUMN_NS, timed_ns, .scope = COLUMN_FOR_ALL, .in_sqlite = true},
    {"mean_ns", COLUMN_NS, mean_ns, .scope = COLUMN_FOR_ALL, .csv_order = 6,
     .shown_order = 50, .heading = "MEAN", .in_part_tables = true, .title = "Mean"},
    {"min_ns", COLUMN_NS, min_ns, .scope = COLUMN_FOR_ALL, .csv_order = 7, .in_sqlite = true},
    {"max_ns", COLUMN_NS, max_ns, .scope = COLUMN_FOR_ALL, .csv_order = 11, .in_sqlite = true},
    {"p50_ns", COLUMN_NS, .percentile = 50, .scope = COLUMN_FOR_ALL, .csv_order = 8, .in_sqlite = true},
    {"p90_ns", COLUMN_NS, .percentile = 90, .scope = COLUMN_FOR_ALL, .csv_order = 9},
    {"p99_ns", COLUMN_NS, .percentile = 99, .scope = COLUMN_FOR_ALL, .csv_order = 10, .in_sqlite = true,
     .shown_order = 60, .heading = "?P99", .title = "p99", .hint = "99 launches in 100 were faster"},
    {"deviation_ns", COLUMN_NS, deviation_ns, .scope = COLUMN_FOR_ALL, .csv_order = 12},
    {"self_ns", COLUMN_NS, self_ns, .scope = COLUMN_FOR_RANGES, .csv_order = 16,
     .shown_order = 20, .heading = "SELF"},
    {"share", COLUMN_SHARE, share, .csv_order = 5,
     .shown_order = 30, .heading = "%", .adds_up = true, .title = "Share"},
    {"queried", COLUMN_COUNT, queried, .csv_order = 13},
    {"queried_ns", COLUMN_NS, queried_ns},
    {"submit_to_start", .json = submit_to_start},
    {"energy_j", COLUMN_REAL, energy_j, .csv_order = 14},
    {"throttled_ns", COLUMN_NS, throttled_ns, .csv_order = 15},

    {FIGURE(FIGURE_ACTIVE), .unit = COLUMN_PERCENT, .shown_order = 70, .heading = "?ACT",
     .title = "Active", .hint = "Cycles in which an XVE executed something"},
    {FIGURE(FIGURE_STALL), .unit = COLUMN_PERCENT, .shown_order = 80, .heading = "?STALL",
     .title = "Stalled", .hint = "Cycles in which an XVE had threads, and none could execute"},
    {FIGURE(FIGURE_OCCUPANCY), .unit = COLUMN_PERCENT, .shown_order = 90, .heading = "?OCC",
     .title = "Occupancy", .hint = "Thread slots in use"},
    {NULL, COLUMN_PERCENT, top_pipe, .scope = COLUMN_FOR_ALL,
     .shown_order = 100, .heading = "<?TOP PIPE", .text = top_pipe_text, .in_part_tables = true},
    {FIGURE(FIGURE_MEMORY_GBPS), .unit = COLUMN_REAL, .shown_order = 110, .heading = "?GB/s",
     .title = "GB/s", .hint = "Device memory, read and written"},
    {FIGURE(FIGURE_CLOCK_MHZ), .unit = COLUMN_WHOLE, .shown_order = 120, .heading = "?MHz",
     .title = "MHz", .hint = "The mean clock while it ran"},

    {"count", COLUMN_COUNT, instances, .scope = COLUMN_FOR_RANGES, .csv_order = 17,
     .shown_order = 45, .heading = "ENTERED"},
    {"kernels_each_ns", COLUMN_NS, kernels_each_ns, .scope = COLUMN_FOR_RANGES, .csv_order = 18,
     .shown_order = 65, .heading = "KERNELS EACH"},
};
/* clang-format on */

static bool is_in_view(const struct report_column *column, enum column_view view, enum subject_kind kind) {
    if ((column->scope == COLUMN_FOR_RANGES && kind != SUBJECT_RANGE) ||
        (column->scope == COLUMN_FOR_KERNELS && kind == SUBJECT_PART))
        return false;
    switch (view) {
    case VIEW_JSON:
        return column->key;
    case VIEW_CSV:
        return column->csv_order;
    case VIEW_SQLITE:
        return column->in_sqlite;
    case VIEW_TEXT:
        return column->heading && (kind != SUBJECT_PART || column->in_part_tables);
    case VIEW_PAGE:
        return column->title;
    }
    return false;
}

static int compare_orders(const void *a, const void *b, void *view) {
    const struct report_column *first = *(void *const *)a, *second = *(void *const *)b;
    return *(enum column_view *)view == VIEW_CSV ? (int)first->csv_order - (int)second->csv_order
                                                 : (int)first->shown_order - (int)second->shown_order;
}

GPtrArray *columns_of(enum column_view view, enum subject_kind kind) {
    GPtrArray *list = g_ptr_array_sized_new(G_N_ELEMENTS(columns));
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++)
        if (is_in_view(&columns[i], view, kind))
            g_ptr_array_add(list, (void *)&columns[i]);
    if (view != VIEW_JSON && view != VIEW_SQLITE)
        g_ptr_array_sort_with_data(list, compare_orders, &view);
    return list;
}

long double column_value(const struct report_column *column, const struct column_subject *subject) {
    const struct histogram *durations = durations_of(subject);
    if (column->is_figure)
        return figure_of(subject->stats, column->figure).value;
    if (column->percentile)
        return durations->count ? (long double)histogram_percentile_ns(durations, column->percentile / 100)
                                : NAN;
    return column->value(subject);
}

static struct formatted format_in_unit(enum column_unit unit, long double value) {
    switch (unit) {
    case COLUMN_COUNT:
        return format_count((uint64_t)value);
    case COLUMN_NS:
        return format_ns((double)value);
    case COLUMN_SHARE:
        return format_fixed(100 * (double)value, 1);
    case COLUMN_REAL:
        return format_real((double)value);
    default:
        return format_fixed((double)value, 0);
    }
}

struct formatted column_text(const struct report_column *column, const struct column_subject *subject) {
    if (column->text)
        return column->text(subject);
    long double value = column_value(column, subject);
    if (isnan(value))
        return (struct formatted){"-"};
    return marked(column->is_figure && figure_of(subject->stats, column->figure).estimated,
                  format_in_unit(column->unit, value));
}
