/* Telemetry. A reading stands for the time since its sensor was last read, by any member. */
#include "report/scan/party.h"

/* Readings of the clock within this share of each other show one state. */
#define STEADY_SHARE 0.02

/* One member's sensor. */
struct gauge {
    struct member_scan *member;
    struct place *place;
    enum window_kind window; /* WINDOW_COUNT if kernels have no part in it */
    struct strand strand;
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

void gauges_init(struct member_scan *member) {
    const struct recording *recording = member->recording;
    member->gauges = g_new0(struct gauge, recording->sensors->len);
    EACH (const struct recorded_sensor, sensor, recording->sensors) {
        if (!sensor)
            continue;
        struct gauge *gauge = &member->gauges[sensor->record.id];
        *gauge = (struct gauge){member, member->places[sensor->device->record.id], window_of(&sensor->record),
                                .series = {recording->process.host, sensor->device->uuid, sensor->record.name,
                                           sensor->record.unit, sensor->record.cumulative, .min = NAN,
                                           .max = NAN}};
        gauge->place->sensed |= 1u << gauge->window;
    }
}

void gauges_put(struct member_scan *member, const struct reading_event *event) {
    struct gauge *gauge = &member->gauges[event->sensor->record.id];
    party_put(member, &gauge->strand, INTERVAL_READING, gauge, event->time_ns)->value = event->value;
    member->latest_ns = MAX(member->latest_ns, event->time_ns);
}

/* A tile's own sensor says more about its kernels than its card's. */
static bool yields_to_tiles(const struct gauge *gauge) {
    EACH (const struct place, tile, gauge->place->tiles)
        if (tile->sensed & 1u << gauge->window)
            return true;
    return false;
}

static void add_to_series(struct gauge *gauge, double value, uint64_t time_ns) {
    struct sensor_series *series = &gauge->series;
    series->min = fmin(series->min, value);
    series->max = fmax(series->max, value);
    series->covered_ns += time_ns;
    series->integral += exact_from(value * (double)time_ns);
    if (gauge->window == WINDOW_THROTTLE) {
        series->throttled_ns += value >= 1 ? time_ns : 0;
        series->throttle_reasons |= count_from(value);
    }
}

/* Sensors rest while their process is paused. */
static uint64_t unpaused_ns(const struct gauge *gauge, int64_t from_ns, int64_t to_ns) {
    return (uint64_t)(to_ns - from_ns) -
           recording_time_without(gauge->member->recording, UINT64_MAX, from_ns, to_ns);
}

void gauges_take(const struct interval *reading) {
    struct gauge *gauge = reading->subject;
    struct place *place = gauge->place;
    int64_t time_ns = reading->start_ns;
    if (gauge->was_read && time_ns <= gauge->last_ns)
        return;
    double value = reading->value;
    if (gauge->series.cumulative)
        value = gauge->was_read ? fmax(value - gauge->last_value, 0) * 1e9 /
                                      (double)unpaused_ns(gauge, gauge->last_ns, time_ns)
                                : NAN;
    int64_t *read_until_ns = g_hash_table_lookup(place->read_until, gauge->series.name);
    if (!read_until_ns)
        g_hash_table_insert(place->read_until, (char *)gauge->series.name,
                            read_until_ns = g_memdup2(&time_ns, sizeof time_ns));
    bool is_first_of_all = *read_until_ns == time_ns;
    bool is_steady =
        gauge->was_read && fabs(reading->value - gauge->last_value) <= STEADY_SHARE * gauge->last_value;
    gauge->steady_readings = is_steady ? gauge->steady_readings + 1 : 1;
    gauge->was_read = true;
    gauge->last_ns = time_ns;
    gauge->last_value = reading->value;
    gauge->series.samples += selection_has_time(gauge->member->party->selection, time_ns);
    if (time_ns < *read_until_ns || (!isfinite(value) && !is_first_of_all))
        return;

    const int64_t since_ns = *read_until_ns;
    int64_t from_ns = since_ns, to_ns = time_ns;
    uint64_t selected_ns =
        party_clip(gauge->member->party, &from_ns, &to_ns) ? unpaused_ns(gauge, from_ns, to_ns) : 0;
    *read_until_ns = time_ns;
    if (isfinite(value) && to_ns >= from_ns)
        add_to_series(gauge, value, selected_ns);
    if (gauge->window == WINDOW_COUNT)
        return;
    place_advance(place, time_ns);
    if (since_ns < time_ns && !yields_to_tiles(gauge))
        kernel_sensors_credit(&(struct kernel_reading){place, gauge->window, value, since_ns, time_ns,
                                                       place_busy_ns(place, gauge->window),
                                                       gauge->steady_readings});
    place_empty_window(place, gauge->window);
}

void gauges_fold(struct member_scan *member) {
    for (unsigned id = 0; member->wanted && id < member->recording->sensors->len; id++)
        if (!isnan(member->gauges[id].series.min) && member->gauges[id].was_read)
            reduction_add(member->party->reduction, TABLE_SENSORS, &member->gauges[id].series);
    g_clear_pointer(&member->gauges, g_free);
}
