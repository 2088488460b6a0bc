/* Streamers of counters and of stall samples: a tap on each tile of the device. */
#include "tools/simgpu/base/ledger.h"
#include "tools/simgpu/core/list.h"
#include "tools/simgpu/metrics/tap.h"

#include <errno.h>

struct streamer {
    struct object object;
    struct device *device;
    enum stream_source source;
    struct tap taps[MAX_TILES];
    struct event *notification;
};

static const struct object_type streamer_type = {"metric streamer", sizeof(struct streamer)};

void tap_store(struct tap *tap, const void *report) {
    if (tap->unread->len + tap->report_bytes <= tap->capacity_bytes) {
        g_byte_array_append(tap->unread, report, tap->report_bytes);
    } else {
        tap->overflowed = true;
        tap->dropped++;
    }
}

static void fill(struct streamer *streamer) {
    int64_t now_ns = clock_now_ns();
    engine_catch_up();
    for (uint32_t tile = 0; tile < streamer->device->tile_count; tile++)
        (streamer->source == STREAM_STALLS ? stall_tap_fill : counter_tap_fill)(&streamer->taps[tile],
                                                                                now_ns);
}

static void refresh_notification(void *data) {
    struct streamer *streamer = data;
    LOCK();
    fill(streamer);
    if (streamer->taps[0].unread->len >= streamer->taps[0].notify_bytes)
        streamer->notification->slot->done = true;
}

/* The checks of Intel's driver, in its order. */
static ze_result_t check_tile(const struct group *part, const zet_metric_streamer_desc_t *desc) {
    const struct unit *unit = unit_of(part->device, 0);
    const struct card_settings *settings = part->device->card->settings;
    bool counters = part->source == STREAM_COUNTERS;
    if (!counters && unit->sources[STREAM_STALLS].active != part)
        return ZE_RESULT_NOT_READY;
    if (unit->sources[part->source].tap)
        return ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE;
    if (counters && unit->pools)
        return ZE_RESULT_ERROR_NOT_AVAILABLE;
    if (part->sampling != SAMPLING_STREAM)
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    if (unit->sources[part->source].active != part)
        return ZE_RESULT_NOT_READY;
    if (desc->notifyEveryNReports > settings->metrics.max_notify_reports ||
        (!counters && !desc->notifyEveryNReports) ||
        (counters && settings->broken.handover && unit->closed_streamers >= 2)) {
        errno = EINVAL;
        return ZE_RESULT_ERROR_UNKNOWN;
    }
    return unit_hold(part->device, 0, part->source) ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_UNKNOWN;
}

static void open_tap(struct tap *tap, struct group *part, zet_metric_streamer_desc_t *desc) {
    tap->group = part;
    tap->open_ns = tap->filled_ns = clock_now_ns();
    tap->unread = g_byte_array_new();
    (part->source == STREAM_STALLS ? stall_tap_open : counter_tap_open)(tap, desc);
    tap->notify_bytes = desc->notifyEveryNReports * tap->report_bytes;
    unit_of(part->device, 0)->sources[part->source].tap = tap;
}

ze_result_t zetMetricStreamerOpen(zet_context_handle_t hContext, zet_device_handle_t hDevice,
                                  zet_metric_group_handle_t hMetricGroup, zet_metric_streamer_desc_t *desc,
                                  ze_event_handle_t hNotificationEvent,
                                  zet_metric_streamer_handle_t *phMetricStreamer) {
    ENTER();
    FIND(context, hContext);
    FIND(device, hDevice);
    FIND(group, hMetricGroup);
    if (group->device != device)
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    for (uint32_t tile = 0; tile < device->tile_count; tile++) {
        ze_result_t result = check_tile(group->parts[tile], desc);
        if (result) {
            unit_let_go(device, 0, group->source);
            return result;
        }
    }
    if (group->source == STREAM_COUNTERS)
        call_sleep(device->card->settings->metrics.config_ns * device->tile_count);
    struct streamer *streamer = object_create(&streamer_type);
    streamer->device = device;
    streamer->source = group->source;
    zet_metric_streamer_desc_t wanted = *desc;
    for (uint32_t tile = 0; tile < device->tile_count; tile++) {
        *desc = wanted;
        open_tap(&streamer->taps[tile], group->parts[tile], desc);
    }
    if (hNotificationEvent &&
        (streamer->notification = object_ref(object_find(hNotificationEvent, &event_type)))) {
        streamer->notification->refresh = refresh_notification;
        streamer->notification->refresh_data = streamer;
    }
    unit_note(device, "streamer", "group", json_string(group->name));
    *phMetricStreamer = (void *)streamer;
    return ZE_RESULT_SUCCESS;
}

