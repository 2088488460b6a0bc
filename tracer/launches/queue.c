#include "tracer/launches/queue.h"

#include "tracer/launches/completion.h"
#include "tracer/launches/launch_settings.h"
#include "tracer/launches/state.h"

#include <utlist.h>

#define TIMERS_PER_REFILL 16
/* Below this many, an append takes new timers rather than poll for old ones. A later wait for the whole list
 * then collects them without any poll. */
#define PENDING_BEFORE_POLLING 1024
/* A queue in steady use stays active between its launches, so that those take no global lock. */
#define IDLE_VISITS_MAX 16

#define FOR_EACH_QUEUE(queue) \
    for (struct queue *queue = launches_state.queues.all; queue; queue = queue->next)

/* It needs no lock. A queue that leaves keeps its link, and one that joins goes to the front, so a walk may
 * meet a queue twice, but misses none that stays. */
#define FOR_EACH_ACTIVE_QUEUE(queue) \
    for (struct queue *queue = launches_state.queues.active; queue; queue = queue->next_active)

/* The caller holds the queue's lock, here and in the next function. */
static void activate(struct queue *queue) {
    lock_take(&launches_state.queues.lock);
    struct queue *first = launches_state.queues.active;
    queue->previous_active = NULL;
    queue->next_active = first;
    if (first)
        first->previous_active = queue;
    launches_state.queues.active = queue;
    lock_release(&launches_state.queues.lock);
    queue->is_active = true;
}

static void deactivate(struct queue *queue) {
    lock_take(&launches_state.queues.lock);
    struct queue *previous = queue->previous_active, *next = queue->next_active;
    *(previous ? &previous->next_active : &launches_state.queues.active) = next;
    if (next)
        next->previous_active = previous;
    lock_release(&launches_state.queues.lock);
    queue->is_active = false;
}

/* Returns an unused queue, locked. */
static struct queue *take_unused(void) {
    lock_take(&launches_state.queues.lock);
    struct queue *unused = launches_state.queues.unused;
    if (unused)
        launches_state.queues.unused = unused->next_unused;
    lock_release(&launches_state.queues.lock);
    if (unused) {
        lock_take(&unused->lock);
        return unused;
    }
    struct queue *queue = calloc(1, sizeof *queue);
    if (!queue)
        return NULL;
    lock_take(&queue->lock);
    queue->next = launches_state.queues.all;
    while (!atomic_compare_exchange_weak(&launches_state.queues.all, &queue->next, queue))
        continue;
    return queue;
}

struct queue *queue_open(const struct engine *engine, const ze_command_queue_desc_t *description,
                         bool immediate) {
    struct queue *queue = take_unused();
    if (!queue)
        return NULL;
    queue->engine = *engine;
    queue->index = description->index;
    queue->flags = immediate ? TRACE_QUEUE_IMMEDIATE : 0;
    if (immediate && (description->flags & ZE_COMMAND_QUEUE_FLAG_IN_ORDER))
        queue->flags |= TRACE_QUEUE_IN_ORDER;
    if (engine->device->queue_group_count && !ze_device_computes(engine->device, engine->ordinal))
        queue->flags |= TRACE_QUEUE_COPY_ONLY;
    queue->synchronous = description->mode == ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS;
    queue->dependent = !immediate;
    queue->has_unmeasured = false;
    queue->id = 0;
    queue->sequence = 0;
    queue->state = QUEUE_OPEN;
    lock_release(&queue->lock);
    return queue;
}

static void define(struct queue *queue) {
    queue->id = ++launches_state.queues.count;
    kernels_define_device(queue->engine.device);
    trace_define_queue(&(struct trace_queue){.id = queue->id,
                                             .device = queue->engine.device->id,
                                             .ordinal = queue->engine.ordinal,
                                             .index = queue->index,
                                             .flags = queue->flags});
}

void queue_note_unmeasured(struct queue *queue) {
    if (queue->has_unmeasured || atomic_exchange(&queue->has_unmeasured, true))
        return;
    lock_take(&queue->lock);
    if (!queue->id)
        define(queue);
    trace_define_unmeasured(&(struct trace_unmeasured){.queue = queue->id, .time_ns = trace_now_ns()});
    lock_release(&queue->lock);
}

/* On a virtual function the driver reads the clock with a command, and waits for it
 * (Device::getGlobalTimestampsUsingSubmission). So the first reading must come before any command that waits
 * for the host. */
void queue_expect_waits(struct queue *queue) {
    queue->dependent = true;
    if (!pause_covers(PAUSE_RECORDS))
        kernels_define_device(queue->engine.device);
}

static void flush_totals(struct queue *queue) {
    if (queue->id)
        unwritten_totals_flush(&queue->totals, queue->id, queue->engine.device->id);
}

