#include "tracer/metrics/row_clock.h"

#define NS_PER_S 1000000000u

/* Some PVC drivers claim 32 valid bits and have 31. Rows are read within a second, so 31 do everywhere. */
#define TRUSTED_BITS 31u

void row_clock_init(struct row_clock *clock, const struct ze_device *tile, const struct group *group) {
    zet_metric_global_timestamps_resolution_exp_t resolution = {
        .stype = ZET_STRUCTURE_TYPE_METRIC_GLOBAL_TIMESTAMPS_RESOLUTION_EXP};
    zet_metric_group_properties_t properties = {.stype = ZET_STRUCTURE_TYPE_METRIC_GROUP_PROPERTIES,
                                                .pNext = &resolution};
    *clock = (struct row_clock){.tile = tile,
                                .group = group,
                                .stamp_metric = group_find(group, "QueryBeginTime"),
                                .duration_metric = group_find(group, "GpuTime")};
    if (ze.zetMetricGroupGetProperties(group->handle, &properties) != ZE_RESULT_SUCCESS ||
        resolution.timestampValidBits == 0)
        return;
    clock->hz = resolution.timerResolution;
    clock->bits = resolution.timestampValidBits < TRUSTED_BITS ? resolution.timestampValidBits : TRUSTED_BITS;
}

bool row_clock_synchronize(struct row_clock *clock) {
    const uint64_t device_hz = clock->tile->properties.timerResolution;
    if (clock->hz == 0 || clock->stamp_metric < 0)
        return false;
    if (ze.zetMetricGroupGetGlobalTimestampsExp(clock->group->handle, true, &clock->host_ns, &clock->ticks) ==
        ZE_RESULT_SUCCESS)
        return true;
    /* Older loaders lack that call. The driver answers it with a multiple of the device's ticks. */
    if (device_hz == 0 || !ze_device_read_clocks(clock->tile, &clock->host_ns, &clock->ticks))
        return false;
    clock->ticks *= (clock->hz + device_hz / 2) / device_hz;
    return true;
}

uint64_t row_clock_end_ns(const struct row_clock *clock, const zet_typed_value_t *row) {
    const unsigned __int128 stamp_ns = group_integer(row[clock->stamp_metric]);
    const uint64_t stamp_ticks = (uint64_t)((stamp_ns * clock->hz + NS_PER_S / 2) / NS_PER_S);
    const uint64_t wrap_ticks = UINT64_C(1) << clock->bits;
    /* The pair is a little uncertain, so a fresh row may seem to lie in the future. */
    const uint64_t lead_ticks = wrap_ticks / 16;
    const int64_t age_ticks =
        (int64_t)((clock->ticks - stamp_ticks + lead_ticks) & (wrap_ticks - 1)) - (int64_t)lead_ticks;
    return clock->host_ns - (uint64_t)(age_ticks * NS_PER_S / (int64_t)clock->hz);
}
