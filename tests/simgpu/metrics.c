#include "tests/simgpu/cases.h"

#include <errno.h>
#include <level_zero/zet_api.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define STREAM ZET_METRIC_GROUP_SAMPLING_TYPE_FLAG_TIME_BASED
#define QUERY ZET_METRIC_GROUP_SAMPLING_TYPE_FLAG_EVENT_BASED

static uint8_t raw[1 << 24];
static zet_typed_value_t values[1 << 20];

static zet_metric_group_handle_t find_group(const struct gpu *gpu, const char *name, uint32_t sampling) {
    zet_metric_group_handle_t groups[32];
    uint32_t count = COUNT(groups);
    ZE(zetMetricGroupGet(gpu->device, &count, groups));
    for (uint32_t i = 0; i < count; i++) {
        zet_metric_group_properties_t properties = {0};
        ZE(zetMetricGroupGetProperties(groups[i], &properties));
        if (strcmp(properties.name, name) == 0 && properties.samplingType == sampling)
            return groups[i];
    }
    return NULL;
}

static zet_metric_group_handle_t activate(const struct gpu *gpu, const char *name, uint32_t sampling) {
    zet_metric_group_handle_t group = find_group(gpu, name, sampling);
    ZE(zetContextActivateMetricGroups(gpu->context, gpu->device, 1, &group));
    return group;
}

static ze_result_t open_streamer(const struct gpu *gpu, zet_metric_group_handle_t group,
                                 zet_metric_streamer_handle_t *streamer) {
    zet_metric_streamer_desc_t desc = {.notifyEveryNReports = 32768, .samplingPeriod = 1000000};
    return zetMetricStreamerOpen(gpu->context, gpu->device, group, &desc, NULL, streamer);
}

static ze_result_t create_pool(const struct gpu *gpu, zet_metric_group_handle_t group,
                               zet_metric_query_pool_handle_t *pool) {
    return zetMetricQueryPoolCreate(gpu->context, gpu->device, group,
                                    &(zet_metric_query_pool_desc_t){.count = 1}, pool);
}

/* A JSON object per row. */
static void print_rows(zet_metric_group_handle_t group, size_t size_bytes) {
    zet_metric_handle_t metrics[128];
    uint32_t width = COUNT(metrics), sets = 2, total = COUNT(values), counts[2];
    ZE(zetMetricGet(group, &width, metrics));
    ZE(zetMetricGroupCalculateMultipleMetricValuesExp(group, ZET_METRIC_GROUP_CALCULATION_TYPE_METRIC_VALUES,
                                                      size_bytes, raw, &sets, &total, counts, values));
    for (uint32_t i = 0; i < total; i++) {
        zet_metric_properties_t properties = {0};
        ZE(zetMetricGetProperties(metrics[i % width], &properties));
        bool is_float = values[i].type == ZET_VALUE_TYPE_FLOAT32;
        printf("%s\"%s\": %.17g%s", i % width ? ", " : "{", properties.name,
               is_float ? values[i].value.fp32 : (double)values[i].value.ui64, (i + 1) % width ? "" : "}\n");
    }
}

static void enabling(const struct gpu *gpu) {
    ze_result_t (*enable)(zet_device_handle_t) = gpu_extension(gpu, getenv("ENABLE"));
    ze_result_t (*disable)(zet_device_handle_t) = gpu_extension(gpu, getenv("DISABLE"));
    GIVES(ERROR_DEPENDENCY_UNAVAILABLE, zetMetricGroupGet(gpu->device, &(uint32_t){0}, NULL));
    GIVES(ERROR_UNINITIALIZED, zetContextActivateMetricGroups(gpu->context, gpu->device, 0, NULL));
    ZE(enable(gpu->device));
    zet_metric_group_handle_t group = activate(gpu, "ComputeBasic", QUERY);
    GIVES(ERROR_HANDLE_OBJECT_IN_USE, disable(gpu->device));
    ZE(zetContextActivateMetricGroups(gpu->context, gpu->device, 0, NULL));
    ZE(disable(gpu->device));
    REQUIRE(find_group(gpu, "ComputeBasic", QUERY) == group);
    GIVES(ERROR_UNINITIALIZED, zetContextActivateMetricGroups(gpu->context, gpu->device, 1, &group));
}

