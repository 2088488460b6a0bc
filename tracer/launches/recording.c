#include "tracer/launches/recording.h"

#include "tracer/launches/control.h"
#include "tracer/launches/events.h"

#include <utlist.h>

/* Each snapshot takes a command buffer from the device's memory. Past this many in the process, a recording
 * has to do with a few. */
#define SNAPSHOTS_MAX 256
#define SNAPSHOTS_ALWAYS_ALLOWED 4
/* The device then has that many executions to work through, so holding the next one back does not idle it.
 * The limit is for executions that wait for something which the program has yet to do. */
#define SNAPSHOT_PATIENCE_NS 200000000u
#define SNAPSHOT_POLL_NS 50000
#define WHY_NO_SNAPSHOT "their list was executed again too many times without a wait"
#define WHY_NO_PRELUDE "the driver refused to save them before they were overwritten"
#define WHY_SHARED "instances of their graph ran on several lists at once"

struct snapshot_node {
    struct snapshot *snapshot;
    struct snapshot_node *prev, *next;
};

struct recording {
    _Atomic uint32_t references;
    pthread_mutex_t lock; /* over the rest; taken before any queue's */
    struct command *commands;
    uint32_t count, capacity, timer_count, last_mutated;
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
    const struct queue *last_queue;
    const void *last_instance;
    bool shared; /* a graph's instances may write the timers at the same time */
};

struct recording *recording_create(void) {
    struct recording *recording = calloc(1, sizeof *recording);
    if (recording)
        recording->references = 1;
    return recording;
}

struct recording *recording_hold(struct recording *recording) {
    recording->references++;
    return recording;
}

static void drop_oldest_snapshot(struct recording *recording) {
    struct snapshot_node *oldest = recording->snapshots;
    DL_DELETE(recording->snapshots, oldest);
    recording->snapshot_count--;
    if (recording->last_gate == oldest->snapshot)
        recording->last_gate = NULL;
    snapshot_release(oldest->snapshot);
    free(oldest);
}

static void drop_snapshots(struct recording *recording) {
    while (recording->snapshots)
        drop_oldest_snapshot(recording);
}

static void release_command(const struct command *command) {
    struct launch *launch = launch_collect(command->last_launch) ? NULL : launch_lock(command->last_launch);
    if (launch) {
        launch_disown_token(launch);
        launch_unlock(command->last_launch);
    }
    if (command->token)
        launches_control.hooks->released(command->token);
    timer_release(command->timer);
}

/* The program may have seen its own last event while the device has yet to reach the tail that follows it. */
static void let_tail_pass(const struct recording *recording) {
    if (!recording->tail || recording->timers == TIMERS_CLEAR)
        return;
    uint64_t deadline_ns = trace_now_ns() + SNAPSHOT_PATIENCE_NS;
    while (timer_poll(recording->tail) == ZE_RESULT_NOT_READY && trace_now_ns() < deadline_ns)
        nanosleep(&(struct timespec){.tv_nsec = SNAPSHOT_POLL_NS}, NULL);
}

void recording_clear(struct recording *recording) {
    pthread_mutex_lock(&recording->lock);
    let_tail_pass(recording);
    if (recording->snapshots)
        queues_collect(COLLECT_QUIETLY, NULL);
    for (uint32_t i = 0; i < recording->count; i++)
        release_command(&recording->commands[i]);
    drop_snapshots(recording);
    timer_release(recording->tail);
    recording->tail = NULL;
    recording->count = recording->timer_count = 0;
    recording->timers = TIMERS_CLEAR;
    pthread_mutex_unlock(&recording->lock);
}

void recording_release(struct recording *recording) {
    if (!recording || recording->references-- > 1)
        return;
    recording_clear(recording);
    free(recording->commands);
    free(recording);
}

static bool make_room(struct recording *recording) {
    if (recording->count < recording->capacity)
        return true;
    uint32_t capacity = recording->capacity ? 2 * recording->capacity : 4;
    struct command *commands = reallocarray(recording->commands, capacity, sizeof *commands);
    if (commands) {
        recording->commands = commands;
        recording->capacity = capacity;
    }
    return commands != NULL;
}

