/* The text report's tables of what surrounds the kernels. Each appears only if it was collected. */
#include "report/views/text/parts.h"

#define RANGE_NAME_MAX_BYTES 60

static void print_table(FILE *out, struct table *table, unsigned rows, unsigned top) {
    if (rows > top) {
        table_add(table, "%s more (--top 0)", format_count(rows - top).text);
        table_end_row(table);
    }
    fputc('\n', out);
    table_print(table, out, 0);
}

static void print_ranges(FILE *out, const GPtrArray *ranges, unsigned top) {
    struct table *table = table_new(
        (const char *const[]){"<RANGE", "ENTERED", "EACH", "HOST", "HOST SELF", "GPU", "GPU SELF", NULL});
    for (unsigned i = 0; i < MIN(ranges->len, top); i++) {
        const struct analysed_range *range = ranges->pdata[i];
        table_add(table, "%*s%.*s", 2 * (int)MIN(range->path->depth, 16), "", RANGE_NAME_MAX_BYTES,
                  range->path->name);
        table_add(table, "%s", range->count ? format_count(range->count).text : "-");
        table_add(table, "%s",
                  format_ns(range->count ? (double)range->host_ns / (double)range->count : NAN).text);
        table_add(table, "%s", format_ns(range->count ? (double)range->host_ns : NAN).text);
        table_add(table, "%s", format_ns(range->count ? (double)range->host_self_ns : NAN).text);
        table_add(table, "%s", format_ns((double)range->gpu_ns).text);
        table_add(table, "%s", format_ns((double)range->gpu_self_ns).text);
    }
    print_table(out, table, ranges->len, top);
}

static void add_function(struct table *table, const struct api_function *function) {
    const struct histogram *durations = &function->durations;
    g_autoptr(GString) errors = g_string_new(NULL);
    for (unsigned i = 0; i < function->errors->len; i++) {
        const struct api_error *error = &g_array_index(function->errors, struct api_error, i);
        add_item(errors, ", ", "%s %s", format_count(error->count).text, format_result(error->result).text);
    }
    table_add(table, "%s", function->name);
    table_add(table, "%s", format_ns((double)function->total_ns).text);
    table_add(table, "%s", format_count(function->count).text);
    table_add(table, "%s",
              format_ns(durations->count ? (double)histogram_percentile_ns(durations, 0.5) : NAN).text);
    table_add(table, "%s",
              format_ns(durations->count ? (double)histogram_percentile_ns(durations, 0.99) : NAN).text);
    table_add(table, "%s", format_ns(durations->count ? (double)durations->max_ns : NAN).text);
    table_add(table, "%s", errors->str);
}

/* A call that failed is shown however quick it was. */
static void print_api(FILE *out, const GPtrArray *api, unsigned top) {
    struct table *table = table_new((const char *const[]){"<LEVEL ZERO CALL", "TIME", "CALLS", "P50", "P99",
                                                          "MAX", "<?RESULTS OTHER THAN SUCCESS", NULL});
    unsigned shown = 0;
    EACH (const struct api_function, function, api) {
        if (shown < top || function->errors->len) {
            add_function(table, function);
            shown++;
        }
    }
    print_table(out, table, api->len, shown);
}

static void print_memory(FILE *out, const GPtrArray *memory) {
    struct table *table =
        table_new((const char *const[]){"<MEMORY", "ALLOCATIONS", "ALLOCATED", "PEAK", "<NEVER FREED", NULL});
    EACH (const struct memory_use, use, memory) {
        table_add(table, "%s", memory_kind_name(use->kind));
        table_add(table, "%s", format_count(use->allocations).text);
        table_add(table, "%s", format_bytes((double)use->allocated_bytes).text);
        table_add(table, "%s", format_bytes((double)use->peak_bytes).text);
        if (use->live_allocations)
            table_add(table, "%s in %s", format_bytes((double)use->live_bytes).text,
                      format_count(use->live_allocations).text);
        else
            table_add(table, "none");
    }
    print_table(out, table, 0, 0);
}

static void add_sensor(struct table *table, const struct sensor_series *series) {
    g_autoptr(GString) unit = g_string_new(series->unit);
    struct formatted (*format)(double) = g_str_equal(series->unit, "bytes") ? format_bytes : format_real;
    bool is_throttle = g_str_equal(series->name, TRACE_SENSOR_THROTTLE),
         has_range = !is_throttle && !series->cumulative;
    double value = series->cumulative ? series->total : series->mean;
    if (is_throttle) {
        value = 100 * (double)series->throttled_ns / (double)series->covered_ns;
        add_throttle_reasons(g_string_assign(unit, "percent of the time"), series->throttle_reasons);
    } else if (series->cumulative) {
        add_item(unit, " ", "in all");
    }
    table_add(table, "%s", is_throttle ? "throttled" : series->name);
    table_add(table, "%s", format(value).text);
    table_add(table, "%s", has_range ? format(series->min).text : "");
    table_add(table, "%s", has_range ? format(series->max).text : "");
    table_add(table, "%s", format == format_bytes ? "" : unit->str);
}

/* A table for each of the first `top` devices. */
static void print_telemetry(FILE *out, const GPtrArray *telemetry, unsigned top) {
    const struct sensor_series *const *series = (const void *)telemetry->pdata;
    for (unsigned first = 0, end = 0; first < telemetry->len && top--; first = end) {
        struct table *table =
            table_new((const char *const[]){"<SENSOR", "MEAN", "MIN", "MAX", "<UNIT", NULL});
        while (end < telemetry->len && series[end]->host == series[first]->host &&
               series[end]->device_uuid == series[first]->device_uuid)
            add_sensor(table, series[end++]);
        g_autofree char *host = format_safe(series[first]->host),
                        *uuid = format_safe(series[first]->device_uuid);
        fprintf(out, "\n%s:%s\n", host, uuid);
        table_print(table, out, 2);
    }
}

void print_host_tables(FILE *out, const struct analysis *analysis, unsigned top) {
    if (analysis->ranges->len && (analysis->by == BY_KERNEL || analysis->by == BY_RANGE))
        print_ranges(out, analysis->ranges, top);
    if (analysis->api->len && analysis->by == BY_KERNEL)
        print_api(out, analysis->api, top);
    if (analysis->memory->len && analysis->by == BY_KERNEL)
        print_memory(out, analysis->memory);
    if (analysis->by == BY_DEVICE)
        print_telemetry(out, analysis->telemetry, top);
}
