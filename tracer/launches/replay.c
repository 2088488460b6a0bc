#include "tracer/launches/replay.h"

#include "tracer/launches/bounded_wait.h"
#include "tracer/launches/launch_settings.h"
#include "tracer/launches/recorded_list_private.h"

#include <utlist.h>

/* Each snapshot takes a command buffer from the device's memory. Past this many in the process, a recorded
 * list has to do with a few. */
#define SNAPSHOTS_MAX 256
#define SNAPSHOTS_ALWAYS_ALLOWED 4
#define WHY_NO_SNAPSHOT "their list was executed again too many times without a wait"
#define WHY_NO_PRELUDE "the driver refused to save them before they were overwritten"
#define WHY_SHARED "instances of their graph ran on several lists at once"

/* What the snapshot ahead of an execution has to do. */
struct snapshot_needs {
    bool any, timers;
    uint32_t event_count; /* of the program's */
    uint64_t content;
};

/* Returns whether all of the last execution has ended. */
static bool collect_last_execution(struct recorded_list *recorded_list) {
    bool ended = true;
    for (uint32_t i = 0; ended && i < recorded_list->count; i++)
        ended = launch_collect(recorded_list->commands[i].last_launch);
    return ended;
}

static bool reset_timers_on_host(struct recorded_list *recorded_list) {
    if (recorded_list->last_gate && snapshot_poll(recorded_list->last_gate) != SNAPSHOT_TAKEN)
        return false;
    if (recorded_list->in_order &&
        (!recorded_list->tail || timer_poll(recorded_list->tail) != ZE_RESULT_SUCCESS))
        return false;
    bool reset = !recorded_list->tail || ze.zeEventHostReset(recorded_list->tail->event) == ZE_RESULT_SUCCESS;
    for (uint32_t i = 0; reset && i < recorded_list->count; i++)
        if (recorded_list->commands[i].timer)
            reset = ze.zeEventHostReset(recorded_list->commands[i].timer->event) == ZE_RESULT_SUCCESS;
    return reset;
}

static bool oldest_snapshot_is_idle(struct recorded_list *recorded_list) {
    return recorded_list->snapshots && snapshot_idle(recorded_list->snapshots->snapshot);
}

static bool collect_until_idle(void *recorded_list) {
    queues_collect(COLLECT_QUIETLY, NULL);
    if (((struct recorded_list *)recorded_list)->events)
        queue_collect(((struct recorded_list *)recorded_list)->last_queue, COLLECT_ALL, 0);
    return oldest_snapshot_is_idle(recorded_list);
}

/* The device has that many executions to work through, so holding the next one back does not idle it. */
static void wait_for_oldest_snapshot(struct recorded_list *recorded_list) {
    recorded_list->out_of_patience =
        !(recorded_list->out_of_patience ? collect_until_idle(recorded_list)
                                         : bounded_wait(collect_until_idle, recorded_list));
}

/* NULL if there is none to be had. */
static struct snapshot *next_snapshot(struct recorded_list *recorded_list, struct queue *queue,
                                      const struct snapshot_needs *needs) {
    bool at_limit =
        snapshot_count() >= SNAPSHOTS_MAX && recorded_list->snapshot_count >= SNAPSHOTS_ALWAYS_ALLOWED;
    if (at_limit)
        wait_for_oldest_snapshot(recorded_list);
    else
        queue_collect(queue, recorded_list->events ? COLLECT_ALL : COLLECT_QUIETLY, 0);

    struct snapshot_node *node = recorded_list->snapshots;
    if (oldest_snapshot_is_idle(recorded_list)) {
        if (node->content == needs->content && snapshot_rearm(node->snapshot, &queue->engine)) {
            DL_DELETE(recorded_list->snapshots, node);
            DL_APPEND(recorded_list->snapshots, node);
            return node->snapshot;
        }
        recorded_list_drop_oldest_snapshot(recorded_list);
    } else if (at_limit) {
        return NULL;
    }
    uint32_t count = (needs->timers ? recorded_list->timer_count : 0) + needs->event_count;
    node = malloc(sizeof *node);
    if (!node || !(node->snapshot = snapshot_create(&queue->engine, count))) {
        free(node);
        return NULL;
    }
    node->content = needs->content;
    DL_APPEND(recorded_list->snapshots, node);
    recorded_list->snapshot_count++;
    return node->snapshot;
}

