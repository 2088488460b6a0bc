/* Turns the readings of sensors into series. A reading stands for the time since any process last read its
 * sensor. */
#include "report/scan/card_group.h"

/* Two readings count as steady if they differ by no more than this share. */
#define STEADY_SHARE 0.02

/* This is the scan of one sensor in one process. */
struct sensor_scan {
    struct process_scan *process;
    struct device_timeline *timeline;
    enum window_kind window; /* It is WINDOW_COUNT if kernels get no part of the readings. */
    struct order_source source;
    bool was_read;
    int64_t last_ns;
    double last_value;
    unsigned steady_readings;
    struct sensor_series series;
};

static enum window_kind window_of(const struct trace_sensor *sensor) {
    if (sensor->cumulative)
        return strcmp(sensor->name, TRACE_SENSOR_ENERGY) == 0 ? WINDOW_ENERGY : WINDOW_COUNT;
    return strcmp(sensor->name, TRACE_SENSOR_THROTTLE) == 0    ? WINDOW_THROTTLE
           : strcmp(sensor->name, TRACE_SENSOR_FREQUENCY) == 0 ? WINDOW_CLOCK
                                                               : WINDOW_COUNT;
}

void telemetry_init(struct process_scan *process) {
    const struct recorded_file *file = process->file;
    process->sensor_scans = g_new0(struct sensor_scan, file->sensors->len);
    EACH (const struct recorded_sensor, sensor, file->sensors) {
        if (!sensor)
            continue;
        struct sensor_scan *sensor_scan = &process->sensor_scans[sensor->record.id];
        *sensor_scan = (struct sensor_scan){
            process, process->timelines[sensor->device->record.id], window_of(&sensor->record),
            .series = {file->process.host, sensor->device->uuid, sensor->record.name, sensor->record.unit,
                       sensor->record.cumulative, .min = NAN, .max = NAN}};
        sensor_scan->timeline->sensed |= 1u << sensor_scan->window;
    }
}

void telemetry_put(struct process_scan *process, const struct reading_event *event) {
    struct sensor_scan *sensor_scan = &process->sensor_scans[event->sensor->record.id];
    card_group_put(process, &sensor_scan->source, INTERVAL_READING, sensor_scan, event->time_ns)->value =
        event->value;
    process->latest_ns = MAX(process->latest_ns, event->time_ns);
}

/* A tile's own sensor says more about its kernels than its card's. */
static bool yields_to_tiles(const struct sensor_scan *sensor_scan) {
    EACH (const struct device_timeline, tile, sensor_scan->timeline->tiles)
        if (tile->sensed & 1u << sensor_scan->window)
            return true;
    return false;
}

static void add_to_series(struct sensor_scan *sensor_scan, double value, uint64_t time_ns) {
    struct sensor_series *series = &sensor_scan->series;
    series->min = fmin(series->min, value);
    series->max = fmax(series->max, value);
    series->covered_ns += time_ns;
    series->integral += exact_from(value * (double)time_ns);
    if (sensor_scan->window == WINDOW_THROTTLE) {
        series->throttled_ns += value >= 1 ? time_ns : 0;
        series->throttle_reasons |= count_from(value);
    }
}

/* A process reads no sensors while it is paused. */
static uint64_t unpaused_ns(const struct sensor_scan *sensor_scan, int64_t from_ns, int64_t to_ns) {
    return (uint64_t)(to_ns - from_ns) -
           recorded_file_time_without(sensor_scan->process->file, UINT64_MAX, from_ns, to_ns);
}

void telemetry_take(const struct interval *reading) {
    struct sensor_scan *sensor_scan = reading->subject;
    struct device_timeline *timeline = sensor_scan->timeline;
    int64_t time_ns = reading->start_ns;
    if (sensor_scan->was_read && time_ns <= sensor_scan->last_ns)
        return;
    double value = reading->value;
    if (sensor_scan->series.cumulative)
        value = sensor_scan->was_read ? fmax(value - sensor_scan->last_value, 0) * 1e9 /
                                            (double)unpaused_ns(sensor_scan, sensor_scan->last_ns, time_ns)
                                      : NAN;
    int64_t *read_until_ns = g_hash_table_lookup(timeline->read_until, sensor_scan->series.name);
    if (!read_until_ns)
        g_hash_table_insert(timeline->read_until, (char *)sensor_scan->series.name,
                            read_until_ns = g_memdup2(&time_ns, sizeof time_ns));
    bool is_first_of_all = *read_until_ns == time_ns;
    bool is_steady = sensor_scan->was_read &&
                     fabs(reading->value - sensor_scan->last_value) <= STEADY_SHARE * sensor_scan->last_value;
    sensor_scan->steady_readings = is_steady ? sensor_scan->steady_readings + 1 : 1;
    sensor_scan->was_read = true;
    sensor_scan->last_ns = time_ns;
    sensor_scan->last_value = reading->value;
    sensor_scan->series.samples += selection_has_time(sensor_scan->process->card_group->selection, time_ns);
    if (time_ns < *read_until_ns || (!isfinite(value) && !is_first_of_all))
        return;

    const int64_t since_ns = *read_until_ns;
    int64_t from_ns = since_ns, to_ns = time_ns;
    uint64_t selected_ns =
        process_clip(sensor_scan->process, &from_ns, &to_ns) ? unpaused_ns(sensor_scan, from_ns, to_ns) : 0;
    *read_until_ns = time_ns;
    if (isfinite(value) && to_ns >= from_ns)
        add_to_series(sensor_scan, value, selected_ns);
    if (sensor_scan->window == WINDOW_COUNT)
        return;
    timeline_advance(timeline, time_ns);
    if (since_ns < time_ns && !yields_to_tiles(sensor_scan))
        kernel_sensors_credit(&(struct kernel_reading){
            timeline, sensor_scan->window, value, since_ns, time_ns,
            timeline_busy_ns(timeline, sensor_scan->window), sensor_scan->steady_readings});
    timeline_empty_window(timeline, sensor_scan->window);
}

void telemetry_fold(struct process_scan *process) {
    for (unsigned id = 0; process->wanted && id < process->file->sensors->len; id++)
        if (!isnan(process->sensor_scans[id].series.min) && process->sensor_scans[id].was_read)
            reduction_add(process->card_group->reduction, TABLE_SENSORS, &process->sensor_scans[id].series);
    g_clear_pointer(&process->sensor_scans, g_free);
}
