#include "report/reduce/figures.h"
#include "report/views/json/parts.h"
#include "report/views/limits.h"

json_t *json_of_spread(const struct spread *spread, bool is_time) {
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

void put_percentiles(json_t *object, const struct histogram *durations) {
    static const struct {
        const char *key;
        double share;
    } percentiles[] = {{"p50_ns", 0.5}, {"p90_ns", 0.9}, {"p99_ns", 0.99}};
    for (size_t i = 0; i < G_N_ELEMENTS(percentiles); i++)
        put_count(object, percentiles[i].key,
                  durations->count ? histogram_percentile_ns(durations, percentiles[i].share)
                                   : TRACE_UNKNOWN);
}

static void put_times(json_t *object, const struct tally *tally) {
    put_count(object, "launches", tally->launches);
    put_count(object, "timed", tally->timed);
    put_count(object, "unfinished", tally->unfinished);
    put_if(object, "total_ns", tally->timed, tally->total_ns);
    put_if(object, "timed_ns", tally->timed, tally->timed_ns);
    put_ns(object, "mean_ns", tally_mean_ns(tally));
    put_if(object, "min_ns", tally->timed, tally->min_ns);
    put_if(object, "max_ns", tally->timed, tally->max_ns);
    put_percentiles(object, &tally->durations);
    put_ns(object, "deviation_ns", histogram_deviation_ns(&tally->durations));
}

static json_t *json_of_metrics(const struct tally *tally) {
    json_t *metrics = json_object();
    for (const struct metric *metric = tally->metrics;
         metric && metric < tally->metrics + tally->metric_count; metric++) {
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

static json_t *json_of_figures(const struct tally *tally) {
    json_t *object = json_object();
    for (enum figure_kind kind = 0; kind < FIGURE_KIND_COUNT; kind++) {
        struct figure figure = figure_of(tally, kind);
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

static void put_measurements(json_t *object, const struct analysis *analysis, const struct tally *tally) {
    put_count(object, "queried", tally->queried);
    put_if(object, "queried_ns", tally->queried, tally->queried_ns);
    if (tally->delayed) {
        json_t *delay = json_object();
        put_ns(delay, "mean_ns", (double)tally->delay_ns / (double)tally->delayed);
        put_count(delay, "min_ns", tally->min_delay_ns);
        put_count(delay, "max_ns", tally->max_delay_ns);
        put(object, "submit_to_start", delay);
    }
    put_real(object, "energy_j", tally_energy_j(tally));
    put_if(object, "throttled_ns", tally->throttle_covered_ns, tally->throttled_ns);
    put(object, "throttle_reasons",
        tally->throttle_covered_ns ? json_of_throttle_reasons(tally->throttle_reasons) : json_null());
    put(object, "figures", json_of_figures(tally));
    put(object, "metrics", json_of_metrics(tally));
    put(object, "dropped_queries", json_of_dropped(tally->dropped_queries));
    put(object, "dropped_rows", json_of_dropped(tally->dropped_rows));
    put(object, "stalls",
        stall_counts_total(&tally->stalls) ? json_of_stalls(analysis, &tally->stalls) : json_object());
}

static json_t *json_of_sizes(const uint64_t sizes[3]) {
    return sizes[0]
               ? json_pack("[ooo]", json_of_count(sizes[0]), json_of_count(sizes[1]), json_of_count(sizes[2]))
               : json_null();
}

static void put_shape(json_t *object, const struct shape *shape) {
    put(object, "groups", json_of_sizes(shape->groups));
    put(object, "group_size", json_of_sizes(shape->local));
    put_count(object, "slm_bytes", shape->slm_bytes);
}

static void add_variant(json_t *array, const struct variant *variant) {
    json_t *object = add_object(array), *shapes = json_array();
    put_text(object, "id", variant->id);
    put_text(object, "label", variant->label);
    put_count(object, "simd", variant->properties.simd);
    put_count(object, "registers", variant->properties.registers);
    put_count(object, "slm_bytes", variant->properties.slm_bytes);
    put_count(object, "spill_bytes", variant->properties.spill_bytes);
    put_count(object, "private_bytes", variant->properties.private_bytes);
    put_count(object, "launches", variant->tally.launches);
    put_if(object, "total_ns", variant->tally.timed, variant->tally.total_ns);
    EACH (const struct shape, shape, variant->shapes) {
        json_t *entry = add_object(shapes);
        put_shape(entry, shape);
        put_count(entry, "launches", shape->tally.launches);
        put_if(entry, "total_ns", shape->tally.timed, shape->tally.total_ns);
    }
    put(object, "shapes", shapes);
}

static void put_identity(json_t *object, const struct kernel *kernel, const struct variant *variant) {
    put_text(object, "id", variant ? variant->id : kernel->id);
    put_text(object, "name", kernel->symbol->name);
    put_text(object, "symbol", kernel->symbol->mangled);
    put_text(object, "label", variant ? variant->label : kernel->label);
}

static json_t *json_of_tiles(const struct kernel *kernel) {
    json_t *array = json_array();
    EACH (const struct tile_part, part, kernel->tiles) {
        json_t *object = add_object(array);
        put_count(object, "tile", part->tile);
        put_times(object, &part->tally);
        put(object, "figures", json_of_figures(&part->tally));
        put(object, "metrics", json_of_metrics(&part->tally));
    }
    return array;
}

json_t *json_of_kernels(const struct analysis *analysis, unsigned top) {
    json_t *array = json_array();
    EACH (const struct kernel, kernel, analysis->kernels) {
        if (top && json_array_size(array) == top)
            break;
        json_t *object = add_object(array), *variants = json_array();
        put_identity(object, kernel, NULL);
        put_times(object, &kernel->tally);
        put_real(object, "share", kernel->tally.timed ? kernel->share : NAN);
        put_measurements(object, analysis, &kernel->tally);
        put_text(object, "missing_figures", kernel->missing_figures);
        EACH (const struct variant, variant, kernel->variants)
            add_variant(variants, variant);
        put(object, "variants", variants);
        if (kernel->tiles->len)
            put(object, "tiles", json_of_tiles(kernel));
        if (kernel->rank_ns.count)
            put(object, "rank_total_ns", json_of_spread(&kernel->rank_ns, true));
        put(object, "limits", json_of_limits(kernel));
        put(object, "findings", json_of_findings(kernel->findings));
    }
    return array;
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

json_t *json_of_rows(const struct analysis *analysis, unsigned top) {
    json_t *array = json_array();
    EACH (const struct row, row, analysis->rows) {
        if (top && json_array_size(array) == top)
            break;
        json_t *object = add_object(array);
        put_text(object, "key", row->key);
        if (row->kernel)
            put_identity(object, row->kernel, row->variant);
        if (row->shape)
            put_shape(object, row->shape);
        if (row->stack)
            put(object, "frames", json_of_frames(row->stack));
        put_times(object, &row->tally);
        if (analysis->by == BY_RANGE)
            put_count(object, "self_ns", row->self_ns);
        put_real(object, "share", row->tally.timed ? row->share : NAN);
        put_measurements(object, analysis, &row->tally);
        if (row->variant) {
            put(object, "variants", json_array());
            add_variant(json_object_get(object, "variants"), row->variant);
        }
    }
    return array;
}

json_t *json_of_transfers(const struct analysis *analysis) {
    json_t *array = json_array();
    EACH (const struct transfer, transfer, analysis->transfers) {
        json_t *object = add_object(array);
        put_text(object, "kind", transfer->kind);
        put(object, "pageable", json_boolean(transfer->pageable));
        put_count(object, "count", transfer->tally.launches);
        put_if(object, "bytes", transfer->tally.bytes, transfer->tally.bytes);
        put_times(object, &transfer->tally);
        json_object_del(object, "launches");
        put_real(object, "gbps", tally_gbps(&transfer->tally));
    }
    return array;
}
