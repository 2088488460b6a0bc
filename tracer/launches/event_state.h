/* What is known of one event of the program's. Only events.c and lending.c see this. */
#pragma once

#include "tracer/launches/events.h"

/* What an event stands for. */
struct link {
    bool signalled;  /* since the last host reset, so that it may show old times */
    bool borrowed;   /* by `launch` */
    bool may_count;  /* an in-order list has borrowed it, so it may be counter-based */
    bool prints;     /* `lent` has the output of a kernel */
    bool unsure;     /* a command that we cannot follow may have yet to signal it */
    bool was_reset;  /* on the device, after its last signal */
    bool unpollable; /* by an immediate list; a poll before that reset would be remembered
                        (isAlreadyCompleted) */
    struct launch_ref launch;
    const struct queue *queue; /* that has all that is pending for it, if there is just one */
    struct timer *lent;
    struct timer_pool *stand_ins; /* if its status query may spin */
};

struct event {
    struct handle_entry entry;
    struct event_traits traits;
    uint64_t serial;
    _Atomic uint32_t waiters;
    _Atomic bool is_reset_by_recorded_list, is_reset_by_immediate_list; /* ever */
    _Atomic bool is_kept_plain; /* the driver will never make it counter-based */
    struct lock lock;           /* over the rest; nothing is called under it */
    struct link link;
    struct timer *planned;
};

/* NULL if it is unknown. */
struct event *event_find(ze_event_handle_t handle);

/* With `hold_timer`, the caller gets a reference to the lent timer. */
struct link event_read_link(struct event *event, bool hold_timer);