void recording_add(struct recording *recording, const struct command *command) {
    pthread_mutex_lock(&recording->lock);
    drop_snapshots(recording);
    if (make_room(recording)) {
        recording->commands[recording->count++] = *command;
        recording->timer_count += command->timer != NULL;
    } else {
        /* The list still uses the timer and whatever the token stands for, so both are left to it. */
        trace_count_loss("commands of regular lists", WHY_NO_MEMORY, 1);
    }
    pthread_mutex_unlock(&recording->lock);
}

void recording_close(struct recording *recording, const struct list *list) {
    pthread_mutex_lock(&recording->lock);
    recording->in_order = list->in_order || list->queue; /* any of a graph's lists may be */
    if (recording->in_order && recording->timer_count > 0 && !recording->tail &&
        recording->timers == TIMERS_CLEAR) {
        struct timer *tail = timers_take(list->engine.timers, 1);
        if (tail && ze.zeCommandListAppendSignalEvent(list->handle, tail->event) == ZE_RESULT_SUCCESS)
            recording->tail = tail;
        else
            timer_release(tail);
    }
    pthread_mutex_unlock(&recording->lock);
}

void recording_mutate(struct recording *recording, uint64_t mutable_id,
                      void (*change)(struct command *command, const void *argument), const void *argument) {
    pthread_mutex_lock(&recording->lock);
    /* Ids usually rise with the commands, so a program that updates them in turn finds each at once. */
    for (uint32_t i = 0; i < recording->count; i++) {
        uint32_t index = (recording->last_mutated + i) % recording->count;
        if (recording->commands[index].mutable_id == mutable_id) {
            change(&recording->commands[index], argument);
            recording->last_mutated = index;
            break;
        }
    }
    pthread_mutex_unlock(&recording->lock);
}

/* Returns whether all of the last execution has ended. */
static bool collect_last_execution(struct recording *recording) {
    bool ended = true;
    for (uint32_t i = 0; ended && i < recording->count; i++)
        ended = launch_collect(recording->commands[i].last_launch);
    return ended;
}

static bool reset_timers_on_host(struct recording *recording) {
    if (recording->last_gate && snapshot_poll(recording->last_gate) != SNAPSHOT_TAKEN)
        return false;
    if (recording->in_order && (!recording->tail || timer_poll(recording->tail) != ZE_RESULT_SUCCESS))
        return false;
    bool reset = !recording->tail || ze.zeEventHostReset(recording->tail->event) == ZE_RESULT_SUCCESS;
    for (uint32_t i = 0; reset && i < recording->count; i++)
        if (recording->commands[i].timer)
            reset = ze.zeEventHostReset(recording->commands[i].timer->event) == ZE_RESULT_SUCCESS;
    return reset;
}

static bool oldest_snapshot_is_idle(struct recording *recording) {
    return recording->snapshots && snapshot_idle(recording->snapshots->snapshot);
}

static void wait_for_oldest_snapshot(struct recording *recording) {
    uint64_t deadline_ns = trace_now_ns() + (recording->out_of_patience ? 0 : SNAPSHOT_PATIENCE_NS);
    for (;; nanosleep(&(struct timespec){.tv_nsec = SNAPSHOT_POLL_NS}, NULL)) {
        queues_collect(COLLECT_QUIETLY, NULL);
        recording->out_of_patience = !oldest_snapshot_is_idle(recording);
        if (!recording->out_of_patience || trace_now_ns() >= deadline_ns)
            return;
    }
}

/* NULL if there is none to be had. */
static struct snapshot *next_snapshot(struct recording *recording, struct queue *queue) {
    bool at_limit =
        snapshot_count() >= SNAPSHOTS_MAX && recording->snapshot_count >= SNAPSHOTS_ALWAYS_ALLOWED;
    if (at_limit)
        wait_for_oldest_snapshot(recording);
    else
        queue_collect(queue, COLLECT_QUIETLY, 0);

    struct snapshot_node *node = recording->snapshots;
    if (oldest_snapshot_is_idle(recording)) {
        if (snapshot_rearm(node->snapshot, &queue->engine)) {
            DL_DELETE(recording->snapshots, node);
            DL_APPEND(recording->snapshots, node);
            return node->snapshot;
        }
        drop_oldest_snapshot(recording);
    } else if (at_limit) {
        return NULL;
    }
    node = malloc(sizeof *node);
    if (!node || !(node->snapshot = snapshot_create(&queue->engine, recording->timer_count))) {
        free(node);
        return NULL;
    }
    DL_APPEND(recording->snapshots, node);
    recording->snapshot_count++;
    return node->snapshot;
}

