#include "report/model/figures.h"
#include "report/views/columns.h"
#include "report/views/json/parts.h"
#include "report/views/limits.h"

json_t *json_of_spread(const struct rank_spread *spread, bool is_time) {
    if (!spread->count)
        return json_null();
    json_t *object = json_object();
    void (*put_value)(json_t *, const char *, double) = is_time ? put_ns : put_real;
    put_count(object, "ranks", spread->count);
    put_value(object, "min", spread->min);
    put_value(object, "median", spread->median);
    put_value(object, "max", spread->max);
    put_count(object, "max_rank", spread->max_rank);
    return object;
}

json_t *json_of_throttle_reasons(uint64_t reasons) {
    json_t *array = json_array();
    for (unsigned bit = 0; throttle_reason_name(bit); bit++)
        if (reasons >> bit & 1)
            json_array_append_new(array, json_string(throttle_reason_name(bit)));
    return array;
}

static json_t *json_of_column(const struct report_column *column, const struct column_subject *subject) {
    if (column->json)
        return column->json(subject);
    long double value = column_value(column, subject);
    if (isnan(value) || !column_is_integer(column))
        return json_of_real((double)value);
    return fabsl(value) > INT64_MAX ? json_null() : json_integer(llroundl(value));
}

static void put_columns(json_t *object, struct column_subject subject) {
    g_autoptr(GPtrArray) columns = columns_of(VIEW_JSON, subject.kind);
    EACH (const struct report_column, column, columns) {
        json_t *value = json_of_column(column, &subject);
        if (value)
            put(object, column->key, value);
    }
}

void put_percentiles(json_t *object, const struct histogram *durations) {
    const struct column_subject subject = {SUBJECT_PART, &(struct launch_stats){.durations = *durations}};
    g_autoptr(GPtrArray) columns = columns_of(VIEW_JSON, subject.kind);
    EACH (const struct report_column, column, columns)
        if (column->percentile)
            put(object, column->key, json_of_column(column, &subject));
}

static json_t *json_of_metrics(const struct launch_stats *stats) {
    json_t *metrics = json_object();
    for (const struct metric *metric = stats->metrics;
         metric && metric < stats->metrics + stats->metric_count; metric++) {
        json_t *object = json_object();
        put_real(object, "value", metric->value);
        put_text(object, "unit", metric->unit);
        put_text(object, "source", metric->source == METRIC_FROM_QUERY ? "query" : "stream");
        put_count(object, "samples", metric->samples);
        put_count(object, "queries", metric->queries);
        put_count(object, "rows", metric->rows);
        put_real(object, "coverage", metric->coverage);
        put_real(object, "min", metric->min);
        put_real(object, "max", metric->max);
        g_autofree char *name = g_utf8_make_valid(metric->name, -1);
        put(metrics, name, object);
    }
    return metrics;
}

static json_t *json_of_figures(const struct launch_stats *stats) {
    json_t *object = json_object();
    for (enum figure_kind kind = 0; kind < FIGURE_KIND_COUNT; kind++) {
        struct figure figure = figure_of(stats, kind);
        if (isfinite(figure.value))
            put(object, figure_names[kind],
                json_pack("{sf sb so}", "value", figure.value, "estimated", figure.estimated, "coverage",
                          json_of_real(figure.coverage)));
    }
    return object;
}

static json_t *json_of_dropped(const uint64_t counts[SAMPLE_FAULT_COUNT]) {
    json_t *object = json_object();
    for (int fault = SAMPLE_VALID + 1; fault < SAMPLE_FAULT_COUNT; fault++)
        if (counts[fault])
            put_count(object, sample_fault_names[fault], counts[fault]);
    return object;
}

static void put_measurements(json_t *object, const struct analysis *analysis,
                             const struct launch_stats *stats) {
    put(object, "throttle_reasons",
        stats->throttle_covered_ns ? json_of_throttle_reasons(stats->throttle_reasons) : json_null());
    put(object, "figures", json_of_figures(stats));
    put(object, "metrics", json_of_metrics(stats));
    put(object, "dropped_queries", json_of_dropped(stats->dropped_queries));
    put(object, "dropped_rows", json_of_dropped(stats->dropped_rows));
    put(object, "stalls",
        stall_counts_total(&stats->stalls) ? json_of_stalls(analysis, &stats->stalls) : json_object());
}

static json_t *json_of_sizes(const uint64_t sizes[3]) {
    return sizes[0]
               ? json_pack("[ooo]", json_of_count(sizes[0]), json_of_count(sizes[1]), json_of_count(sizes[2]))
               : json_null();
}

static void put_shape(json_t *object, const struct analysed_shape *shape) {
    put(object, "groups", json_of_sizes(shape->groups));
    put(object, "group_size", json_of_sizes(shape->local));
    put_count(object, "slm_bytes", shape->slm_bytes);
    if (shape->label)
        put_text(object, "kokkos_label", shape->label);
}

static void add_shape(json_t *array, const struct analysed_shape *shape) {
    for (unsigned i = 0; i < (shape->sizes ? shape->sizes->len : 1); i++) {
        const struct single_size *size = shape->sizes ? shape->sizes->pdata[i] : NULL;
        json_t *entry = add_object(array);
        put_shape(entry, shape);
        put_count(entry, "launches", size ? size->counts.launches : shape->stats->launches);
        put_if(entry, "total_ns", shape->stats->timed,
               size ? single_size_ns(shape, size) : shape->stats->total_ns);
        if (size)
            put(entry, "groups", json_of_sizes(size->groups));
    }
}

/* The row of a shape would repeat all of its variant's shapes, and so square their number. Beyond this many,
 * it lists only its own. */
