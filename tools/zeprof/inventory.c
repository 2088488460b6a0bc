#include "tools/zeprof/inventory.h"

#include "report/views/json/json.h"
#include "tools/zeprof/gpu/counter_session.h"
#include "tools/zeprof/gpu/gpus.h"
#include "tracer/telemetry/sensors.h"
#include "tracer/writer/trace.h"
#include "tracer/ze/tile_lock.h"

#include <glib.h>
#include <math.h>
#include <unistd.h>

#define PROCESSES_MAX 4096

static void set_text(json_t *object, const char *key, const char *text) {
    if (*text)
        json_object_set_new(object, key, json_of_text(text));
}

/* Level Zero gives 0 or -1 for what it does not know. */
static void set_known(json_t *object, const char *key, double number) {
    if (number > 0)
        json_object_set_new(object, key, json_integer((json_int_t)number));
}

static json_t *child(json_t *object, const char *key, json_t *value) {
    json_object_set_new(object, key, value);
    return value;
}

static json_t *append_object(json_t *array) {
    json_t *object = json_object();
    json_array_append_new(array, object);
    return object;
}

static void describe_properties(json_t *out, const struct ze_device *device) {
    const ze_device_properties_t *properties = &device->properties;
    g_autoptr(GString) uuid = g_string_new(NULL);
    for (size_t i = 0; i < sizeof properties->uuid.id; i++)
        g_string_append_printf(uuid, "%02x", properties->uuid.id[i]);
    set_text(out, "label", gpus_label(device).text);
    set_text(out, "name", properties->name);
    set_text(out, "uuid", uuid->str);
    if (tile_place(device) > 0)
        json_object_set_new(out, "tile", json_integer(tile_place(device) - 1));
    set_text(out, "pci_address", device->pci_address);
    set_known(out, "pci_device_id", properties->deviceId);
    set_text(out, "driver_version", device->driver_version);
    json_object_set_new(out, "integrated",
                        json_boolean(properties->flags & ZE_DEVICE_PROPERTY_FLAG_INTEGRATED));
    set_known(out, "xe_cores", device->xe_cores);
    set_known(out, "xves", device->xe_cores * properties->numEUsPerSubslice);
    set_known(out, "threads_per_xve", properties->numThreadsPerEU);
    set_known(out, "simd_width", properties->physicalEUSimdWidth);
    set_known(out, "slm_bytes", device->slm_bytes);
    set_known(out, "memory_bytes", (double)device->memory_bytes);
    set_known(out, "max_clock_mhz", properties->coreClockRate);
    set_known(out, "timer_hz", (double)properties->timerResolution);
    set_known(out, "kernel_timestamp_bits", properties->kernelTimestampValidBits);
}

static void describe_speed(json_t *out, const char *key, zes_pci_speed_t speed) {
    if (speed.gen <= 0 || speed.width <= 0)
        return;
    json_t *link = child(out, key, json_pack("{si,si}", "generation", speed.gen, "width", speed.width));
    set_known(link, "bytes_per_s", (double)speed.maxBandwidth);
}

static void describe_link(json_t *out, zes_device_handle_t card) {
    zes_pci_properties_t properties = {.stype = ZES_STRUCTURE_TYPE_PCI_PROPERTIES};
    zes_pci_state_t state = {.stype = ZES_STRUCTURE_TYPE_PCI_STATE};
    if (ze.zesDevicePciGetState(card, &state) == ZE_RESULT_SUCCESS)
        describe_speed(out, "pci_link", state.speed);
    if (ze.zesDevicePciGetProperties(card, &properties) == ZE_RESULT_SUCCESS)
        describe_speed(out, "max_pci_link", properties.maxSpeed);
}

static void describe_clock(json_t *out, const struct sysman_place *place) {
    zes_freq_handle_t clock;
    zes_freq_properties_t properties;
    zes_freq_range_t range;
    if (sysman_find_clock(place, &clock, &properties) != ZE_RESULT_SUCCESS)
        return;
    set_known(out, "min_clock_mhz", properties.min);
    set_known(out, "max_clock_mhz", properties.max);
    if (ze.zesFrequencyGetRange(clock, &range) == ZE_RESULT_SUCCESS) {
        set_known(out, "min_allowed_clock_mhz", range.min);
        set_known(out, "max_allowed_clock_mhz", range.max);
    }
}

static void describe_processes(json_t *out, zes_device_handle_t card) {
    uint32_t count = PROCESSES_MAX;
    g_autofree zes_process_state_t *states = g_new0(zes_process_state_t, count);
    for (uint32_t i = 0; i < count; i++)
        states[i].stype = ZES_STRUCTURE_TYPE_PROCESS_STATE;
    if (ze.zesDeviceProcessesGetState(card, &count, states) != ZE_RESULT_SUCCESS)
        return;
    json_t *processes = child(out, "processes", json_array());
    for (uint32_t i = 0; i < MIN(count, PROCESSES_MAX); i++) {
        if ((pid_t)states[i].processId == getpid())
            continue;
        json_t *process = append_object(processes);
        g_autofree char *path = g_strdup_printf("/proc/%u/comm", states[i].processId), *command = NULL;
        set_known(process, "pid", states[i].processId);
        if (g_file_get_contents(path, &command, NULL, NULL))
            set_text(process, "command", g_strchomp(command));
        json_object_set_new(process, "memory_bytes", json_integer((json_int_t)states[i].memSize));
    }
}

