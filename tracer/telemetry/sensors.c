#include "tracer/telemetry/sensors.h"

#include "tracer/telemetry/sources.h"

#include <math.h>
#include <stdio.h>

#define SLOW_PERIOD_NS 1000000000u
#define FAILURES_MAX 3

#define SENSOR_KIND(id, name, unit, cumulative) {name, unit, cumulative},
const struct sensor_kind sensor_kinds[SENSOR_COUNT] = {SENSORS(SENSOR_KIND)};

#define LEGACY_REASON                                                                                 \
    "sysman hides it in the mode of ZES_ENABLE_SYSMAN=1. SYCL sets that variable, unless you export " \
    "UR_L0_ENABLE_SYSMAN_ENV_DEFAULT=0 UR_L0_ENABLE_ZESINIT_DEFAULT=1"

/* That mode shows a tile in full only as a part of a composite root. */
static bool is_hidden_by_legacy_mode(const struct sensors *sensors, const struct source *source) {
    const struct sysman_place *place = &sensors->place;
    return place->legacy && place->on_tile && !sensors->device->parent && !source->of_card &&
           (source->needs_mark || (place->unmarked && place->tile > 0));
}

/* Adds the source's components, or says why there are none. Returns true if the legacy mode hides them. */
static bool discover_source(struct sensors *sensors, const struct source *source) {
    const uint32_t before = sensors->component_count;
    ze_result_t result = source->discover(sensors);
    for (uint32_t i = before; i < sensors->component_count; i++)
        sensors->components[i].source = source;
    if (sensors->component_count > before)
        return false;
    if (result == ZE_RESULT_SUCCESS)
        result = ZE_RESULT_ERROR_NOT_AVAILABLE;
    if (result == ZE_RESULT_ERROR_NOT_AVAILABLE && is_hidden_by_legacy_mode(sensors, source))
        return true;
    sensors->complain(sensors, source->what, sysman_reason(result), true);
    return false;
}

/* What the legacy mode hides has one cause and one remedy, and so makes one complaint. */
static void discover_sources(struct sensors *sensors) {
    char hidden[256] = "";
    size_t length = 0;
    for (const struct source *source = sources; source->what; source++)
        if ((!source->for_tiles || sensors->place.on_tile) && discover_source(sensors, source) &&
            length < sizeof hidden)
            length +=
                snprintf(hidden + length, sizeof hidden - length, "%s%s", length ? ", " : "", source->what);
    if (length > 0)
        sensors->complain(sensors, hidden, LEGACY_REASON, true);
}

void sensors_discover(struct sensors *sensors) {
    double totals[SENSOR_COUNT] = {0};
    for (uint32_t i = 0; i < sensors->component_count; i++)
        totals[sensors->components[i].sensor] += sensors->components[i].total;
    sensors->component_count = 0;
    const ze_result_t result = sysman_find(sensors->device, &sensors->place);
    if (result != ZE_RESULT_SUCCESS) {
        sensors->complain(sensors, "telemetry", sysman_absence(sensors->device, result), true);
        return;
    }
    discover_sources(sensors);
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

static bool needs_following(const struct component *component) {
    return component->wraps_soon && component->read_ns && component->failures == 0;
}

bool sensors_need_following(const struct sensors *sensors) {
    for (uint32_t i = 0; i < sensors->component_count; i++)
        if (needs_following(&sensors->components[i]))
            return true;
    return false;
}

void sensors_follow(struct sensors *sensors, uint64_t now_ns) {
    for (uint32_t i = 0; i < sensors->component_count; i++)
        if (needs_following(&sensors->components[i]))
            sensors->components[i].source->follow(&sensors->components[i], now_ns);
}

void sensors_break(struct sensors *sensors) {
    for (uint32_t i = 0; i < sensors->component_count; i++)
        sensors->components[i].read_ns = 0;
}
