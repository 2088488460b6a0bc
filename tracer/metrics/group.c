#include "tracer/metrics/group.h"

#include <stdlib.h>
#include <string.h>

/* Real groups have up to a few hundred. This many still fit one record of the trace. */
#define METRICS_MAX 1024

static ze_result_t describe_metrics(struct group *group) {
    zet_metric_handle_t handles[METRICS_MAX];
    uint32_t count = group->metric_count;
    ze_result_t result = ze.zetMetricGet(group->handle, &count, handles);
    if (result == ZE_RESULT_SUCCESS && count != group->metric_count)
        return ZE_RESULT_ERROR_INVALID_SIZE;
    for (uint32_t i = 0; i < count && result == ZE_RESULT_SUCCESS; i++) {
        zet_metric_properties_t *metric = &group->metrics[i];
        metric->stype = ZET_STRUCTURE_TYPE_METRIC_PROPERTIES;
        result = ze.zetMetricGetProperties(handles[i], metric);
        metric->name[ZET_MAX_METRIC_NAME - 1] = '\0';
        metric->description[ZET_MAX_METRIC_DESCRIPTION - 1] = '\0';
        metric->resultUnits[ZET_MAX_METRIC_RESULT_UNITS - 1] = '\0';
        /* The driver prints a missing unit with %s. */
        if (strcmp(metric->resultUnits, "(null)") == 0)
            metric->resultUnits[0] = '\0';
    }
    return result;
}

ze_result_t group_load(const struct catalog_entry *entry, struct group **group) {
    *group = NULL;
    if (!entry)
        return ZE_RESULT_SUCCESS;
    const uint32_t count = entry->properties.metricCount;
    if (count == 0 || count > METRICS_MAX)
        return ZE_RESULT_ERROR_UNSUPPORTED_SIZE;
    struct group *loaded = calloc(1, sizeof *loaded + count * sizeof *loaded->metrics);
    if (!loaded)
        return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
    loaded->handle = entry->handle;
    loaded->metric_count = count;
    memcpy(loaded->name, entry->properties.name, sizeof loaded->name);
    ze_result_t result = describe_metrics(loaded);
    if (result == ZE_RESULT_SUCCESS)
        *group = loaded;
    else
        free(loaded);
    return result;
}

int group_find(const struct group *group, const char *metric) {
    for (uint32_t i = 0; i < group->metric_count; i++)
        if (strcmp(group->metrics[i].name, metric) == 0)
            return (int)i;
    return -1;
}

int group_find_known(const struct group *group, enum known_metric metric) {
    int index = -1;
    for (const char *const *name = known_metric_names(metric); *name && index < 0; name++)
        index = group_find(group, *name);
    return index;
}

ze_result_t group_activate(ze_context_handle_t context, const struct ze_device *device,
                           const struct group *counters, const struct group *stalls) {
    zet_metric_group_handle_t handles[2];
    uint32_t count = 0;
    if (counters)
        handles[count++] = counters->handle;
    if (stalls)
        handles[count++] = stalls->handle;
    return ze.zetContextActivateMetricGroups(context, device->handle, count, count ? handles : NULL);
}

static bool reserve(struct group_values *out, uint32_t count) {
    if (count <= out->capacity)
        return true;
    zet_typed_value_t *values = reallocarray(out->values, count, sizeof *values);
    if (!values)
        return false;
    out->values = values;
    out->capacity = count;
    return true;
}

static bool has_values(ze_result_t result) {
    return result == ZE_RESULT_SUCCESS || result == ZE_RESULT_WARNING_DROPPED_DATA;
}

ze_result_t group_calculate(const struct group *group, const uint8_t *raw, size_t raw_bytes, uint32_t rows,
                            struct group_values *out) {
    const zet_metric_group_calculation_type_t type = ZET_METRIC_GROUP_CALCULATION_TYPE_METRIC_VALUES;
    /* Rows are only known for a query, which has one per tile. More sets than tiles abort the driver. */
    uint32_t sets = rows, total = rows * group->metric_count, counts[GROUP_TILES_MAX] = {0};
    ze_result_t result = ZE_RESULT_SUCCESS;
    out->tile_count = 0;
    if (rows == 0)
        result = ze.zetMetricGroupCalculateMultipleMetricValuesExp(group->handle, type, raw_bytes, raw, &sets,
                                                                   &total, NULL, NULL);
    if (!has_values(result) || total == 0)
        return result;
    if (sets > GROUP_TILES_MAX)
        return ZE_RESULT_ERROR_UNSUPPORTED_SIZE;
    if (!reserve(out, total))
        return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
    result = ze.zetMetricGroupCalculateMultipleMetricValuesExp(group->handle, type, raw_bytes, raw, &sets,
                                                               &total, counts, out->values);
    for (; has_values(result) && out->tile_count < sets && out->tile_count < GROUP_TILES_MAX;
         out->tile_count++)
        out->rows[out->tile_count] = counts[out->tile_count] / group->metric_count;
    return result;
}

double group_real(zet_typed_value_t value) {
    switch (value.type) {
    case ZET_VALUE_TYPE_FLOAT32:
        return value.value.fp32;
    case ZET_VALUE_TYPE_FLOAT64:
        return value.value.fp64;
    case ZET_VALUE_TYPE_UINT64:
        return (double)value.value.ui64;
    case ZET_VALUE_TYPE_UINT32:
        return value.value.ui32;
    case ZET_VALUE_TYPE_UINT16:
        return (uint16_t)value.value.ui32;
    case ZET_VALUE_TYPE_UINT8:
    case ZET_VALUE_TYPE_BOOL8:
        return value.value.b8;
    default:
        return __builtin_nan("");
    }
}