static void unlock(struct queue *queue) {
    if (queue->state == QUEUE_CLOSING && !queue->anywhere && !queue->foreground) {
        flush_totals(queue);
        unwritten_totals_clear(&queue->totals);
        for (unsigned kind = 0; kind < TIMER_KINDS; kind++) {
            timers_return(queue->spare_timers[kind]);
            timers_return(queue->returned_timers[kind]);
            queue->spare_timers[kind] = queue->returned_timers[kind] = NULL;
        }
        queue->last_skip = NULL;
        queue->state = QUEUE_UNUSED;
        lock_take(&launches_state.queues.lock);
        LL_PREPEND2(launches_state.queues.unused, queue, next_unused);
        lock_release(&launches_state.queues.lock);
    }
    lock_release(&queue->lock);
}

/* Stops at the first launch that is still running, so the cost does not depend on how many are. */
static void collect_head(struct queue *queue, struct launch **head, uint64_t finished_count) {
    uint64_t now_ns = 0;
    for (struct launch *launch = *head, *next; launch && launch->accepted; launch = next) {
        next = launch->next;
        bool finished = launch->accepted <= finished_count;
        if (!completion_try(queue, launch, finished, &now_ns) && !finished)
            break;
    }
}

void queue_collect(struct queue *queue, enum collect_scope scope, uint64_t finished_count) {
    if (queue->pending_count == 0)
        return;
    if (launches_state.queues.waits_distrusted)
        finished_count = 0;
    lock_take(&queue->lock);
    collect_head(queue, &queue->anywhere, finished_count);
    if (scope == COLLECT_ALL && queue->foreground)
        collect_head(queue, &queue->foreground, finished_count);
    unlock(queue);
}

void queues_distrust_waits(void) {
    launches_state.queues.waits_distrusted = true;
}

static void note_idle(struct queue *queue) {
    unsigned visits = atomic_load_explicit(&queue->idle_visits, memory_order_relaxed) + 1;
    atomic_store_explicit(&queue->idle_visits, visits, memory_order_relaxed);
    if (visits < IDLE_VISITS_MAX)
        return;
    lock_take(&queue->lock);
    if (queue->is_active && queue->pending_count == 0)
        deactivate(queue);
    lock_release(&queue->lock);
}

bool queues_collect(enum collect_scope scope, const struct queue *except) {
    bool pending = false;
    FOR_EACH_ACTIVE_QUEUE(queue) {
        if (queue != except && queue->pending_count == 0)
            note_idle(queue);
        else if (queue != except)
            queue_collect(queue, scope, 0);
        pending |= queue->pending_count > 0;
    }
    return pending;
}

void queue_close(struct queue *queue) {
    queue_collect(queue, COLLECT_ALL, 0);
    lock_take(&queue->lock);
    queue->state = QUEUE_CLOSING;
    unlock(queue);
}

struct timer *queue_refill_timers(struct queue *queue, enum timer_kind kind) {
    lock_take(&queue->lock);
    if (!queue->returned_timers[kind] && queue->pending_count >= PENDING_BEFORE_POLLING)
        collect_head(queue, &queue->anywhere, 0);
    struct timer *timers = queue->returned_timers[kind];
    queue->returned_timers[kind] = NULL;
    lock_release(&queue->lock);
    return timers ? timers : timers_take(queue->engine.timers, kind, TIMERS_PER_REFILL);
}

void queue_release_timer(struct queue *queue, struct timer *timer) {
    if (timer->pool != queue->engine.timers)
        timer_release(timer);
    else if (timer_drop(timer))
        LL_PREPEND(queue->spare_timers[timer->kind], timer);
}

static struct unwritten_total *find_skips(struct queue *queue, const struct unwritten_key *key) {
    struct unwritten_total *total = unwritten_total_find(queue->totals.skips, key);
    if (total)
        return total;
    lock_take(&queue->lock);
    if (!queue->id)
        define(queue);
    if (unwritten_totals_are_many(queue->totals.skips)) {
        flush_totals(queue);
        unwritten_totals_clear(&queue->totals);
    }
    total = unwritten_total_add(&queue->totals.skips, key);
    lock_release(&queue->lock);
    return total;
}

void queue_count_skipped(struct queue *queue, const struct unwritten_key *key) {
    struct unwritten_total *total = queue->last_skip;
    if (!total || total->key.shape != key->shape || total->key.range != key->range ||
        total->key.stack != key->stack)
        total = queue->last_skip = find_skips(queue, key);
    if (total)
        atomic_store_explicit(&total->skipped, total->skipped + 1, memory_order_relaxed);
}

static void accept(struct queue *queue, struct launch *launch) {
    launch->accepted = queue->accepted_count + 1;
    /* This pairs with the loads in waits.c and lists.c, which tell how many launches a wait covers. */
    atomic_store_explicit(&queue->accepted_count, launch->accepted, memory_order_release);
    if (!launch->event && !launch->copy)
        completion_untimed(queue, launch, launch->why_untimed);
}

