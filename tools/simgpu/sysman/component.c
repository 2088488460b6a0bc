#include "tools/simgpu/sysman/component.h"

#include "tools/simgpu/core/engine.h"

const struct object_type component_type = {"sysman component", sizeof(struct component)};

/* What a card has, and what each of its tiles has. With one tile the card has both. */
static const struct layout {
    enum sysman_source source;
    uint32_t kind;
    enum {
        ON_TILES,
        ON_CARD,
        ON_TWO_TILES,
    } place;
} layouts[] = {
    {SOURCE_FREQUENCY, ZES_FREQ_DOMAIN_GPU},
    {SOURCE_POWER, ZES_POWER_DOMAIN_CARD, ON_CARD},
    {SOURCE_POWER, ZES_POWER_DOMAIN_PACKAGE, ON_TWO_TILES},
    {SOURCE_PERFORMANCE, ZES_ENGINE_TYPE_FLAG_MEDIA},
    {SOURCE_PERFORMANCE, ZES_ENGINE_TYPE_FLAG_COMPUTE},
    {SOURCE_TEMPERATURE, ZES_TEMP_SENSORS_GLOBAL},
    {SOURCE_TEMPERATURE, ZES_TEMP_SENSORS_GPU},
    {SOURCE_TEMPERATURE, ZES_TEMP_SENSORS_MEMORY},
    {SOURCE_ENGINES, ZES_ENGINE_GROUP_ALL},
    {SOURCE_ENGINES, ZES_ENGINE_GROUP_COMPUTE_ALL},
    {SOURCE_ENGINES, ZES_ENGINE_GROUP_COPY_ALL},
    {SOURCE_ENGINES, ZES_ENGINE_GROUP_COMPUTE_SINGLE},
    {SOURCE_ENGINES, ZES_ENGINE_GROUP_COPY_SINGLE},
    {SOURCE_MEMORY},
    {SOURCE_RAS, ZES_RAS_ERROR_TYPE_CORRECTABLE},
    {SOURCE_RAS, ZES_RAS_ERROR_TYPE_UNCORRECTABLE},
};

/* The legacy mode builds its components from the core device's subdevices. A card has none of those under the
 * flat hierarchy or a mask of one tile, and its components then read the first visible tile. */
static bool shows_one_tile(const struct card *card) {
    return sysman_is_legacy() && card->settings->tiles > 1 &&
           (card->is_flat || __builtin_popcount(card->visible_tiles) == 1);
}

static void add_component(GPtrArray *components, const struct layout *layout, struct device *device,
                          bool is_marked) {
    struct component *component = object_create(&component_type);
    component->device = device;
    component->kind = layout->kind;
    component->is_marked = is_marked;
    g_ptr_array_add(components, component);
}

static GPtrArray *create_components(const struct card *card, enum sysman_source source) {
    GPtrArray *components = g_ptr_array_new();
    const uint32_t tiles = card->settings->tiles;
    const bool is_masked = __builtin_popcount(card->visible_tiles) == 1;
    for (const struct layout *layout = layouts; layout < layouts + G_N_ELEMENTS(layouts); layout++) {
        if (layout->source != source)
            continue;
        if (layout->place == ON_CARD)
            add_component(components, layout, card->whole, false);
        else if (shows_one_tile(card) && layout->place == ON_TILES)
            add_component(components, layout, card->tiles[__builtin_ctz(card->visible_tiles)],
                          is_masked && source != SOURCE_PERFORMANCE);
        else if (!shows_one_tile(card) && (layout->place == ON_TILES || tiles > 1))
            for (uint32_t tile = 0; tile < tiles; tile++)
                add_component(components, layout, card->tiles[tile], tiles > 1);
    }
    return components;
}

/* Only engines need root to be listed. Other sources are listed, and then fail when they are read. */
static ze_result_t enumerate(zes_device_handle_t handle, enum sysman_source source, uint32_t *count,
                             void *handles) {
    static GPtrArray *known[2][MAX_CARDS][SOURCE_PCI + 1];
    FIND_CARD(handle);
    if (source == SOURCE_ENGINES && sysman_access(card, source) == ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS)
        return ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS;
    GPtrArray **components = &known[sysman_is_legacy()][card->number][source];
    *components = *components ?: create_components(card, source);
    for (uint32_t i = call_enumerate(count, handles, (*components)->len); i-- > 0;)
        ((void **)handles)[i] = (*components)->pdata[i];
    return ZE_RESULT_SUCCESS;
}

#define COMPONENT_ENUMERATOR(function, type, source)                                   \
    ze_result_t function(zes_device_handle_t handle, uint32_t *count, type *handles) { \
        ENTER();                                                                       \
        return enumerate(handle, source, count, handles);                              \
    }

COMPONENT_ENUMERATOR(zesDeviceEnumFrequencyDomains, zes_freq_handle_t, SOURCE_FREQUENCY)
COMPONENT_ENUMERATOR(zesDeviceEnumPowerDomains, zes_pwr_handle_t, SOURCE_POWER)
COMPONENT_ENUMERATOR(zesDeviceEnumPerformanceFactorDomains, zes_perf_handle_t, SOURCE_PERFORMANCE)
COMPONENT_ENUMERATOR(zesDeviceEnumTemperatureSensors, zes_temp_handle_t, SOURCE_TEMPERATURE)
COMPONENT_ENUMERATOR(zesDeviceEnumEngineGroups, zes_engine_handle_t, SOURCE_ENGINES)
COMPONENT_ENUMERATOR(zesDeviceEnumMemoryModules, zes_mem_handle_t, SOURCE_MEMORY)
COMPONENT_ENUMERATOR(zesDeviceEnumRasErrorSets, zes_ras_handle_t, SOURCE_RAS)

ze_result_t zesDeviceGetCardPowerDomain(zes_device_handle_t hDevice, zes_pwr_handle_t *phPower) {
    ENTER();
    return enumerate(hDevice, SOURCE_POWER, &(uint32_t){1}, phPower);
}

/* The clock is neither the host's raw one nor the device's, so only differences mean anything. */
struct reading component_read(const struct component *component) {
    const struct device *device = component->device;
    struct reading reading = {clock_now_ns()};
    reading.timestamp_us = (reading.time_ns - machine_epoch_ns()) / 1000 + 77000000;
    engine_catch_up();
    for (uint32_t tile = 0; tile < device->tile_count; tile++) {
        double extra_energy_j = reading.totals.extra_energy_j;
        reading.totals = machine_totals(device_tile(device, tile), reading.time_ns,
                                        device->card->settings->sysman.idle_power_w);
        reading.totals.extra_energy_j += extra_energy_j;
    }
    return reading;
}
