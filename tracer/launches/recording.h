/* The commands of a regular list or a graph, each with a timer built in, and their executions.
 *
 * Every execution overwrites the same timers. When the previous one is over, the host reads and resets them.
 * When it is not, a snapshot goes to the device just ahead of the new one and does both there.
 * Any thread may call these functions. */
#pragma once

#include "tracer/kernels/instances.h"
#include "tracer/launches/lists.h"

struct recording;

/* A command, as far as it is the same in every execution. */
struct command {
    uint32_t shape; /* 0 if it is not measured */
    uint64_t bytes;
    struct kernel_launch kernel;
    struct timer *timer;
    const char *why_untimed;  /* without a timer */
    ze_event_handle_t signal; /* the program's */
    bool borrows;             /* `signal` times it, because the program may exchange that for another */
    void *token;
    uint64_t mutable_id;
    /* One of several kernels in one call runs only if the count at this address is above its index. */
    const uint32_t *run_count;
    uint32_t run_index;
    struct launch_ref last_launch;
};

static inline bool command_runs(const struct command *command) {
    return !command->run_count || *command->run_count > command->run_index;
}

/* An execution that the driver has yet to accept. */
struct execution {
    struct recording *recording;
    struct snapshot *snapshot;
    ze_command_list_handle_t prelude;   /* if not NULL, it must run just before */
    ze_event_handle_t prelude_waits[2]; /* besides the program's, in this order */
    uint32_t prelude_wait_count;
    struct launch_ref *launches;
    uint32_t launch_count;
    bool timers_were_clear;
    bool overlaps; /* the previous execution may still be running */
};

/* With one reference. NULL if there is no memory. */
struct recording *recording_create(void);
struct recording *recording_hold(struct recording *recording);
/* Takes NULL. */
void recording_release(struct recording *recording);

/* Takes over the command's timer and token. */
void recording_add(struct recording *recording, const struct command *command);

/* Before the list that has the last command is closed. */
void recording_close(struct recording *recording, const struct list *list);

void recording_clear(struct recording *recording);

/* Calls `change` on the command with this mutable id, if there is one. */
void recording_mutate(struct recording *recording, uint64_t mutable_id,
                      void (*change)(struct command *command, const void *argument), const void *argument);

/* Submits the commands to `queue`, with the time, range and stack of `origin`, or nothing if that is NULL.
 * `instance` is the executable graph, or NULL for a regular list. */
struct execution recording_execute(struct recording *recording, const void *instance, struct queue *queue,
                                   const struct trace_submit *origin);

/* The prelude could not be submitted, but the commands will be. */
void execution_lose_prelude(struct execution *execution);

/* Gives the driver's answer. */
void execution_accept(struct execution *execution, bool accepted);
