#include "tracer/launches/events.h"

#include "tracer/launches/event_state.h"
#include "tracer/launches/graphs.h"
#include "tracer/launches/launch_settings.h"
#include "tracer/launches/method.h"
#include "tracer/launches/polling.h"
#include "tracer/launches/state.h"

#define WHY_SIGNALLED "their event was signalled again before they ended"
#define WHY_DESTROYED "their event was destroyed before they ended"

/* Each takes device memory until its immediate list is destroyed. */
#define SNAPSHOTS_ON_IMMEDIATE_LISTS_MAX 64

struct event *event_find(ze_event_handle_t handle) {
    return handle_map_find(&launches_state.events.by_handle, handle);
}

static struct link exchange_link(struct event *event, struct link link) {
    lock_take(&event->lock);
    struct link old = event->link;
    event->link = link;
    lock_release(&event->lock);
    return old;
}

/* A borrowed event is about to lose its times. If its launch is still running, and `list` is ordered after
 * it, the device saves them there. Returns whether the launch had ended. */
static bool give_back(ze_event_handle_t handle, const struct link *old, struct list *list, const char *why) {
    if (launch_collect(old->launch))
        return true;
    /* The driver recycles a counter-based event's times without regard to a copy that is yet to run. */
    struct snapshot *copy = list && !old->may_count ? snapshot_create(&list->engine, 1) : NULL;
    if (old->may_count ||
        (copy && ++launches_state.events.snapshots_on_immediate_lists >= SNAPSHOTS_ON_IMMEDIATE_LISTS_MAX))
        launches_state.events.are_reused_on_device = true;
    struct launch *launch = launch_lock(old->launch);
    if (launch) {
        launch_divert(old->launch.queue, launch, copy, 0, why);
        launch_unlock(old->launch);
    }
    if (launch && copy)
        snapshot_append(copy, list->handle, &handle);
    snapshot_release(copy);
    return false;
}

/* `list` is the one that the calling thread is appending to, if any. Returns whether the event had been
 * borrowed by a launch that has ended. */
static bool settle(struct event *event, struct link old, struct list *list, bool ordered, const char *why) {
    if (old.lent && list && list->queue && (list->queue->flags & TRACE_QUEUE_IMMEDIATE))
        queue_release_timer(list->queue, old.lent);
    else
        timer_release(old.lent);
    return old.borrowed && give_back((void *)event->entry.handle, &old, ordered ? list : NULL, why);
}

static void remove_event(ze_event_handle_t handle) {
    struct event *event = handle_map_remove(&launches_state.events.by_handle, handle);
    if (!event)
        return;
    settle(event, exchange_link(event, (struct link){0}), NULL, false, WHY_DESTROYED);
    timer_release(event->planned);
    free(event);
}

static struct event *add_event(ze_event_handle_t handle, struct event_traits traits) {
    struct event *event = calloc(1, sizeof *event);
    if (!event)
        return NULL;
    event->traits = traits;
    event->serial = ++launches_state.events.count;
    if (handle_map_add(&launches_state.events.by_handle, handle, &event->entry))
        return event;
    free(event);
    return NULL;
}

/* For events that come by IPC, or from a function that we do not see. */
static struct event *add_unknown_event(ze_event_handle_t handle) {
    lock_take(&launches_state.events.unknown_lock);
    struct event *event = handle_map_find(&launches_state.events.by_handle, handle);
    if (!event)
        event = add_event(handle, (struct event_traits){.asked_for_times = true});
    lock_release(&launches_state.events.unknown_lock);
    return event;
}

/* An in-order immediate list makes an event counter-based. With the timestamps that we have added, the
 * program's own questions about it could then spin. A status query can be answered by a stand-in, but a wait
 * cannot, so where waits spin the event is kept plain. Returns whether it needs stand-ins. */
static bool prevent_spinning(struct event *event, const struct list *list) {
    if (!list || !list->queue || !list->in_order || !traits_upgraded(&event->traits))
        return false;
    /* After a counter-based event with timestamps, the list would wait for every kernel on its engine. */
    if (!polling_waits_spin(list->engine.device) && !list_is_beside_poller(list))
        return true;
    /* The list would wait for a plain event, and keep a kernel that polls from the one that it waits for. */
    if (list->holds.had_poller && shared_engine_has_poller(list->shared_engine))
        return false;
    if (!event->is_kept_plain && list->engine.timers)
        event->is_kept_plain = timers_keep_plain(list->engine.timers, (void *)event->entry.handle);
    return false;
}

