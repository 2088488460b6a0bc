/* Events, and the memory behind them. A pool event is a slot of its pool. A counter-based event points to a
 * ticket, which stands for one submission and is replaced by the next, so waits that were appended earlier
 * still see the old one. Under the driver's lock, except in instant mode. */
#pragma once

#include "tools/simgpu/core/device.h"

struct signal {
    atomic_bool done;
    atomic_int references; /* 0 for a slot, which its pool keeps alive */
    bool submitted;
    uint32_t generation; /* tells apart the uses of a ticket that other processes share, and so cannot be
                            replaced */
    int64_t start_ns, end_ns;
    uint32_t packet_count; /* 0 where no timestamps were written */
    ze_kernel_timestamp_data_t packets[MAX_TILES];
};

struct pool {
    struct object object;
    struct context *context;
    ze_event_pool_flags_t flags;
    uint32_t counter_flags, count;
    struct signal *slots;
    int ipc_fd; /* -1 unless the slots are shared memory */
};

enum counter_mode {
    COUNTER_POSSIBLE, /* until an in-order immediate list signals it */
    COUNTER_IMPLICIT,
    COUNTER_EXPLICIT,
    COUNTER_NEVER,
};

struct event {
    struct object object;
    struct pool *pool; /* NULL if created counter-based without one */
    struct signal *slot, *ticket;
    struct pool *shared_ticket; /* holds the ticket, if other processes may open it */
    enum counter_mode mode;
    uint32_t counter_flags;
    ze_event_scope_flags_t signal_scope, wait_scope;
    bool timestamps;
    bool signalled_by_kernel;
    struct kernel *printer;    /* whose printf output a successful wait prints */
    struct graph *captured_in; /* while the command that signals it is being captured */
    pid_t waiter;              /* a thread that is blocked on it */
    bool waiter_is_watched;
    void (*refresh)(void *data); /* for a streamer's notification: brings the slot up to date */
    void *refresh_data;
};

extern const struct object_type pool_type, event_type;

static inline bool event_is_counter_based(const struct event *event) {
    return event->mode == COUNTER_IMPLICIT || event->mode == COUNTER_EXPLICIT;
}

/* What a wait that is submitted now would wait for. */
static inline struct signal *event_signal(const struct event *event) {
    return event_is_counter_based(event) ? event->ticket : event->slot;
}

/* Takes over the slots and, unless it is -1, the descriptor that they are mapped from. */
struct pool *pool_create(struct context *context, uint32_t count, ze_event_pool_flags_t flags,
                         struct signal *slots, int ipc_fd);

/* In ipc.c. A pool whose slots other processes can map. */
ze_result_t ipc_create_pool(struct context *context, uint32_t count, ze_event_pool_flags_t flags,
                            struct pool **pool);

struct event *event_create_counter_based(uint32_t flags);

/* From now on the event's ticket is the one slot of `shared`, which it takes over. */
void event_share_ticket(struct event *event, struct pool *shared);

/* A list is appending a command that signals the event. Refuses what Intel's driver refuses. */
ze_result_t event_adopt(struct event *event, bool in_order, bool immediate);

/* That command is being submitted. Returns what it must signal. */
struct signal *event_submit(struct event *event);

/* An event that became counter-based by itself stops being so, for good. */
void event_stop_counting(struct event *event);

struct signal *signal_ref(struct signal *signal);
void signal_unref(struct signal *signal);
void signal_clear(struct signal *signal);
ze_kernel_timestamp_result_t signal_timestamps(const struct signal *signal);
