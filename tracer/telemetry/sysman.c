#include "tracer/telemetry/sysman.h"

#include "tracer/telemetry/state.h"
#include "tracer/ze/tile_lock.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define VARIABLE "ZES_ENABLE_SYSMAN"
#define DRIVERS_MAX 8
#define CARDS_MAX 64

void sysman_before_driver(void) {
    if (!ze_api_symbol("zesInit") && !getenv(VARIABLE))
        telemetry_inherited.sysman.asked_for_legacy = telemetry_inherited.sysman.variable_is_ours =
            setenv(VARIABLE, "1", 0) == 0;
}

void sysman_after_driver(void) {
    if (telemetry_inherited.sysman.variable_is_ours)
        unsetenv(VARIABLE);
    telemetry_inherited.sysman.variable_is_ours = false;
}

void sysman_before_own_driver(void) {
    if (ze_api_symbol("zesInit"))
        unsetenv(VARIABLE);
    sysman_before_driver();
}

void sysman_note_program_init(void) {
    atomic_store(&telemetry_inherited.sysman.program_initialized, true);
}

/* The driver takes any number but 0 for yes. */
static bool may_be_legacy(void) {
    const char *value = getenv(VARIABLE);
    return !atomic_load(&telemetry_inherited.sysman.program_initialized) &&
           (telemetry_inherited.sysman.asked_for_legacy || (value && strtol(value, NULL, 10) != 0));
}

/* Sysman has never worked under WSL2, and there zesInit crashes before driver 25.13 (createSysmanHwDeviceId).
 */
static bool is_under_wsl(void) {
    for (uint32_t id = 1; id <= ze_device_count(); id++)
        if (ze_device_by_id(id)->under_wsl)
            return true;
    return false;
}

static ze_result_t initialize(void) {
    if (!telemetry_inherited.sysman.initialized)
        telemetry_inherited.sysman.init_result =
            is_under_wsl() ? ZE_RESULT_ERROR_UNSUPPORTED_FEATURE : ze.zesInit(0);
    telemetry_inherited.sysman.initialized = true;
    return telemetry_inherited.sysman.init_result;
}

void sysman_start(void) {
    /* In legacy mode a zesInit fails before Xe2, and from Xe2 on voids the handles that the program holds. */
    if (!may_be_legacy())
        initialize();
}

static struct sysman_place place_on(zes_device_handle_t card, const struct ze_device *device) {
    const uint32_t number = tile_place(device);
    return (struct sysman_place){.card = card, .on_tile = number > 0, .tile = number > 0 ? number - 1 : 0};
}

/* In legacy mode a core handle is a sysman handle. */
static bool find_legacy(const struct ze_device *device, struct sysman_place *place) {
    *place = place_on((zes_device_handle_t)(device->parent ? device->parent : device)->handle, device);
    place->legacy = true;
    zes_freq_handle_t clock;
    zes_freq_properties_t properties = {.stype = ZES_STRUCTURE_TYPE_FREQ_PROPERTIES};
    uint32_t count = 1;
    const ze_result_t result = ze.zesDeviceEnumFrequencyDomains(place->card, &count, &clock);
    place->unmarked = place->on_tile && result == ZE_RESULT_SUCCESS && count > 0 &&
                      ze.zesFrequencyGetProperties(clock, &properties) == ZE_RESULT_SUCCESS &&
                      !properties.onSubdevice;
    return result != ZE_RESULT_ERROR_UNINITIALIZED;
}

static ze_result_t find_by_uuid(zes_driver_handle_t driver, const struct ze_device *device,
                                struct sysman_place *place) {
    zes_uuid_t uuid;
    ze_bool_t on_tile = false;
    memcpy(uuid.id, device->properties.uuid.id, sizeof uuid.id);
    *place = (struct sysman_place){0};
    const ze_result_t result =
        ze.zesDriverGetDeviceByUuidExp(driver, uuid, &place->card, &on_tile, &place->tile);
    place->on_tile = on_tile;
    return result;
}

static bool is_at_address(zes_device_handle_t card, const char *wanted) {
    zes_pci_properties_t pci = {.stype = ZES_STRUCTURE_TYPE_PCI_PROPERTIES};
    char address[48];
    if (ze.zesDevicePciGetProperties(card, &pci) != ZE_RESULT_SUCCESS)
        return false;
    snprintf(address, sizeof address, "%04x:%02x:%02x.%x", pci.address.domain, pci.address.bus,
             pci.address.device, pci.address.function);
    return strcmp(address, wanted) == 0;
}

/* Drivers before 24.31 and loaders before 1.16 cannot look a UUID up. */
static bool find_by_address(zes_driver_handle_t driver, const struct ze_device *device,
                            struct sysman_place *place) {
    zes_device_handle_t cards[CARDS_MAX];
    uint32_t count = CARDS_MAX;
    if (ze.zesDeviceGet(driver, &count, cards) != ZE_RESULT_SUCCESS)
        return false;
    for (uint32_t i = 0; i < count && i < CARDS_MAX; i++) {
        if (is_at_address(cards[i], device->pci_address)) {
            *place = place_on(cards[i], device);
            return true;
        }
    }
    return false;
}

static ze_result_t find_initialized(const struct ze_device *device, struct sysman_place *place) {
    zes_driver_handle_t drivers[DRIVERS_MAX];
    uint32_t count = DRIVERS_MAX;
    /* Never before a zesInit: the loader would strike off, for good, a driver that answers UNINITIALIZED. */
    ze_result_t result = ze.zesDriverGet(&count, drivers);
    if (result != ZE_RESULT_SUCCESS)
        return result;
    result = ZE_RESULT_ERROR_NOT_AVAILABLE;
    for (uint32_t i = 0; i < count && result != ZE_RESULT_SUCCESS; i++)
        result = find_by_uuid(drivers[i], device, place);
    for (uint32_t i = 0; i < count && result != ZE_RESULT_SUCCESS; i++)
        if (find_by_address(drivers[i], device, place))
            return ZE_RESULT_SUCCESS;
    return result;
}

ze_result_t sysman_find(const struct ze_device *device, struct sysman_place *place) {
    if (device->under_wsl)
        return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
    if (!telemetry_inherited.sysman.initialized && may_be_legacy() && find_legacy(device, place))
        return ZE_RESULT_SUCCESS;
    const ze_result_t result = initialize();
    if (result == ZE_RESULT_SUCCESS)
        return find_initialized(device, place);
    /* zesInit also fails if the driver started in legacy mode and the variable has changed since, as SYCL's
     * adapter changes it on Xe2. */
    return result == ZE_RESULT_ERROR_UNINITIALIZED &&
                   !atomic_load(&telemetry_inherited.sysman.program_initialized) && find_legacy(device, place)
               ? ZE_RESULT_SUCCESS
               : result;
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
            sysman_reads(place, properties->onSubdevice, properties->subdeviceId))
            return result;
    }
    return result == ZE_RESULT_SUCCESS ? ZE_RESULT_ERROR_NOT_AVAILABLE : result;
}

const char *sysman_absence(const struct ze_device *device, ze_result_t result) {
    return device->under_wsl ? "WSL2 does not pass the GPU's sensors on to Linux" : sysman_reason(result);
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
