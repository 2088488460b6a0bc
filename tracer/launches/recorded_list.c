#include "tracer/launches/bounded_wait.h"
#include "tracer/launches/launch_settings.h"
#include "tracer/launches/recorded_list_private.h"

#include <utlist.h>

/* Each takes a kernel and device memory. Past this many, a recorded list's commands are swapped instead. */
#define SAVES_MAX 64

struct recorded_list *recorded_list_create(void) {
    struct recorded_list *recorded_list = calloc(1, sizeof *recorded_list);
    if (recorded_list)
        recorded_list->references = 1;
    return recorded_list;
}

struct recorded_list *recorded_list_hold(struct recorded_list *recorded_list) {
    recorded_list->references++;
    return recorded_list;
}

void recorded_list_drop_oldest_snapshot(struct recorded_list *recorded_list) {
    struct snapshot_node *oldest = recorded_list->snapshots;
    DL_DELETE(recorded_list->snapshots, oldest);
    recorded_list->snapshot_count--;
    if (recorded_list->last_gate == oldest->snapshot)
        recorded_list->last_gate = NULL;
    snapshot_release(oldest->snapshot);
    free(oldest);
}

static void drop_snapshots(struct recorded_list *recorded_list) {
    while (recorded_list->snapshots)
        recorded_list_drop_oldest_snapshot(recorded_list);
}

static void drop_events(struct recorded_list *recorded_list) {
    struct named_event *named, *next;
    HASH_ITER (hh, recorded_list->events, named, next) {
        HASH_DEL(recorded_list->events, named);
        free(named);
    }
}

static void drop_saves(struct recorded_list *recorded_list) {
    struct saved_times *save, *next;
    LL_FOREACH_SAFE (recorded_list->saves, save, next) {
        times_buffer_return(save->first_barrier->pool, save->buffer);
        timer_release(save->first_barrier);
        free(save);
    }
    recorded_list->saves = NULL;
    recorded_list->save_count = 0;
}

static void end_last_launch(const struct command *command) {
    struct launch *launch = launch_collect(command->last_launch) ? NULL : launch_lock(command->last_launch);
    if (!launch)
        return;
    launch_disown_token(launch);
    if (launch->event && (launch->saved || launch->opening))
        launch_divert(command->last_launch.queue, launch, NULL, 0, "their list was reset before they ended");
    launch_unlock(command->last_launch);
}

static bool tail_has_passed(void *recorded_list) {
    return timer_poll(((struct recorded_list *)recorded_list)->tail) != ZE_RESULT_NOT_READY;
}

void recorded_list_clear(struct recorded_list *recorded_list) {
    pthread_mutex_lock(&recorded_list->lock);
    /* The program may have seen its own last event while the device has yet to reach the tail after it. */
    if (recorded_list->tail && recorded_list->timers != TIMERS_CLEAR)
        bounded_wait_regardless(tail_has_passed, recorded_list);
    if (recorded_list->snapshots)
        queues_collect(COLLECT_QUIETLY, NULL);
    for (uint32_t i = 0; i < recorded_list->count; i++)
        end_last_launch(&recorded_list->commands[i]);
    for (uint32_t i = 0; i < recorded_list->count; i++) {
        if (recorded_list->commands[i].token)
            launch_settings.hooks->released(recorded_list->commands[i].token);
        timer_release(recorded_list->commands[i].timer);
    }
    drop_snapshots(recorded_list);
    drop_events(recorded_list);
    drop_saves(recorded_list);
    timer_release(recorded_list->tail);
    recorded_list->tail = NULL;
    recorded_list->count = recorded_list->timer_count = 0;
    recorded_list->timers = TIMERS_CLEAR;
    recorded_list->why_unfollowed = NULL;
    pthread_mutex_unlock(&recorded_list->lock);
}

void recorded_list_release(struct recorded_list *recorded_list) {
    if (!recorded_list || recorded_list->references-- > 1)
        return;
    recorded_list_clear(recorded_list);
    free(recorded_list->commands);
    free(recorded_list);
}

static bool make_room(struct recorded_list *recorded_list) {
    if (recorded_list->count < recorded_list->capacity)
        return true;
    uint32_t capacity = recorded_list->capacity ? 2 * recorded_list->capacity : 4;
    struct command *commands = reallocarray(recorded_list->commands, capacity, sizeof *commands);
    if (commands) {
        recorded_list->commands = commands;
        recorded_list->capacity = capacity;
    }
    return commands != NULL;
}

