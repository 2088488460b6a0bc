#include "tracer/launches/overlap.h"

#include "tracer/launches/launch_settings.h"
#include "tracer/launches/lists.h"
#include "tracer/launches/state.h"

/* Looking at every queue is too slow for every launch. */
#define COMMANDS_PER_LOOK 16

/* Most members of a latest_command publish nothing, so they need no order. */
#define STORE(member, value) atomic_store_explicit(&(member), value, memory_order_relaxed)

static struct latest_command *latest_for(struct list *list) {
    return list->recorded_list ? &list->latest : &launches_state.latest_on_device[list->engine.device->id];
}

static bool waits_for(const struct command_events *events, const struct latest_command *latest) {
    for (uint32_t i = 0; events->waits && i < events->wait_count; i++)
        if (events->waits[i] == latest->signal || events->waits[i] == latest->relay)
            return true;
    return false;
}

static bool is_in_line(const struct list *list, const struct latest_command *latest) {
    return latest->list == list && (list->in_order || latest->is_fenced);
}

static bool comes_after(const struct list *list, const struct command_events *events,
                        const struct latest_command *latest) {
    const struct queue *queue = latest->queue;
    return !latest->list || is_in_line(list, latest) ||
           (queue && latest->is_followed && queue->pending_count == 0) || waits_for(events, latest);
}

/* Whether everything before the next command of this list is known to end before that starts. */
static bool has_cleared(const struct list *list, const struct latest_command *latest) {
    if (!list->queue)
        return is_in_line(list, latest);
    const bool own_cleared = list->queue->pending_count == 0 || is_in_line(list, latest);
    return own_cleared && latest->crowded % COMMANDS_PER_LOOK == 1 && !queues_beside(list->queue, true);
}

/* Returns whether the command starts only after all earlier ones have ended. */
static bool follow(struct list *list, const struct command_events *events, struct variant *variant,
                   bool is_followed) {
    struct latest_command *latest = latest_for(list);
    uint32_t crowded = latest->crowded;
    if (!comes_after(list, events, latest)) {
        struct variant *overtaken = latest->variant;
        if (overtaken && !overtaken->is_overtaken)
            overtaken->is_overtaken = true;
        if (latest->list != list && !latest->queues_overlap)
            latest->queues_overlap = true;
        crowded = 1;
    } else if (crowded) {
        crowded = has_cleared(list, latest) ? 0 : crowded % COMMANDS_PER_LOOK + 1;
    }
    STORE(latest->crowded, crowded);
    STORE(latest->list, list);
    /* Pairs with the load in comes_after(), which goes on to read the queue. */
    atomic_store_explicit(&latest->queue, list->queue, memory_order_release);
    atomic_store_explicit(&latest->variant, variant, memory_order_release); /* pairs with the load above */
    STORE(latest->signal, events->signal);
    STORE(latest->relay, NULL);
    STORE(latest->is_followed, is_followed);
    STORE(latest->is_fenced, false);
    return !crowded;
}

/* A kernel's first launch has no history. Nothing can overtake it only if its list is in order, and there is
 * no other queue to submit to. */
static bool has_good_history(const struct list *list, struct variant *variant) {
    if (variant->was_appended)
        return !variant->is_overtaken;
    variant->was_appended = true;
    return list->in_order && list->queue && !queues_beside(list->queue, false);
}

bool overlap_note_append(struct list *list, const struct command_events *events, struct variant *variant,
                         bool is_followed) {
    /* A copy engine is not held by a query, but its commands pass dependencies on. */
    if (list->queue && (list->queue->flags & TRACE_QUEUE_COPY_ONLY)) {
        overlap_note_ordering(list, events, false);
        return false;
    }
    const bool is_first = follow(list, events, variant, is_followed);
    if (!variant || !has_good_history(list, variant) || !is_first)
        return false;
    return list->queue || !launches_state.latest_on_device[list->engine.device->id].queues_overlap;
}

void overlap_note_ordering(struct list *list, const struct command_events *events, bool is_barrier) {
    if (!list || !launch_settings.samples)
        return;
    struct latest_command *latest = latest_for(list);
    const bool is_own = latest->list == list;
    if (!is_in_line(list, latest) && !(is_own && is_barrier && events->wait_count == 0) &&
        !waits_for(events, latest))
        return;
    if (events->signal)
        STORE(latest->relay, events->signal);
    /* What the compute list of a wait does next also comes after a command of another list. */
    if (is_own || !list->queue || !(list->queue->flags & TRACE_QUEUE_COPY_ONLY)) {
        STORE(latest->list, list);
        STORE(latest->is_fenced, true);
    }
}

void overlap_note_submission(struct list *target) {
    if (!launch_settings.samples || (target->queue->flags & TRACE_QUEUE_COPY_ONLY))
        return;
    follow(target, &(struct command_events){0}, NULL, true);
    /* The driver ends each submission with a command that waits for all of it. */
    STORE(latest_for(target)->is_fenced, true);
}
