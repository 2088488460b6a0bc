/* Temperatures, engine activity, memory and error counters. */
#include "tools/simgpu/sysman/component.h"

#include <math.h>

/* Engine counters run in the device's own units, so only ratios of differences mean anything. */
enum {
    NS_PER_ENGINE_UNIT = 52
};

ze_result_t zesTemperatureGetProperties(zes_temp_handle_t hTemperature, zes_temp_properties_t *pProperties) {
    ENTER();
    FIND(component, hTemperature);
    *pProperties = (zes_temp_properties_t){pProperties->stype, pProperties->pNext, component->kind,
                                           .maxTemperature = 105};
    PLACE(pProperties, component);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zesTemperatureGetState(zes_temp_handle_t hTemperature, double *pTemperature) {
    ENTER();
    FIND_COMPONENT(hTemperature, SOURCE_TEMPERATURE);
    struct tile_totals now = component_read(component).totals;
    double core_c = now.throttle & ZES_FREQ_THROTTLE_REASON_FLAG_THERMAL_LIMIT
                        ? 100
                        : MIN(95, 42 + now.extra_power_w / 8);
    *pTemperature = round(component->kind == ZES_TEMP_SENSORS_MEMORY ? core_c - 7 : core_c);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zesEngineGetProperties(zes_engine_handle_t hEngine, zes_engine_properties_t *pProperties) {
    ENTER();
    FIND(component, hEngine);
    pProperties->type = component->kind;
    PLACE(pProperties, component);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zesEngineGetActivity(zes_engine_handle_t hEngine, zes_engine_stats_t *pStats) {
    ENTER();
    FIND_COMPONENT(hEngine, SOURCE_ENGINES);
    struct reading reading = component_read(component);
    bool copies =
        component->kind == ZES_ENGINE_GROUP_COPY_ALL || component->kind == ZES_ENGINE_GROUP_COPY_SINGLE;
    int64_t active_ns = component->kind == ZES_ENGINE_GROUP_ALL ? reading.totals.busy_ns
                        : copies                                ? reading.totals.copy_ns
                                                                : reading.totals.compute_ns;
    *pStats = (zes_engine_stats_t){active_ns / NS_PER_ENGINE_UNIT, reading.time_ns / NS_PER_ENGINE_UNIT};
    return ZE_RESULT_SUCCESS;
}

ze_result_t zesMemoryGetProperties(zes_mem_handle_t hMemory, zes_mem_properties_t *pProperties) {
    ENTER();
    FIND(component, hMemory);
    const struct product *product = component->device->card->product;
    *pProperties = (zes_mem_properties_t){pProperties->stype,
                                          pProperties->pNext,
                                          product->xe2 ? ZES_MEM_TYPE_GDDR6 : ZES_MEM_TYPE_HBM,
                                          .location = ZES_MEM_LOC_DEVICE,
                                          .physicalSize = product->memory_bytes,
                                          .busWidth = (int32_t)product->memory_bus_bits,
                                          .numChannels = -1};
    PLACE(pProperties, component);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zesMemoryGetState(zes_mem_handle_t hMemory, zes_mem_state_t *pState) {
    ENTER();
    FIND_COMPONENT(hMemory, SOURCE_MEMORY);
    g_autoptr(GArray) clients = machine_clients();
    pState->health = ZES_MEM_HEALTH_OK;
    pState->free = pState->size = component->device->card->product->memory_bytes;
    for (size_t i = 0; i < clients->len; i++) {
        const struct machine_client *client = &g_array_index(clients, struct machine_client, i);
        if (client->tile == device_tile(component->device, 0))
            pState->free -= MIN(pState->free, client->memory_bytes);
    }
    return ZE_RESULT_SUCCESS;
}

/* Each of PVC's four HBM stacks counts transactions of 32 bytes in 32 bits, and the driver adds them up. The
 * stacks do not start alike, and so do not wrap together. */
static uint64_t bandwidth_counter(const struct product *product, double bytes) {
    if (product->xe2)
        return (uint64_t)bytes;
    uint64_t transactions = 0;
    for (uint64_t stack = 0; stack < 4; stack++)
        transactions += clock_wrap((uint64_t)(bytes / 32 / 4) + (stack << 30), 32);
    return transactions * 32;
}

ze_result_t zesMemoryGetBandwidth(zes_mem_handle_t hMemory, zes_mem_bandwidth_t *pBandwidth) {
    ENTER();
    FIND_COMPONENT(hMemory, SOURCE_BANDWIDTH);
    const struct product *product = component->device->card->product;
    struct reading reading = component_read(component);
    *pBandwidth = (zes_mem_bandwidth_t){bandwidth_counter(product, reading.totals.read_bytes),
                                        bandwidth_counter(product, reading.totals.write_bytes),
                                        product->peak_gbps * 1000000000ULL, reading.timestamp_us};
    return ZE_RESULT_SUCCESS;
}

ze_result_t zesRasGetProperties(zes_ras_handle_t hRas, zes_ras_properties_t *pProperties) {
    ENTER();
    FIND(component, hRas);
    pProperties->type = component->kind;
    PLACE(pProperties, component);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zesRasGetState(zes_ras_handle_t hRas, ze_bool_t clear, zes_ras_state_t *pState) {
    ENTER();
    FIND_COMPONENT(hRas, SOURCE_RAS);
    if (clear && call_is_watched())
        complain("the profiler clears error counters that belong to the machine's owner");
    double elapsed_s = (double)(clock_now_ns() - machine_epoch_ns()) / 1e9;
    *pState = (zes_ras_state_t){pState->stype, pState->pNext};
    if (component->kind == ZES_RAS_ERROR_TYPE_CORRECTABLE)
        pState->category[ZES_RAS_ERROR_CAT_CACHE_ERRORS] =
            (uint64_t)(component->device->card->settings->sysman.ras_errors_per_s * elapsed_s);
    return ZE_RESULT_SUCCESS;
}