static void close_tap(struct tap *tap) {
    const struct group *part = tap->group;
    struct unit *unit = unit_of(part->device, 0);
    ledger_write("stream", json_pack("{ss si si sI sI sI sI sI sI so*}", "group", part->name, "device",
                                     part->device->card->number, "tile", part->device->first_tile, "start_ns",
                                     tap->open_ns, "end_ns", clock_now_ns(), "period_ns", tap->period_ns,
                                     "reports", tap->reports, "dropped", tap->dropped, "unread",
                                     tap->unread->len / tap->report_bytes, "samples", tap->samples));
    g_byte_array_unref(tap->unread);
    unit->sources[part->source].tap = NULL;
    unit->closed_streamers += part->source == STREAM_COUNTERS;
    unit_let_go(part->device, 0, part->source);
}

ze_result_t zetMetricStreamerClose(zet_metric_streamer_handle_t hMetricStreamer) {
    ENTER();
    FIND(streamer, hMetricStreamer);
    fill(streamer);
    for (uint32_t tile = 0; tile < streamer->device->tile_count; tile++)
        close_tap(&streamer->taps[tile]);
    if (streamer->notification)
        streamer->notification->refresh = NULL;
    object_unref(streamer->notification);
    object_destroy(streamer);
    return ZE_RESULT_SUCCESS;
}

/* After an overflow, counters come with valid bytes and stalls with none. */
static ze_result_t read_tap(struct tap *tap, uint8_t *buffer, size_t *size_bytes) {
    const struct card_settings *settings = tap->group->device->card->settings;
    bool stalls = tap->group->source == STREAM_STALLS;
    if (settings->metrics.overflow_every && ++tap->reads % settings->metrics.overflow_every == 0) {
        size_t lost_bytes = tap->unread->len / tap->report_bytes / 2 * tap->report_bytes;
        g_byte_array_remove_range(tap->unread, 0, lost_bytes);
        tap->dropped += lost_bytes / tap->report_bytes;
        tap->overflowed = true;
    }
    if (settings->metrics.endless && !stalls && !tap->unread->len)
        counter_tap_trigger(tap, REASON_CONTEXT_SWITCH, 0);
    bool overflowed = tap->overflowed;
    tap->overflowed = false;
    *size_bytes =
        overflowed && stalls ? 0 : MIN(tap->unread->len, *size_bytes / tap->report_bytes * tap->report_bytes);
    if (*size_bytes)
        memcpy(buffer, tap->unread->data, *size_bytes);
    if (stalls && ledger_wants(DETAIL_TOTALS))
        stall_tap_deliver(tap, buffer, *size_bytes);
    g_byte_array_remove_range(tap->unread, 0, *size_bytes);
    tap->reports += *size_bytes / tap->report_bytes;
    overflowed &= !scenario_release(sim.scenario)->hides_overflows || stalls;
    return overflowed ? ZE_RESULT_WARNING_DROPPED_DATA : ZE_RESULT_SUCCESS;
}