/* `list` is NULL for the host and for an execution, and `queue` for the host. */
static enum event_state signal_again(struct event *event, struct list *list, struct queue *queue) {
    bool may_spin = prevent_spinning(event, list);
    struct link old = exchange_link(event, (struct link){.signalled = true,
                                                         .unsure = queue != NULL,
                                                         .queue = queue,
                                                         .stand_ins = may_spin ? list->engine.timers : NULL});
    bool same_list = list && list->queue == old.launch.queue && list->queue &&
                     (list->queue->flags & TRACE_QUEUE_IMMEDIATE);
    /* A list that is capturing would put the snapshot into its graph (captureCommand). */
    bool ended =
        settle(event, old, list, same_list && launches_state.graphs.capture_count == 0, WHY_SIGNALLED);
    if (!old.signalled)
        return EVENT_CLEAR;
    return ended && !old.unsure && !old.may_count ? EVENT_OLD : EVENT_BUSY;
}

/* As CommandListCoreFamily::handleCounterBasedEventOperations decides. A graph takes either kind.
 */
static bool is_refused(const struct event_traits *traits, const struct list *list) {
    bool suits =
        list->queue ? traits->for_immediate || launches_state.graphs.capture_count > 0 : traits->for_regular;
    return traits->counter_based && !(list->in_order && suits);
}

static struct event *find_or_add(ze_event_handle_t handle) {
    struct event *event = handle_map_find(&launches_state.events.by_handle, handle);
    return event ? event : add_unknown_event(handle);
}

struct event *event_prepare_signal(ze_event_handle_t handle, struct list *list, bool is_recorded,
                                   enum event_state *state) {
    struct event *event = find_or_add(handle);
    if (event && is_refused(&event->traits, list))
        *state = EVENT_REFUSED;
    else
        *state = event && !is_recorded ? signal_again(event, list, list->queue) : EVENT_BUSY;
    return event;
}

struct event *event_signalled_by_execution(ze_event_handle_t handle, struct queue *queue) {
    struct event *event = find_or_add(handle);
    if (event)
        signal_again(event, NULL, queue);
    return event;
}

/* `list` is the immediate list that the reset is being appended to, or NULL for an execution. */
static void reset_on_device(struct event *event, struct list *list, struct queue *queue) {
    struct link old = exchange_link(event, (struct link){.signalled = true});
    bool ended = settle(event, old, list, launches_state.graphs.capture_count == 0,
                        "their event was reset on the device");
    bool unsure = old.unsure || (old.borrowed && !ended);
    exchange_link(event, (struct link){.signalled = true,
                                       .unsure = unsure,
                                       .was_reset = true,
                                       .unpollable = list != NULL,
                                       .queue = !unsure || old.queue == queue ? queue : NULL});
}

void event_reset_by_execution(ze_event_handle_t handle, struct queue *queue) {
    struct event *event = handle_map_find(&launches_state.events.by_handle, handle);
    if (event)
        reset_on_device(event, NULL, queue);
}

bool event_is_counter_based(const struct event *event) {
    return event->traits.counter_based;
}

bool event_wants_timer(const struct event *event) {
    return event && event->traits.asked_for_times;
}

bool event_wants_host_times(const struct event *event) {
    return event && event->traits.asked_for_host_times;
}

static void set_link(struct event *event, struct link link) {
    if (!event)
        return;
    if (!launches_state.events.any_linked)
        launches_state.events.any_linked = true;
    settle(event, exchange_link(event, link), NULL, false, WHY_SIGNALLED);
}

void event_link_swapped(struct event *event, struct launch_ref launch, struct timer *lent, bool prints) {
    set_link(event, (struct link){.signalled = true,
                                  .unsure = true,
                                  .prints = prints,
                                  .launch = launch,
                                  .queue = launch.queue,
                                  .lent = lent});
}

/* The event_prepare_signal() before this has emptied the link, and what it left there still holds. */
void event_link_borrowed(struct event *event, struct launch_ref launch, bool may_count) {
    if (!event)
        return;
    struct link link = event_read_link(event, false);
    set_link(event, (struct link){.signalled = true,
                                  .borrowed = true,
                                  .may_count = may_count,
                                  .unsure = !launch.queue,
                                  .launch = launch,
                                  .queue = link.queue,
                                  .stand_ins = link.stand_ins});
}