struct named_event *recorded_list_find_event(const struct recorded_list *recorded_list,
                                             ze_event_handle_t handle) {
    struct named_event *named;
    HASH_FIND_PTR(recorded_list->events, &handle, named);
    return named;
}

/* NULL if there is no memory. */
static struct named_event *name_event(struct recorded_list *recorded_list, ze_event_handle_t handle) {
    struct named_event *named = recorded_list_find_event(recorded_list, handle);
    if (named || !(named = calloc(1, sizeof *named)))
        return named;
    named->handle = handle;
    HASH_ADD_PTR(recorded_list->events, handle, named);
    if (named->hh.tbl)
        return named;
    free(named);
    return NULL;
}

static void note_event_of(struct recorded_list *recorded_list, uint32_t index) {
    struct command *command = &recorded_list->commands[index];
    ze_event_handle_t handle = command->signal ? command->signal : command->resets;
    struct named_event *named = handle ? name_event(recorded_list, handle) : NULL;
    /* After an earlier signal in the same execution, nothing tells whose times the event has. */
    command->is_overwritten = !named || named->is_signalled;
    if (!named)
        return;
    if (named->borrower)
        recorded_list->commands[named->borrower - 1].is_overwritten = true;
    named->borrower = command->borrows && !command->is_overwritten ? index + 1 : 0;
    named->is_signalled |= command->signal != NULL;
}

void recorded_list_refresh_events(struct recorded_list *recorded_list) {
    if (!recorded_list->events_are_stale)
        return;
    recorded_list->events_are_stale = false;
    drop_events(recorded_list);
    for (uint32_t i = 0; i < recorded_list->count; i++)
        note_event_of(recorded_list, i);
}

void recorded_list_add(struct recorded_list *recorded_list, const struct command *command) {
    pthread_mutex_lock(&recorded_list->lock);
    drop_snapshots(recorded_list);
    if (make_room(recorded_list)) {
        recorded_list->commands[recorded_list->count++] = *command;
        recorded_list->timer_count += command->timer != NULL;
        note_event_of(recorded_list, recorded_list->count - 1);
    } else {
        /* The list still uses the timer and whatever the token stands for, so both are left to it. */
        trace_count_loss("commands of regular lists", WHY_NO_MEMORY, 1);
    }
    pthread_mutex_unlock(&recorded_list->lock);
}

void recorded_list_close(struct recorded_list *recorded_list, const struct list *list) {
    pthread_mutex_lock(&recorded_list->lock);
    recorded_list->in_order = list->in_order || list->queue; /* any of a graph's lists may be */
    if (recorded_list->in_order && recorded_list->timer_count > 0 && !recorded_list->tail &&
        recorded_list->timers == TIMERS_CLEAR) {
        struct timer *tail = timers_take(list->engine.timers, TIMER_FLUSHING, 1);
        if (tail && ze.zeCommandListAppendSignalEvent(list->handle, tail->event) == ZE_RESULT_SUCCESS)
            recorded_list->tail = tail;
        else
            timer_release(tail);
    }
    pthread_mutex_unlock(&recorded_list->lock);
}

void recorded_list_mutate(struct recorded_list *recorded_list, uint64_t mutable_id,
                          void (*change)(struct command *command, const void *argument),
                          const void *argument) {
    pthread_mutex_lock(&recorded_list->lock);
    /* Ids usually rise with the commands, so a program that updates them in turn finds each at once. */
    for (uint32_t i = 0; i < recorded_list->count; i++) {
        uint32_t index = (recorded_list->last_mutated + i) % recorded_list->count;
        if (recorded_list->commands[index].mutable_id == mutable_id) {
            ze_event_handle_t signal = recorded_list->commands[index].signal;
            change(&recorded_list->commands[index], argument);
            recorded_list->events_are_stale |= recorded_list->commands[index].signal != signal;
            recorded_list->last_mutated = index;
            break;
        }
    }
    pthread_mutex_unlock(&recorded_list->lock);
}

bool recorded_list_can_borrow(struct recorded_list *recorded_list, ze_event_handle_t event) {
    pthread_mutex_lock(&recorded_list->lock);
    const struct named_event *named = recorded_list_find_event(recorded_list, event);
    bool can_borrow = !(named && named->is_signalled) && recorded_list->save_count < SAVES_MAX;
    pthread_mutex_unlock(&recorded_list->lock);
    return can_borrow;
}

