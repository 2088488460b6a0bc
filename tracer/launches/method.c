#include "tracer/launches/method.h"

#include "tracer/launches/launch_settings.h"
#include "tracer/launches/polling.h"
#include "tracer/launches/state.h"

#define WHY_POLLS "timing them could have made a kernel wait for ever for another"
#define WHY_SAVED "the program may save their list as a binary, which a timer would spoil"
#define WHY_ONE_PACKET "their event can be neither read nor signalled on two tiles"

static bool covers_signal(ze_mutable_command_exp_flags_t flags) {
    return !flags || (flags & ZE_MUTABLE_COMMAND_EXP_FLAG_SIGNAL_EVENT);
}

bool list_signal_is_mutable(const struct list *list) {
    return list->mutable_id && covers_signal(list->mutable_flags);
}

bool list_is_beside_poller(const struct list *list) {
    return !list->holds.had_poller && shared_engine_has_poller(list->shared_engine);
}

void method_note_poller(struct list *list, struct variant *variant) {
    if (variant->polling_launches < 2)
        variant->polling_launches++;
    if (list->in_order)
        list->holds.had_poller = true;
    else
        list->holds.runs_poller = true;
    if (list->shared_engine && !list->shared_engine->ran_poller)
        list->shared_engine->ran_poller = true;
}

/* Whether a command that waits for this one could keep a running kernel from the kernel that it waits for. An
 * in-order list runs nothing else meanwhile, so there it takes another list: one that shares the engine, or a
 * regular one in the same submission. The driver runs a graph's in-order lists one command at a time.
 * The other list may not exist yet, so a kernel must have been launched before without one coming after it.
 */
static bool hold_could_deadlock(const struct method_question *question) {
    const struct list *list = question->list;
    if (!list->in_order)
        return list->holds.runs_poller ||
               (!question->recorded_list && shared_engine_has_poller(list->shared_engine));
    if (!question->variant || !question->variant->polls)
        return false;
    if (list->recorded_list || question->recorded_list)
        return list->recorded_list;
    return list->shared_engine->users > 1 || list->shared_engine->grew_after_poller ||
           question->variant->polling_launches < 2;
}

/* Whether a kernel of an in-order immediate list should have a counter-based event, which leaves the engine
 * free for other lists. That has two prices. Only a wait can poll it, which would print the kernel's output
 * early. And the list's next command waits for all the kernels on the engine, including one that polls
 * (CommandListCoreFamily::appendWaitOnInOrderDependency). */
static bool should_count(const struct method_question *question) {
    const struct list *list = question->list;
    const struct variant *variant = question->variant;
    if (!list->queue || !variant || question->is_queried)
        return false;
    if (!variant->polls && (list->shared_engine->asynchronous_users <= 1 || list->queue->synchronous ||
                            variant->prints || list->shared_engine->ran_poller))
        return false;
    return launches_state.graphs.capture_count == 0 && polling_is_possible(list->engine.device);
}

static enum method choose_without_event(const struct method_question *question, const char **why_untimed) {
    if (question->list->may_be_saved) {
        *why_untimed = WHY_SAVED;
        return METHOD_NONE;
    }
    if (!question->list->in_order)
        return METHOD_TIMER;
    if (should_count(question))
        return METHOD_COUNTING_TIMER;
    if (!hold_could_deadlock(question))
        return METHOD_TIMER;
    *why_untimed = WHY_POLLS;
    return METHOD_NONE;
}

/* Returns NULL, or why the command's event has to stay where it is. */
static const char *why_not_swapped(const struct method_question *question) {
    if (question->list->may_be_saved)
        return WHY_SAVED;
    if (list_signal_is_mutable(question->list))
        return WHY_MUTABLE_SIGNAL;
    if (!event_can_be_swapped(question->event, question->list))
        return WHY_ONE_PACKET;
    return hold_could_deadlock(question) ? WHY_POLLS : NULL;
}

/* The signal of an event with timestamps, which follows a swapped command, drains the engine. */
static bool swap_would_stop_overlap(const struct method_question *question) {
    const struct list *list = question->list;
    if (list->in_order)
        return should_count(question) || (!question->recorded_list && list_is_beside_poller(list));
    return !question->is_queried &&
           (list->computes || (list->queue && launches_state.graphs.capture_count == 0));
}

enum method method_choose(const struct method_question *question, struct borrowing *borrowing,
                          const char **why_untimed) {
    if (!question->signal)
        return choose_without_event(question, why_untimed);
    if (question->state == EVENT_REFUSED) {
        *why_untimed = "their event does not suit their list";
        return METHOD_NONE;
    }
    const struct list *list = question->list;
    const char *why = why_not_swapped(question);
    if (!why && !swap_would_stop_overlap(question))
        return METHOD_TIMER;
    bool lends =
        (!question->recorded_list || recorded_list_can_borrow(question->recorded_list, question->signal)) &&
        event_lends_itself(question->event, question->state, list, question->recorded_list, why, borrowing);
    /* A bracket would include the time that the command waits for other events. */
    if (!lends && list->mutable_id && list->opening && question->wait_count == 0 &&
        !hold_could_deadlock(question))
        return METHOD_BRACKET;
    *why_untimed = why ? why : "their event was still in use when their list was executed";
    /* A mutable command may be given an event that can be read. */
    return lends || (list_signal_is_mutable(list) && question->event) ? METHOD_BORROW
           : why                                                      ? METHOD_NONE
                                                                      : METHOD_TIMER;
}

static struct timer *append_marker(const struct list *list) {
    struct timer *timer = timers_take(list->engine.timers, TIMER_QUIET, 1);
    if (!timer || ze.zeCommandListAppendBarrier(list->handle, timer->event, 0, NULL) == ZE_RESULT_SUCCESS)
        return timer;
    timer_release(timer);
    return NULL;
}

/* On an in-order list a barrier waits for nothing more than any command does. */
void method_open_bracket(struct list *list, ze_mutable_command_exp_flags_t flags) {
    list->opening =
        list->in_order && !list->may_be_saved && covers_signal(flags) ? append_marker(list) : NULL;
    if (list->opening)
        recorded_list_add(list->recorded_list, &(struct command){.timer = list->opening});
}

void method_close_bracket(struct list *list, struct command *command) {
    command->timer = append_marker(list);
    command->opening = command->timer ? list->opening : NULL;
    command->why_untimed = WHY_NO_TIMER;
}
