#include "tests/simgpu/cases.h"

#include <level_zero/zes_api.h>

static zes_device_handle_t open_sysman(void) {
    zes_driver_handle_t driver;
    zes_device_handle_t device;
    ZE(NEWER(zesInit)(0));
    ZE(NEWER(zesDriverGet)(&(uint32_t){1}, &driver));
    ZE(NEWER(zesDeviceGet)(driver, &(uint32_t){1}, &device));
    return device;
}

static void energy(const struct gpu *gpu) {
    zes_pwr_handle_t power;
    ZE(zesDeviceEnumPowerDomains(open_sysman(), &(uint32_t){1}, &power));
    for (int i = 0; i < 2; i++) {
        zes_power_energy_counter_t counter;
        ZE(zesPowerGetEnergyCounter(power, &counter));
        printf("%" PRIu64 " %" PRIu64 "\n", counter.energy, counter.timestamp);
        launch_and_wait(gpu, gpu->alpha, 1);
    }
}

static void lock_clock(const struct gpu *gpu) {
    zes_freq_handle_t frequency;
    ZE(zesDeviceEnumFrequencyDomains(open_sysman(), &(uint32_t){1}, &frequency));
    ZE(zesFrequencySetRange(frequency, &(zes_freq_range_t){1000, 1000}));
}

static void failing_sources(const struct gpu *gpu) {
    zes_device_handle_t device = open_sysman();
    zes_freq_handle_t frequency;
    zes_temp_handle_t sensor;
    zes_freq_state_t state = {0};
    GIVES(ERROR_INSUFFICIENT_PERMISSIONS, zesDeviceEnumEngineGroups(device, &(uint32_t){0}, NULL));
    ZE(zesDeviceEnumTemperatureSensors(device, &(uint32_t){1}, &sensor));
    GIVES(ERROR_NOT_AVAILABLE, zesTemperatureGetState(sensor, &(double){0}));
    ZE(zesDeviceEnumFrequencyDomains(device, &(uint32_t){1}, &frequency));
    ZE(zesFrequencyGetState(frequency, &state));
    REQUIRE(state.actual == -1);
}

static void legacy_sysman(const struct gpu *gpu) {
    ZE(zesDeviceGetProperties(gpu->device, &(zes_device_properties_t){0}));
    GIVES(ERROR_UNINITIALIZED, NEWER(zesInit)(0));
}

const struct simulator_case sysman_cases[] = {
    NAMED(energy), NAMED(lock_clock), NAMED(failing_sources), NAMED(legacy_sysman), {NULL},
};