static void divert(struct launch_ref ref, struct snapshot *snapshot, uint32_t index, const char *why) {
    struct launch *launch = launch_lock(ref);
    if (!launch)
        return;
    if (launch->event)
        launch_divert(ref.queue, launch, snapshot, index, why);
    launch_unlock(ref);
}

/* Points the launches of the last execution that still need its timers at the snapshot, if there is one. */
static void divert_last_execution(struct recorded_list *recorded_list, struct snapshot *snapshot) {
    const char *why = recorded_list->shared ? WHY_SHARED : WHY_NO_SNAPSHOT;
    for (uint32_t i = 0, index = 0; i < recorded_list->count; i++) {
        struct command *command = &recorded_list->commands[i];
        if (command_has_timer(command))
            divert(command->last_launch, snapshot, index, why);
        command->last_launch = (struct launch_ref){0};
        index += command->timer != NULL;
    }
}

static void look_ahead_at_events(struct recorded_list *recorded_list, struct queue *queue, bool is_recorded,
                                 struct snapshot_needs *needs) {
    recorded_list_refresh_events(recorded_list);
    for (struct named_event *named = recorded_list->events; named; named = named->hh.next) {
        named->outlook = event_look_ahead(named->handle, queue, is_recorded && named->borrower);
        needs->any |= named->outlook.needs_gate;
        if (named->outlook.needs_copy) {
            named->copy_index = needs->event_count++;
            needs->content = (needs->content + named->outlook.serial) * 0x9e3779b97f4a7c15u;
        }
    }
}

/* The events follow the first `first_index` entries of the snapshot, which may be NULL. */
static void divert_borrowers(struct recorded_list *recorded_list, struct snapshot *snapshot,
                             uint32_t first_index) {
    for (struct named_event *named = recorded_list->events; named; named = named->hh.next) {
        named->copy_index += first_index;
        divert(named->outlook.borrower, snapshot, named->copy_index, WHY_NO_SNAPSHOT);
    }
}

static ze_command_list_handle_t prelude_of(struct recorded_list *recorded_list, struct snapshot *snapshot,
                                           const struct snapshot_needs *needs) {
    struct snapshot_plan plan = {
        .events = calloc(recorded_list->timer_count + needs->event_count + 1, sizeof *plan.events),
        .saved = calloc(recorded_list->timer_count + 1, sizeof *plan.saved),
        .tail = needs->timers && recorded_list->tail ? recorded_list->tail->event : NULL};
    ze_command_list_handle_t prelude = NULL;
    if (plan.events && plan.saved) {
        for (uint32_t i = 0; needs->timers && i < recorded_list->count; i++) {
            const struct command *command = &recorded_list->commands[i];
            if (!command->timer)
                continue;
            plan.saved[plan.timer_count] = command->saved;
            plan.events[plan.timer_count++] = command->timer->event;
        }
        for (struct named_event *named = recorded_list->events; named; named = named->hh.next)
            if (named->outlook.needs_copy)
                plan.events[named->copy_index] = named->handle;
        prelude = snapshot_list(snapshot, &plan);
    } else {
        snapshot_fail(snapshot);
    }
    free(plan.events);
    free(plan.saved);
    return prelude;
}

/* A graph follows its previous execution even on another list, but the driver's wait for that comes after the
 * prelude (CommandQueueHw::dispatchPatchPreambleCommandListWaitSync). The tail speaks of that execution only
 * once its gate is taken, and its diverted launches keep the gate from being rearmed. */