/* The description of the tile whose sensors are being read. */
static json_t *described;

static void note_missing_sensor(const struct sensors *sensors, const char *what, const char *why,
                                bool lasting) {
    set_text(json_object_get(described, "missing_sensors"), what, why);
}

static void describe_sensors(json_t *out, const struct ze_device *tile) {
    struct sensors sensors = {.complain = note_missing_sensor, .device = tile};
    json_t *readings = child(out, "sensors", json_object());
    child(out, "missing_sensors", json_object());
    described = out;
    sensors_discover(&sensors);
    /* Rates take two readings. */
    sensors_read(&sensors, trace_now_ns(), true);
    g_usleep(20 * G_TIME_SPAN_MILLISECOND);
    sensors_read(&sensors, trace_now_ns(), true);
    for (int sensor = 0; sensor < SENSOR_COUNT; sensor++)
        if (isfinite(sensors.values[sensor]) && !sensor_kinds[sensor].cumulative)
            child(readings, sensor_kinds[sensor].name,
                  json_pack("{sf,ss}", "value", sensors.values[sensor], "unit", sensor_kinds[sensor].unit));
}

/* A group's two entries share most metrics, and each has a few of its own. */
static void describe_metrics(json_t *metrics, const struct catalog_entry *entry) {
    g_autofree struct group *group = NULL;
    const size_t known = json_array_size(metrics);
    group_load(entry, &group);
    for (uint32_t i = 0; group && i < group->metric_count; i++) {
        const zet_metric_properties_t *properties = &group->metrics[i];
        size_t same = 0;
        while (same < known &&
               g_strcmp0(json_string_value(json_object_get(json_array_get(metrics, same), "name")),
                         properties->name) != 0)
            same++;
        if (same < known)
            continue;
        json_t *metric = append_object(metrics);
        set_text(metric, "name", properties->name);
        set_text(metric, "unit", properties->resultUnits);
        set_text(metric, "description", properties->description);
    }
}

static void describe_groups(json_t *out, const struct catalog *catalog) {
    json_t *groups = child(out, "groups", json_array());
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    for (struct catalog_entry *entry = catalog->entries; entry < catalog->entries + catalog->count; entry++) {
        json_t *group = g_hash_table_lookup(by_name, entry->properties.name);
        if (!group) {
            group = append_object(groups);
            g_hash_table_insert(by_name, entry->properties.name, group);
            set_text(group, "name", entry->properties.name);
            set_text(group, "description", entry->properties.description);
            child(group, "sampling", json_array());
            child(group, "metrics", json_array());
        }
        json_t *sampling = json_object_get(group, "sampling");
        const bool stalls = g_str_equal(entry->properties.name, CATALOG_STALL_GROUP);
        if (entry->properties.samplingType & ZET_METRIC_GROUP_SAMPLING_TYPE_FLAG_TIME_BASED)
            json_array_append_new(sampling, json_string(stalls ? "stalls" : "stream"));
        if (entry->properties.samplingType & ZET_METRIC_GROUP_SAMPLING_TYPE_FLAG_EVENT_BASED)
            json_array_append_new(sampling, json_string("query"));
        describe_metrics(json_object_get(group, "metrics"), entry);
    }
}

static void add_failure(json_t *failures, const char *what, const struct failure_reason *failure) {
    json_t *described_failure = append_object(failures);
    set_text(described_failure, "missing", what);
    set_text(described_failure, "cause", failure->cause);
    set_text(described_failure, "remedy", failure->remedy);
}

static void describe_counters(json_t *out, const struct ze_device *tile) {
    const zet_metric_group_sampling_type_flags_t timed = ZET_METRIC_GROUP_SAMPLING_TYPE_FLAG_TIME_BASED;
    struct counter_session session = {.tile = tile};
    const bool won = counter_session_win(&session);
    const struct failure_reason lost_election = session.failure;
    const bool listed = counter_session_list(&session);
    describe_groups(out, &session.catalog);
    json_t *failures = child(out, "obstacles", json_array());
    if (!listed || (!catalog_has_counters(&session.catalog) &&
                    !counter_session_group(&session, GPUS_BASIC_GROUP, timed)))
        add_failure(failures, "counters", &session.failure);
    if (listed && !catalog_find(&session.catalog, CATALOG_STALL_GROUP, timed) &&
        !counter_session_group(&session, CATALOG_STALL_GROUP, timed))
        add_failure(failures, "stall samples", won ? &session.failure : &lost_election);
    counter_session_release(&session);
}

json_t *inventory_take(void) {
    json_t *devices = json_array();
    for (const struct ze_device *tile = NULL; (tile = gpus_next_tile(tile));) {
        json_t *device = append_object(devices);
        struct sysman_place place;
        describe_properties(device, tile);
        if (sysman_find(tile, &place) == ZE_RESULT_SUCCESS) {
            describe_link(device, place.card);
            describe_clock(device, &place);
            describe_processes(device, place.card);
        }
        describe_sensors(device, tile);
        describe_counters(device, tile);
    }
    return json_pack("{si,so}", "schema", 1, "devices", devices);
}