static struct event *find_linked(ze_event_handle_t handle) {
    return handle && launches_state.events.any_linked
               ? handle_map_find(&launches_state.events.by_handle, handle)
               : NULL;
}

void event_signalled(ze_event_handle_t handle, struct list *list) {
    struct event *event = find_linked(handle);
    if (event)
        signal_again(event, list, list ? list->queue : NULL);
}

struct link event_read_link(struct event *event, bool hold_timer) {
    lock_take(&event->lock);
    struct link link = event->link;
    if (hold_timer && link.lent)
        timer_hold(link.lent);
    lock_release(&event->lock);
    return link;
}

const _Atomic uint32_t *event_waiters(const struct event *event) {
    static const _Atomic uint32_t none;
    return event ? &event->waiters : &none;
}

struct event *event_wait_begins(ze_event_handle_t handle) {
    struct event *event = handle_map_find(&launches_state.events.by_handle, handle);
    if (!event || !event->traits.readable)
        return NULL;
    event->waiters++;
    /* Lets a poll that has already begun come to its end. */
    struct link link = event_read_link(event, false);
    if (link.borrowed && launch_lock(link.launch))
        launch_unlock(link.launch);
    return event;
}

void event_wait_ends(struct event *event) {
    if (event)
        event->waiters--;
}

struct timer *event_status_stand_in(ze_event_handle_t handle) {
    struct event *event = find_linked(handle);
    struct timer_pool *pool = event ? event_read_link(event, false).stand_ins : NULL;
    return pool && ze.zeEventHostSynchronize(handle, 0) == ZE_RESULT_NOT_READY
               ? timers_take(pool, TIMER_QUIET, 1)
               : NULL;
}

void event_waited(ze_event_handle_t handle) {
    struct event *event = find_linked(handle);
    struct launch_ref launch = event ? event_read_link(event, false).launch : (struct launch_ref){0};
    if (launch.queue) {
        queue_collect(launch.queue, COLLECT_ALL, 0);
        if (launch.queue->pending_count > 0)
            launch_collect(launch);
    }
    if (!launch.queue || launch.queue->dependent)
        queues_collect(COLLECT_ALL, launch.queue);
}

/* The driver ties a kernel's output to its signal event, which is now the timer (EventImp::hostSynchronize).
 */
void event_waited_and_print(ze_event_handle_t handle) {
    event_waited(handle);
    struct event *event = find_linked(handle);
    struct timer *timer = event && event_read_link(event, false).prints ? event_timer_for_host(handle) : NULL;
    if (timer)
        ze.zeEventHostSynchronize(timer->event, 0);
    timer_release(timer);
}

void event_plan(ze_event_handle_t handle, struct timer *timer) {
    struct event *event = handle_map_find(&launches_state.events.by_handle, handle);
    if (!event_wants_timer(event))
        return;
    lock_take(&event->lock);
    struct timer *old = event->planned;
    event->planned = timer ? timer_hold(timer) : NULL;
    lock_release(&event->lock);
    timer_release(old);
}

struct timer *event_timer_for_list(ze_event_handle_t handle, const struct list *list) {
    struct event *event = handle_map_find(&launches_state.events.by_handle, handle);
    if (!event)
        return NULL;
    lock_take(&event->lock);
    bool runs_later = list->recorded_list || launches_state.graphs.capture_count > 0;
    struct timer *timer = runs_later && event->planned ? event->planned : event->link.lent;
    if (timer)
        timer_hold(timer);
    lock_release(&event->lock);
    return timer;
}

struct timer *event_timer_for_host(ze_event_handle_t handle) {
    struct event *event = find_linked(handle);
    if (!event)
        return NULL;
    struct link link = event_read_link(event, true);
    if (!link.lent || launch_collect(link.launch))
        return link.lent;
    timer_release(link.lent);
    return NULL;
}

struct event_traits event_traits_of(ze_event_handle_t handle) {
    const struct event *event = handle_map_find(&launches_state.events.by_handle, handle);
    return event ? event->traits : (struct event_traits){0};
}

