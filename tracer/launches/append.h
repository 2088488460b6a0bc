/* One append of a command that does device work, from just before the driver sees it to just after. All of it
 * happens on the appending thread. */
#pragma once

#include "tracer/launches/launch_settings.h"
#include "tracer/launches/recorded_list.h"
#include "tracer/launches/state.h"

/* The arguments that all such appends share. */
struct append_call {
    ze_event_handle_t *signal; /* where the driver will read it */
    uint32_t wait_count;
    ze_event_handle_t *waits;
    uint32_t *wait_count_argument; /* where the driver will read that, or NULL if it cannot be changed */
};

#define APPEND_CALL(params)                                                                              \
    (&(struct append_call){(params)->phSignalEvent, *(params)->pnumWaitEvents, *(params)->pphWaitEvents, \
                           (params)->pnumWaitEvents})

struct append;

/* Whether anything but its signal event matters of an append to this list. */
static inline bool append_wanted(const struct list *list) {
    return list &&
           (!pause_covers(PAUSE_RECORDS) || list->recorded_list || launches_state.graphs.capture_count > 0);
}

/* Whether an append needs no attention at all, since it is not wanted and names no event. That is the common
 * append of a paused run, which has to cost next to nothing. */
static inline bool append_ignored(const struct list *list, const struct append_call *call) {
    return list && !append_wanted(list) && !*call->signal && call->wait_count == 0;
}

/* For an append that is not wanted, or does no work that we time. */
void append_pass(struct list *list, ze_event_handle_t signal, uint32_t wait_count);

/* The same for a barrier or a wait, which takes the id that a mutable list has given out last. */
void append_ordering(struct list *list, ze_event_handle_t signal, uint32_t wait_count);

/* As append_pass(), and counts the command as lost if its list is unknown. */
void append_unwanted(struct list *list, const struct append_call *call);

/* Each returns what append_end() needs, or NULL if it needs no call. */
struct append *append_kernel(struct list *list, const struct append_call *call, ze_kernel_handle_t handle,
                             const ze_group_count_t *groups);
struct append *append_transfer(struct list *list, const struct append_call *call, uint32_t shape,
                               uint64_t bytes);

/* The launch set its own arguments, which may have changed its local memory. */
void append_reshape(struct append *append, ze_kernel_handle_t handle, const ze_group_count_t *groups);

void append_end(struct append *append, ze_result_t result);

/* After the driver has accepted it: counts a command that has no event to itself. */
void append_untimed(struct list *list, const struct command *command);
