/* The program's events, and the launch that each one last stood for. Any thread may call these functions,
 * from inside a call of the program's that names the event.
 *
 * A command with an event of the program's is timed in one of two ways. Borrowing reads that event. Swapping
 * gives the command a timer and signals the program's event after it; the event is then lent the timer, which
 * answers the program's own timestamp queries. */
#pragma once

#include "tracer/launches/lists.h"

struct event;

/* What an event allows. */
enum event_use {
    EVENT_BORROW_OR_SWAP,
    EVENT_SWAP,
    EVENT_REFUSED, /* the driver will not let this list signal it, and must be left to say so */
};

/* The list is about to signal the event, or will when it is executed. Settles the launch that the event stood
 * for until now. `list` is NULL for an execution. Returns NULL if there is no memory, in which case the event
 * may be swapped. */
struct event *event_claim(ze_event_handle_t handle, struct list *list, enum event_use *use);

/* Whether the program may ask the event for its times. These and the next two take NULL. */
bool event_wants_timer(const struct event *event);
bool event_wants_host_times(const struct event *event);

/* From now on the event stands for this launch. It takes over a reference to `lent`, which may be NULL. */
void event_link_swapped(struct event *event, struct launch_ref launch, struct timer *lent);
void event_link_borrowed(struct event *event, struct launch_ref launch);

/* A list that is being built will signal the event, swapped for `timer` unless that is NULL. */
void event_plan(ze_event_handle_t handle, struct timer *timer);

/* The same as a claim, for a command that is not timed. `list` is NULL for the host. */
void event_signalled(ze_event_handle_t handle, struct list *list);

/* What a launch that borrows the event needs to know. */
const _Atomic uint32_t *event_waiters(const struct event *event);

/* Around a wait of the program's, to keep other threads from polling the event meanwhile. */
struct event *event_wait_begins(ze_event_handle_t handle);
void event_wait_ends(struct event *event);

/* Timestamps that we added can make a status query spin for seconds, once an in-order list has given the
 * event to a kernel (EventImp::queryCounterBasedEventStatus). While that is so, returns an unsignalled timer
 * to ask in its place, for timers_return(). Otherwise NULL. */
struct timer *event_status_stand_in(ze_event_handle_t handle);

/* A wait for the event has succeeded: collects what that shows to have finished. */
void event_waited(ze_event_handle_t handle);

/* The timer that has the event's times, with a reference for the caller, or NULL. The host gets only one
 * whose launch has ended, and which no other thread will poll. */
struct timer *event_timer_for_host(ze_event_handle_t handle);
struct timer *event_timer_for_list(ze_event_handle_t handle, const struct list *list);

/* Whether the program created it so. */
bool event_is_counter_based(ze_event_handle_t handle);

/* Notes a counter-based event that comes from no pool. */
void event_add_counter_based(ze_event_handle_t handle, ze_event_counter_based_flags_t flags);

void events_register(const struct ze_tracer *tracer);

/* Takes back the context's timers. */
void events_end_context(ze_context_handle_t context);

/* In the child of a fork. */
void events_forget(void);
