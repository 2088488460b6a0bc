#include "tracer/metrics/row_clock.h"

#define NS_PER_S 1000000000u

/* A report's timestamp has at least 31 bits on every GPU, and rows are read within a second. The driver's own
 * count of valid bits is of no use: 24.39 counts the ones in a product that overflows. */
#define TRUSTED_BITS 31u

/* The counters' clock runs at once or twice the rate of the device's. Taking it for twice is right for both,
 * because a rate that is too high only halves the time after which rows are taken to wrap. */
#define FASTEST_RATIO 2

static uint64_t stated_hz(const struct group *group) {
    zet_metric_global_timestamps_resolution_exp_t resolution = {
        .stype = ZET_STRUCTURE_TYPE_METRIC_GLOBAL_TIMESTAMPS_RESOLUTION_EXP};
    zet_metric_group_properties_t properties = {.stype = ZET_STRUCTURE_TYPE_METRIC_GROUP_PROPERTIES,
                                                .pNext = &resolution};
    return ze.zetMetricGroupGetProperties(group->handle, &properties) == ZE_RESULT_SUCCESS
               ? resolution.timerResolution
               : 0;
}

void row_clock_init(struct row_clock *clock, const struct ze_device *tile, const struct group *group) {
    /* On xe, driver 24.39 fails to state the rate (MetricOALinuxImp::getMetricsTimerResolution). */
    const uint64_t hz = stated_hz(group);
    *clock = (struct row_clock){.tile = tile,
                                .group = group,
                                .stamp_metric = group_find(group, "QueryBeginTime"),
                                .duration_metric = group_find(group, "GpuTime"),
                                .hz = hz ? hz : FASTEST_RATIO * tile->properties.timerResolution,
                                .bits = TRUSTED_BITS};
}

/* zetMetricGroupGetGlobalTimestampsExp is not used: it gives nanoseconds up to driver 25.35 and ticks after.
 * Those ticks are this same multiple of the device's (OaMetricGroupImp::getMetricTimestampsExp). */
bool row_clock_synchronize(struct row_clock *clock, const struct clock_pair *pair) {
    const uint64_t device_hz = clock->tile->properties.timerResolution;
    if (device_hz == 0 || clock->stamp_metric < 0)
        return false;
    clock->host_ns = pair->host_ns;
    clock->ticks = pair->device_ticks * ((clock->hz + device_hz / 2) / device_hz);
    return true;
}

uint64_t row_clock_end_ns(const struct row_clock *clock, const zet_typed_value_t *row) {
    const unsigned __int128 stamp_ns = group_integer(row[clock->stamp_metric]);
    const uint64_t stamp_ticks = (uint64_t)((stamp_ns * clock->hz + NS_PER_S / 2) / NS_PER_S);
    const uint64_t wrap_ticks = UINT64_C(1) << clock->bits;
    /* A row may be a second younger than the pair. */
    const uint64_t lead_ticks = wrap_ticks / 16;
    const int64_t age_ticks =
        (int64_t)((clock->ticks - stamp_ticks + lead_ticks) & (wrap_ticks - 1)) - (int64_t)lead_ticks;
    return clock->host_ns - (uint64_t)(age_ticks * NS_PER_S / (int64_t)clock->hz);
}
