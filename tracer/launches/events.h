/* The program's events, and the launch that each one last stood for. Any thread may call these functions,
 * from inside a call of the program's that names the event.
 *
 * A command with an event of the program's is timed in one of two ways. Borrowing reads that event. Swapping
 * gives the command a timer and signals the program's event after it; the event is then lent the timer, which
 * answers the program's own timestamp queries. */
#pragma once

#include "tracer/launches/lists.h"
#include "tracer/launches/pools.h"

struct event;

/* What a command finds in the event that it is about to signal. */
enum event_state {
    EVENT_CLEAR,
    EVENT_OLD,     /* it may still show the times of a command that has ended */
    EVENT_BUSY,    /* an earlier command may have yet to signal or reset it */
    EVENT_REFUSED, /* the driver will not let this list signal it, and must be left to say so */
};

/* The list is about to signal the event, or with `is_recorded` will when it is executed. Settles the launch
 * that the event stood for until now. Returns NULL if there is no memory, in which case the event may be
 * swapped. */
struct event *event_prepare_signal(ze_event_handle_t handle, struct list *list, bool is_recorded,
                                   enum event_state *state);

/* Whether a command of this list can be timed by the event itself, and if so how to read it. Some events may
 * well lose their times before they are read, so they serve only as a `last_resort`. */
bool event_lends_itself(struct event *event, enum event_state state, const struct list *list,
                        bool is_recorded, bool last_resort, struct borrowing *borrowing);

/* Whether a command of this list may be given a timer in its place. */
bool event_can_be_swapped(const struct event *event, const struct list *list);

/* What an execution on some queue finds in an event that its commands signal or reset. */
struct event_outlook {
    bool can_borrow;
    bool needs_gate;            /* the event may be read only once a snapshot ahead of it has been taken */
    bool needs_copy;            /* and that snapshot has to copy it */
    struct launch_ref borrower; /* is still running, and now the caller's to divert to that snapshot */
    struct borrowing borrowing;
    uint64_t serial; /* tells the event from earlier ones that had its handle */
};
struct event_outlook event_look_ahead(ze_event_handle_t handle, struct queue *queue, bool wants_to_borrow);

/* An execution on this queue signals the event, or resets it. */
struct event *event_signalled_by_execution(ze_event_handle_t handle, struct queue *queue);
void event_reset_by_execution(ze_event_handle_t handle, struct queue *queue);

/* Whether the program created it so. */
bool event_is_counter_based(const struct event *event);

/* Whether the program may ask the event for its times. These two, and the next two, take NULL. */
bool event_wants_timer(const struct event *event);
bool event_wants_host_times(const struct event *event);

/* From now on the event stands for this launch. It takes over a reference to `lent`, which may be NULL.
 * `prints` says that a wait for the event has to print the output of the kernel that has that timer. */
void event_link_swapped(struct event *event, struct launch_ref launch, struct timer *lent, bool prints);
void event_link_borrowed(struct event *event, struct launch_ref launch, bool may_count);

/* A list that is being built will signal the event, swapped for `timer` unless that is NULL. */
void event_plan(ze_event_handle_t handle, struct timer *timer);

/* The same as event_prepare_signal(), for a command that is not timed. `list` is NULL for the host. */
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

/* The same after zeEventHostSynchronize, which alone prints the output of the event's kernel. */
void event_waited_and_print(ze_event_handle_t handle);

/* The timer that has the event's times, with a reference for the caller, or NULL. The host gets only one
 * whose launch has ended, and which no other thread will poll. */
struct timer *event_timer_for_host(ze_event_handle_t handle);
struct timer *event_timer_for_list(ze_event_handle_t handle, const struct list *list);

/* All zeros for an unknown event. */
struct event_traits event_traits_of(ze_event_handle_t handle);

/* Notes a new event. */
void event_add(ze_event_handle_t handle, const struct event_traits *traits);

void events_register(const struct ze_tracer *tracer);

/* Takes back the context's timers. */
void events_end_context(ze_context_handle_t context);
