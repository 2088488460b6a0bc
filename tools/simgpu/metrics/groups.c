/* Listing groups and metrics. */
#include "tools/simgpu/metrics/report.h"

enum {
    STALL_DOMAIN = 100,
    COUNTER_DOMAIN = 1
};

const struct object_type group_type = {"metric group", sizeof(struct group)};
static const struct object_type metric_type = {"metric", sizeof(struct metric)};

static void add_metric(struct group *group, const struct catalogue_row *row) {
    struct metric *metric = object_create(&metric_type);
    metric->row = row;
    metric->counter = counter_prepare(row->name, g_str_equal(row->unit, "percent"));
    metric->meaning = report_meaning(row);
    g_ptr_array_add(group->metrics, metric);
}

static struct group *create_group(struct device *device, const struct catalogue_row *row,
                                  enum stream_source source, enum sampling sampling) {
    struct group *group = object_create(&group_type);
    group->device = device;
    group->name = row->name;
    group->source = source;
    group->sampling = sampling;
    group->parts[0] = group;
    group->metrics = g_ptr_array_new();
    for (row++; row->kind == ROW_METRIC; row++)
        add_metric(group, row);
    group->counter_count = group->metrics->len;
    g_assert(group->counter_count <= MAX_COUNTERS);
    for (; source == STREAM_COUNTERS && row->kind != ROW_END; row++)
        if (row->kind == ROW_INFO && row->sampling & sampling)
            add_metric(group, row);
    return group;
}

/* Intel's driver opens a stream once, to see whether it can. If not, the group stays hidden for good. */
static bool can_sample_stalls(const struct device *device) {
    bool can = device->card->settings->metrics.stalls && unit_hold(device, 0, STREAM_STALLS);
    unit_let_go(device, 0, STREAM_STALLS);
    return can;
}

static GPtrArray *list_tile_groups(struct device *device) {
    GPtrArray *groups = g_ptr_array_new();
    for (const struct catalogue_row *row = device->card->product->rows; row->kind != ROW_END; row++) {
        if (row->kind != ROW_GROUP)
            continue;
        if (g_str_equal(row->name, "EuStallSampling")) {
            if (can_sample_stalls(device))
                g_ptr_array_add(groups, create_group(device, row, STREAM_STALLS, SAMPLING_STREAM));
        } else if (device->card->settings->metrics.library) {
            g_ptr_array_add(groups, create_group(device, row, STREAM_COUNTERS, SAMPLING_STREAM));
            g_ptr_array_add(groups, create_group(device, row, STREAM_COUNTERS, SAMPLING_QUERY));
        }
    }
    return groups;
}

static GPtrArray *tile_groups(struct device *tile) {
    GPtrArray **groups = &unit_of(tile, 0)->groups[0];
    return *groups ?: (*groups = list_tile_groups(tile));
}

/* A card has the groups that both tiles have. Only the last one, for stalls, can be missing from one. */
static GPtrArray *list_card_groups(struct device *device) {
    GPtrArray *groups = g_ptr_array_new();
    const GPtrArray *first = tile_groups(device->card->tiles[0]),
                    *second = tile_groups(device->card->tiles[1]);
    for (size_t i = 0; i < MIN(first->len, second->len); i++) {
        struct group *group = object_create(&group_type);
        memcpy(group, first->pdata[i], sizeof *group);
        group->device = device;
        group->parts[1] = second->pdata[i];
        group->last_report = NULL;
        g_ptr_array_add(groups, group);
    }
    return groups;
}

static const GPtrArray *groups_of(struct device *device) {
    GPtrArray **groups = &unit_of(device, 0)->groups[1];
    return device->tile_count == 1 ? tile_groups(device) : *groups ?: (*groups = list_card_groups(device));
}

ze_result_t zetMetricGroupGet(zet_device_handle_t hDevice, uint32_t *pCount,
                              zet_metric_group_handle_t *phMetricGroups) {
    ENTER();
    FIND(device, hDevice);
    for (uint32_t tile = 0; tile < device->tile_count; tile++)
        if (!unit_of(device, tile)->ever_allowed)
            return ZE_RESULT_ERROR_DEPENDENCY_UNAVAILABLE;
    if (device->card->settings->metrics.enumeration_fails)
        return ZE_RESULT_ERROR_UNKNOWN;
    const GPtrArray *groups = groups_of(device);
    for (uint32_t i = call_enumerate(pCount, phMetricGroups, groups->len); i-- > 0;)
        phMetricGroups[i] = groups->pdata[i];
    return groups->len ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_DEPENDENCY_UNAVAILABLE;
}

