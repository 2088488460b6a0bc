#include "tracer/launches/completion.h"

#include "tracer/launches/borrowed.h"
#include "tracer/launches/launch_settings.h"

#include <utlist.h>

#define POLL_FAILURES_MAX 3
#define SEEN_LATE_NS 1000000000u
#define LATE_TIMES_PATIENCE_NS 1000000u
#define WHY_UNREADABLE "the driver would not give them"

/* Unlinks the launch and lets go of all that it holds. */
static void retire(struct queue *queue, struct launch *launch, bool timer_is_idle) {
    if (launch->token && launch->owns_token)
        launch_settings.hooks->released(launch->token);
    if (launch->timer && timer_is_idle && timer_drop(launch->timer)) {
        if (launch->timer->pool == queue->engine.timers && (queue->flags & TRACE_QUEUE_IMMEDIATE))
            LL_PREPEND(queue->returned_timers[launch->timer->kind], launch->timer);
        else
            timers_return(launch->timer);
    }
    if (launch->copy)
        snapshot_release(launch->copy);
    if (launch->gate)
        snapshot_release(launch->gate);
    struct launch **chain = queue_chain_of(queue, launch);
    DL_DELETE(*chain, launch);
    launch->serial = 0;
    LL_PREPEND(queue->spare_launches, launch);
    /* This pairs with the loads that take no lock, as in queue_collect(). */
    atomic_store_explicit(&queue->pending_count, queue->pending_count - 1, memory_order_release);
}

static void record(struct queue *queue, const struct launch *launch, struct trace_end *end) {
    end->queue = queue->id;
    end->sequence = launch->submit.sequence;
    if (launch->submit_dropped || !trace_write_end(trace_events(), end))
        unwritten_totals_add_end(&queue->totals, &launch->submit, end,
                                 queue->engine.device->properties.kernelTimestampValidBits,
                                 !launch->submit_dropped);
}

static void tell_hooks(const struct launch *launch, bool intact) {
    if (launch->token)
        launch_settings.hooks->finished(launch->token, &launch->submit, intact);
}

static void end_untimed(struct queue *queue, struct launch *launch, const char *why, bool timer_is_idle) {
    if (!launch->unrecorded) {
        record(queue, launch, &(struct trace_end){.untimed = true, .refused = !why});
        if (why)
            trace_count_loss(LOST_TIMES, why, 1);
    }
    if (why)
        tell_hooks(launch, false);
    retire(queue, launch, timer_is_idle);
}

void completion_untimed(struct queue *queue, struct launch *launch, const char *why) {
    end_untimed(queue, launch, why, true);
}

void completion_abandon(struct queue *queue, struct launch *launch, const char *why) {
    if (!launch->unrecorded)
        trace_count_loss(LOST_TIMES, why, 1);
    tell_hooks(launch, false);
    retire(queue, launch, false);
}

/* Under implicit scaling an event has one packet per tile. Asked for more packets than it has, the driver
 * only corrects the count (EventImp::queryTimestampsExp). */
static void record_tiles(struct queue *queue, const struct launch *launch, struct trace_end end) {
    const struct ze_device *device = queue->engine.device;
    ze_kernel_timestamp_result_t packets[PACKETS_MAX];
    uint32_t count = device->tile_count;
    if (count > PACKETS_MAX ||
        ze.zeEventQueryTimestampsExp(launch->event, device->handle, &count, packets) != ZE_RESULT_SUCCESS ||
        count != device->tile_count)
        return;
    end.queue = queue->id;
    end.sequence = launch->submit.sequence;
    for (end.tile = 1; end.tile <= count; end.tile++) {
        end.start_ticks = packets[end.tile - 1].global.kernelStart;
        end.end_ticks = packets[end.tile - 1].global.kernelEnd;
        if (!trace_write_end(trace_events(), &end))
            trace_count_loss("times per tile", trace_drop_reason(), 1);
    }
}

static void end_timed(struct queue *queue, struct launch *launch, ze_kernel_timestamp_data_t times,
                      uint64_t *now_ns) {
    if (*now_ns == 0)
        *now_ns = trace_now_ns();
    struct trace_end end = {.start_ticks = times.kernelStart, .end_ticks = times.kernelEnd};
    if (*now_ns > launch->submit.time_ns + SEEN_LATE_NS)
        end.seen_ns = *now_ns;
    if (queue->engine.device->tile_count > 1 && !launch->copy && !launch->submit_dropped &&
        !launch->submit.bytes && !launch->saved && !launch->opening)
        record_tiles(queue, launch, end);
    record(queue, launch, &end);
    if (launch_settings.samples && !launch->submit.bytes)
        launch_settings.hooks->timed(queue->engine.device, launch->submit.shape,
                                     times.kernelEnd - times.kernelStart, launch->token);
    tell_hooks(launch, true);
    retire(queue, launch, true);
}

