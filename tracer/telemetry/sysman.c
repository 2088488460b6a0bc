#include "tracer/telemetry/sysman.h"

#include "tracer/ze/tile_lock.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define VARIABLE "ZES_ENABLE_SYSMAN"
#define DRIVERS_MAX 8

static bool variable_is_ours, asked_for_legacy;
static bool initialized;
static ze_result_t init_result;

void sysman_before_driver(void) {
    if (!ze_api_symbol("zesInit") && !getenv(VARIABLE))
        asked_for_legacy = variable_is_ours = setenv(VARIABLE, "1", 0) == 0;
}

void sysman_after_driver(void) {
    if (variable_is_ours)
        unsetenv(VARIABLE);
    variable_is_ours = false;
}

static bool may_be_legacy(void) {
    const char *value = getenv(VARIABLE);
    return asked_for_legacy || (value && strcmp(value, "1") == 0);
}

static ze_result_t initialize(void) {
    if (!initialized)
        init_result = ze.zesInit(0);
    initialized = true;
    return init_result;
}

void sysman_start(void) {
    /* In legacy mode a zesInit fails before Xe2, and from Xe2 on voids the handles that the program holds. */
    if (!may_be_legacy())
        initialize();
}

/* In legacy mode a core handle is a sysman handle. */
static bool find_legacy(const struct ze_device *device, struct sysman_place *place) {
    const uint32_t number = tile_place(device);
    *place =
        (struct sysman_place){.card = (zes_device_handle_t)(device->parent ? device->parent : device)->handle,
                              .on_tile = number > 0,
                              .tile = number - 1};
    uint32_t count = 0;
    return ze.zesDeviceEnumFrequencyDomains(place->card, &count, NULL) != ZE_RESULT_ERROR_UNINITIALIZED;
}

ze_result_t sysman_find(const struct ze_device *device, struct sysman_place *place) {
    if (!initialized && may_be_legacy() && find_legacy(device, place))
        return ZE_RESULT_SUCCESS;
    /* Never before a zesInit: the loader would strike off, for good, a driver that answers UNINITIALIZED. */
    zes_driver_handle_t drivers[DRIVERS_MAX];
    uint32_t count = DRIVERS_MAX;
    ze_result_t result = initialize();
    if (result == ZE_RESULT_SUCCESS)
        result = ze.zesDriverGet(&count, drivers);
    if (result != ZE_RESULT_SUCCESS)
        return result;
    zes_uuid_t uuid;
    memcpy(uuid.id, device->properties.uuid.id, sizeof uuid.id);
    result = ZE_RESULT_ERROR_NOT_AVAILABLE;
    for (uint32_t i = 0; i < count && result != ZE_RESULT_SUCCESS; i++) {
        ze_bool_t on_tile = false;
        result = ze.zesDriverGetDeviceByUuidExp(drivers[i], uuid, &place->card, &on_tile, &place->tile);
        place->on_tile = on_tile;
    }
    return result;
}

ze_result_t sysman_find_clock(const struct sysman_place *place, zes_freq_handle_t *clock,
                              zes_freq_properties_t *properties) {
    zes_freq_handle_t domains[SYSMAN_COMPONENTS_MAX];
    uint32_t count = SYSMAN_COMPONENTS_MAX;
    ze_result_t result = ze.zesDeviceEnumFrequencyDomains(place->card, &count, domains);
    for (uint32_t i = 0; i < count && result == ZE_RESULT_SUCCESS; i++) {
        *properties = (zes_freq_properties_t){.stype = ZES_STRUCTURE_TYPE_FREQ_PROPERTIES};
        result = ze.zesFrequencyGetProperties(domains[i], properties);
        *clock = domains[i];
        if (result == ZE_RESULT_SUCCESS && properties->type == ZES_FREQ_DOMAIN_GPU &&
            sysman_is_at(place, properties->onSubdevice, properties->subdeviceId))
            return result;
    }
    return result == ZE_RESULT_SUCCESS ? ZE_RESULT_ERROR_NOT_AVAILABLE : result;
}

const char *sysman_reason(ze_result_t result) {
    static _Thread_local char text[80];
    switch (result) {
    case ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS:
        return "it needs root";
    case ZE_RESULT_ERROR_NOT_AVAILABLE:
    case ZE_RESULT_ERROR_UNSUPPORTED_FEATURE:
        return "the driver does not offer it, or only to root";
    default:
        snprintf(text, sizeof text, "the driver failed (%s)", ze_result_name(result));
        return text;
    }
}