static void wait_for_last_execution(struct execution *execution) {
    const struct recorded_list *recorded_list = execution->recorded_list;
    struct snapshot *gate = recorded_list->last_gate;
    if (!recorded_list->tail || recorded_list->timers != TIMERS_FOLLOWED)
        return;
    if (gate && gate != execution->snapshot && snapshot_poll(gate) == SNAPSHOT_PENDING)
        execution->prelude_waits[execution->prelude_wait_count++] = snapshot_event(gate);
    execution->prelude_waits[execution->prelude_wait_count++] = recorded_list->tail->event;
}

/* Returns whether the timers are ready for another execution without a snapshot. */
static bool clear_timers_on_host(struct recorded_list *recorded_list, bool last_ended) {
    return recorded_list->timers == TIMERS_CLEAR || recorded_list->timer_count == 0 ||
           (last_ended && recorded_list->timers == TIMERS_FOLLOWED && reset_timers_on_host(recorded_list));
}

/* Makes the timers and the borrowed events ready for another execution. Returns NULL, or why the commands
 * that need a snapshot for that cannot be timed. */
static const char *prepare(struct execution *execution, const void *instance, struct queue *queue,
                           bool is_recorded, bool last_ended) {
    struct recorded_list *recorded_list = execution->recorded_list;
    bool graph_moved = instance && queue != recorded_list->last_queue;
    recorded_list->shared |= graph_moved && instance != recorded_list->last_instance && !last_ended;
    struct snapshot_needs needs = {0};
    look_ahead_at_events(recorded_list, queue, is_recorded, &needs);
    if (!recorded_list->shared && (is_recorded || !last_ended)) {
        execution->timers_were_clear = clear_timers_on_host(recorded_list, last_ended);
        needs.timers = !execution->timers_were_clear;
    }
    if (execution->timers_were_clear)
        recorded_list->last_gate = NULL;
    needs.any = !recorded_list->shared && (needs.any || needs.timers);
    needs.content = needs.content * 2 + needs.timers;
    struct snapshot *snapshot = needs.any ? next_snapshot(recorded_list, queue, &needs) : NULL;
    if (!last_ended)
        divert_last_execution(recorded_list, needs.timers ? snapshot : NULL);
    divert_borrowers(recorded_list, snapshot, needs.timers ? recorded_list->timer_count : 0);
    if (!snapshot)
        return recorded_list->shared ? WHY_SHARED : needs.any ? WHY_NO_SNAPSHOT : NULL;
    execution->prelude = prelude_of(recorded_list, snapshot, &needs);
    if (!execution->prelude)
        return WHY_NO_PRELUDE;
    execution->snapshot = snapshot_hold(snapshot);
    if (needs.timers && graph_moved && instance == recorded_list->last_instance)
        wait_for_last_execution(execution);
    recorded_list->last_gate = snapshot;
    return NULL;
}

/* Returns whether the launch can be read from the command's own event. */
static bool describe_borrowing(struct launch *launch, const struct command *command,
                               const struct execution *execution) {
    const struct named_event *named =
        command->borrows && !command->is_overwritten
            ? recorded_list_find_event(execution->recorded_list, command->signal)
            : NULL;
    if (!named || !named->outlook.can_borrow || (named->outlook.needs_gate && !execution->snapshot))
        return false;
    launch->borrowing = named->outlook.borrowing;
    launch->copy_index = named->copy_index;
    return true;
}

/* `launch` serves all of an execution's commands in turn, and has what they share. */
static void describe(struct launch *launch, const struct command *command, const struct execution *execution,
                     const struct event *event, const char *why_untimed) {
    launch->submit.shape = command->shape;
    launch->submit.bytes = command->bytes;
    launch->submit.queried = command->token != NULL;
    launch->token = command->token;
    launch->unrecorded = command->shape == 0;
    launch->why_untimed =
        why_untimed && (command->timer || command->borrows) ? why_untimed : command->why_untimed;
    launch->timer = command_has_timer(command) && !why_untimed ? timer_hold(command->timer) : NULL;
    launch->saved = command->saved;
    launch->opening = command->opening ? command->opening->event : NULL;
    launch->borrows = describe_borrowing(launch, command, execution) ? event_waiters(event) : NULL;
    launch->event = launch->timer ? launch->timer->event : launch->borrows ? command->signal : NULL;
    launch->gate = launch->event && execution->snapshot ? snapshot_hold(execution->snapshot) : NULL;
}

