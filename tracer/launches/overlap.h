/* Works out whether a kernel runs by itself. A metric query holds its engine before and after its kernel, so
 * it would stop that kernel from overlapping with others, which may be waiting for it.
 *
 * What precedes a launch is known when it is appended. What follows it is not, so a kernel counts as running
 * alone only while no command has ever been free to overtake it. Each call is made by the appending thread,
 * and threads that append at once only make the answer more careful. */
#pragma once

#include "tracer/kernels/variants.h"

struct list;
struct queue;

/* The latest command of a regular list, or of all the immediate lists and queues of a device. All zeros:
 * there is none. */
struct latest_command {
    _Atomic(const struct list *) list; /* only compared, since it may have been destroyed */
    _Atomic(const struct queue *) queue;
    _Atomic(struct variant *) variant;
    _Atomic ze_event_handle_t signal, relay; /* events that are signalled only once it has ended */
    _Atomic bool is_followed;                /* its queue has nothing pending only once it has ended */
    _Atomic bool is_fenced;                  /* later commands of its list wait for it */
    _Atomic uint32_t crowded; /* nonzero while earlier commands may still run beside it; counts commands */
    _Atomic bool queues_overlap;
};

/* The events of a command that is being appended. */
struct command_events {
    ze_event_handle_t signal;
    uint32_t wait_count;
    const ze_event_handle_t *waits;
};

/* Returns whether the kernel can be expected to run alone. `variant` is NULL for a transfer, and for a
 * kernel that is not measured. `is_followed` says that the command will be among its queue's pending ones. */
bool overlap_note_append(struct list *list, const struct command_events *events, struct variant *variant,
                         bool is_followed);

/* For a barrier, or with `is_barrier` false, a wait for events. */
void overlap_note_ordering(struct list *list, const struct command_events *events, bool is_barrier);

/* For regular lists or a graph that are submitted to `target`. */
void overlap_note_submission(struct list *target);