/* Points what is left of the last execution at the snapshot, if there is one. */
static void divert_last_execution(struct recording *recording, struct snapshot *snapshot) {
    const char *why = recording->shared ? WHY_SHARED : WHY_NO_SNAPSHOT;
    for (uint32_t i = 0, index = 0; i < recording->count; i++) {
        struct command *command = &recording->commands[i];
        struct launch *launch = launch_lock(command->last_launch);
        if (launch) {
            if (launch->event)
                launch_divert(command->last_launch.queue, launch, launch->timer ? snapshot : NULL, index,
                              launch->timer ? why : "their mutable list was executed again without a wait");
            launch_unlock(command->last_launch);
        }
        command->last_launch = (struct launch_ref){0};
        index += command->timer != NULL;
    }
}

static ze_command_list_handle_t prelude_of(struct recording *recording, struct snapshot *snapshot) {
    ze_event_handle_t *events = calloc(recording->timer_count + 1, sizeof *events);
    if (!events) {
        snapshot_fail(snapshot);
        return NULL;
    }
    uint32_t count = 0;
    for (uint32_t i = 0; i < recording->count; i++)
        if (recording->commands[i].timer)
            events[count++] = recording->commands[i].timer->event;
    events[count] = recording->tail ? recording->tail->event : NULL;
    ze_command_list_handle_t prelude = snapshot_list(snapshot, events, recording->tail ? 1 : 0);
    free(events);
    return prelude;
}

/* A graph follows its previous execution even on another list, but the driver's wait for that comes after the
 * prelude (CommandQueueHw::dispatchPatchPreambleCommandListWaitSync). The tail speaks of that execution only
 * once its gate is taken, and its diverted launches keep the gate from being rearmed. */
static void wait_for_last_execution(struct execution *execution) {
    const struct recording *recording = execution->recording;
    struct snapshot *gate = recording->last_gate;
    if (!recording->tail || recording->timers != TIMERS_FOLLOWED)
        return;
    if (gate && gate != execution->snapshot && snapshot_poll(gate) == SNAPSHOT_PENDING)
        execution->prelude_waits[execution->prelude_wait_count++] = snapshot_event(gate);
    execution->prelude_waits[execution->prelude_wait_count++] = recording->tail->event;
}

/* Makes the timers ready for another execution. Returns NULL, or why that one cannot be timed. */
static const char *prepare_timers(struct execution *execution, const void *instance, struct queue *queue,
                                  bool last_ended) {
    struct recording *recording = execution->recording;
    bool graph_moved = instance && queue != recording->last_queue;
    recording->shared |= graph_moved && instance != recording->last_instance && !last_ended;
    if (recording->shared) {
        divert_last_execution(recording, NULL);
        return WHY_SHARED;
    }
    if (recording->timers == TIMERS_CLEAR || recording->timer_count == 0 ||
        (last_ended && recording->timers == TIMERS_FOLLOWED && reset_timers_on_host(recording))) {
        if (!last_ended)
            divert_last_execution(recording, NULL);
        recording->last_gate = NULL;
        execution->timers_were_clear = true;
        return NULL;
    }
    struct snapshot *snapshot = next_snapshot(recording, queue);
    divert_last_execution(recording, snapshot);
    if (!snapshot)
        return WHY_NO_SNAPSHOT;
    execution->prelude = prelude_of(recording, snapshot);
    if (!execution->prelude)
        return WHY_NO_PRELUDE;
    execution->snapshot = snapshot_hold(snapshot);
    if (graph_moved && instance == recording->last_instance)
        wait_for_last_execution(execution);
    recording->last_gate = snapshot;
    return NULL;
}

/* Mutation can take a timer out of the list, although the command still holds it. */
static bool has_timer(const struct command *command) {
    return command->timer && !command->borrows;
}