/* An overflow ends the read early, with the sizes in the header unset. */
static ze_result_t read_counter_tiles(struct streamer *streamer, uint8_t *buffer, size_t *size_bytes) {
    struct tiles_header header = tiles_header(UINT32_MAX, UINT32_MAX);
    if (*size_bytes < sizeof header)
        return ZE_RESULT_ERROR_INVALID_SIZE;
    size_t first_bytes = (*size_bytes - sizeof header) / 2, second_bytes = first_bytes;
    memcpy(buffer, &header, sizeof header);
    *size_bytes = sizeof header;
    TRY(read_tap(&streamer->taps[0], buffer + sizeof header, &first_bytes));
    TRY(read_tap(&streamer->taps[1], buffer + sizeof header + first_bytes, &second_bytes));
    header = tiles_header(first_bytes, second_bytes);
    memcpy(buffer, &header, sizeof header);
    *size_bytes += first_bytes + second_bytes;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t read_stall_tiles(struct streamer *streamer, uint8_t *buffer, size_t *size_bytes) {
    size_t room_bytes = *size_bytes - MIN(*size_bytes, MAX_TILES * sizeof(struct stall_block)),
           used_bytes = 0;
    *size_bytes = 0;
    for (uint32_t tile = 0; tile < MAX_TILES && room_bytes >= STALL_RECORD_BYTES; tile++) {
        size_t read_bytes = room_bytes;
        TRY(read_tap(&streamer->taps[tile], buffer + used_bytes + sizeof(struct stall_block), &read_bytes));
        struct stall_block block = {STALL_BLOCK_MAGIC, read_bytes, tile};
        memcpy(buffer + used_bytes, &block, sizeof block);
        used_bytes += sizeof block + read_bytes;
        room_bytes -= read_bytes;
    }
    *size_bytes = used_bytes;
    return ZE_RESULT_SUCCESS;
}

/* Asked for a size, it gives the capacity, not what is waiting. */
ze_result_t zetMetricStreamerReadData(zet_metric_streamer_handle_t hMetricStreamer, uint32_t maxReportCount,
                                      size_t *pRawDataSize, uint8_t *pRawData) {
    ENTER();
    FIND(streamer, hMetricStreamer);
    const struct tap *tap = &streamer->taps[0];
    bool stalls = streamer->source == STREAM_STALLS;
    uint32_t tile_count = streamer->device->tile_count;
    size_t header_bytes = tile_count == 1 ? 0
                          : stalls        ? MAX_TILES * sizeof(struct stall_block)
                                          : sizeof(struct tiles_header);
    size_t limit_bytes =
        header_bytes + tile_count * MIN(tap->capacity_bytes, maxReportCount * tap->report_bytes);
    if (*pRawDataSize == 0) {
        *pRawDataSize = limit_bytes;
        return ZE_RESULT_SUCCESS;
    }
    if (stalls)
        *pRawDataSize = MIN(*pRawDataSize, limit_bytes);
    fill(streamer);
    if (tile_count == 1)
        return read_tap(streamer->taps, pRawData, pRawDataSize);
    return (stalls ? read_stall_tiles : read_counter_tiles)(streamer, pRawData, pRawDataSize);
}

static void write_marker(struct job *job) {
    struct streamer *streamer = job->command->objects[0];
    for (uint32_t tile = 0; !streamer->object.destroyed && tile < streamer->device->tile_count; tile++) {
        counter_tap_fill(&streamer->taps[tile], job->end_ns);
        counter_tap_trigger(&streamer->taps[tile], REASON_MARKER, job->command->value);
    }
}

ze_result_t zetCommandListAppendMetricStreamerMarker(zet_command_list_handle_t hCommandList,
                                                     zet_metric_streamer_handle_t hMetricStreamer,
                                                     uint32_t value) {
    static const struct command_type type = {.finish = write_marker, .needs_compute = true, .lingers = true};
    ENTER();
    FIND(list, hCommandList);
    FIND(streamer, hMetricStreamer);
    if (streamer->source == STREAM_STALLS)
        return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
    struct command command = {
        .type = &type, .objects = (void *[]){streamer}, .object_count = 1, .value = value};
    return list_append(list, &command, (struct events){0});
}