/* A copy that is built in would go on reading an event that the program has exchanged, and may have
 * destroyed. A counter-based event has other memory for its times at each use. */
static struct command *command_to_save(struct recorded_list *recorded_list, const struct named_event *named) {
    struct command *command = named && named->borrower ? &recorded_list->commands[named->borrower - 1] : NULL;
    return command && !command->signal_is_mutable && !event_traits_of(named->handle).counter_based ? command
                                                                                                   : NULL;
}

/* A capture copies the offsets, and without any puts all results in the first place
 * (Closure<zeCommandListAppendQueryKernelTimestamps>::IndirectArgs). A regular list would read them as it
 * runs. */
static bool append_query(const struct list *list, ze_event_handle_t *events, uint32_t count,
                         ze_kernel_timestamp_result_t *times) {
    size_t *offsets = list->queue ? calloc(count + 1, sizeof *offsets) : NULL;
    for (uint32_t i = 0; offsets && i < count; i++)
        offsets[i] = i * sizeof *times;
    bool appended = (offsets || !list->queue) &&
                    ze.zeCommandListAppendQueryKernelTimestamps(list->handle, count, events, times, offsets,
                                                                NULL, 0, NULL) == ZE_RESULT_SUCCESS;
    free(offsets);
    return appended;
}

/* Returns the timer of the last of the three commands, or NULL if they could not all be appended. */
static struct timer *append_save(struct recorded_list *recorded_list, const struct list *list,
                                 ze_event_handle_t *events, uint32_t count) {
    struct timer_pool *pool = list->engine.timers;
    struct saved_times *save = malloc(sizeof *save);
    struct timer *first = timers_take(pool, TIMER_QUIET, 1), *last = timers_take(pool, TIMER_FLUSHING, 1);
    if (!save || !first || !last || !(save->buffer = times_buffer_take(pool, count))) {
        timer_release(first);
        timer_release(last);
        free(save);
        return NULL;
    }
    save->first_barrier = first;
    LL_PREPEND(recorded_list->saves, save);
    recorded_list->save_count++;
    if (ze.zeCommandListAppendBarrier(list->handle, first->event, 0, NULL) == ZE_RESULT_SUCCESS &&
        append_query(list, events, count, save->buffer->times) &&
        ze.zeCommandListAppendBarrier(list->handle, last->event, 0, NULL) == ZE_RESULT_SUCCESS)
        return last;
    timer_release(last);
    return NULL;
}

/* Programs tend to reset many events in a row, so one copy takes all that are borrowed so far. */
static void save_all(struct recorded_list *recorded_list, const struct list *list) {
    ze_event_handle_t *events = calloc(HASH_COUNT(recorded_list->events), sizeof *events);
    if (!events)
        return;
    uint32_t count = 0;
    for (struct named_event *named = recorded_list->events; named; named = named->hh.next)
        if (command_to_save(recorded_list, named))
            events[count++] = named->handle;
    struct timer *timer = append_save(recorded_list, list, events, count);
    for (uint32_t i = 0; timer && i < count; i++) {
        struct named_event *named = recorded_list_find_event(recorded_list, events[i]);
        struct command *command = &recorded_list->commands[named->borrower - 1];
        command->borrows = false;
        command->timer = timer_hold(timer);
        command->saved = &recorded_list->saves->buffer->times[i];
        named->borrower = 0;
        recorded_list->timer_count++;
    }
    timer_release(timer);
    free(events);
}

/* The copy would take the id that a mutable list has just given out, and would wait for a kernel that polls.
 */
void recorded_list_save_times(struct recorded_list *recorded_list, const struct list *list,
                              ze_event_handle_t event) {
    if (list->mutable_id || list->may_be_saved || list->holds.runs_poller || !list->computes)
        return;
    pthread_mutex_lock(&recorded_list->lock);
    if (command_to_save(recorded_list, recorded_list_find_event(recorded_list, event)))
        save_all(recorded_list, list);
    pthread_mutex_unlock(&recorded_list->lock);
}

void recorded_list_give_up(struct recorded_list *recorded_list, const char *why) {
    pthread_mutex_lock(&recorded_list->lock);
    recorded_list->why_unfollowed = why;
    pthread_mutex_unlock(&recorded_list->lock);
}

bool recorded_list_has_timers(struct recorded_list *recorded_list) {
    pthread_mutex_lock(&recorded_list->lock);
    bool has_timers = recorded_list->timer_count > 0;
    pthread_mutex_unlock(&recorded_list->lock);
    return has_timers;
}
