#include "tracer/telemetry/sensors.h"

#include "tracer/telemetry/sources.h"

#include <math.h>

#define SLOW_PERIOD_NS 1000000000u
#define FAILURES_MAX 3

#define SENSOR_KIND(id, name, unit, cumulative) {name, unit, cumulative},
const struct sensor_kind sensor_kinds[SENSOR_COUNT] = {SENSORS(SENSOR_KIND)};

static void discover_source(struct sensors *sensors, const struct source *source) {
    const uint32_t before = sensors->component_count;
    const ze_result_t result = source->discover(sensors);
    for (uint32_t i = before; i < sensors->component_count; i++)
        sensors->components[i].source = source;
    if (sensors->component_count == before)
        sensors->complain(sensors, source->what,
                          sysman_reason(result == ZE_RESULT_SUCCESS ? ZE_RESULT_ERROR_NOT_AVAILABLE : result),
                          true);
}

void sensors_discover(struct sensors *sensors) {
    double totals[SENSOR_COUNT] = {0};
    for (uint32_t i = 0; i < sensors->component_count; i++)
        totals[sensors->components[i].sensor] += sensors->components[i].total;
    sensors->component_count = 0;
    const ze_result_t result = sysman_find(sensors->device, &sensors->place);
    if (result != ZE_RESULT_SUCCESS) {
        sensors->complain(sensors, "telemetry", sysman_reason(result), true);
        return;
    }
    for (const struct source *source = sources; source->what; source++)
        if (!source->for_tiles || sensors->place.on_tile)
            discover_source(sensors, source);
    for (uint32_t i = 0; i < sensors->component_count; i++) {
        struct component *component = &sensors->components[i];
        component->total = totals[component->sensor];
        totals[component->sensor] = 0;
    }
}

static void read_component(struct sensors *sensors, struct component *component, uint64_t now_ns) {
    const ze_result_t result = component->source->read(component, now_ns, sensors->values);
    if (result == ZE_RESULT_SUCCESS) {
        component->failures = 0;
        return;
    }
    const bool hopeless = result == ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS ||
                          result == ZE_RESULT_ERROR_UNSUPPORTED_FEATURE ||
                          result == ZE_RESULT_ERROR_NOT_AVAILABLE;
    component->failures = hopeless ? FAILURES_MAX : component->failures + 1;
    sensors->complain(sensors, component->source->what, sysman_reason(result),
                      component->failures == FAILURES_MAX);
}

void sensors_read(struct sensors *sensors, uint64_t now_ns, bool all) {
    all |= now_ns - sensors->slow_read_ns >= SLOW_PERIOD_NS;
    if (all)
        sensors->slow_read_ns = now_ns;
    for (int sensor = 0; sensor < SENSOR_COUNT; sensor++)
        sensors->values[sensor] = NAN;
    for (uint32_t i = 0; i < sensors->component_count; i++) {
        struct component *component = &sensors->components[i];
        if (component->failures < FAILURES_MAX && (all || !component->source->slow))
            read_component(sensors, component, now_ns);
    }
    /* A sum that lacks one of its parts is no sum. */
    for (uint32_t i = 0; i < sensors->component_count; i++)
        if (sensors->components[i].failures > 0)
            sensors->values[sensors->components[i].sensor] = NAN;
}

void sensors_break(struct sensors *sensors) {
    for (uint32_t i = 0; i < sensors->component_count; i++)
        sensors->components[i].read_ns = 0;
}