static void pool_or_streamer(const struct gpu *gpu) {
    zet_metric_query_pool_handle_t pool;
    zet_metric_streamer_handle_t streamer, second;
    zet_metric_group_handle_t streamed = find_group(gpu, "ComputeBasic", STREAM);
    zet_metric_group_handle_t queried = activate(gpu, "ComputeBasic", QUERY);
    GIVES(NOT_READY, open_streamer(gpu, streamed, &streamer));
    GIVES(ERROR_INVALID_ARGUMENT, open_streamer(gpu, queried, &streamer));
    ZE(create_pool(gpu, queried, &pool));
    activate(gpu, "ComputeBasic", STREAM);
    GIVES(ERROR_NOT_AVAILABLE, open_streamer(gpu, streamed, &streamer));
    ZE(zetMetricQueryPoolDestroy(pool));
    ZE(open_streamer(gpu, streamed, &streamer));
    GIVES(ERROR_HANDLE_OBJECT_IN_USE, open_streamer(gpu, streamed, &second));
    GIVES(ERROR_NOT_AVAILABLE, create_pool(gpu, queried, &pool));
}

static void query(const struct gpu *gpu) {
    zet_metric_group_handle_t group = activate(gpu, "ComputeBasic", QUERY);
    zet_metric_query_pool_handle_t pool;
    zet_metric_query_handle_t slot;
    ZE(create_pool(gpu, group, &pool));
    ZE(zetMetricQueryCreate(pool, 0, &slot));
    ze_command_list_handle_t list = gpu_immediate(gpu, 0);
    ze_event_handle_t gate = gate_close(gpu, list), done = gpu_event(gpu, 0);
    ZE(zetCommandListAppendMetricQueryBegin(list, slot));
    launch(list, gpu->alpha, NULL);
    launch(list, gpu->alpha, NULL);
    ZE(zetCommandListAppendMetricQueryEnd(list, slot, done, 0, NULL));
    size_t size_bytes = 0;
    ZE(zetMetricQueryGetData(slot, &size_bytes, NULL));
    GIVES(ERROR_UNKNOWN, zetMetricQueryGetData(slot, &size_bytes, raw));
    gate_open(gate);
    wait_event(done);
    ZE(zetMetricQueryGetData(slot, &size_bytes, raw));
    print_rows(group, size_bytes);
}

/* The kernel runs in another process, between two pauses that are longer than any sampling period. */
static void stream_child(const struct gpu *gpu, const char *name) {
    zet_metric_group_handle_t group = activate(gpu, name, STREAM);
    zet_metric_streamer_handle_t streamer;
    ZE(open_streamer(gpu, group, &streamer));
    usleep(10000);
    if (fork() == 0) {
        launch_and_wait(gpu, gpu->alpha, 10);
        _exit(0);
    }
    wait(NULL);
    usleep(10000);
    size_t size_bytes = sizeof raw;
    ZE(zetMetricStreamerReadData(streamer, UINT32_MAX, &size_bytes, raw));
    print_rows(group, size_bytes);
    ZE(zetMetricStreamerClose(streamer));
}

static void counter_stream(const struct gpu *gpu) {
    stream_child(gpu, "ComputeBasic");
}

static void stall_stream(const struct gpu *gpu) {
    stream_child(gpu, "EuStallSampling");
}

static void inherited_stream(const struct gpu *gpu) {
    zet_metric_group_handle_t group = activate(gpu, "ComputeBasic", STREAM);
    zet_metric_streamer_handle_t streamer;
    ZE(open_streamer(gpu, group, &streamer));
    FILE *child = popen("cat", "w");
    ZE(zetMetricStreamerClose(streamer));
    GIVES(ERROR_UNKNOWN, open_streamer(gpu, group, &streamer));
    REQUIRE(errno == EBUSY);
    pclose(child);
    ZE(open_streamer(gpu, group, &streamer));
}

static void denied(const struct gpu *gpu) {
    zet_metric_query_pool_handle_t pool;
    zet_metric_streamer_handle_t streamer;
    REQUIRE(!find_group(gpu, "EuStallSampling", STREAM));
    GIVES(ERROR_INVALID_ARGUMENT, create_pool(gpu, activate(gpu, "ComputeBasic", QUERY), &pool));
    GIVES(ERROR_UNKNOWN, open_streamer(gpu, activate(gpu, "ComputeBasic", STREAM), &streamer));
    REQUIRE(errno == EACCES);
}

const struct simulator_case metric_cases[] = {
    NAMED(enabling),     NAMED(pool_or_streamer), NAMED(query),  NAMED(counter_stream),
    NAMED(stall_stream), NAMED(inherited_stream), NAMED(denied), {NULL},
};
