/* Enabling and activation. */
#include "tools/simgpu/metrics/metrics.h"

#include "tools/simgpu/base/ledger.h"
#include "tools/simgpu/core/engine.h"
#include "tools/simgpu/core/extensions.h"
#include "tools/simgpu/metrics/unit.h"

#include <errno.h>

static struct unit units[MAX_CARDS * MAX_TILES];

struct unit *unit_of(const struct device *device, uint32_t tile) {
    return &units[device_tile(device, tile)];
}

bool unit_hold(const struct device *device, uint32_t tile, enum stream_source source) {
    struct source *held = &unit_of(device, tile)->sources[source];
    const struct card_settings *settings = device->card->settings;
    if (!settings->metrics.permission || settings->metrics.held) {
        errno = settings->metrics.permission ? EBUSY : EACCES;
        return false;
    }
    if (!held->holds_fd)
        held->holds_fd = (held->fd = machine_take_stream(device_tile(device, tile), source)) >= 0;
    if (!held->holds_fd && errno == EWOULDBLOCK)
        errno = settings->broken.refusals ? ENOENT : EBUSY;
    return held->holds_fd;
}

static void release(uint32_t tile, enum stream_source source) {
    struct source *held = &units[tile].sources[source];
    if (held->holds_fd)
        machine_release_stream(tile, source, held->fd);
    held->holds_fd = false;
}

void unit_let_go(const struct device *device, uint32_t tile, enum stream_source source) {
    const struct unit *unit = unit_of(device, tile);
    const struct group *active = unit->sources[source].active;
    bool queries =
        source == STREAM_COUNTERS && (unit->pools || (active && active->sampling == SAMPLING_QUERY));
    int saved_errno = errno;
    if (!queries && !unit->sources[source].tap)
        release(device_tile(device, tile), source);
    errno = saved_errno;
}

void unit_note(const struct device *device, const char *action, const char *key, json_t *value) {
    ledger_write("metrics",
                 json_pack("{ss si si so sI}", "action", action, "device", device->card->number, "tile",
                           device_ledger_tile(device), key, value, "time_ns", clock_now_ns()));
}

void metrics_configure(const struct device *device) {
    for (uint32_t tile = 0; tile < device->tile_count; tile++) {
        if (!unit_of(device, tile)->configures)
            continue;
        LOCK();
        call_sleep(device->card->settings->metrics.config_ns);
    }
}

void metrics_after_fork(void) {
    for (size_t tile = 0; tile < G_N_ELEMENTS(units); tile++)
        units[tile].sources[STREAM_COUNTERS].holds_fd = units[tile].sources[STREAM_STALLS].holds_fd = false;
}

void metrics_end(void) {
    for (size_t tile = 0; tile < G_N_ELEMENTS(units); tile++) {
        release(tile, STREAM_COUNTERS);
        release(tile, STREAM_STALLS);
    }
}

static ze_result_t enable(const struct device *device, const char *how, bool by_variable) {
    const struct card_settings *settings = device->card->settings;
    if (!settings->metrics.library && !settings->metrics.stalls)
        return ZE_RESULT_ERROR_DEPENDENCY_UNAVAILABLE;
    for (uint32_t tile = 0; tile < device->tile_count; tile++) {
        struct unit *unit = unit_of(device, tile);
        unit->by_variable |= by_variable;
        unit->allowed = unit->by_variable || !settings->broken.runtime_enable;
        unit->ever_allowed |= unit->allowed;
    }
    unit_note(device, "enable", "function", json_string(how));
    return ZE_RESULT_SUCCESS;
}

ze_result_t metrics_enable_everywhere(void) {
    for (size_t i = 0; i < visible_devices->len; i++)
        TRY(enable(visible_devices->pdata[i], "ZET_ENABLE_METRICS", true));
    return ZE_RESULT_SUCCESS;
}

static ze_result_t disable(const struct device *device) {
    for (uint32_t tile = 0; tile < device->tile_count; tile++) {
        const struct unit *unit = unit_of(device, tile);
        if (unit->sources[STREAM_COUNTERS].active || unit->sources[STREAM_STALLS].active)
            return ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE;
    }
    for (uint32_t tile = 0; tile < device->tile_count; tile++)
        unit_of(device, tile)->allowed = false;
    unit_note(device, "disable", "function", json_string(call_function()));
    return ZE_RESULT_SUCCESS;
}

static ze_result_t switch_metrics(zet_device_handle_t handle, enum enable_function generation, bool on) {
    FIND(device, handle);
    if (device->card->settings->metrics.enable_function != generation ||
        (!on && scenario_release(sim.scenario)->cannot_disable))
        return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
    return on ? enable(device, call_function(), false) : disable(device);
}

ze_result_t zetDeviceEnableMetricsExp(zet_device_handle_t hDevice) {
    ENTER();
    return switch_metrics(hDevice, ENABLE_STANDARD, true);
}

ze_result_t zetDeviceDisableMetricsExp(zet_device_handle_t hDevice) {
    ENTER();
    return switch_metrics(hDevice, ENABLE_STANDARD, false);
}

ze_result_t zetIntelDeviceEnableMetricsExp(zet_device_handle_t device) {
    ENTER();
    return switch_metrics(device, ENABLE_INTEL, true);
}

ze_result_t zetIntelDeviceDisableMetricsExp(zet_device_handle_t device) {
    ENTER();
    return switch_metrics(device, ENABLE_INTEL, false);
}

/* `chosen` has a group or NULL per source, of this device or of the card that it is a tile of. */
static void activate_tile(const struct device *device, uint32_t tile, struct group *const chosen[2]) {
    for (enum stream_source source = STREAM_COUNTERS; source <= STREAM_STALLS; source++) {
        struct source *held = &unit_of(device, tile)->sources[source];
        struct group *group = chosen[source];
        struct group *part =
            group ? group->parts[device->first_tile + tile - group->device->first_tile] : NULL;
        if (held->tap && source == STREAM_COUNTERS && part != held->active)
            complain("the group of an open streamer is deactivated");
        held->active = part;
        if (source == STREAM_COUNTERS)
            unit_of(device, tile)->configures = part && part->sampling == SAMPLING_QUERY;
        unit_let_go(device, tile, source);
    }
}

ze_result_t zetContextActivateMetricGroups(zet_context_handle_t hContext, zet_device_handle_t hDevice,
                                           uint32_t count, zet_metric_group_handle_t *phMetricGroups) {
    ENTER();
    FIND(device, hDevice);
    if (!unit_of(device, 0)->allowed)
        return ZE_RESULT_ERROR_UNINITIALIZED;
    struct group *chosen[2] = {0};
    json_auto_t *names = json_array();
    for (uint32_t i = 0; i < count; i++) {
        FIND(group, phMetricGroups[i]);
        if (group->device != device)
            return ZE_RESULT_ERROR_INVALID_ARGUMENT;
        chosen[group->source] = group;
        json_array_append_new(names, json_string(group->name));
    }
    if (device->submitters || device->card->whole->submitters)
        complain("metric groups are activated while another thread submits work or begins a query");
    engine_catch_up();
    for (uint32_t tile = 0; tile < device->tile_count; tile++)
        activate_tile(device, tile, chosen);
    unit_note(device, "activate", "groups", json_incref(names));
    return ZE_RESULT_SUCCESS;
}
