#include "tracer/telemetry/telemetry.h"

#include "tracer/base/thread.h"
#include "tracer/telemetry/sensors.h"
#include "tracer/telemetry/state.h"
#include "tracer/writer/trace.h"
#include "tracer/ze/callbacks.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#define PERIOD_MIN_NS 1000000u
#define DISABLED_SLEEP_NS UINT64_C(60000000000)
/* A sensor that hangs must not hang the program. */
#define PATIENCE_NS UINT64_C(5000000000)

struct sampled_tile {
    struct sensors sensors;
    bool discovered;
    uint32_t ids[SENSOR_COUNT]; /* in the trace; 0 until a sensor has had a value */
    struct sampled_tile *next;
};

static bool enter(void) {
    const struct timespec deadline = trace_thread_deadline(PATIENCE_NS);
    if (pthread_mutex_timedlock(&telemetry_state.lock, &deadline) != 0)
        return false;
    ze_own_calls++;
    return true;
}

static void leave(void) {
    ze_own_calls--;
    pthread_mutex_unlock(&telemetry_state.lock);
}

static void complain(const struct sensors *sensors, const char *what, const char *why, bool lasting) {
    if (lasting)
        trace_note("no %s on %s: %s", what, sensors->device->properties.name, why);
    else
        trace_count_loss("sensor readings", "the driver failed to give them", 1);
}

static void write_reading(struct sampled_tile *tile, enum sensor sensor, uint64_t now_ns) {
    const struct sensor_kind *kind = &sensor_kinds[sensor];
    if (!tile->ids[sensor]) {
        tile->ids[sensor] = ++telemetry_state.sensor_count;
        trace_define_sensor(&(struct trace_sensor){.id = tile->ids[sensor],
                                                   .device = tile->sensors.device->id,
                                                   .name = kind->name,
                                                   .unit = kind->unit,
                                                   .cumulative = kind->cumulative});
    }
    const struct trace_reading reading = {now_ns, tile->ids[sensor], tile->sensors.values[sensor]};
    if (!trace_write_reading(trace_samples(), &reading))
        trace_count_loss("sensor readings", trace_drop_reason(), 1);
}

static void sample_tile(struct sampled_tile *tile, bool all) {
    if (!tile->discovered)
        sensors_discover(&tile->sensors);
    tile->discovered = true;
    const uint64_t now_ns = trace_now_ns();
    sensors_read(&tile->sensors, now_ns, all);
    for (int sensor = 0; sensor < SENSOR_COUNT; sensor++)
        if (!isnan(tile->sensors.values[sensor]))
            write_reading(tile, sensor, now_ns);
}

static void sample(bool all) {
    for (struct sampled_tile *tile = telemetry_state.tiles; tile; tile = tile->next)
        sample_tile(tile, all);
}

static bool needs_following(void) {
    for (struct sampled_tile *tile = telemetry_state.tiles; tile; tile = tile->next)
        if (sensors_need_following(&tile->sensors))
            return true;
    return false;
}

static void follow(void) {
    for (struct sampled_tile *tile = telemetry_state.tiles; tile; tile = tile->next)
        sensors_follow(&tile->sensors, trace_now_ns());
}

static void *sample_periodically(void *unused) {
    uint64_t left_ns = telemetry_inherited.period_ns; /* until the next sample */
    ze_own_calls++;
    pthread_mutex_lock(&telemetry_state.lock);
    while (telemetry_state.running && pthread_equal(telemetry_state.thread, pthread_self())) {
        const uint32_t seen = telemetry_state.changes;
        const bool pauses_to_follow = left_ns > SENSORS_FOLLOW_PERIOD_NS && needs_following();
        const uint64_t sleep_ns = !telemetry_state.enabled ? DISABLED_SLEEP_NS
                                  : pauses_to_follow       ? SENSORS_FOLLOW_PERIOD_NS
                                                           : left_ns;
        pthread_mutex_unlock(&telemetry_state.lock);
        trace_thread_sleep(&telemetry_state.changes, seen, sleep_ns);
        pthread_mutex_lock(&telemetry_state.lock);
        const bool is_due = telemetry_state.enabled && telemetry_state.changes == seen;
        if (is_due && pauses_to_follow)
            follow();
        else if (is_due)
            sample(false);
        left_ns = is_due && pauses_to_follow ? left_ns - sleep_ns : telemetry_inherited.period_ns;
    }
    pthread_mutex_unlock(&telemetry_state.lock);
    return NULL;
}

static void keep_sampling(void) {
    if (telemetry_state.running || !telemetry_state.enabled || !telemetry_state.tiles)
        return;
    const int error =
        trace_thread_start(&telemetry_state.thread, "zeprof-sensors", sample_periodically, NULL);
    telemetry_state.running = error == 0;
    if (error)
        trace_warn("sensors are only read at the start and the end: their thread would not start (%s).\n"
                   "  to get more: raise the limit on threads (ulimit -u)",
                   strerror(error));
}

void telemetry_start(const struct telemetry_options *options) {
    telemetry_inherited.period_ns = options->period_ns > PERIOD_MIN_NS ? options->period_ns : PERIOD_MIN_NS;
    telemetry_state.enabled = options->enabled;
}

void telemetry_before_driver(void) {
    sysman_before_driver();
}

ze_result_t telemetry_pass_zes_init(ze_result_t (*zes_init)(zes_init_flags_t), zes_init_flags_t flags,
                                    bool is_recording) {
    const bool is_ours = ze_own_calls > 0, entered = is_recording && !is_ours && enter();
    const ze_result_t result = zes_init(flags);
    if (result == ZE_RESULT_SUCCESS && !is_ours)
        sysman_note_program_init();
    if (!entered)
        return result;
    for (struct sampled_tile *tile = telemetry_state.tiles; tile; tile = tile->next)
        tile->discovered = false;
    leave();
    return result;
}

static void add_tile(const struct ze_device *device) {
    struct sampled_tile *tile;
    LL_SEARCH_SCALAR(telemetry_state.tiles, tile, sensors.device, device);
    if (tile)
        return;
    tile = calloc(1, sizeof *tile);
    if (!tile) {
        trace_note("no telemetry on %s: out of memory", device->properties.name);
        return;
    }
    tile->sensors = (struct sensors){.complain = complain, .device = device};
    LL_APPEND(telemetry_state.tiles, tile);
    if (telemetry_state.enabled)
        sample_tile(tile, true);
}

void telemetry_add_device(struct ze_device *device) {
    if (!enter())
        return;
    sysman_after_driver();
    for (uint32_t i = 0; i < device->tile_count; i++)
        add_tile(device->tiles[i]);
    if (device->tile_count == 0)
        add_tile(device);
    keep_sampling();
    leave();
}

static void change(bool enable) {
    if (enable == telemetry_state.enabled)
        return;
    telemetry_state.enabled = enable;
    sample(true);
    for (struct sampled_tile *tile = telemetry_state.tiles; tile && !enable; tile = tile->next)
        sensors_break(&tile->sensors);
    trace_thread_wake(&telemetry_state.changes);
}

void telemetry_enable(bool enable) {
    if (!enter())
        return;
    if (enable && ze_device_count() > 0)
        sysman_start();
    change(enable);
    keep_sampling();
    leave();
}

void telemetry_stop(void) {
    if (!enter())
        return;
    change(false);
    const bool ends = telemetry_state.running;
    const pthread_t ending = telemetry_state.thread;
    telemetry_state.running = false;
    trace_thread_wake(&telemetry_state.changes);
    leave();
    if (ends)
        trace_thread_join(ending, PATIENCE_NS);
}
