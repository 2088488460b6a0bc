/* A hold is a wait that timing adds to an engine: the signal behind a swapped command, or an in-order list's
 * wait for a plain timer. A command that could have overlapped the one before it is held back by that. This
 * file knows which lists share an engine, and counts such commands. */
#pragma once

#include "tracer/launches/queue.h"

struct list;

/* An engine of a device, for as long as the process lives. Its members publish nothing, so they need no
 * order. */
struct shared_engine {
    const struct ze_device *device;
    uint32_t ordinal, index;
    struct shared_engine *next;
    _Atomic uint32_t users, asynchronous_users; /* open immediate lists and queues */
    _Atomic bool ran_poller;                    /* a kernel that may wait for another has been submitted */
    _Atomic bool grew_after_poller;             /* and a list or a queue has joined since */
    _Atomic(const struct queue *) holder;       /* of the last command, if that left a hold */
    _Atomic ze_event_handle_t held_event;       /* the program's event of that command */
    _Atomic uint64_t held_back;
};

/* What a list has seen since its last barrier. */
struct list_holds {
    bool runs_poller; /* it is out of order, and has a kernel that may wait for another */
    bool had_poller;  /* it is in order, and has had one */
    bool holds;       /* its last command left a hold */
    ze_event_handle_t held_event;
    struct launch_ref held_launch;
};

/* For an immediate list or a queue. NULL if there is no memory. */
struct shared_engine *shared_engine_join(const struct queue *queue);
void shared_engine_leave(struct shared_engine *engine, const struct queue *queue);

/* Whether the list's next command, with these waits, comes behind a hold that it would not have waited for.
 * `is_recorded` says that the command does not run now. */
bool hold_is_met(struct list *list, bool is_recorded, uint32_t wait_count, const ze_event_handle_t *waits);

/* The list's last command, whose event was `event` or NULL, has left a hold. `launch` names none
 * if the command was recorded. */
void hold_note(struct list *list, struct launch_ref launch, ze_event_handle_t event);

/* Whether another list of this engine, which may be NULL, can be running a kernel that polls. Anything that
 * drains the engine would wait for that one. */
static inline bool shared_engine_has_poller(const struct shared_engine *engine) {
    return engine && engine->ran_poller && engine->users > 1;
}

/* Adds to the count that holds_flush() records. */
static inline void holds_count(struct shared_engine *engine, uint64_t count) {
    atomic_fetch_add_explicit(&engine->held_back, count, memory_order_relaxed);
}

void holds_flush(void);
