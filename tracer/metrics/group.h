/* One metric group of one device for one kind of sampling: its metrics, and raw data turned into values.
 * Calculation keeps state in the driver, so one thread at a time. Nothing here writes to the trace. */
#pragma once

#include "tracer/format/metric_names.h"
#include "tracer/metrics/catalog.h"

#define GROUP_TILES_MAX 4

struct group {
    zet_metric_group_handle_t handle;
    char name[ZET_MAX_METRIC_GROUP_NAME];
    uint32_t trace_id; /* 0 until the trace has its definition */
    uint32_t metric_count;
    zet_metric_properties_t metrics[];
};

/* Rows of `metric_count` values, tile after tile. All zero before the first use, and then reused. */
struct group_values {
    zet_typed_value_t *values;
    uint32_t capacity;
    uint32_t tile_count;
    uint32_t rows[GROUP_TILES_MAX];
};

/* Free the group with free(). It is NULL after a failure, and if `entry` is NULL, which is no failure. */
ze_result_t group_load(const struct catalog_entry *entry, struct group **group);

/* The index of a metric, or -1. */
int group_find(const struct group *group, const char *metric);

/* The same, by whichever name this generation of GPUs has for the metric. */
int group_find_known(const struct group *group, enum known_metric metric);

/* Replaces the device's active groups by those of the two that are not NULL. */
ze_result_t group_activate(ze_context_handle_t context, const struct ze_device *device,
                           const struct group *counters, const struct group *stalls);

/* For data that is not empty. Give `rows` of all tiles together if it is known, to save a call, else 0.
 * WARNING_DROPPED_DATA comes with valid rows. */
ze_result_t group_calculate(const struct group *group, const uint8_t *raw, size_t raw_bytes, uint32_t rows,
                            struct group_values *out);

double group_real(zet_typed_value_t value);

static inline uint64_t group_integer(zet_typed_value_t value) {
    switch (value.type) {
    case ZET_VALUE_TYPE_UINT64:
        return value.value.ui64;
    case ZET_VALUE_TYPE_UINT32:
        return value.value.ui32;
    case ZET_VALUE_TYPE_BOOL8:
        return value.value.b8 != 0;
    default: {
        double real = group_real(value);
        return real > 0 && real < 0x1p64 ? (uint64_t)real : 0;
    }
    }
}
