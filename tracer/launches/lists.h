/* The program's command lists and command queues, by handle. One thread at a time uses a list, as Level Zero
 * demands; any thread may look one up. */
#pragma once

#include "tracer/base/handles.h"
#include "tracer/launches/holds.h"
#include "tracer/launches/hooks.h"
#include "tracer/launches/overlap.h"
#include "tracer/launches/queue.h"
#include "tracer/launches/state.h"
#include "tracer/ze/callbacks.h"

struct list {
    struct handle_entry entry;
    ze_command_list_handle_t handle;
    struct engine engine;
    bool in_order, is_mutable;
    bool computes;                       /* else it belongs to a copy engine, where commands never overlap */
    bool is_visitable;                   /* a regular list whose commands the program can have handed back */
    bool may_be_saved;                   /* as a binary, which must not refer to anything of ours */
    bool offloads_copies;                /* to a copy engine */
    _Atomic bool announced;              /* the hooks have heard of its device */
    struct queue *queue;                 /* of an immediate list or a command queue */
    struct recorded_list *recorded_list; /* of a regular list */
    struct launch_site site;             /* of the kernel that is being appended */
                                         /* What the next append may have changed later, under this id. */
    uint64_t mutable_id;
    ze_mutable_command_exp_flags_t mutable_flags;
    struct timer *opening; /* marks the start of that command, and belongs to the recorded list */
    struct shared_engine *shared_engine; /* with `queue` */
    struct list_holds holds;
    /* How a regular list has been used. Any thread may execute it. */
    struct latest_command latest;
    _Atomic bool is_executed, is_replayed; /* since its last reset; twice between any two resets */
    unsigned single_uses;                  /* executions that were followed by a reset */
    /* Timers that its commands read on the device. */
    struct kept_timer *_Atomic kept;
    /* Finds it by the driver's own handle, which extension functions take, where that differs. */
    struct list_alias *alias;
};

extern _Thread_local struct handle_cache lists_last_used;

/* Takes a command queue's handle too. NULL if it could not be followed. */
static inline struct list *list_find(const void *handle) {
    return handle_map_find_cached(&launches_state.lists.by_handle, &lists_last_used, handle);
}

struct list *list_find_by_driver_handle(const void *handle);

/* Tells the hooks of the list's device, if they have not heard of it. */
void list_announce(struct list *list, const struct launch_hooks *hooks);

/* Takes over a reference to a timer, until the list's work is known to be over. The list reads the timer in
 * place of `event`. */
void list_keep_timer(struct list *list, struct timer *timer, ze_event_handle_t event);
void list_release_timers(struct list *list);

/* The event that a regular list reads this timer for, or NULL. */
ze_event_handle_t list_event_behind(const struct list *list, ze_event_handle_t timer);

/* Stops following the list, and frees it. */
void list_abandon(struct list *list);

void lists_register(const struct ze_tracer *tracer);

/* Closes the lists and queues that the program left in a context. */
void lists_end_context(ze_context_handle_t context);
