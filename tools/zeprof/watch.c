#include "tools/zeprof/watch.h"

#include "tools/zeprof/cli.h"
#include "tools/zeprof/gpu/gpus.h"
#include "tracer/writer/trace.h"

#include <math.h>

static const enum known_metric watched_metrics[WATCH_METRIC_COUNT] = {KNOWN_ACTIVE, KNOWN_STALL,
                                                                      KNOWN_OCCUPANCY};

/* A mean of flags means nothing, so that sensor becomes the share of readings with any. */
const char *watch_series_name(int series) {
    return series == SENSOR_THROTTLE ? "throttled"
           : series < SENSOR_COUNT   ? sensor_kinds[series].name
                                     : known_metric_names(watched_metrics[series - SENSOR_COUNT])[0];
}

const char *watch_series_unit(int series) {
    return series == SENSOR_THROTTLE || series >= SENSOR_COUNT ? "percent" : sensor_kinds[series].unit;
}

static void complain(const struct sensors *sensors, const char *what, const char *why, bool lasting) {
    if (lasting)
        cli_say("no %s on GPU %s: %s.", what, gpus_label(sensors->device).text, why);
}

void watch_start(struct watch *watch, const struct ze_device *tile) {
    *watch = (struct watch){.sensors = {.complain = complain, .device = tile}, .session = {.tile = tile}};
    sensors_discover(&watch->sensors);
    sensors_read(&watch->sensors, trace_now_ns(), true);
}

static bool open_stream(struct watch *watch, uint64_t period_ns) {
    struct counter_session *session = &watch->session;
    if (!counter_session_win(session) || !counter_session_list(session))
        return false;
    watch->group =
        counter_session_group(session, GPUS_BASIC_GROUP, ZET_METRIC_GROUP_SAMPLING_TYPE_FLAG_TIME_BASED);
    if (!watch->group)
        return false;
    for (int i = 0; i < WATCH_METRIC_COUNT; i++)
        watch->metrics[i] = group_find_known(watch->group, watched_metrics[i]);
    /* Those metrics are shares of the slice's cycles where it has a clock of its own. */
    watch->clocks_metric = group_find_known(watch->group, KNOWN_SLICE_CLOCKS);
    if (watch->clocks_metric < 0)
        watch->clocks_metric = group_find_known(watch->group, KNOWN_CORE_CLOCKS);
    return counter_session_activate(session, watch->group, NULL) &&
           counter_session_stream(session, &watch->stream, watch->group, period_ns);
}

void watch_stop(struct watch *watch) {
    stream_close(&watch->stream);
    counter_session_release(&watch->session);
    g_clear_pointer(&watch->group, free);
}

void watch_take_counters(struct watch *watch, uint64_t period_ns) {
    if (watch->stream.handle || open_stream(watch, period_ns))
        return;
    if (!watch->warned)
        cli_say("no counters on GPU %s: %s. The sensors continue.\n  %s",
                gpus_label(watch->session.tile).text, watch->session.failure.cause,
                watch->session.failure.remedy);
    watch->warned = true;
    watch_stop(watch);
}

static void add_sample(struct spread *spread, double value, double weight) {
    if (!isfinite(value) || weight <= 0)
        return;
    spread->min = spread->samples ? fmin(spread->min, value) : value;
    spread->max = spread->samples ? fmax(spread->max, value) : value;
    spread->last = value;
    spread->weighted_sum += value * weight;
    spread->weight += weight;
    spread->samples++;
}

static void take_rows(void *taker, const struct stream_batch *batch) {
    struct watch *watch = taker;
    watch->overflows += batch->dropped;
    /* After an overflow, the first row spans the gap. */
    for (uint32_t i = batch->dropped; i < batch->rows; i++) {
        const zet_typed_value_t *row = batch->values + (size_t)i * watch->group->metric_count;
        const double clocks = watch->clocks_metric >= 0 ? group_real(row[watch->clocks_metric]) : 1;
        for (int metric = 0; metric < WATCH_METRIC_COUNT; metric++)
            if (watch->metrics[metric] >= 0)
                add_sample(&watch->spreads[SENSOR_COUNT + metric], group_real(row[watch->metrics[metric]]),
                           clocks);
    }
}

void watch_sample(struct watch *watch, bool closing) {
    if (watch->stream.handle && stream_drain(&watch->stream, take_rows, watch) != ZE_RESULT_SUCCESS) {
        watch->overflows++;
        watch_stop(watch);
    }
    double *values = watch->sensors.values;
    sensors_read(&watch->sensors, trace_now_ns(), closing);
    if (!isnan(values[SENSOR_THROTTLE])) {
        watch->throttle_reasons |= (zes_freq_throttle_reason_flags_t)values[SENSOR_THROTTLE];
        values[SENSOR_THROTTLE] = values[SENSOR_THROTTLE] > 0 ? 100 : 0;
    }
    for (int sensor = 0; sensor < SENSOR_COUNT; sensor++)
        add_sample(&watch->spreads[sensor], values[sensor], 1);
}

void watch_next_interval(struct watch *watch) {
    memset(watch->spreads, 0, sizeof watch->spreads);
    watch->throttle_reasons = 0;
    watch->overflows = 0;
}