static void submit_command(struct execution *execution, struct command *command, struct queue *queue,
                           struct launch *launch, const char *why_untimed) {
    if (command->resets)
        event_reset_by_execution(command->resets, queue);
    struct event *event = command->signal ? event_signalled_by_execution(command->signal, queue) : NULL;
    launch->borrows = NULL;
    command->last_launch = (struct launch_ref){0};
    if (execution->launches && (command->shape || command_has_timer(command)) && command_runs(command)) {
        describe(launch, command, execution, event, why_untimed);
        command->last_launch = execution->launches[execution->launch_count++] =
            queue_submit(queue, launch, false);
        execution->held_back += command->is_held_back;
    }
    if (launch->borrows) {
        event_link_borrowed(event, command->last_launch, launch->borrowing.may_count);
    } else if (event && command_signals_timer(command)) {
        bool prints = command->kernel.variant && command->kernel.variant->prints;
        event_link_swapped(event, command->last_launch,
                           prints || event_wants_timer(event) ? timer_hold(command->timer) : NULL, prints);
    }
}

struct execution recorded_list_execute(struct recorded_list *recorded_list, const void *instance,
                                       struct queue *queue, const struct trace_submit *origin) {
    struct execution execution = {.recorded_list = recorded_list_hold(recorded_list)};
    pthread_mutex_lock(&recorded_list->lock);
    bool last_ended = collect_last_execution(recorded_list);
    execution.overlaps = !last_ended || recorded_list->timers == TIMERS_UNKNOWN;
    if (origin && recorded_list->why_unfollowed) {
        trace_count_loss("executions of lists", recorded_list->why_unfollowed, 1);
        origin = NULL;
    }
    const char *why_untimed = prepare(&execution, instance, queue, origin, last_ended);
    recorded_list->last_queue = queue;
    recorded_list->last_instance = instance;
    if (origin && recorded_list->count > 0 &&
        !(execution.launches = calloc(recorded_list->count, sizeof *execution.launches)))
        trace_count_loss("commands", WHY_NO_MEMORY, recorded_list->count);
    recorded_list->timers = execution.launches && !why_untimed ? TIMERS_FOLLOWED : TIMERS_UNKNOWN;

    struct launch launch = {.submit = origin ? *origin : (struct trace_submit){0}};
    for (struct command *command = recorded_list->commands;
         command < recorded_list->commands + recorded_list->count; command++) {
        if (command->token)
            launch_settings.hooks->executing(command->token, execution.overlaps);
        if (origin && command_is_left_out(command))
            queue_note_unmeasured(queue);
        submit_command(&execution, command, queue, &launch, why_untimed);
    }
    pthread_mutex_unlock(&recorded_list->lock);
    return execution;
}

/* The execution, or its prelude, will not run. */
static void lose_track(struct execution *execution) {
    if (execution->snapshot)
        snapshot_fail(execution->snapshot);
    pthread_mutex_lock(&execution->recorded_list->lock);
    execution->recorded_list->timers = execution->timers_were_clear ? TIMERS_CLEAR : TIMERS_UNKNOWN;
    pthread_mutex_unlock(&execution->recorded_list->lock);
}

void execution_lose_prelude(struct execution *execution) {
    lose_track(execution);
    for (uint32_t i = 0; i < execution->launch_count; i++) {
        struct launch_ref ref = execution->launches[i];
        struct launch *launch = launch_lock(ref);
        if (!launch)
            continue;
        if (launch->gate && launch->event)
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
    recorded_list_release(execution->recorded_list);
}