void event_add(ze_event_handle_t handle, const struct event_traits *traits) {
    remove_event(handle);
    if (traits)
        add_event(handle, *traits);
    if (traits && traits->borrowable && !launches_state.events.any_linked &&
        (traits_upgraded(traits) || !pause_covers(PAUSE_RECORDS)))
        launches_state.events.any_linked = true;
}

static bool release_if_in_pool(void *entry, void *pool) {
    struct event *event = entry;
    if (event->traits.pool == pool)
        settle(event, exchange_link(event, (struct link){.signalled = true}), NULL, false, WHY_DESTROYED);
    return false;
}

/* Programs do destroy a pool before its events, whose memory goes with it. */
ZE_CALLBACK(before_pool_destroy, ze_event_pool_destroy_params_t) {
    ZE_CALLBACK_GUARD();
    const struct event_traits *traits = pool_traits(*params->phEventPool);
    if (traits && traits->readable && queues_borrow())
        handle_map_search(&launches_state.events.by_handle, release_if_in_pool, *params->phEventPool);
    pool_remove(*params->phEventPool);
}

ZE_CALLBACK(after_create, ze_event_create_params_t) {
    ZE_CALLBACK_GUARD();
    if (result == ZE_RESULT_SUCCESS)
        event_add(**params->pphEvent, pool_traits(*params->phEventPool));
}

ZE_CALLBACK(before_destroy, ze_event_destroy_params_t) {
    ZE_CALLBACK_GUARD();
    remove_event(*params->phEvent);
}

ZE_CALLBACK(before_close_ipc, ze_event_counter_based_close_ipc_handle_params_t) {
    ZE_CALLBACK_GUARD();
    remove_event(*params->phEvent);
}

ZE_CALLBACK(before_host_reset, ze_event_host_reset_params_t) {
    ZE_CALLBACK_GUARD();
    struct event *event = find_linked(*params->phEvent);
    if (event && !event->traits.counter_based)
        settle(event, exchange_link(event, (struct link){0}), NULL, false,
               "their event was reset before they ended");
}

ZE_CALLBACK(before_host_signal, ze_event_host_signal_params_t) {
    ZE_CALLBACK_GUARD();
    event_signalled(*params->phEvent, NULL);
}

ZE_CALLBACK(before_device_reset, ze_command_list_append_event_reset_params_t) {
    ZE_CALLBACK_GUARD();
    struct event *event = handle_map_find(&launches_state.events.by_handle, *params->phEvent);
    if (!event || event->traits.counter_based)
        return;
    struct list *list = list_find(*params->phCommandList);
    struct recorded_list *recorded_list = list ? list_recorded_list(list) : NULL;
    if (recorded_list) {
        event->is_reset_by_recorded_list = true;
        recorded_list_save_times(recorded_list, list, *params->phEvent);
        recorded_list_add(recorded_list, &(struct command){.resets = *params->phEvent});
    } else if (list) {
        event->is_reset_by_immediate_list = true;
        reset_on_device(event, list, list->queue);
    }
}

void events_register(const struct ze_tracer *tracer) {
    pools_register(tracer);
    ZE_TRACER_REGISTER(tracer, EventPoolDestroy, before_pool_destroy, NULL);
    ZE_TRACER_REGISTER(tracer, EventCreate, NULL, after_create);
    ZE_TRACER_REGISTER(tracer, EventDestroy, before_destroy, NULL);
    ZE_TRACER_REGISTER(tracer, EventCounterBasedCloseIpcHandle, before_close_ipc, NULL);
    ZE_TRACER_REGISTER(tracer, EventHostReset, before_host_reset, NULL);
    ZE_TRACER_REGISTER(tracer, EventHostSignal, before_host_signal, NULL);
    ZE_TRACER_REGISTER(tracer, CommandListAppendEventReset, before_device_reset, NULL);
}

static bool take_back_timer(void *entry, void *context) {
    struct event *event = entry;
    lock_take(&event->lock);
    if (event->link.lent && timer_pool_context(event->link.lent->pool) == context)
        event->link.lent = NULL;
    if (event->planned && timer_pool_context(event->planned->pool) == context)
        event->planned = NULL;
    if (event->link.stand_ins && timer_pool_context(event->link.stand_ins) == context)
        event->link.stand_ins = NULL;
    lock_release(&event->lock);
    return false;
}

void events_end_context(ze_context_handle_t context) {
    handle_map_search(&launches_state.events.by_handle, take_back_timer, context);
}
