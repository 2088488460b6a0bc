#include "tracer/launches/control.h"
#include "tracer/launches/patience.h"
#include "tracer/launches/recording_state.h"

#include <utlist.h>

/* Each takes a kernel and device memory. Past this many, a recording's commands are swapped instead. */
#define SAVES_MAX 64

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

void recording_drop_oldest_snapshot(struct recording *recording) {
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
        recording_drop_oldest_snapshot(recording);
}

static void drop_events(struct recording *recording) {
    struct named_event *named, *next;
    HASH_ITER (hh, recording->events, named, next) {
        HASH_DEL(recording->events, named);
        free(named);
    }
}

static void drop_saves(struct recording *recording) {
    struct saved_times *save, *next;
    LL_FOREACH_SAFE (recording->saves, save, next) {
        times_buffer_return(save->first_barrier->pool, save->buffer);
        timer_release(save->first_barrier);
        free(save);
    }
    recording->saves = NULL;
    recording->save_count = 0;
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

static bool tail_has_passed(void *recording) {
    return timer_poll(((struct recording *)recording)->tail) != ZE_RESULT_NOT_READY;
}

void recording_clear(struct recording *recording) {
    pthread_mutex_lock(&recording->lock);
    /* The program may have seen its own last event while the device has yet to reach the tail after it. */
    if (recording->tail && recording->timers != TIMERS_CLEAR)
        patience_insist(tail_has_passed, recording);
    if (recording->snapshots)
        queues_collect(COLLECT_QUIETLY, NULL);
    for (uint32_t i = 0; i < recording->count; i++)
        end_last_launch(&recording->commands[i]);
    for (uint32_t i = 0; i < recording->count; i++) {
        if (recording->commands[i].token)
            launches_control.hooks->released(recording->commands[i].token);
        timer_release(recording->commands[i].timer);
    }
    drop_snapshots(recording);
    drop_events(recording);
    drop_saves(recording);
    timer_release(recording->tail);
    recording->tail = NULL;
    recording->count = recording->timer_count = 0;
    recording->timers = TIMERS_CLEAR;
    recording->why_unfollowed = NULL;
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

struct named_event *recording_find_event(const struct recording *recording, ze_event_handle_t handle) {
    struct named_event *named;
    HASH_FIND_PTR(recording->events, &handle, named);
    return named;
}

/* NULL if there is no memory. */
static struct named_event *name_event(struct recording *recording, ze_event_handle_t handle) {
    struct named_event *named = recording_find_event(recording, handle);
    if (named || !(named = calloc(1, sizeof *named)))
        return named;
    named->handle = handle;
    HASH_ADD_PTR(recording->events, handle, named);
    if (named->hh.tbl)
        return named;
    free(named);
    return NULL;
}

static void note_event_of(struct recording *recording, uint32_t index) {
    struct command *command = &recording->commands[index];
    ze_event_handle_t handle = command->signal ? command->signal : command->resets;
    struct named_event *named = handle ? name_event(recording, handle) : NULL;
    /* After an earlier signal in the same execution, nothing tells whose times the event has. */
    command->is_overwritten = !named || named->is_signalled;
    if (!named)
        return;
    if (named->borrower)
        recording->commands[named->borrower - 1].is_overwritten = true;
    named->borrower = command->borrows && !command->is_overwritten ? index + 1 : 0;
    named->is_signalled |= command->signal != NULL;
}

void recording_refresh_events(struct recording *recording) {
    if (!recording->events_are_stale)
        return;
    recording->events_are_stale = false;
    drop_events(recording);
    for (uint32_t i = 0; i < recording->count; i++)
        note_event_of(recording, i);
}

void recording_add(struct recording *recording, const struct command *command) {
    pthread_mutex_lock(&recording->lock);
    drop_snapshots(recording);
    if (make_room(recording)) {
        recording->commands[recording->count++] = *command;
        recording->timer_count += command->timer != NULL;
        note_event_of(recording, recording->count - 1);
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
        struct timer *tail = timers_take(list->engine.timers, TIMER_FLUSHING, 1);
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
            ze_event_handle_t signal = recording->commands[index].signal;
            change(&recording->commands[index], argument);
            recording->events_are_stale |= recording->commands[index].signal != signal;
            recording->last_mutated = index;
            break;
        }
    }
    pthread_mutex_unlock(&recording->lock);
}

bool recording_can_borrow(struct recording *recording, ze_event_handle_t event) {
    pthread_mutex_lock(&recording->lock);
    const struct named_event *named = recording_find_event(recording, event);
    bool can_borrow = !(named && named->is_signalled) && recording->save_count < SAVES_MAX;
    pthread_mutex_unlock(&recording->lock);
    return can_borrow;
}

/* A copy that is built in would go on reading an event that the program has exchanged, and may have
 * destroyed. A counter-based event has other memory for its times at each use. */
static struct command *command_to_save(struct recording *recording, const struct named_event *named) {
    struct command *command = named && named->borrower ? &recording->commands[named->borrower - 1] : NULL;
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
static struct timer *append_save(struct recording *recording, const struct list *list,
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
    LL_PREPEND(recording->saves, save);
    recording->save_count++;
    if (ze.zeCommandListAppendBarrier(list->handle, first->event, 0, NULL) == ZE_RESULT_SUCCESS &&
        append_query(list, events, count, save->buffer->times) &&
        ze.zeCommandListAppendBarrier(list->handle, last->event, 0, NULL) == ZE_RESULT_SUCCESS)
        return last;
    timer_release(last);
    return NULL;
}

/* Programs tend to reset many events in a row, so one copy takes all that are borrowed so far. */
static void save_all(struct recording *recording, const struct list *list) {
    ze_event_handle_t *events = calloc(HASH_COUNT(recording->events), sizeof *events);
    if (!events)
        return;
    uint32_t count = 0;
    for (struct named_event *named = recording->events; named; named = named->hh.next)
        if (command_to_save(recording, named))
            events[count++] = named->handle;
    struct timer *timer = append_save(recording, list, events, count);
    for (uint32_t i = 0; timer && i < count; i++) {
        struct named_event *named = recording_find_event(recording, events[i]);
        struct command *command = &recording->commands[named->borrower - 1];
        command->borrows = false;
        command->timer = timer_hold(timer);
        command->saved = &recording->saves->buffer->times[i];
        named->borrower = 0;
        recording->timer_count++;
    }
    timer_release(timer);
    free(events);
}

/* The copy would take the id that a mutable list has just given out, and would wait for a kernel that polls.
 */
void recording_save_times(struct recording *recording, const struct list *list, ze_event_handle_t event) {
    if (list->mutable_id || list->may_be_saved || list->holds.runs_poller || !list->computes)
        return;
    pthread_mutex_lock(&recording->lock);
    if (command_to_save(recording, recording_find_event(recording, event)))
        save_all(recording, list);
    pthread_mutex_unlock(&recording->lock);
}

void recording_give_up(struct recording *recording, const char *why) {
    pthread_mutex_lock(&recording->lock);
    recording->why_unfollowed = why;
    pthread_mutex_unlock(&recording->lock);
}

bool recording_has_timers(struct recording *recording) {
    pthread_mutex_lock(&recording->lock);
    bool has_timers = recording->timer_count > 0;
    pthread_mutex_unlock(&recording->lock);
    return has_timers;
}