ze_result_t zetMetricGroupGetProperties(zet_metric_group_handle_t hMetricGroup,
                                        zet_metric_group_properties_t *pProperties) {
    ENTER();
    FIND(group, hMetricGroup);
    const struct card *card = group->device->card;
    g_strlcpy(pProperties->name, group->name, sizeof pProperties->name);
    g_snprintf(pProperties->description, sizeof pProperties->description, "Simulated %s", group->name);
    pProperties->samplingType = group->sampling == SAMPLING_STREAM
                                    ? ZET_METRIC_GROUP_SAMPLING_TYPE_FLAG_TIME_BASED
                                    : ZET_METRIC_GROUP_SAMPLING_TYPE_FLAG_EVENT_BASED;
    pProperties->domain = group->source == STREAM_STALLS ? STALL_DOMAIN : COUNTER_DOMAIN;
    pProperties->metricCount = group->metrics->len;
    zet_metric_global_timestamps_resolution_exp_t *clock =
        call_extension(pProperties->pNext, ZET_STRUCTURE_TYPE_METRIC_GLOBAL_TIMESTAMPS_RESOLUTION_EXP);
    if (!clock)
        return ZE_RESULT_SUCCESS;
    const bool fails = scenario_release(sim.scenario)->lacks_metric_hz_on_xe &&
                       group->source == STREAM_COUNTERS && card->settings->kernel_driver == KERNEL_DRIVER_XE;
    clock->timerResolution = fails ? 0 : report_clock_hz(card);
    clock->timestampValidBits = fails ? 0 : card->product->metric_clock_bits;
    return fails ? ZE_RESULT_ERROR_UNKNOWN : ZE_RESULT_SUCCESS;
}

ze_result_t zetMetricGet(zet_metric_group_handle_t hMetricGroup, uint32_t *pCount,
                         zet_metric_handle_t *phMetrics) {
    ENTER();
    FIND(group, hMetricGroup);
    for (uint32_t i = call_enumerate(pCount, phMetrics, group->metrics->len); i-- > 0;)
        phMetrics[i] = group->metrics->pdata[i];
    return ZE_RESULT_SUCCESS;
}

ze_result_t zetMetricGetProperties(zet_metric_handle_t hMetric, zet_metric_properties_t *pProperties) {
    ENTER();
    FIND(metric, hMetric);
    g_strlcpy(pProperties->name, metric->row->name, sizeof pProperties->name);
    g_snprintf(pProperties->description, sizeof pProperties->description, "Simulated %s", metric->row->name);
    g_strlcpy(pProperties->component, "GPU", sizeof pProperties->component);
    g_strlcpy(pProperties->resultUnits, metric->row->unit, sizeof pProperties->resultUnits);
    pProperties->tierNumber = 1;
    pProperties->metricType = metric->row->type;
    pProperties->resultType = metric->row->value_type;
    return ZE_RESULT_SUCCESS;
}

/* The metric ticks are not wrapped here, although those in reports are. Older drivers give what a row would
 * show: nanoseconds. */
ze_result_t zetMetricGroupGetGlobalTimestampsExp(zet_metric_group_handle_t hMetricGroup,
                                                 ze_bool_t synchronizedWithHost, uint64_t *globalTimestamp,
                                                 uint64_t *metricTimestamp) {
    ENTER();
    FIND(group, hMetricGroup);
    const struct card *card = group->device->card;
    int64_t now_ns = clock_now_ns();
    *globalTimestamp = synchronizedWithHost ? (uint64_t)now_ns : clock_ticks(&card->clock, now_ns);
    *metricTimestamp = report_ticks(card, now_ns);
    if (scenario_release(sim.scenario)->gives_metric_time_ns)
        *metricTimestamp = (unsigned __int128)clock_wrap(*metricTimestamp, card->product->metric_clock_bits) *
                           1000000000 / report_clock_hz(card);
    return ZE_RESULT_SUCCESS;
}

/* One counter group fits in a set. The stall group joins the first, and the array is reordered to match. */
ze_result_t zetDeviceGetConcurrentMetricGroupsExp(zet_device_handle_t hDevice, uint32_t metricGroupCount,
                                                  zet_metric_group_handle_t *phMetricGroups,
                                                  uint32_t *pMetricGroupsCountPerConcurrentGroup,
                                                  uint32_t *pConcurrentGroupCount) {
    ENTER();
    FIND(device, hDevice);
    g_autoptr(GPtrArray) counters = g_ptr_array_new(), stalls = g_ptr_array_new();
    for (uint32_t i = 0; i < metricGroupCount; i++) {
        FIND(group, phMetricGroups[i]);
        g_ptr_array_add(group->source == STREAM_STALLS ? stalls : counters, group);
    }
    uint32_t set_count = MAX(counters->len, stalls->len);
    if (*pConcurrentGroupCount == 0) {
        *pConcurrentGroupCount = set_count;
        return ZE_RESULT_SUCCESS;
    }
    if (*pConcurrentGroupCount != set_count)
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    for (uint32_t set = 0; set < set_count; set++) {
        pMetricGroupsCountPerConcurrentGroup[set] = (set < counters->len) + (set < stalls->len);
        if (set < counters->len)
            *phMetricGroups++ = counters->pdata[set];
        if (set < stalls->len)
            *phMetricGroups++ = stalls->pdata[set];
    }
    return ZE_RESULT_SUCCESS;
}