/* `launch` serves all of an execution's commands in turn, and has what they share. */
static void describe(struct launch *launch, const struct command *command, const struct execution *execution,
                     const char *why_untimed) {
    launch->submit.shape = command->shape;
    launch->submit.bytes = command->bytes;
    launch->submit.queried = command->token != NULL;
    launch->token = command->token;
    launch->unrecorded = command->shape == 0;
    launch->prints = command->kernel.variant && command->kernel.variant->prints;
    launch->why_untimed = has_timer(command) ? why_untimed : command->why_untimed;
    launch->timer = has_timer(command) && !why_untimed ? timer_hold(command->timer) : NULL;
    launch->event = launch->timer ? launch->timer->event : launch->borrows ? command->signal : NULL;
    launch->gate = launch->timer && execution->snapshot ? snapshot_hold(execution->snapshot) : NULL;
}

static void submit_command(struct execution *execution, struct command *command, struct queue *queue,
                           struct launch *launch, const char *why_untimed) {
    enum event_use use = EVENT_SWAP;
    struct event *event = command->signal ? event_claim(command->signal, NULL, &use) : NULL;
    launch->borrows = command->borrows && use == EVENT_BORROW_OR_SWAP ? event_waiters(event) : NULL;
    command->last_launch = (struct launch_ref){0};
    if (execution->launches && (command->shape || command->timer) && command_runs(command)) {
        describe(launch, command, execution, why_untimed);
        command->last_launch = execution->launches[execution->launch_count++] =
            queue_submit(queue, launch, false);
    }
    if (launch->borrows)
        event_link_borrowed(event, command->last_launch);
    else if (event && has_timer(command))
        event_link_swapped(event, command->last_launch,
                           event_wants_timer(event) ? timer_hold(command->timer) : NULL);
}

struct execution recording_execute(struct recording *recording, const void *instance, struct queue *queue,
                                   const struct trace_submit *origin) {
    struct execution execution = {.recording = recording_hold(recording)};
    pthread_mutex_lock(&recording->lock);
    bool last_ended = collect_last_execution(recording);
    execution.overlaps = !last_ended || recording->timers == TIMERS_UNKNOWN;
    const char *why_untimed =
        origin || !last_ended ? prepare_timers(&execution, instance, queue, last_ended) : NULL;
    recording->last_queue = queue;
    recording->last_instance = instance;
    if (origin && recording->count > 0 &&
        !(execution.launches = calloc(recording->count, sizeof *execution.launches)))
        trace_count_loss("commands", WHY_NO_MEMORY, recording->count);
    recording->timers = execution.launches && !why_untimed ? TIMERS_FOLLOWED : TIMERS_UNKNOWN;

    struct launch launch = {.submit = origin ? *origin : (struct trace_submit){0}};
    for (struct command *command = recording->commands; command < recording->commands + recording->count;
         command++) {
        if (command->token)
            launches_control.hooks->executing(command->token, execution.overlaps);
        submit_command(&execution, command, queue, &launch, why_untimed);
    }
    pthread_mutex_unlock(&recording->lock);
    return execution;
}

/* The execution, or its prelude, will not run. */
static void lose_track(struct execution *execution) {
    if (execution->snapshot)
        snapshot_fail(execution->snapshot);
    pthread_mutex_lock(&execution->recording->lock);
    execution->recording->timers = execution->timers_were_clear ? TIMERS_CLEAR : TIMERS_UNKNOWN;
    pthread_mutex_unlock(&execution->recording->lock);
}

void execution_lose_prelude(struct execution *execution) {
    lose_track(execution);
    for (uint32_t i = 0; i < execution->launch_count; i++) {
        struct launch_ref ref = execution->launches[i];
        struct launch *launch = launch_lock(ref);
        if (!launch)
            continue;
        if (launch->timer && launch->event)
            launch_divert(ref.queue, launch, NULL, 0, WHY_NO_PRELUDE);
        launch_unlock(ref);
    }
}

void execution_accept(struct execution *execution, bool accepted) {
    for (uint32_t i = 0; i < execution->launch_count; i++)
        queue_accept(execution->launches[i], accepted);
    if (!accepted)
        lose_track(execution);
    snapshot_release(execution->snapshot);
    free(execution->launches);
    recording_release(execution->recording);
}
