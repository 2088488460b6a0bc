#include "tests/counters/own_tools.h"

#include <level_zero/zes_api.h>
#include <level_zero/zet_api.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static zet_metric_streamer_handle_t streamer;
static zes_pwr_handle_t power;

static zet_metric_group_handle_t find_streamed_group(const struct gpu *gpu) {
    zet_metric_group_handle_t groups[256];
    uint32_t count = COUNT(groups);
    ZE(zetMetricGroupGet(gpu->device, &count, groups));
    for (uint32_t i = 0; i < count; i++) {
        zet_metric_group_properties_t properties = {.stype = ZET_STRUCTURE_TYPE_METRIC_GROUP_PROPERTIES};
        ZE(zetMetricGroupGetProperties(groups[i], &properties));
        if (strcmp(properties.name, "ComputeBasic") == 0 &&
            (properties.samplingType & ZET_METRIC_GROUP_SAMPLING_TYPE_FLAG_TIME_BASED))
            return groups[i];
    }
    program_unsupported("ComputeBasic");
}

void own_stream_open(const struct gpu *gpu) {
    zet_metric_group_handle_t group = find_streamed_group(gpu);
    zet_metric_streamer_desc_t description = {.stype = ZET_STRUCTURE_TYPE_METRIC_STREAMER_DESC,
                                              .notifyEveryNReports = 32768,
                                              .samplingPeriod = 1000000};
    ZE(zetContextActivateMetricGroups(gpu->context, gpu->device, 1, &group));
    ZE(zetMetricStreamerOpen(gpu->context, gpu->device, group, &description, NULL, &streamer));
}

void own_stream_read(void) {
    static uint8_t raw[1 << 20];
    size_t size_bytes = 0;
    for (; size_bytes == 0; usleep(1000)) {
        size_bytes = sizeof raw;
        ZE(zetMetricStreamerReadData(streamer, UINT32_MAX, &size_bytes, raw));
    }
    puts("own rows");
}

static void find_power(zes_device_handle_t card) {
    uint32_t count = 1;
    ZE(zesDeviceEnumPowerDomains(card, &count, &power));
    REQUIRE(count == 1);
}

void own_sysman_init(void) {
    zes_driver_handle_t driver;
    zes_device_handle_t card;
    uint32_t drivers = 1, cards = 1;
    ZE(NEWER(zesInit)(0));
    ZE(NEWER(zesDriverGet)(&drivers, &driver));
    ZE(NEWER(zesDeviceGet)(driver, &cards, &card));
    find_power(card);
}

void own_sysman_legacy(const struct gpu *gpu) {
    find_power((zes_device_handle_t)gpu->device);
}

void own_sysman_read(void) {
    zes_power_energy_counter_t counter;
    ZE(zesPowerGetEnergyCounter(power, &counter));
    puts("own energy");
}
