/* A valid Level Zero program, made up from a seed. Each thread is an actor that takes random steps with its
 * own lists, queues and events, and tracks just enough of their state to stay within the rules. One seed
 * always makes the same calls on each thread. */
#pragma once

#include "tests/programs/program.h"

#include <pthread.h>

enum {
    KERNELS = 4,
    LANES = 4,
    EVENTS = 8,
    LISTS = 3
};

struct tally {
    long launches[KERNELS];
    long transfers;
    long untimable; /* a copy engine cannot save timestamps before the next execution overwrites them */
};

/* Where work is submitted: an immediate list, or a queue with its fence. */
struct lane {
    unsigned flags; /* enum list_flag */
    ze_command_list_handle_t immediate;
    ze_command_queue_handle_t queue;
    ze_fence_handle_t fence;
    bool fence_in_use;
};

/* An event for immediate lists. */
struct event {
    unsigned flags; /* enum event_flag */
    ze_event_handle_t handle;
    bool submitted; /* it is signalled, or will be */
    bool awaited;   /* a command that may not have run yet waits for it */
};

/* A closed regular list. */
struct list {
    unsigned flags; /* enum list_flag */
    ze_command_list_handle_t handle;
    ze_event_handle_t event; /* its own: signalled by its commands */
    bool event_is_counter, needs_host_reset;
    struct tally tally; /* of one execution */
    struct lane *running_on;
};

/* An immediate list that all actors append to. */
struct common {
    pthread_mutex_t lock;
    ze_command_list_handle_t list;
};

struct actor {
    const struct gpu *gpu;
    struct common *common;
    unsigned short random[3];
    ze_kernel_handle_t kernels[KERNELS];
    char *memory;
    struct lane lanes[LANES];
    struct event events[EVENTS];
    struct list lists[LISTS];
    ze_event_handle_t gate; /* while it is closed */
    struct tally tally;
    /* When a counter-based event is signalled again, Intel's driver recycles its timestamps, and its counter
     * if that was a destroyed list's. A wait on the device that still polls either can then hang. */
    bool spares_driver;
    bool polls_block; /* polling a counter-based event waits for the whole engine, as on an integrated GPU */
};

unsigned actor_below(struct actor *actor, unsigned limit);
#define PICK(actor, array) (&(array)[actor_below(actor, COUNT(array))])

/* Appends a launch, a copy or a fill, and counts it. */
void actor_append(struct actor *actor, ze_command_list_handle_t list, unsigned list_flags,
                  struct tally *tally, ze_event_handle_t signal, ze_event_handle_t wait);
/* Comes before anything that may block. */
void actor_open_gate(struct actor *actor);
void actor_wait_for_lane(struct actor *actor, struct lane *lane);

/* The steps. One that the actor's state does not allow does nothing. */

void step_append(struct actor *actor);
void step_append_to_common_list(struct actor *actor);
void step_barrier(struct actor *actor);
void step_close_gate(struct actor *actor);
void step_wait_for_event(struct actor *actor);
void step_poll_event(struct actor *actor);
void step_reset_event_on_device(struct actor *actor);
void step_replace_event(struct actor *actor);
void step_wait_for_lane(struct actor *actor);
void step_replace_lane(struct actor *actor);
void step_wait_for_everything(struct actor *actor);

void step_build_list(struct actor *actor);
void step_execute_list(struct actor *actor);
void step_wait_for_fence(struct actor *actor);

void lane_create(struct actor *actor, struct lane *lane);
void event_create(struct actor *actor, struct event *event);
