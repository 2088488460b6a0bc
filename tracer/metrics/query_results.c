#include "tracer/metrics/query_results.h"

#include "tracer/metrics/store.h"

#include <stdlib.h>
#include <string.h>

#define BUFFER_BYTES (256u << 10)

struct raw_result {
    const struct result_layout *layout;
    struct trace_submit submit;
    uint64_t launch_ns;
    size_t raw_bytes;
    uint8_t raw[];
};

/* The flags that say why ReportError is set. */
static const struct {
    const char *metric, *why;
} errors[] = {
    {"ReportLost", "the hardware lost their report (ReportLost)"},
    {"ReportInconsistent", "their report was inconsistent (ReportInconsistent)"},
    {"ReportContextMismatch", "another context ran inside them (ReportContextMismatch)"},
    {"ReportQueryModeMismatch", "the driver's query mode did not match (ReportQueryModeMismatch)"},
};

void query_results_init(struct query_results *results, struct sampler *sampler) {
    *results = (struct query_results){.filling_lock = PTHREAD_MUTEX_INITIALIZER,
                                      .writing_lock = PTHREAD_MUTEX_INITIALIZER,
                                      .sampler = sampler};
}

void result_layout_find_metrics(struct result_layout *layout) {
    layout->error_metric = group_find(layout->group, "ReportError");
    layout->time_metric = group_find(layout->group, "GpuTime");
    layout->active_metric = group_find_known(layout->group, KNOWN_ACTIVE);
    layout->read_metric = group_find_known(layout->group, KNOWN_READ_BYTES);
    layout->write_metric = group_find_known(layout->group, KNOWN_WRITE_BYTES);
}

static size_t result_bytes(const struct result_layout *layout) {
    return (sizeof(struct raw_result) + layout->raw_bytes + 7) & ~(size_t)7;
}

/* Returns with the filling lock held; NULL if there is no memory. */
static struct raw_result *reserve(struct query_results *results, size_t size_bytes) {
    struct result_buffer *buffer = &results->filling;
    pthread_mutex_lock(&results->filling_lock);
    if (size_bytes > BUFFER_BYTES)
        return NULL;
    while (buffer->used_bytes + size_bytes > BUFFER_BYTES) {
        pthread_mutex_unlock(&results->filling_lock);
        query_results_write(results);
        pthread_mutex_lock(&results->filling_lock);
    }
    if (!buffer->data)
        buffer->data = malloc(BUFFER_BYTES);
    return buffer->data ? (struct raw_result *)(buffer->data + buffer->used_bytes) : NULL;
}

bool query_results_fetch(struct query_results *results, const struct result_layout *layout,
                         zet_metric_query_handle_t query, const struct trace_submit *submit,
                         uint64_t launch_ns) {
    struct raw_result *result = reserve(results, result_bytes(layout));
    bool fetched = false;
    if (result) {
        *result = (struct raw_result){
            .layout = layout, .submit = *submit, .launch_ns = launch_ns, .raw_bytes = layout->raw_bytes};
        /* The driver reports success without writing when a query's End never reached the device. */
        memset(result->raw, 0, layout->raw_bytes);
        fetched = ze.zetMetricQueryGetData(query, &result->raw_bytes, result->raw) == ZE_RESULT_SUCCESS &&
                  result->raw_bytes > 1 && result->raw_bytes <= layout->raw_bytes &&
                  (result->raw[0] || memcmp(result->raw, result->raw + 1, result->raw_bytes - 1) != 0);
    }
    if (fetched)
        results->filling.used_bytes += result_bytes(layout);
    pthread_mutex_unlock(&results->filling_lock);
    return fetched;
}

/* NULL if the row is valid. */
static const char *fault_of(const struct result_layout *layout, const zet_typed_value_t *row) {
    if (layout->error_metric < 0 || !group_integer(row[layout->error_metric]))
        return NULL;
    for (size_t i = 0; i < sizeof errors / sizeof *errors; i++) {
        const int metric = group_find(layout->group, errors[i].metric);
        if (metric >= 0 && group_integer(row[metric]))
            return errors[i].why;
    }
    return "the driver marked them invalid (ReportError)";
}

static const char *write_tile(const struct raw_result *result, uint32_t tile, const zet_typed_value_t *row) {
    const struct trace_submit *submit = &result->submit;
    uint8_t buffer[STORE_VALUES_MAX_BYTES];
    const struct trace_query record = {.submit_ns = submit->time_ns,
                                       .group = result->layout->tiles[tile].group,
                                       .device = result->layout->tiles[tile].device,
                                       .queue = submit->queue,
                                       .sequence = submit->sequence,
                                       .shape = submit->shape,
                                       .range = submit->range,
                                       .stack = submit->stack,
                                       .values = store_values(result->layout->group, row, buffer)};
    return trace_write_query(trace_samples(), &record) ? NULL : trace_drop_reason();
}

static double value_of(const zet_typed_value_t *row, int metric) {
    return metric < 0 ? 0 : group_real(row[metric]);
}

/* The first tile's row says enough about how launches differ. */
static void tell_sampler(struct sampler *sampler, const struct raw_result *result,
                         const zet_typed_value_t *row) {
    const struct result_layout *layout = result->layout;
    sampler_note_outcome(sampler,
                         &(struct query_outcome){.shape = result->submit.shape,
                                                 .group = layout->plan_group,
                                                 .launch_ns = result->launch_ns,
                                                 .query_ns = (uint64_t)value_of(row, layout->time_metric),
                                                 .active_percent = value_of(row, layout->active_metric),
                                                 .bytes = value_of(row, layout->read_metric) +
                                                          value_of(row, layout->write_metric)});
}

/* Returns why the result was lost, or NULL. One tile's share alone would misstate a launch, so all count. */
static const char *write_result(const struct raw_result *result, struct group_values *values) {
    const struct result_layout *layout = result->layout;
    const size_t width = layout->group->metric_count;
    const char *const undecodable = "the driver failed to decode them";
    if (group_calculate(layout->group, result->raw, result->raw_bytes, layout->tile_count, values) !=
            ZE_RESULT_SUCCESS ||
        values->tile_count != layout->tile_count)
        return undecodable;
    const char *why = NULL;
    for (uint32_t tile = 0; !why && tile < layout->tile_count; tile++)
        why = values->rows[tile] == 1 ? fault_of(layout, values->values + tile * width) : undecodable;
    for (uint32_t tile = 0; !why && tile < layout->tile_count; tile++)
        why = write_tile(result, tile, values->values + tile * width);
    return why;
}

void query_results_write(struct query_results *results) {
    pthread_mutex_lock(&results->writing_lock);
    pthread_mutex_lock(&results->filling_lock);
    const struct result_buffer full = results->filling;
    results->filling = results->writing;
    pthread_mutex_unlock(&results->filling_lock);
    for (size_t at = 0; at < full.used_bytes;) {
        const struct raw_result *result = (const struct raw_result *)(full.data + at);
        const char *why = write_result(result, &results->values);
        if (why)
            trace_count_loss("queries", why, 1);
        else
            tell_sampler(results->sampler, result, results->values.values);
        at += result_bytes(result->layout);
    }
    results->writing = (struct result_buffer){.data = full.data};
    pthread_mutex_unlock(&results->writing_lock);
}