static bool try_copy(struct queue *queue, struct launch *launch, uint64_t *now_ns) {
    if (snapshot_poll(launch->copy) == SNAPSHOT_PENDING)
        return false;
    ze_kernel_timestamp_data_t times;
    const char *why = snapshot_read(launch->copy, launch->copy_index, &times);
    if (!why && launch->opening) {
        ze_kernel_timestamp_data_t closing = times;
        why = snapshot_read(launch->copy, launch->copy_index - 1, &times);
        times = (ze_kernel_timestamp_data_t){times.kernelEnd, closing.kernelStart};
    }
    if (why)
        completion_untimed(queue, launch, why);
    else
        end_timed(queue, launch, times, now_ns);
    return true;
}

static bool handle_failed_poll(struct queue *queue, struct launch *launch, ze_result_t result) {
    if (result == ZE_RESULT_ERROR_DEVICE_LOST)
        completion_abandon(queue, launch, WHY_DEVICE_LOST);
    else if (result != ZE_RESULT_NOT_READY && ++launch->failed_polls >= POLL_FAILURES_MAX)
        end_untimed(queue, launch, WHY_UNREADABLE, false);
    else
        return false;
    return true;
}

/* A wait for an in-order list can end just before an indirect launch's timer is written, since the kernel
 * itself advances the list's counter (CommandListCoreFamily::appendLaunchKernelIndirect). */
static ze_result_t read_timer(ze_event_handle_t event, ze_kernel_timestamp_result_t *times) {
    ze_result_t result = ze.zeEventQueryKernelTimestamp(event, times);
    if (result != ZE_RESULT_NOT_READY)
        return result;
    uint64_t deadline_ns = trace_now_ns() + LATE_TIMES_PATIENCE_NS;
    do
        result = ze.zeEventQueryKernelTimestamp(event, times);
    while (result == ZE_RESULT_NOT_READY && trace_now_ns() < deadline_ns);
    return result;
}

static ze_result_t read_times(const struct launch *launch, ze_kernel_timestamp_result_t *times) {
    if (launch->saved) {
        *times = *launch->saved;
        return times->global.kernelEnd > CLEARED_TICKS ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_UNKNOWN;
    }
    ze_result_t result = read_timer(launch->event, times);
    if (result == ZE_RESULT_SUCCESS && launch->opening) {
        uint64_t end_ticks = times->global.kernelStart;
        result = read_timer(launch->opening, times);
        times->global = (ze_kernel_timestamp_data_t){times->global.kernelEnd, end_ticks};
    }
    return result;
}

static bool try_timer(struct queue *queue, struct launch *launch, bool known_finished, uint64_t *now_ns) {
    bool may_be_offloaded = launch->submit.bytes && queue->engine.device->tile_count > 1;
    ze_result_t result = known_finished && !may_be_offloaded ? ZE_RESULT_SUCCESS : timer_poll(launch->timer);
    ze_kernel_timestamp_result_t times;
    if (result == ZE_RESULT_NOT_READY && may_be_offloaded && timer_read_lone_packet(launch->timer, &times))
        result = ZE_RESULT_SUCCESS;
    else if (result == ZE_RESULT_SUCCESS || known_finished)
        result = read_times(launch, &times);
    else
        return handle_failed_poll(queue, launch, result);
    bool timer_is_idle = result != ZE_RESULT_NOT_READY;
    if (launch->unrecorded)
        retire(queue, launch, timer_is_idle);
    else if (result == ZE_RESULT_SUCCESS)
        end_timed(queue, launch, times.global, now_ns);
    else
        end_untimed(queue, launch, WHY_UNREADABLE, timer_is_idle);
    return true;
}

static bool try_borrowed(struct queue *queue, struct launch *launch, bool known_finished, uint64_t *now_ns) {
    if (*launch->borrows > 0)
        return false; /* the waiter collects it */
    struct borrowing *borrowing = &launch->borrowing;
    if (borrowing->old_in_gate && snapshot_poll(launch->gate) != SNAPSHOT_PENDING) {
        borrowing->shows_old = !snapshot_read(launch->gate, launch->copy_index, &borrowing->old_times);
        borrowing->old_in_gate = false;
    }
    ze_kernel_timestamp_data_t times;
    ze_result_t result =
        borrowed_read(launch->event, queue->engine.device, borrowing, known_finished, &times);
    if (result != ZE_RESULT_SUCCESS && !known_finished)
        return handle_failed_poll(queue, launch, result);
    if (launch->unrecorded)
        retire(queue, launch, true);
    else if (result == ZE_RESULT_SUCCESS)
        end_timed(queue, launch, times, now_ns);
    else
        completion_untimed(queue, launch, "their event was reset before they were read");
    return true;
}

bool completion_try(struct queue *queue, struct launch *launch, bool known_finished, uint64_t *now_ns) {
    if (launch->copy)
        return try_copy(queue, launch, now_ns);
    if (!launch->event) {
        completion_untimed(queue, launch, launch->why_untimed);
        return true;
    }
    enum snapshot_state gate = launch->gate ? snapshot_poll(launch->gate) : SNAPSHOT_TAKEN;
    if (gate == SNAPSHOT_PENDING && !known_finished)
        return false;
    return launch->timer ? try_timer(queue, launch, known_finished, now_ns)
                         : try_borrowed(queue, launch, known_finished, now_ns);
}
