/* The commands of a regular list or a graph, each with a timer built in or an event to borrow. replay.h has
 * their executions. Any thread may call these functions. */
#pragma once

#include "tracer/kernels/instances.h"
#include "tracer/launches/lists.h"

struct recorded_list;

/* A command, as far as it is the same in every execution. */
struct command {
    uint32_t shape; /* 0 if it is not measured */
    uint64_t bytes;
    struct kernel_launch kernel;
    struct timer *timer;
    const char *why_untimed;  /* without a timer */
    ze_event_handle_t signal; /* the program's */
    ze_event_handle_t resets; /* for a reset, which is not measured */
    bool is_kernel;
    bool borrows; /* `signal` times it */
    bool signal_is_mutable;
    bool is_overwritten; /* a later command signals or resets the event that it borrows */
    bool is_held_back;
    /* With either of these, the command signals its own event, and `timer` is signalled later. */
    const ze_kernel_timestamp_result_t *saved; /* has its times by then */
    struct timer *opening; /* is signalled just before it, and belongs to the entry before */
    void *token;
    uint64_t mutable_id;
    /* One of several kernels in one call runs only if the count at this address is above its index. */
    const uint32_t *run_count;
    uint32_t run_index;
    struct launch_ref last_launch;
};

/* Whether it is a kernel that --kernel or --exclude leaves out. */
static inline bool command_is_left_out(const struct command *command) {
    return command->kernel.variant && !command->kernel.variant->kernel.measured;
}

static inline bool command_runs(const struct command *command) {
    return !command->run_count || *command->run_count > command->run_index;
}

/* With one reference. NULL if there is no memory. */
struct recorded_list *recorded_list_create(void);
struct recorded_list *recorded_list_hold(struct recorded_list *recorded_list);
/* Takes NULL. */
void recorded_list_release(struct recorded_list *recorded_list);

/* Takes over the command's timer and token. */
void recorded_list_add(struct recorded_list *recorded_list, const struct command *command);

/* Before the list that has the last command is closed. */
void recorded_list_close(struct recorded_list *recorded_list, const struct list *list);

void recorded_list_clear(struct recorded_list *recorded_list);

/* Calls `change` on the command with this mutable id, if there is one. */
void recorded_list_mutate(struct recorded_list *recorded_list, uint64_t mutable_id,
                          void (*change)(struct command *command, const void *argument),
                          const void *argument);

/* Before a command that signals or resets `event` is appended to `list`. If an earlier command of the
 * recorded list has borrowed that event, this has the device save its times first. */
void recorded_list_save_times(struct recorded_list *recorded_list, const struct list *list,
                              ze_event_handle_t event);

/* Whether the recorded list's next command could be timed by this event of its own. */
bool recorded_list_can_borrow(struct recorded_list *recorded_list, ze_event_handle_t event);

/* From now on each execution is counted as a loss, for this reason, and none of its commands is recorded. */
void recorded_list_give_up(struct recorded_list *recorded_list, const char *why);

bool recorded_list_has_timers(struct recorded_list *recorded_list);
