/* Steps with regular lists. A list runs on one lane at a time, any number of times in a row. */
#include "tests/programs/random/actor.h"

enum {
    MOST_COMMANDS = 6
};

static void wait_for_list(struct actor *actor, struct list *list) {
    if (list->running_on)
        actor_wait_for_lane(actor, list->running_on);
}

static void renew(struct actor *actor, struct list *list) {
    static const unsigned kinds[] = {0, 0, LIST_IN_ORDER, LIST_IN_ORDER, LIST_COPY_ONLY};
    if (list->handle && actor_below(actor, 2)) {
        ZE(zeCommandListReset(list->handle));
    } else {
        if (list->handle)
            ZE(zeCommandListDestroy(list->handle));
        list->flags = *PICK(actor, kinds);
        list->handle = gpu_list(actor->gpu, list->flags);
    }
    if (list->event)
        ZE(zeEventDestroy(list->event));
    *list = (struct list){list->flags, list->handle};
    list->event_is_counter = list->flags & LIST_IN_ORDER && actor_below(actor, 2);
    unsigned timestamp = actor_below(actor, 2) ? EVENT_TIMESTAMP : 0;
    list->event = gpu_event(actor->gpu, timestamp | (list->event_is_counter ? EVENT_COUNTER_REGULAR : 0));
}

static void reset_own_event(struct list *list) {
    ZE(zeCommandListAppendBarrier(list->handle, NULL, 0, NULL));
    ZE(zeCommandListAppendEventReset(list->handle, list->event));
    list->needs_host_reset = false;
}

void step_build_list(struct actor *actor) {
    struct list *list = PICK(actor, actor->lists);
    actor_open_gate(actor);
    wait_for_list(actor, list);
    renew(actor, list);
    for (unsigned left = 1 + actor_below(actor, MOST_COMMANDS); left > 0; left--) {
        ze_event_handle_t wait = list->needs_host_reset && actor_below(actor, 2) ? list->event : NULL;
        ze_event_handle_t signal = !list->needs_host_reset && actor_below(actor, 2) ? list->event : NULL;
        actor_append(actor, list->handle, list->flags, &list->tally, signal, wait);
        list->needs_host_reset |= signal && !list->event_is_counter;
        if (list->needs_host_reset && actor_below(actor, 2))
            reset_own_event(list);
    }
    ZE(zeCommandListClose(list->handle));
}

static void submit(struct actor *actor, struct lane *lane, struct list *list) {
    if (lane->immediate) {
        ZE(NEWER(zeCommandListImmediateAppendCommandListsExp)(lane->immediate, 1, &list->handle, NULL, 0,
                                                              NULL));
        return;
    }
    bool with_fence = !lane->fence_in_use && actor_below(actor, 2);
    execute(lane->queue, list->handle, with_fence ? lane->fence : NULL);
    lane->fence_in_use |= with_fence;
}

void step_execute_list(struct actor *actor) {
    struct list *list = PICK(actor, actor->lists);
    struct lane *lane =
        list->running_on && actor_below(actor, 2) ? list->running_on : PICK(actor, actor->lanes);
    if (!list->handle || (list->flags ^ lane->flags) & LIST_COPY_ONLY)
        return;
    if (lane->flags & LIST_SYNCHRONOUS)
        actor_open_gate(actor);
    if (list->running_on != lane || list->needs_host_reset)
        wait_for_list(actor, list);
    if (list->needs_host_reset)
        ZE(zeEventHostReset(list->event));
    if (list->running_on && list->flags & LIST_COPY_ONLY)
        actor->tally.untimable += list->tally.transfers;
    submit(actor, lane, list);
    list->running_on = lane;
    for (int kernel = 0; kernel < KERNELS; kernel++)
        actor->tally.launches[kernel] += list->tally.launches[kernel];
    actor->tally.transfers += list->tally.transfers;
}

void step_wait_for_fence(struct actor *actor) {
    struct lane *lane = PICK(actor, actor->lanes);
    if (!lane->fence_in_use)
        return;
    actor_open_gate(actor);
    ZE(zeFenceHostSynchronize(lane->fence, UINT64_MAX));
    ZE(zeFenceReset(lane->fence));
    lane->fence_in_use = false;
}
