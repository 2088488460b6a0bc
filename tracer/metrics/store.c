#include "tracer/metrics/store.h"

#include "tracer/metrics/state.h"

static enum trace_value_type stored_type(const zet_metric_properties_t *metric) {
    return metric->resultType == ZET_VALUE_TYPE_FLOAT32   ? TRACE_VALUE_FLOAT32
           : metric->resultType == ZET_VALUE_TYPE_FLOAT64 ? TRACE_VALUE_FLOAT64
                                                          : TRACE_VALUE_UINT;
}

void store_define_group(struct group *group, const struct ze_device *tile, enum trace_sampling sampling,
                        uint64_t period_ns) {
    if (group->trace_id)
        return;
    group->trace_id = ++metrics_state.group_count;
    const int left_out = sampling == TRACE_SAMPLING_STALLS ? group_find(group, "IP") : -1;
    trace_define_group(&(struct trace_group){.id = group->trace_id,
                                             .device = tile->id,
                                             .name = group->name,
                                             .sampling = sampling,
                                             .metric_count = group->metric_count - (left_out >= 0),
                                             .period_ns = period_ns});
    uint32_t index = 0;
    for (int i = 0; i < (int)group->metric_count; i++) {
        const zet_metric_properties_t *metric = &group->metrics[i];
        if (i != left_out)
            trace_define_metric(&(struct trace_metric){.group = group->trace_id,
                                                       .index = index++,
                                                       .name = metric->name,
                                                       .unit = metric->resultUnits,
                                                       .value_type = stored_type(metric)});
    }
}

struct trace_bytes store_values(const struct group *group, const zet_typed_value_t *row, uint8_t *buffer) {
    uint8_t *at = buffer;
    for (uint32_t i = 0; i < group->metric_count; i++) {
        switch (stored_type(&group->metrics[i])) {
        case TRACE_VALUE_UINT:
            at = trace_put_varint(at, group_integer(row[i]));
            break;
        case TRACE_VALUE_FLOAT32:
            at = trace_put_float32(at, (float)group_real(row[i]));
            break;
        case TRACE_VALUE_FLOAT64:
            at = trace_put_float64(at, group_real(row[i]));
            break;
        }
    }
    return (struct trace_bytes){buffer, (size_t)(at - buffer)};
}
