#include "tracer/launches/holds.h"

#include "tracer/launches/lists.h"
#include "tracer/launches/state.h"

#define STORE(member, value) atomic_store_explicit(&(member), value, memory_order_relaxed)

struct shared_engine *shared_engine_join(const struct queue *queue) {
    lock_take(&launches_state.holds.lock);
    struct shared_engine *engine = launches_state.holds.engines;
    while (engine && (engine->device != queue->engine.device || engine->ordinal != queue->engine.ordinal ||
                      engine->index != queue->index))
        engine = engine->next;
    if (!engine && (engine = malloc(sizeof *engine))) {
        *engine = (struct shared_engine){queue->engine.device, queue->engine.ordinal, queue->index,
                                         launches_state.holds.engines};
        launches_state.holds.engines = engine;
    }
    lock_release(&launches_state.holds.lock);
    if (engine) {
        engine->users++;
        engine->grew_after_poller = engine->ran_poller;
        engine->asynchronous_users += !queue->synchronous;
    }
    return engine;
}

void shared_engine_leave(struct shared_engine *engine, const struct queue *queue) {
    engine->users--;
    engine->asynchronous_users -= !queue->synchronous;
}

static bool contains(const ze_event_handle_t *events, uint32_t count, ze_event_handle_t event) {
    for (uint32_t i = 0; events && i < count; i++)
        if (events[i] == event)
            return true;
    return false;
}

/* Another queue's commands stay pending until they are read, which can be well after their end. So the count
 * is an upper bound. */
bool hold_is_met(struct list *list, bool is_recorded, uint32_t wait_count, const ze_event_handle_t *waits) {
    bool is_met = list->holds.holds && !contains(waits, wait_count, list->holds.held_event) &&
                  (is_recorded || !launch_collect(list->holds.held_launch));
    list->holds.holds = false;
    struct shared_engine *engine = list->shared_engine;
    const struct queue *holder = is_recorded ? NULL : engine->holder;
    if (!holder)
        return is_met;
    STORE(engine->holder, NULL);
    return is_met || (holder != list->queue && holder->pending_count > 0 &&
                      !contains(waits, wait_count, engine->held_event));
}

void hold_note(struct list *list, struct launch_ref launch, ze_event_handle_t event) {
    if (!list->in_order) {
        list->holds.holds = true;
        list->holds.held_event = event;
        list->holds.held_launch = launch;
    }
    if (launch.queue && list->shared_engine->asynchronous_users > 1) {
        STORE(list->shared_engine->held_event, event);
        STORE(list->shared_engine->holder, list->queue);
    }
}

void holds_flush(void) {
    for (struct shared_engine *engine = launches_state.holds.engines; engine; engine = engine->next) {
        uint64_t count = engine->held_back ? atomic_exchange(&engine->held_back, 0) : 0;
        if (count)
            trace_count_loss(TRACE_LOSS_OVERLAPS, "Level Zero had no other way to time that one", count);
    }
}
