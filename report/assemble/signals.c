#include "report/assemble/signals.h"

#include <math.h>

/* What a streamer's rows say about themselves rather than about the device. */
static const char *const bookkeeping[] = {
    "GpuTime",   "QueryBeginTime", "ReportReason", "ContextIdValid",
    "ContextId", "SourceId",       "StreamMarker", NULL,
};

struct metric_signal {
    struct signal signal;
    bool shown, counts_bytes;
};

struct sensor_signal {
    struct signal signal;
    char *unit;
    struct reading_event previous;
};

struct signals {
    const struct recorded_file *file;
    signal_receiver *receive;
    void *context;
    GHashTable *columns; /* by group and device: a struct metric_signal for each metric */
    GHashTable *gauges;  /* by sensor */
};

static void gauge_free(void *data) {
    struct sensor_signal *gauge = data;
    g_free(gauge->unit);
    g_free(gauge);
}

struct signals *signals_new(const struct recorded_file *file, signal_receiver *receive, void *context) {
    struct signals *signals = g_new(struct signals, 1);
    *signals = (struct signals){
        .file = file,
        .receive = receive,
        .context = context,
        .columns = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, g_free),
        .gauges = g_hash_table_new_full(NULL, NULL, NULL, gauge_free),
    };
    return signals;
}

void signals_free(struct signals *signals) {
    g_hash_table_unref(signals->columns);
    g_hash_table_unref(signals->gauges);
    g_free(signals);
}

static struct metric_signal column_of(const struct counters_event *row, const struct trace_metric *metric) {
    enum figure_kind figure = 0;
    while (figure < FIGURE_KIND_COUNT && !figure_is_metric(figure, metric->name))
        figure++;
    bool counts_bytes = g_strcmp0(metric->unit, "bytes") == 0;
    return (struct metric_signal){
        .signal = {row->device, row->group->record.name, metric->name, counts_bytes ? "GB/s" : metric->unit,
                   figure},
        .shown = !g_strv_contains(bookkeeping, metric->name),
        .counts_bytes = counts_bytes,
    };
}

static struct metric_signal *find_columns(struct signals *signals, const struct counters_event *row) {
    uint64_t key = row->group->record.id * TRACE_ID_MAX + row->device->record.id;
    struct metric_signal *columns = g_hash_table_lookup(signals->columns, &key);
    if (columns)
        return columns;
    columns = g_new(struct metric_signal, row->group->record.metric_count + 1);
    for (size_t i = 0; i < row->group->record.metric_count; i++)
        columns[i] = column_of(row, &row->group->metrics[i]);
    g_hash_table_insert(signals->columns, g_memdup2(&key, sizeof key), columns);
    return columns;
}

void signals_add_row(struct signals *signals, const struct counters_event *row) {
    if (row->duration_ns == 0)
        return;
    struct metric_signal *columns = find_columns(signals, row);
    for (size_t i = 0; i < row->group->record.metric_count; i++) {
        double value = columns[i].counts_bytes ? row->values[i] / (double)row->duration_ns : row->values[i];
        if (columns[i].shown && isfinite(value))
            signals->receive(signals->context, &columns[i].signal, row->start_ns, row->duration_ns, value);
    }
}

static struct sensor_signal *gauge_new(const struct reading_event *first) {
    const struct trace_sensor *sensor = &first->sensor->record;
    bool energy = sensor->cumulative && g_str_equal(sensor->name, TRACE_SENSOR_ENERGY);
    struct sensor_signal *gauge = g_new(struct sensor_signal, 1);
    if (sensor->cumulative && g_str_equal(sensor->unit, "J"))
        gauge->unit = g_strdup("W");
    else
        gauge->unit = g_strconcat(sensor->unit, sensor->cumulative ? "/s" : "", NULL);
    gauge->signal = (struct signal){
        .device = first->sensor->device,
        .name = energy ? SIGNAL_POWER : sensor->name,
        .unit = gauge->unit,
        .figure = g_str_equal(sensor->name, TRACE_SENSOR_FREQUENCY) ? FIGURE_CLOCK_MHZ : FIGURE_KIND_COUNT,
    };
    gauge->previous = *first;
    return gauge;
}

static bool sampling_stopped(const struct recorded_file *file, int64_t from_ns, int64_t to_ns) {
    RECORDED_EACH (file, collecting, change) {
        int64_t time_ns = recorded_file_time_ns(file, change->time_ns);
        if (!(change->features & TRACE_FEATURE_TELEMETRY) && time_ns >= from_ns && time_ns < to_ns)
            return true;
    }
    return false;
}

/* A reading speaks for the time since the one before it, since many sensors are means over that time. */
void signals_add_reading(struct signals *signals, const struct reading_event *reading) {
    /* Energy gives the same watts, and from one reading earlier. */
    if (g_str_equal(reading->sensor->record.name, SIGNAL_POWER))
        return;
    struct sensor_signal *gauge = g_hash_table_lookup(signals->gauges, reading->sensor);
    if (!gauge) {
        g_hash_table_insert(signals->gauges, (void *)reading->sensor, gauge_new(reading));
        return;
    }
    struct reading_event previous = gauge->previous;
    if (reading->time_ns <= previous.time_ns)
        return;
    gauge->previous = *reading;

    uint64_t duration_ns = (uint64_t)(reading->time_ns - previous.time_ns);
    double value = reading->value;
    if (reading->sensor->record.cumulative)
        value = (value - previous.value) * 1e9 / (double)duration_ns;
    if (isfinite(value) && !sampling_stopped(signals->file, previous.time_ns, reading->time_ns))
        signals->receive(signals->context, &gauge->signal, previous.time_ns, duration_ns, value);
}
