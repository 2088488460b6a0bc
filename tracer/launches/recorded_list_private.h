/* The inside of a recorded list, for the files that build, replay, visit and copy one. */
#pragma once

#include "tracer/launches/events.h"
#include "tracer/launches/recorded_list.h"

/* An event of the program's that the recorded list's commands signal or reset. */
struct named_event {
    ze_event_handle_t handle;
    uint32_t borrower; /* one more than the index of the command whose times it has now, or 0 */
    bool is_signalled;
    /* For the execution that is being prepared. */
    struct event_outlook outlook;
    uint32_t copy_index;
    UT_hash_handle hh;
};

/* Three commands that copy the times of borrowed events: a barrier, a query, and a barrier with a timer. */
struct saved_times {
    struct timer *first_barrier; /* is signalled only so that a visit can tell the three from the program's */
    struct times_buffer *buffer;
    struct saved_times *next;
};

struct snapshot_node {
    struct snapshot *snapshot;
    uint64_t content; /* stands for the events that it copies */
    struct snapshot_node *prev, *next;
};

struct recorded_list {
    _Atomic uint32_t references;
    pthread_mutex_t lock; /* over the rest; taken before any queue's */
    struct command *commands;
    uint32_t count, capacity, timer_count, last_mutated;
    struct named_event *events;
    bool events_are_stale; /* a mutation has changed them */
    struct saved_times *saves;
    uint32_t save_count;
    const char *why_unfollowed;
    /* An in-order list waits on the device for each of its timers, so the host may reset them only after this
     * one, at the list's end, has been signalled. */
    struct timer *tail;
    bool in_order;
    enum {
        TIMERS_CLEAR,
        TIMERS_FOLLOWED, /* by the launches of the last execution */
        TIMERS_UNKNOWN,
    } timers;
    struct snapshot *last_gate;
    struct snapshot_node *snapshots; /* least recently used first */
    uint32_t snapshot_count;
    bool out_of_patience;
    struct queue *last_queue;
    const void *last_instance;
    bool shared; /* a graph's instances may write the timers at the same time */
};

/* Mutation can take a timer out of the list, although the command still holds it. */
static inline bool command_has_timer(const struct command *command) {
    return command->timer && !command->borrows;
}

/* Whether the command signals its timer, in place of the program's event. */
static inline bool command_signals_timer(const struct command *command) {
    return command_has_timer(command) && !command->saved && !command->opening;
}

/* These need the recorded list's lock. */
struct named_event *recorded_list_find_event(const struct recorded_list *recorded_list,
                                             ze_event_handle_t handle);
void recorded_list_refresh_events(struct recorded_list *recorded_list);
void recorded_list_drop_oldest_snapshot(struct recorded_list *recorded_list);

/* A timer that is built into a recorded list. */
struct own_timer {
    ze_event_handle_t event;
    struct timer *timer;
    ze_event_handle_t signal; /* the program's event of its command */
    uint32_t kernels_before;  /* that command */
    bool opens_save;
    struct timer *twin; /* stands for it in a copy of the graph */
};

struct own_timers {
    struct own_timer *entries; /* the caller frees them */
    uint32_t count;
};

/* Needs the recorded list's lock. False if there is no memory. */
bool own_timers_list(struct own_timers *timers, const struct recorded_list *recorded_list);

/* NULL for any other event. */
struct own_timer *own_timers_find(const struct own_timers *timers, ze_event_handle_t event);