#define REPEATED_SHAPES_MAX 64

static void add_variant(json_t *array, const struct analysed_variant *variant,
                        const struct analysed_shape *own) {
    json_t *object = add_object(array), *shapes = json_array();
    put_text(object, "id", variant->id);
    put_text(object, "label", variant->label);
    put_count(object, "simd", variant->properties.simd);
    put_count(object, "registers", variant->properties.registers);
    put_count(object, "slm_bytes", variant->properties.slm_bytes);
    put_count(object, "spill_bytes", variant->properties.spill_bytes);
    put_count(object, "private_bytes", variant->properties.private_bytes);
    put_count(object, "launches", variant->stats->launches);
    put_if(object, "total_ns", variant->stats->timed, variant->stats->total_ns);
    if (own && variant->shapes->len > REPEATED_SHAPES_MAX)
        add_shape(shapes, own);
    else
        EACH (const struct analysed_shape, shape, variant->shapes)
            add_shape(shapes, shape);
    put(object, "shapes", shapes);
}

static void put_identity(json_t *object, const struct analysed_kernel *kernel,
                         const struct analysed_variant *variant) {
    put_text(object, "id", variant ? variant->id : kernel->id);
    put_text(object, "name", kernel->symbol->name);
    put_text(object, "symbol", kernel->symbol->mangled);
    put_text(object, "label", variant ? variant->label : kernel->label);
    put(object, "place", json_of_place(&kernel->place));
    put_text(object, "place_is",
             !place_is_known(&kernel->place) ? NULL
             : kernel->place_is_body         ? "body"
                                             : "launch");
}

static json_t *json_of_tiles(const struct analysed_kernel *kernel) {
    json_t *array = json_array();
    EACH (const struct tile_part, part, kernel->tiles) {
        json_t *object = add_object(array);
        put_count(object, "tile", part->tile);
        put_columns(object, (struct column_subject){SUBJECT_PART, &part->stats});
        put(object, "figures", json_of_figures(&part->stats));
        put(object, "metrics", json_of_metrics(&part->stats));
    }
    return array;
}

json_t *json_of_report_kernel(const struct analysis *analysis, unsigned index) {
    const struct analysed_kernel *kernel = analysis->kernels->pdata[index];
    json_t *object = json_object(), *variants = json_array();
    put_identity(object, kernel, NULL);
    put_columns(object, (struct column_subject){SUBJECT_KERNELS, &kernel->stats, kernel->share});
    put_measurements(object, analysis, &kernel->stats);
    put_text(object, "missing_figures", kernel->missing_figures);
    EACH (const struct analysed_variant, variant, kernel->variants)
        add_variant(variants, variant, NULL);
    put(object, "variants", variants);
    if (kernel->tiles->len)
        put(object, "tiles", json_of_tiles(kernel));
    if (kernel->rank_ns.count)
        put(object, "rank_total_ns", json_of_spread(&kernel->rank_ns, true));
    put(object, "limits", json_of_limits(kernel));
    put(object, "findings", json_of_findings(kernel->findings));
    return object;
}

struct json_list json_list_of_kernels(const struct analysis *analysis) {
    return (struct json_list){analysis->kernels->len, json_of_report_kernel};
}

static json_t *json_of_frames(const struct call_stack *stack) {
    json_t *array = json_array();
    for (size_t i = 0; i < stack->depth; i++) {
        json_t *object = add_object(array);
        put_text(object, "function", stack->frames[i].function);
        put_text(object, "file", stack->frames[i].file);
        put_if(object, "line", stack->frames[i].line, stack->frames[i].line);
    }
    return array;
}

static json_t *json_of_row(const struct analysis *analysis, unsigned index) {
    const struct row *row = analysis->rows->pdata[index];
    json_t *object = json_object();
    put_text(object, "key", row->key);
    if (row->kernel)
        put_identity(object, row->kernel, row->variant);
    if (row->variant) {
        put_count(object, "simd", row->variant->properties.simd);
        put_count(object, "registers", row->variant->properties.registers);
        put_count(object, "slm_bytes", row->variant->properties.slm_bytes);
        put_count(object, "spill_bytes", row->variant->properties.spill_bytes);
    }
    if (row->shape)
        put_shape(object, row->shape);
    if (row->stack)
        put(object, "frames", json_of_frames(row->stack));
    put_columns(object, subject_of_row(analysis, row));
    put_measurements(object, analysis, &row->stats);
    if (row->variant) {
        put(object, "variants", json_array());
        add_variant(json_object_get(object, "variants"), row->variant, row->shape);
    }
    return object;
}

struct json_list json_list_of_rows(const struct analysis *analysis) {
    if (analysis->by == BY_STEP)
        return (struct json_list){analysis->step_rows->len, json_of_step_row};
    if (analysis->by == BY_SITE)
        return (struct json_list){analysis->idle_sites->len, json_of_idle_site};
    return (struct json_list){analysis->rows->len, json_of_row};
}

json_t *json_of_transfers(const struct analysis *analysis) {
    json_t *array = json_array();
    EACH (const struct transfer, transfer, analysis->transfers) {
        json_t *object = add_object(array);
        put_text(object, "kind", transfer->kind);
        put(object, "pageable", json_boolean(transfer->pageable));
        put_count(object, "count", transfer->stats.launches);
        put_if(object, "bytes", transfer->stats.bytes, transfer->stats.bytes);
        put_columns(object, (struct column_subject){SUBJECT_PART, &transfer->stats});
        json_object_del(object, "launches");
        put_real(object, "gbps", launch_stats_gbps(&transfer->stats));
    }
    return array;
}