static void enter(struct queue *queue, struct launch *launch) {
    launch->serial = ++queue->serial;
    atomic_store_explicit(&queue->idle_visits, 0, memory_order_relaxed);
    if (!queue->is_active)
        activate(queue);
    struct launch **chain = queue_chain_of(queue, launch);
    DL_APPEND(*chain, launch);
    /* This pairs with the loads that take no lock, as in queue_collect(). */
    atomic_store_explicit(&queue->pending_count, queue->pending_count + 1, memory_order_release);
    if (launch->unrecorded)
        return;
    if (!queue->id)
        define(queue);
    launch->submit.queue = queue->id;
    launch->submit.sequence = ++queue->sequence;
    launch->submit_dropped = !trace_write_submit(trace_events(), &launch->submit);
    if (!launch->submit_dropped)
        return;
    if (unwritten_totals_are_many(queue->totals.drops))
        flush_totals(queue);
    unwritten_totals_add_submit(&queue->totals, &launch->submit);
}

/* With no memory to follow it, a launch is still counted. Its timer and token stay with the device. */
static void count_unfollowed(struct queue *queue, struct launch launch) {
    enter(queue, &launch);
    launch.timer = NULL;
    launch.token = NULL;
    completion_untimed(queue, &launch, WHY_NO_MEMORY);
    queue->spare_launches = launch.next;
}

struct launch_ref queue_submit(struct queue *queue, const struct launch *submitted, bool accepted) {
    struct launch_ref ref = {0};
    lock_take(&queue->lock);
    struct launch *launch = queue->spare_launches;
    if (launch)
        queue->spare_launches = launch->next;
    else
        launch = malloc(sizeof *launch);
    if (launch) {
        *launch = *submitted;
        enter(queue, launch);
        ref = (struct launch_ref){queue, launch, launch->serial};
        if (accepted)
            accept(queue, launch);
    } else {
        count_unfollowed(queue, *submitted);
    }
    lock_release(&queue->lock);
    return ref;
}

struct launch *launch_lock(struct launch_ref ref) {
    if (!ref.queue)
        return NULL;
    lock_take(&ref.queue->lock);
    if (ref.launch->serial == ref.serial)
        return ref.launch;
    lock_release(&ref.queue->lock);
    return NULL;
}

void launch_unlock(struct launch_ref ref) {
    unlock(ref.queue);
}

void queue_accept(struct launch_ref ref, bool accepted) {
    struct launch *launch = launch_lock(ref);
    if (!launch)
        return;
    if (accepted)
        accept(ref.queue, launch);
    else
        completion_untimed(ref.queue, launch, NULL);
    launch_unlock(ref);
}

bool launch_collect(struct launch_ref ref) {
    struct launch *launch = launch_lock(ref);
    if (!launch)
        return true;
    uint64_t now_ns = 0;
    bool ended = (launch->accepted || launch->borrows) && completion_try(ref.queue, launch, false, &now_ns);
    launch_unlock(ref);
    return ended;
}

void launch_disown_token(struct launch *launch) {
    if (launch->token && !launch->owns_token) {
        launch_settings.hooks->finished(launch->token, &launch->submit, false);
        launch->token = NULL;
    }
}

void launch_divert(struct queue *queue, struct launch *launch, struct snapshot *copy, uint32_t copy_index,
                   const char *why) {
    launch_disown_token(launch);
    launch->event = NULL;
    launch->why_untimed = why;
    launch->copy = copy ? snapshot_hold(copy) : NULL;
    launch->copy_index = copy_index;
    if (!copy && launch->accepted)
        completion_untimed(queue, launch, why);
}

bool queues_busy(ze_context_handle_t context) {
    bool busy = false;
    FOR_EACH_QUEUE(queue) {
        lock_take(&queue->lock);
        if (queue->engine.context == context) {
            collect_head(queue, &queue->anywhere, 0);
            collect_head(queue, &queue->foreground, 0);
            busy |= queue->pending_count > 0;
        }
        unlock(queue);
    }
    return busy;
}

void queues_abandon(ze_context_handle_t context, const struct ze_device *device, const char *why) {
    FOR_EACH_QUEUE(queue) {
        lock_take(&queue->lock);
        if (queue->engine.context == context || queue->engine.device == device) {
            while (queue->anywhere)
                completion_abandon(queue, queue->anywhere, why);
            while (queue->foreground)
                completion_abandon(queue, queue->foreground, why);
        }
        unlock(queue);
    }
}

bool queues_beside(const struct queue *own, bool busy) {
    bool found = false;
    for (struct queue *queue = busy ? launches_state.queues.active : launches_state.queues.all;
         queue && !found; queue = busy ? queue->next_active : queue->next) {
        if (queue == own || queue->state == QUEUE_UNUSED || (busy && queue->pending_count == 0))
            continue;
        lock_take(&queue->lock);
        found = queue->engine.device == own->engine.device && !(queue->flags & TRACE_QUEUE_COPY_ONLY);
        lock_release(&queue->lock);
    }
    return found;
}

bool queues_borrow(void) {
    bool borrow = false;
    FOR_EACH_ACTIVE_QUEUE(queue) {
        lock_take(&queue->lock);
        borrow |= queue->foreground != NULL;
        lock_release(&queue->lock);
    }
    return borrow;
}

void queues_flush_totals(void) {
    FOR_EACH_QUEUE(queue) {
        lock_take(&queue->lock);
        flush_totals(queue);
        lock_release(&queue->lock);
    }
}
