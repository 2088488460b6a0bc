#include "tracer/launches/borrowed.h"

#include "tracer/launches/polling.h"

/* The ticks from `from` to `to`, on a clock that wraps. */
static uint64_t ticks_between(const struct ze_device *device, uint64_t from, uint64_t to) {
    uint32_t bits = device->properties.kernelTimestampValidBits;
    return (to - from) & (bits > 0 && bits < 64 ? (UINT64_C(1) << bits) - 1 : UINT64_MAX);
}

static bool is_before(const struct ze_device *device, uint64_t one, uint64_t other) {
    return ticks_between(device, one, other) < ticks_between(device, other, one);
}

/* Each tile overwrites its own packet, first the start and then the end. */
static bool is_new(const struct ze_device *device, const struct borrowing *borrowing,
                   ze_kernel_timestamp_data_t packet) {
    const ze_kernel_timestamp_data_t old = borrowing->old_times;
    return packet.kernelEnd != CLEARED_TICKS &&
           (!borrowing->shows_old || ticks_between(device, old.kernelStart, packet.kernelEnd) >
                                         ticks_between(device, old.kernelStart, old.kernelEnd));
}

/* This query hands out what the driver saw at the last poll, and never waits (EventImp::queryTimestampsExp).
 */
static ze_result_t read_packets(ze_event_handle_t event, const struct ze_device *device,
                                const struct borrowing *borrowing, ze_kernel_timestamp_data_t *times) {
    ze_kernel_timestamp_result_t packets[PACKETS_MAX];
    uint32_t count = 0;
    if (ze.zeEventQueryTimestampsExp(event, device->handle, &count, NULL) != ZE_RESULT_SUCCESS ||
        count == 0 || count > PACKETS_MAX ||
        ze.zeEventQueryTimestampsExp(event, device->handle, &count, packets) != ZE_RESULT_SUCCESS)
        return ZE_RESULT_ERROR_UNKNOWN;
    *times = packets[0].global;
    for (uint32_t i = 0; i < count; i++) {
        const ze_kernel_timestamp_data_t packet = packets[i].global;
        if (!is_new(device, borrowing, packet))
            return ZE_RESULT_NOT_READY;
        if (is_before(device, packet.kernelStart, times->kernelStart))
            times->kernelStart = packet.kernelStart;
        if (is_before(device, times->kernelEnd, packet.kernelEnd))
            times->kernelEnd = packet.kernelEnd;
    }
    return ZE_RESULT_SUCCESS;
}

/* As timer_poll(). Only newer drivers tell whether an in-order list has made the event counter-based. */
static ze_result_t poll_event(ze_event_handle_t event, bool may_count) {
    ze_event_counter_based_flags_t flags = 0;
    bool counts = may_count && (ze.zeEventGetCounterBasedFlags(event, &flags) != ZE_RESULT_SUCCESS || flags);
    return counts ? ze.zeEventHostSynchronize(event, 0) : ze.zeEventQueryStatus(event);
}

/* The usual query spins for seconds if the event is reset just after its own poll
 * (EventImp::synchronizeTimestampCompletionWithTimeout), so it is kept from events that a list may reset. */
ze_result_t borrowed_read(ze_event_handle_t event, const struct ze_device *device,
                          const struct borrowing *borrowing, bool known_finished,
                          ze_kernel_timestamp_data_t *times) {
    ze_result_t result = ZE_RESULT_SUCCESS;
    if (!known_finished || borrowing->may_clear)
        result = poll_event(event, borrowing->may_count && !polling_waits_spin(device));
    if (result == ZE_RESULT_SUCCESS && !borrowing->may_clear) {
        ze_kernel_timestamp_result_t whole = {0};
        result = ze.zeEventQueryKernelTimestamp(event, &whole);
        *times = whole.global;
    }
    if (result == ZE_RESULT_SUCCESS && (borrowing->may_clear || borrowing->shows_old))
        result = read_packets(event, device, borrowing, times);
    return result;
}
