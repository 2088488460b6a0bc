/* The walk's records of counters, stalls and telemetry. */
#include "report/read/chunks.h"
#include "report/read/walk.h"

#include <math.h>

/* Resolves what a query and a row have in common. */
static bool decode_counters(struct file_walk *walk, uint64_t group, uint64_t device,
                            struct trace_bytes values, struct counters_event *event) {
    event->group = recorded_file_find(walk->file->groups, group);
    event->device = recorded_file_find(walk->file->devices, device);
    if (!event->group || !event->device)
        return false;
    g_array_set_size(walk->values, (unsigned)event->group->record.metric_count);
    double *decoded = (double *)walk->values->data;
    struct trace_cursor cursor = {values.data, values.data + values.size};
    for (unsigned i = 0; i < walk->values->len && !cursor.broken; i++) {
        decoded[i] = trace_get_value(&cursor, (enum trace_value_type)event->group->metrics[i].value_type);
        if (isinf(decoded[i]))
            decoded[i] = NAN;
    }
    event->values = decoded;
    return !cursor.broken;
}

static bool visit_query(struct file_walk *walk, const struct trace_query *query, int64_t time_ns) {
    const struct recorded_file *file = walk->file;
    struct counters_event event = {.start_ns = time_ns,
                                   .shape = recorded_file_find(file->shapes, query->shape),
                                   .queue = recorded_file_find(file->queues, query->queue),
                                   .range = recorded_file_find(file->ranges, query->range),
                                   .sequence = query->sequence,
                                   .stack = (uint32_t)query->stack};
    if (!event.shape || !event.queue ||
        !decode_counters(walk, query->group, query->device, query->values, &event))
        return false;
    walk->visitor->query(walk->context, &event);
    return true;
}

static bool visit_row(struct file_walk *walk, const struct trace_row *row, int64_t time_ns) {
    struct counters_event event = {.start_ns = time_ns,
                                   .duration_ns = walk_duration_ns(row->duration_ns),
                                   .shape = recorded_file_find(walk->file->shapes, row->shape)};
    if (!decode_counters(walk, row->group, row->device, row->values, &event))
        return false;
    walk->visitor->row(walk->context, &event);
    return true;
}

static bool visit_stalls(struct file_walk *walk, const struct trace_stalls *stalls, int64_t time_ns) {
    const struct recorded_file *file = walk->file;
    struct stalls_event event = {time_ns,
                                 walk_duration_ns(stalls->duration_ns),
                                 recorded_file_find(file->devices, stalls->device),
                                 recorded_file_find(file->groups, stalls->group),
                                 recorded_file_find(file->kernels, stalls->kernel),
                                 (unsigned)MIN(stalls->address_bits, 64),
                                 stalls->rows};
    if (!event.device || !event.group)
        return false;
    walk->visitor->stalls(walk->context, &event);
    return true;
}

static bool visit_reading(struct file_walk *walk, const struct trace_reading *reading, int64_t time_ns) {
    struct reading_event event = {time_ns, recorded_file_find(walk->file->sensors, reading->sensor),
                                  reading->value};
    if (event.sensor && isfinite(event.value))
        walk->visitor->reading(walk->context, &event);
    return event.sensor;
}

#define VISIT_CASE(name, time_field)                                            \
    case TRACE_TAG_##name:                                                      \
        time_ns = recorded_file_time_ns(walk->file, record->name.time_field);   \
        if (walk->visitor->name && !visit_##name(walk, &record->name, time_ns)) \
            walk->file->bad_records++;                                          \
        break

int64_t walk_sample(struct file_walk *walk, const struct trace_record *record) {
    int64_t time_ns = -TIME_MAX_NS;
    switch (record->tag) {
        VISIT_CASE(query, submit_ns);
        VISIT_CASE(row, start_ns);
        VISIT_CASE(stalls, start_ns);
        VISIT_CASE(reading, time_ns);
    default:
        walk->file->chunks->unknown++;
    }
    return time_ns;
}
