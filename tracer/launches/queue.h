/* An immediate list or a command queue, with the commands submitted to it and not yet timed, oldest first.
 * One thread at a time appends to an immediate list; any thread may do the rest. No function waits for
 * unfinished work. Queues and launches are recycled but never freed, so a stale pointer to one is harmless.
 */
#pragma once

#include "tracer/base/lock.h"
#include "tracer/launches/snapshot.h"
#include "tracer/launches/unwritten_totals.h"

/* How to read an event that is borrowed from the program. */
struct borrowing {
    bool may_count;   /* it may be counter-based */
    bool may_clear;   /* a list may be resetting it */
    bool shows_old;   /* it was not reset, so it is signalled already and has `old_times` */
    bool old_in_gate; /* those are in the launch's gate instead */
    ze_kernel_timestamp_data_t old_times;
};

/* One execution of one command. */
struct launch {
    struct trace_submit submit;
    ze_event_handle_t event;         /* where its times appear; NULL if it has none */
    struct timer *timer;             /* holds `event`, unless that is borrowed from the program */
    const char *why_untimed;         /* without an event */
    void *token;                     /* of the hooks */
    bool owns_token;                 /* else its recorded list does */
    bool unrecorded;                 /* followed only to get its timer back */
    const _Atomic uint32_t *borrows; /* if it does: how many of the program's threads wait for `event` */
    struct borrowing borrowing;
    const ze_kernel_timestamp_result_t *saved; /* has its times once `event` is signalled */
    ze_event_handle_t opening; /* if set, it ran from this event's end to the start of `event` */
    bool submit_dropped;
    uint8_t failed_polls;
    uint32_t copy_index;   /* in `copy`, or else in `gate` */
    struct snapshot *copy; /* has its times, in place of `event` */
    struct snapshot *gate; /* until this is taken, `event` shows an earlier execution */
    uint64_t serial;       /* 0 once it has ended */
    uint64_t accepted;     /* its place among those that the driver accepted, or 0 */
    struct launch *prev, *next;
};

/* Names a launch for as long as it has not ended. All zeros names none. */
struct launch_ref {
    struct queue *queue;
    struct launch *launch;
    uint64_t serial;
};

enum queue_state {
    QUEUE_UNUSED,
    QUEUE_OPEN,
    QUEUE_CLOSING,
};

struct queue {
    /* Fixed while it is open. */
    struct engine engine;
    uint32_t index, flags; /* of enum trace_queue_flag */
    bool synchronous;

    /* The appending thread's own. */
    struct timer *spare_timers[TIMER_KINDS];
    struct unwritten_total *last_skip;

    /* Its work may wait for other queues', so that a wait for it may have ended theirs too. */
    _Atomic bool dependent;
    _Atomic bool has_unmeasured;
    _Atomic uint32_t pending_count;
    _Atomic uint64_t accepted_count;
    struct queue *next; /* of all that ever existed */
    /* These link the active queues and the unused ones. They change under launches_state.queues.lock. */
    struct queue *_Atomic next_active;
    struct queue *previous_active, *next_unused;

    struct lock lock; /* over the rest, and never held across a call of the program's */
    _Atomic enum queue_state state;
    uint32_t id; /* 0 until the trace has a use for it */
    uint64_t sequence, serial;
    bool is_active;               /* it is among the active queues, as every one with a pending launch is */
    _Atomic unsigned idle_visits; /* of queues_collect() since its last launch */
    struct launch *anywhere;      /* those that any thread may poll */
    struct launch *foreground;    /* those that borrow an event */
    struct launch *spare_launches;
    struct timer *returned_timers[TIMER_KINDS];
    struct unwritten_totals totals;
};

static inline struct launch **queue_chain_of(struct queue *queue, const struct launch *launch) {
    return launch->borrows ? &queue->foreground : &queue->anywhere;
}

/* NULL if there is no memory. */
struct queue *queue_open(const struct engine *engine, const ze_command_queue_desc_t *description,
                         bool immediate);

/* Its launches are still followed to their end. */
void queue_close(struct queue *queue);

/* Tells the trace, once, that the queue runs kernels which --kernel or --exclude leave out. */
void queue_note_unmeasured(struct queue *queue);

/* Before the driver gets a command that may wait for an event. */
void queue_expect_waits(struct queue *queue);

struct timer *queue_refill_timers(struct queue *queue, enum timer_kind kind);

/* For the appending thread. NULL if there is none to be had. */
static inline struct timer *queue_take_timer(struct queue *queue, enum timer_kind kind) {
    struct timer *timer =
        queue->spare_timers[kind] ? queue->spare_timers[kind] : queue_refill_timers(queue, kind);
    if (timer)
        queue->spare_timers[kind] = timer->next;
    return timer;
}

/* For the appending thread: timer_release() without the pool's lock. */
void queue_release_timer(struct queue *queue, struct timer *timer);

/* For the appending thread: counts a command that is not timed by choice. */
void queue_count_skipped(struct queue *queue, const struct unwritten_key *key);

/* Records a submission, and takes over what the launch holds. One that the driver has yet to accept is not
 * collected until queue_accept(). */
struct launch_ref queue_submit(struct queue *queue, const struct launch *submitted, bool accepted);

/* Gives the driver's answer for a launch that was submitted ahead of it. */
void queue_accept(struct launch_ref ref, bool accepted);

/* A poll changes an event without a lock (EventImp::handleSuccessfulHostSynchronization), so launches that
 * borrow an event are collected only when the program itself has waited. */
enum collect_scope {
    COLLECT_QUIETLY,
    COLLECT_ALL,
};

/* Ends the finished launches at the head. The first `finished_count` accepted ones are known to be done. */
void queue_collect(struct queue *queue, enum collect_scope scope, uint64_t finished_count);

/* From now on a successful wait is no proof that a launch is done, and each is polled. */
void queues_distrust_waits(void);

/* queue_collect() for every queue but `except`. Returns whether any launch is still pending. */
bool queues_collect(enum collect_scope scope, const struct queue *except);

/* Returns the launch with its queue locked, or NULL if it has ended. */
struct launch *launch_lock(struct launch_ref ref);
void launch_unlock(struct launch_ref ref);

/* Ends the launch if it has finished. True if it has ended, now or before. */
bool launch_collect(struct launch_ref ref);

/* Tells the hooks that a locked launch is done with its recorded list's token. */
void launch_disown_token(struct launch *launch);

/* Stops reading the launch's event: its times will be in `copy`, or without one are lost for this reason.
 * The launch must be locked, and its hooks hear no more of it. */
void launch_divert(struct queue *queue, struct launch *launch, struct snapshot *copy, uint32_t copy_index,
                   const char *why);

/* Leaves the launches of a context, or of a device, unfinished for good. */
void queues_abandon(ze_context_handle_t context, const struct ze_device *device, const char *why);

/* Whether a context has launches pending, after collecting them. */
bool queues_busy(ze_context_handle_t context);

/* Whether the queue's device has another open queue that can run kernels; if `busy`, one with work pending.
 */
bool queues_beside(const struct queue *own, bool busy);

/* Whether any pending launch may borrow an event. */
bool queues_borrow(void);

void queues_flush_totals(void);
