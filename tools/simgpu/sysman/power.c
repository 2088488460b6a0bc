/* Frequency, energy and power limits. */
#include "tools/simgpu/base/ledger.h"
#include "tools/simgpu/sysman/component.h"

#include <math.h>

enum {
    STEP_MHZ = 50,
    XE2_ENERGY_WRAP_J = 262144,
};

static struct frequency_range range_of(const struct device *tile) {
    struct frequency_range range = machine_range(device_tile(tile, 0));
    const struct product *product = tile->card->product;
    return range.max_mhz ? range : (struct frequency_range){product->min_mhz, product->max_mhz};
}

ze_result_t zesFrequencyGetProperties(zes_freq_handle_t hFrequency, zes_freq_properties_t *pProperties) {
    ENTER();
    FIND(component, hFrequency);
    const struct product *product = component->device->card->product;
    *pProperties =
        (zes_freq_properties_t){pProperties->stype, pProperties->pNext,      component->kind,
                                .canControl = true, .min = product->min_mhz, .max = product->max_mhz};
    PLACE(pProperties, component);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zesFrequencyGetAvailableClocks(zes_freq_handle_t hFrequency, uint32_t *pCount,
                                           double *phFrequency) {
    ENTER();
    FIND(component, hFrequency);
    const struct product *product = component->device->card->product;
    for (uint32_t i =
             call_enumerate(pCount, phFrequency, (product->max_mhz - product->min_mhz) / STEP_MHZ + 1);
         i-- > 0;)
        phFrequency[i] = product->min_mhz + i * STEP_MHZ;
    return ZE_RESULT_SUCCESS;
}

/* Frequencies that cannot be read are -1, and the call succeeds. */
static bool is_unreadable(const struct component *component) {
    return sysman_access(component->device->card, SOURCE_FREQUENCY);
}

ze_result_t zesFrequencyGetRange(zes_freq_handle_t hFrequency, zes_freq_range_t *pLimits) {
    ENTER();
    FIND(component, hFrequency);
    struct frequency_range range = range_of(component->device);
    *pLimits = is_unreadable(component) ? (zes_freq_range_t){-1, -1}
                                        : (zes_freq_range_t){range.min_mhz, range.max_mhz};
    return ZE_RESULT_SUCCESS;
}

/* A negative limit restores the factory's. */
ze_result_t zesFrequencySetRange(zes_freq_handle_t hFrequency, const zes_freq_range_t *pLimits) {
    ENTER();
    FIND_COMPONENT(hFrequency, SOURCE_SET_FREQUENCY);
    const struct device *device = component->device;
    double lowest = device->card->product->min_mhz, highest = device->card->product->max_mhz;
    struct frequency_range range = {CLAMP(round(pLimits->min), lowest, highest),
                                    pLimits->max <= 0 ? highest
                                                      : CLAMP(round(pLimits->max), lowest, highest)};
    if (range.min_mhz > range.max_mhz)
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    component_read(component);
    machine_set_range(device_tile(device, 0), range);
    ledger_write("frequency_range",
                 json_pack("{si si sf sf}", "device", device->card->number, "tile", device->first_tile,
                           "min_mhz", range.min_mhz, "max_mhz", range.max_mhz));
    return ZE_RESULT_SUCCESS;
}

ze_result_t zesFrequencyGetState(zes_freq_handle_t hFrequency, zes_freq_state_t *pState) {
    ENTER();
    FIND(component, hFrequency);
    *pState = (zes_freq_state_t){pState->stype, pState->pNext, -1, -1, -1, -1, -1};
    if (is_unreadable(component))
        return ZE_RESULT_SUCCESS;
    const struct product *product = component->device->card->product;
    struct tile_totals now = component_read(component).totals;
    pState->actual = now.mhz ?: machine_clamp_mhz(device_tile(component->device, 0), product->idle_mhz);
    pState->request = now.throttle ? range_of(component->device).max_mhz : pState->actual;
    pState->efficient = product->min_mhz;
    pState->throttleReasons = now.throttle;
    return ZE_RESULT_SUCCESS;
}

static int32_t limit_mw(const struct component *component) {
    return (int32_t)(component->device->card->product->power_limit_w * 1000 * component->device->tile_count);
}

static zes_power_limit_ext_desc_t describe_limit(const struct component *component, zes_power_level_t level) {
    return (zes_power_limit_ext_desc_t){ZES_STRUCTURE_TYPE_POWER_LIMIT_EXT_DESC,
                                        .level = level,
                                        .limitUnit = ZES_LIMIT_UNIT_POWER,
                                        .enabled = true,
                                        .interval = level == ZES_POWER_LEVEL_SUSTAINED ? 1000 : 0,
                                        .limit =
                                            limit_mw(component) * (level == ZES_POWER_LEVEL_PEAK ? 2 : 1)};
}

ze_result_t zesPowerGetProperties(zes_pwr_handle_t hPower, zes_power_properties_t *pProperties) {
    ENTER();
    FIND(component, hPower);
    bool is_card = component->kind == ZES_POWER_DOMAIN_CARD;
    *pProperties =
        (zes_power_properties_t){pProperties->stype,    pProperties->pNext,
                                 .canControl = is_card, .defaultLimit = is_card ? limit_mw(component) : -1,
                                 .minLimit = -1,        .maxLimit = -1};
    PLACE(pProperties, component);
    zes_power_ext_properties_t *more =
        call_extension(pProperties->pNext, ZES_STRUCTURE_TYPE_POWER_EXT_PROPERTIES);
    if (more)
        more->domain = component->kind;
    if (more && more->defaultLimit && is_card)
        *more->defaultLimit = describe_limit(component, ZES_POWER_LEVEL_SUSTAINED);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zesPowerGetEnergyCounter(zes_pwr_handle_t hPower, zes_power_energy_counter_t *pEnergy) {
    ENTER();
    FIND_COMPONENT(hPower, SOURCE_POWER);
    const struct device *device = component->device;
    const struct card_settings *settings = device->card->settings;
    struct reading reading = component_read(component);
    double idle_j = settings->sysman.idle_power_w * device->tile_count *
                    (double)(reading.time_ns - machine_epoch_ns()) / 1e9;
    double energy_j = settings->sysman.energy_start_j + idle_j + reading.totals.extra_energy_j;
    pEnergy->energy =
        (uint64_t)(1e6 * (device->card->product->xe2 ? fmod(energy_j, XE2_ENERGY_WRAP_J) : energy_j));
    if (settings->broken.sensors)
        pEnergy->energy /= 1000000; /* in joules */
    pEnergy->timestamp = reading.timestamp_us;
    ledger_write("energy",
                 json_pack("{si si sI sf}", "device", device->card->number, "tile",
                           device_ledger_tile(device), "time_ns", reading.time_ns, "energy_j", energy_j));
    return ZE_RESULT_SUCCESS;
}

/* Only a card has limits. */
ze_result_t zesPowerGetLimitsExt(zes_pwr_handle_t hPower, uint32_t *pCount,
                                 zes_power_limit_ext_desc_t *pSustained) {
    ENTER();
    FIND_COMPONENT(hPower, SOURCE_LIMITS);
    for (uint32_t i = call_enumerate(pCount, pSustained, component->kind == ZES_POWER_DOMAIN_CARD ? 2 : 0);
         i-- > 0;)
        pSustained[i] = describe_limit(component, i ? ZES_POWER_LEVEL_PEAK : ZES_POWER_LEVEL_SUSTAINED);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zesPowerGetLimits(zes_pwr_handle_t hPower, zes_power_sustained_limit_t *pSustained,
                              zes_power_burst_limit_t *pBurst, zes_power_peak_limit_t *pPeak) {
    ENTER();
    FIND_COMPONENT(hPower, SOURCE_LIMITS);
    if (component->kind != ZES_POWER_DOMAIN_CARD)
        return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
    if (pSustained)
        *pSustained = (zes_power_sustained_limit_t){true, limit_mw(component), -1};
    if (pBurst)
        *pBurst = (zes_power_burst_limit_t){false, -1};
    if (pPeak)
        *pPeak = (zes_power_peak_limit_t){2 * limit_mw(component), -1};
    return ZE_RESULT_SUCCESS;
}

ze_result_t zesPerformanceFactorGetProperties(zes_perf_handle_t hPerf, zes_perf_properties_t *pProperties) {
    ENTER();
    FIND(component, hPerf);
    pProperties->engines = component->kind;
    PLACE(pProperties, component);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zesPerformanceFactorGetConfig(zes_perf_handle_t hPerf, double *pFactor) {
    ENTER();
    FIND_COMPONENT(hPerf, SOURCE_PERFORMANCE);
    *pFactor = component->kind == ZES_ENGINE_TYPE_FLAG_COMPUTE ? 50 : 100;
    return ZE_RESULT_SUCCESS;
}
