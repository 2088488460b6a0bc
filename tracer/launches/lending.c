/* Decides whether an event of the program's can time a command. events.h declares these functions. */
#include "tracer/launches/borrowed.h"
#include "tracer/launches/event_state.h"
#include "tracer/launches/polling.h"
#include "tracer/launches/state.h"

/* Returns whether the event is signalled. */
static bool read_old_times(const struct event *event, const struct ze_device *device,
                           struct borrowing *borrowing) {
    ze_kernel_timestamp_data_t times = {0};
    borrowing->shows_old =
        borrowed_read((void *)event->entry.handle, device, borrowing, false, &times) == ZE_RESULT_SUCCESS;
    borrowing->old_times = times;
    return borrowing->shows_old;
}

bool event_lends_itself(struct event *event, enum event_state state, const struct list *list,
                        bool is_recorded, bool last_resort, struct borrowing *borrowing) {
    if (!event || !event->traits.readable)
        return false;
    bool is_risky =
        !event->traits.borrowable || event->is_reset_by_immediate_list ||
        (!is_recorded && (event->is_reset_by_recorded_list || launches_state.events.are_reused_on_device));
    if (is_risky && !last_resort)
        return false;
    if (is_recorded)
        return true;
    /* An in-order immediate list makes the event counter-based, which gives it new memory for its times. */
    *borrowing = (struct borrowing){.may_count = list->in_order && !event->is_kept_plain};
    if (borrowing->may_count && !polling_is_possible(list->engine.device))
        return false;
    if (state == EVENT_CLEAR || event->traits.counter_based)
        return true;
    return state == EVENT_OLD && !list->in_order && read_old_times(event, list->engine.device, borrowing);
}

bool event_can_be_swapped(const struct event *event, const struct list *list) {
    return !event || !event->traits.one_packet || list->engine.device->tile_count <= 1 || !list->computes;
}

static void take_from_borrower(struct event *event, const struct link *link) {
    lock_take(&event->lock);
    if (event->link.launch.serial == link->launch.serial) {
        event->link.borrowed = false;
        event->link.unsure = true;
    }
    lock_release(&event->lock);
}

struct event_outlook event_look_ahead(ze_event_handle_t handle, struct queue *queue, bool wants_to_borrow) {
    struct event *event = event_find(handle);
    if (!event || !event->traits.readable ||
        (event->traits.counter_based && !polling_is_possible(queue->engine.device)))
        return (struct event_outlook){0};
    const struct link link = event_read_link(event, false);
    struct event_outlook outlook = {.borrowing = {.may_count = event->traits.counter_based,
                                                  .may_clear = event->is_reset_by_recorded_list},
                                    .serial = event->serial};
    const bool is_pending = link.borrowed && !launch_collect(link.launch);
    /* A snapshot comes after all that its queue has been given, but only a compute engine can take one. */
    const bool can_follow = link.queue == queue && !link.may_count && !event->traits.counter_based &&
                            !(queue->flags & TRACE_QUEUE_COPY_ONLY);
    if (is_pending && can_follow) {
        outlook.borrower = link.launch;
        outlook.needs_gate = outlook.needs_copy = true;
        take_from_borrower(event, &link);
    }
    if (!wants_to_borrow || link.unpollable)
        return outlook;
    if ((is_pending || link.unsure) && can_follow) {
        outlook.can_borrow = outlook.needs_gate = true;
        outlook.needs_copy = outlook.borrowing.old_in_gate = !link.was_reset;
    } else if (!link.signalled) {
        outlook.can_borrow = true;
    } else if (!is_pending) {
        outlook.can_borrow = read_old_times(event, queue->engine.device, &outlook.borrowing) || !link.unsure;
    }
    return outlook;
}
