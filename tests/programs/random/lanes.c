/* Steps with immediate lists, their events, and waits. A command waits only for events that were submitted
 * before it, and the gate opens before the host waits, so the program cannot deadlock by itself. */
#include "tests/programs/random/actor.h"

void lane_create(struct actor *actor, struct lane *lane) {
    static const unsigned kinds[] = {0,
                                     0,
                                     LIST_IN_ORDER,
                                     LIST_IN_ORDER,
                                     LIST_IN_ORDER,
                                     LIST_COPY_ONLY,
                                     LIST_COPY_ONLY | LIST_IN_ORDER,
                                     LIST_SYNCHRONOUS};
    *lane = (struct lane){.flags = *PICK(actor, kinds)};
    if (actor_below(actor, 3)) {
        lane->immediate = gpu_immediate(actor->gpu, lane->flags);
    } else {
        lane->queue = gpu_queue(actor->gpu, lane->flags);
        lane->fence = queue_fence(lane->queue);
    }
}

void event_create(struct actor *actor, struct event *event) {
    static const unsigned kinds[] = {0, 0, EVENT_DEVICE_ONLY, EVENT_COUNTER, EVENT_COUNTER};
    *event = (struct event){.flags = *PICK(actor, kinds)};
    event->flags |= actor_below(actor, 2) ? EVENT_TIMESTAMP : 0;
    event->handle = gpu_event(actor->gpu, event->flags);
}

void actor_open_gate(struct actor *actor) {
    if (actor->gate)
        gate_open(actor->gate);
    actor->gate = NULL;
}

void actor_wait_for_lane(struct actor *actor, struct lane *lane) {
    actor_open_gate(actor);
    if (lane->queue)
        wait_queue(lane->queue);
    else
        wait_list(actor->gpu, lane->immediate);
    for (struct list *list = actor->lists; list < actor->lists + LISTS; list++)
        if (list->running_on == lane)
            list->running_on = NULL;
}

static struct lane *pick_immediate(struct actor *actor) {
    struct lane *lane = PICK(actor, actor->lanes);
    if (lane->flags & LIST_SYNCHRONOUS)
        actor_open_gate(actor);
    return lane->immediate ? lane : NULL;
}

static ze_event_handle_t pick_wait(struct actor *actor) {
    struct event *event = PICK(actor, actor->events);
    if (!event->submitted || actor_below(actor, 2))
        return NULL;
    event->awaited = true;
    return event->handle;
}

/* Only a counter-based event may be signalled again without a reset, and only in order. */
static ze_event_handle_t pick_signal(struct actor *actor, const struct lane *lane, ze_event_handle_t wait) {
    struct event *event = PICK(actor, actor->events);
    bool usable = event->flags & EVENT_COUNTER ? lane->flags & LIST_IN_ORDER : !event->submitted;
    bool spared = actor->spares_driver && event->awaited && event->flags & EVENT_TIMESTAMP;
    if (!usable || spared || event->handle == wait)
        return NULL;
    event->submitted = true;
    return event->handle;
}

void step_append(struct actor *actor) {
    struct lane *lane = pick_immediate(actor);
    if (!lane)
        return;
    ze_event_handle_t wait = pick_wait(actor), signal = pick_signal(actor, lane, wait);
    actor_append(actor, lane->immediate, lane->flags, &actor->tally, signal, wait);
}

void step_append_to_common_list(struct actor *actor) {
    pthread_mutex_lock(&actor->common->lock);
    actor_append(actor, actor->common->list, LIST_IN_ORDER, &actor->tally, NULL, NULL);
    pthread_mutex_unlock(&actor->common->lock);
}

void step_barrier(struct actor *actor) {
    struct lane *lane = pick_immediate(actor);
    if (!lane)
        return;
    ze_event_handle_t wait = pick_wait(actor), signal = pick_signal(actor, lane, wait);
    ZE(zeCommandListAppendBarrier(lane->immediate, signal, wait ? 1 : 0, &wait));
}

void step_close_gate(struct actor *actor) {
    struct lane *lane = PICK(actor, actor->lanes);
    if (!actor->gate && lane->immediate && !(lane->flags & LIST_SYNCHRONOUS))
        actor->gate = gate_close(actor->gpu, lane->immediate);
}

static bool host_can_wait_for(const struct event *event) {
    return event->submitted && !(event->flags & EVENT_DEVICE_ONLY);
}

static void reset_on_host(struct event *event) {
    ZE(zeEventHostReset(event->handle));
    event->submitted = false;
}

void step_wait_for_event(struct actor *actor) {
    struct event *event = PICK(actor, actor->events);
    if (!host_can_wait_for(event))
        return;
    actor_open_gate(actor);
    wait_event(event->handle);
    if (!event->awaited && !(event->flags & EVENT_COUNTER))
        reset_on_host(event);
}

void step_poll_event(struct actor *actor) {
    struct event *event = PICK(actor, actor->events);
    if (!host_can_wait_for(event))
        return;
    if (actor->polls_block && event->flags & EVENT_COUNTER)
        actor_open_gate(actor);
    ze_result_t result = zeEventHostSynchronize(event->handle, 0);
    REQUIRE(result == ZE_RESULT_SUCCESS || result == ZE_RESULT_NOT_READY);
}

/* An event that the list signals, resets and signals again. */
void step_reset_event_on_device(struct actor *actor) {
    struct lane *lane = pick_immediate(actor);
    if (!lane || lane->flags & LIST_IN_ORDER)
        return;
    ze_event_handle_t event = gpu_event(actor->gpu, actor_below(actor, 2) ? EVENT_TIMESTAMP : 0);
    actor_append(actor, lane->immediate, lane->flags, &actor->tally, event, NULL);
    ZE(zeCommandListAppendBarrier(lane->immediate, NULL, 0, NULL));
    ZE(zeCommandListAppendEventReset(lane->immediate, event));
    if (lane->flags & LIST_COPY_ONLY)
        actor->tally.untimable++; /* a copy engine cannot save the first command's times */
    actor_append(actor, lane->immediate, lane->flags, &actor->tally, event, NULL);
}

/* A counter-based event may be destroyed while it is pending, but pools stay: Intel's driver
 * may still touch an event's memory just after the host has seen it signalled. */
void step_replace_event(struct actor *actor) {
    struct event *event = PICK(actor, actor->events);
    if (event->awaited || (event->submitted && !(event->flags & EVENT_COUNTER)))
        return;
    ZE(zeEventDestroy(event->handle));
    event_create(actor, event);
}

void step_wait_for_lane(struct actor *actor) {
    actor_wait_for_lane(actor, PICK(actor, actor->lanes));
}

void step_wait_for_everything(struct actor *actor) {
    for (struct lane *lane = actor->lanes; lane < actor->lanes + LANES; lane++)
        actor_wait_for_lane(actor, lane);
    for (struct event *event = actor->events; event < actor->events + EVENTS; event++) {
        event->awaited = false;
        if (event->submitted && !(event->flags & EVENT_COUNTER))
            reset_on_host(event);
    }
}

/* Other lists' commands may wait on this one's counter, so all must have run. */
void step_replace_lane(struct actor *actor) {
    struct lane *lane = PICK(actor, actor->lanes);
    step_wait_for_everything(actor);
    if (lane->queue) {
        ZE(zeFenceDestroy(lane->fence));
        ZE(zeCommandQueueDestroy(lane->queue));
    } else {
        ZE(zeCommandListDestroy(lane->immediate));
        for (int i = 0; i < EVENTS && actor->spares_driver; i++)
            actor->events[i].submitted = false;
    }
    lane_create(actor, lane);
}
