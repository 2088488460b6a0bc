/* Reads the sensors of one tile, or of a device without tiles, into one value each. A source that fails is
 * left out, and the rest go on. One thread at a time. Nothing here writes to the trace. */
#pragma once

#include "tracer/format/format.h"
#include "tracer/telemetry/sysman.h"

/* clang-format off */
/* X(id, name, unit, cumulative) */
#define SENSORS(X) \
    X(FREQUENCY, TRACE_SENSOR_FREQUENCY, "MHz", false) \
    X(REQUESTED_FREQUENCY, TRACE_SENSOR_REQUESTED_FREQUENCY, "MHz", false) \
    X(THROTTLE, TRACE_SENSOR_THROTTLE, "", false) \
    X(ENERGY, TRACE_SENSOR_ENERGY, "J", true) \
    X(POWER, "power", "W", false) \
    X(CARD_POWER, "card_power", "W", false) \
    X(POWER_LIMIT, "power_limit", "W", false) \
    X(BURST_POWER_LIMIT, "burst_power_limit", "W", false) \
    X(PERFORMANCE_FACTOR, "performance_factor", "", false) \
    X(TEMPERATURE, "temperature", "C", false) \
    X(MEMORY_TEMPERATURE, "memory_temperature", "C", false) \
    X(ENGINE_ACTIVITY, "engine_activity", "percent", false) \
    X(COMPUTE_ACTIVITY, "compute_activity", "percent", false) \
    X(COPY_ACTIVITY, "copy_activity", "percent", false) \
    X(MEMORY_USED, "memory_used", "bytes", false) \
    X(MEMORY_READ_RATE, "memory_read_rate", "GBpS", false) \
    X(MEMORY_WRITE_RATE, "memory_write_rate", "GBpS", false) \
    X(CORRECTABLE_ERRORS, "correctable_errors", "events", true) \
    X(UNCORRECTABLE_ERRORS, "uncorrectable_errors", "events", true)

#define SENSOR_ID(id, name, unit, cumulative) SENSOR_##id,
enum sensor { SENSORS(SENSOR_ID) SENSOR_COUNT };
/* clang-format on */

extern const struct sensor_kind {
    const char *name, *unit;
    bool cumulative; /* from 0 at the first reading; it stands still between a break and the next reading */
} sensor_kinds[SENSOR_COUNT];

struct source;

/* One handle of sysman's, and what its counters showed last. */
struct component {
    const struct source *source;
    void *handle;
    enum sensor sensor; /* its first, if it has several */
    uint64_t counters[2];
    uint64_t read_ns; /* 0 if the counters are not to be compared with the next */
    double total;
    /* For counters that are followed between two readings: their growth since the earlier, and its time. */
    bool wraps_soon;
    uint64_t growth[2], growth_ns;
    bool growth_is_known;
    unsigned failures; /* in a row */
};

#define SENSORS_COMPONENTS_MAX 32

struct sensors {
    /* Told of each source that is left out, and of each reading that is missed, for which `lasting` is false.
     */
    void (*complain)(const struct sensors *sensors, const char *what, const char *why, bool lasting);
    const struct ze_device *device;
    struct sysman_place place;
    struct component components[SENSORS_COMPONENTS_MAX];
    uint32_t component_count;
    uint64_t slow_read_ns;
    double values[SENSOR_COUNT]; /* of the latest reading; NaN for those that it did not take */
};

/* Needs `device` and `complain`. May be called again, and cumulative sensors then carry on. */
void sensors_discover(struct sensors *sensors);

/* Sensors that change slowly are read once a second, or with `all`. Rates cover the time since the last. */
void sensors_read(struct sensors *sensors, uint64_t now_ns, bool all);

/* Whether some counter can wrap unseen, unless sensors_read() or sensors_follow() comes at least this often.
 */
#define SENSORS_FOLLOW_PERIOD_NS 40000000u
bool sensors_need_following(const struct sensors *sensors);
void sensors_follow(struct sensors *sensors, uint64_t now_ns);

/* Leaves what happens from now until the next reading out of all rates and totals. */
void sensors_break(struct sensors *sensors);
