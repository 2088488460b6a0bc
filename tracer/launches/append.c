#include "tracer/launches/append.h"

#include "tracer/base/chance.h"
#include "tracer/launches/events.h"
#include "tracer/launches/forward.h"
#include "tracer/launches/graphs.h"
#include "tracer/launches/method.h"
#include "tracer/launches/state.h"

struct append {
    struct list *list;
    enum {
        APPEND_SKIPPED,   /* only counted */
        APPEND_SUBMITTED, /* the queue has it already */
        APPEND_DEFERRED,  /* goes to the queue or a recorded list once the driver accepts it */
    } stage;
    struct launch launch;
    struct kernel_launch kernel;
    struct launch_ref ref;
    ze_event_handle_t *signal_argument;
    ze_event_handle_t signal; /* the program's */
    struct event *event;
    uint32_t wait_count;
    const ze_event_handle_t *waits;
    enum method method;
    bool is_kernel;
};

/* The tracing layer never nests the callbacks of one thread. */
_Thread_local uint64_t launches_submit_ns;

static _Thread_local struct append current;

static void note_waits(struct list *list, uint32_t wait_count) {
    if (wait_count > 0 && list && list->queue && !list->queue->dependent)
        queue_expect_waits(list->queue);
}

void append_pass(struct list *list, ze_event_handle_t signal, uint32_t wait_count) {
    note_waits(list, wait_count);
    struct recorded_list *recorded_list = signal && list ? list_recorded_list(list) : NULL;
    if (recorded_list) {
        event_plan(signal, NULL);
        recorded_list_save_times(recorded_list, list, signal);
        recorded_list_add(recorded_list, &(struct command){.signal = signal});
    } else if (signal) {
        event_signalled(signal, list);
    }
}

void append_ordering(struct list *list, ze_event_handle_t signal, uint32_t wait_count) {
    append_pass(list, signal, wait_count);
    if (list)
        list->mutable_id = 0;
}

void append_unwanted(struct list *list, const struct append_call *call) {
    if (!list && !pause_covers(PAUSE_RECORDS))
        trace_count_loss("commands", "their list could not be followed", 1);
    append_pass(list, *call->signal, call->wait_count);
}

/* Whether the command may end up in a recorded list, rather than run now. */
static bool may_be_recorded(const struct list *list) {
    return list->recorded_list || launches_state.graphs.capture_count > 0;
}

static inline void use_timer(struct append *append, enum timer_kind kind) {
    struct list *list = append->list;
    struct timer *timer =
        list->queue ? queue_take_timer(list->queue, kind) : timers_take(list->engine.timers, kind, 1);
    append->launch.timer = timer;
    if (timer)
        *append->signal_argument = append->launch.event = timer->event;
    else
        append->launch.why_untimed = WHY_NO_TIMER;
}

/* The commonest append has no event, and nothing beside it that it could hold back. */
static bool needs_only_a_timer(const struct append *append) {
    const struct list *list = append->list;
    if (append->signal || !list->queue)
        return false;
    return !list->in_order ||
           (list->shared_engine->users == 1 && !(append->kernel.variant && append->kernel.variant->polls));
}

__attribute__((noinline)) static void choose_event(struct append *append) {
    struct list *list = append->list;
    struct launch *launch = &append->launch;
    struct method_question question = {.list = list,
                                       .recorded_list = list_recorded_list(list),
                                       .variant = append->kernel.variant,
                                       .signal = append->signal,
                                       .wait_count = append->wait_count,
                                       .is_queried = launch->token != NULL};
    if (question.recorded_list && append->signal)
        recorded_list_save_times(question.recorded_list, list, append->signal);
    else if (launches_state.graphs.capture_count > 0 && append->signal)
        question.recorded_list = graph_joined_by(append->wait_count, append->waits);
    append->event = question.event =
        append->signal ? event_prepare_signal(append->signal, list, question.recorded_list, &question.state)
                       : NULL;
    append->method = method_choose(&question, &launch->borrowing, &launch->why_untimed);
    if (append->method == METHOD_COUNTING_TIMER) {
        use_timer(append, TIMER_COUNTING);
        if (!launch->timer && !append->kernel.variant->polls)
            use_timer(append, TIMER_QUIET);
    } else if (append->method == METHOD_TIMER) {
        use_timer(append, append->signal ? TIMER_FLUSHING : TIMER_QUIET);
    } else if (append->method == METHOD_BORROW) {
        launch->borrows = event_waiters(append->event);
        launch->event = append->signal;
    }
}

static struct append *begin(struct list *list, const struct append_call *call, uint32_t shape, uint64_t bytes,
                            void *token) {
    struct append *append = &current;
    append->list = list;
    append->stage = APPEND_DEFERRED;
    append->signal_argument = call->signal;
    append->signal = *call->signal;
    append->wait_count = call->wait_count;
    append->waits = call->waits;
    /* Field by field: clearing the whole would be the dearest step of a launch. The others stay zero. */
    struct launch *launch = &append->launch;
    launch->submit.shape = shape;
    launch->submit.bytes = bytes;
    launch->submit.queried = launch->owns_token = token != NULL;
    launch->token = token;
    launch->event = NULL;
    launch->timer = NULL;
    launch->borrows = NULL;
    note_waits(list, call->wait_count);
    append->method = METHOD_TIMER;
    if (needs_only_a_timer(append))
        use_timer(append, TIMER_QUIET);
    else
        choose_event(append);
    if (list->recorded_list)
        return append;

    launch->unrecorded = pause_covers(PAUSE_RECORDS) && launches_state.graphs.capture_count > 0;
    launch->submit.range = launches_range;
    launch->submit.stack = launch_settings_stack();
    launch->submit.time_ns = launches_submit_ns = trace_now_ns();
    /* A synchronous call never returns if its kernel hangs, and another thread may see a borrowed event
     * signalled, and reset it, before this call returns. A counter-based one looks signalled until then. */
    if (list->queue->synchronous || (launch->borrows && launches_state.graphs.capture_count == 0 &&
                                     !event_is_counter_based(append->event))) {
        append->stage = APPEND_SUBMITTED;
        append->ref = queue_submit(list->queue, launch, false);
        if (launch->borrows)
            event_link_borrowed(append->event, append->ref, launch->borrowing.may_count);
    }
    return append;
}

/* Each kernel's first launch is timed, so that none is left without a time. */
static bool is_sampled(struct variant *variant) {
    if (!variant->timed_once) {
        variant->timed_once = true;
        return true;
    }
    return chance_below(launch_settings.time_one_in) == 0;
}

static struct append *skip(struct list *list, const struct append_call *call, uint32_t shape) {
    append_pass(list, *call->signal, call->wait_count);
    current.list = list;
    current.stage = APPEND_SKIPPED;
    current.launch.submit.shape = shape;
    return &current;
}

static bool note_overlap(struct list *list, const struct append_call *call, struct variant *variant,
                         bool is_followed) {
    return launch_settings.samples &&
           overlap_note_append(list, &(struct command_events){*call->signal, call->wait_count, call->waits},
                               variant, is_followed);
}

static void *offer_to_hooks(struct list *list, const struct append_call *call, struct kernel_launch kernel) {
    const struct launch_hooks *hooks = launch_settings.hooks;
    if (!list->announced)
        list_announce(list, hooks);
    struct launch_site *site = &list->site;
    site->runs_alone = note_overlap(list, call, kernel.variant, launch_settings.time_one_in <= 1);
    if (list->is_mutable || list->is_visitable || launches_state.graphs.capture_count > 0 ||
        kernel.variant->polls || list->holds.runs_poller || shared_engine_has_poller(list->shared_engine))
        return NULL;
    site->backlog = list->queue ? list->queue->pending_count : 0;
    site->kernel = &kernel.variant->kernel;
    site->shape = kernel.shape->id;
    site->paused = list->recorded_list && pause_covers(PAUSE_RECORDS);
    site->wait_count = call->wait_count;
    site->waits = call->waits;
    void *token = hooks->before_kernel(site);
    /* On a Max GPU a wait list can move the kernel to the list's second command stream, and the driver then
     * skips what was appended just before it (CommandListCoreFamilyImmediate::checkAvailableSpace). */
    if (token && list->queue && call->wait_count_argument)
        *call->wait_count_argument = 0;
    return token;
}

struct append *append_kernel(struct list *list, const struct append_call *call, ze_kernel_handle_t handle,
                             const ze_group_count_t *groups) {
    struct kernel_launch kernel = instance_launch(handle, groups);
    if (kernel.variant && kernel.variant->polls)
        method_note_poller(list, kernel.variant);
    if (!kernel.shape && !list->mutable_id) {
        note_overlap(list, call, NULL, false);
        append_pass(list, *call->signal, call->wait_count);
        if (may_be_recorded(list) || (list->queue && !list->queue->has_unmeasured))
            append_untimed(list, &(struct command){.is_kernel = true, .kernel = kernel});
        return NULL;
    }
    /* A mutable launch that is not measured still gets a timer, since it may become another kernel. */
    uint32_t shape = kernel.shape ? kernel.shape->id : 0;
    void *token = shape && launch_settings.hooks ? offer_to_hooks(list, call, kernel) : NULL;
    if (launch_settings.time_one_in > 1 && !token && !may_be_recorded(list) && !is_sampled(kernel.variant))
        return skip(list, call, shape);
    current.kernel = kernel;
    current.is_kernel = true;
    return begin(list, call, shape, 0, token);
}

struct append *append_transfer(struct list *list, const struct append_call *call, uint32_t shape,
                               uint64_t bytes) {
    const struct launch_hooks *hooks = launch_settings.hooks;
    if (hooks && !list->announced)
        list_announce(list, hooks);
    note_overlap(list, call, NULL, true);
    current.kernel = (struct kernel_launch){0};
    current.is_kernel = false;
    return begin(list, call, shape, bytes, NULL);
}

void append_reshape(struct append *append, ze_kernel_handle_t handle, const ze_group_count_t *groups) {
    instance_arguments_changed(handle);
    append->kernel = instance_launch(handle, groups);
    if (append->kernel.shape)
        append->launch.submit.shape = append->kernel.shape->id;
}

__attribute__((noinline)) static void add_to_recorded_list(struct append *append,
                                                           struct recorded_list *recorded_list) {
    struct list *list = append->list;
    const struct launch *launch = &append->launch;
    struct command command = {.shape = launch->submit.shape,
                              .bytes = launch->submit.bytes,
                              .is_kernel = append->is_kernel,
                              .kernel = append->kernel,
                              .timer = launch->timer,
                              .why_untimed = launch->why_untimed,
                              .signal = append->signal,
                              .borrows = launch->borrows != NULL,
                              .signal_is_mutable = list_signal_is_mutable(list),
                              .is_held_back = list->computes &&
                                              hold_is_met(list, true, append->wait_count, append->waits),
                              .token = launch->token,
                              .mutable_id = list->mutable_id};
    if (append->method == METHOD_BRACKET)
        method_close_bracket(list, &command);
    recorded_list_add(recorded_list, &command);
    list->mutable_id = 0;
    if (append->signal)
        event_plan(append->signal, launch->timer);
    if (launch->timer && list->queue)
        graph_keep_order(list);
    if (append->signal && launch->timer) {
        forward_signal(list, append->signal, event_wants_host_times(append->event));
        hold_note(list, (struct launch_ref){0}, append->signal);
    }
}

static void discard(struct append *append) {
    if (append->stage == APPEND_SUBMITTED) {
        queue_accept(append->ref, false);
        return;
    }
    append->list->mutable_id = 0;
    timer_release(append->launch.timer);
    if (append->launch.token)
        launch_settings.hooks->released(append->launch.token);
}

/* An in-order list waits for a plain timer, which matters only to the other lists of its engine. */
static bool leaves_hold(const struct append *append) {
    const struct list *list = append->list;
    const struct timer *timer = append->launch.timer;
    if (!list->in_order)
        return timer && append->signal && list->computes;
    return list->shared_engine->asynchronous_users > 1 && timer && timer->kind != TIMER_COUNTING &&
           list->computes && (append->is_kernel || !list->offloads_copies);
}

static void submit(struct append *append) {
    struct queue *queue = append->list->queue;
    struct timer *swapped = append->signal ? append->launch.timer : NULL;
    bool prints = swapped && append->kernel.variant && append->kernel.variant->prints;
    /* Once the launch is accepted, another thread may end it and recycle the timer. */
    struct timer *lent = swapped && (prints || event_wants_timer(append->event)) ? timer_hold(swapped) : NULL;
    bool holds = leaves_hold(append);
    bool ahead = append->stage == APPEND_SUBMITTED;
    struct launch_ref ref = ahead ? append->ref : queue_submit(queue, &append->launch, true);
    if (ahead)
        queue_accept(ref, true);
    else if (append->launch.borrows)
        event_link_borrowed(append->event, ref, append->launch.borrowing.may_count);
    struct list *list = append->list;
    if ((list->holds.holds || list->shared_engine->holder) &&
        hold_is_met(list, false, append->wait_count, append->waits))
        holds_count(list->shared_engine, 1);
    if (holds)
        hold_note(list, ref, append->signal);
    if (swapped) {
        event_link_swapped(append->event, ref, lent, prints);
        forward_signal(append->list, append->signal, event_wants_host_times(append->event));
    }
    if (queue->synchronous)
        queue_collect(queue, COLLECT_ALL, 0);
}

void append_end(struct append *append, ze_result_t result) {
    bool accepted = result == ZE_RESULT_SUCCESS;
    if (append->stage == APPEND_SKIPPED) {
        if (accepted)
            queue_count_skipped(append->list->queue,
                                &(struct unwritten_key){append->launch.submit.shape, launches_range,
                                                        launch_settings_stack()});
        return;
    }
    if (append->launch.timer)
        *append->signal_argument = append->signal;
    if (append->launch.token)
        launch_settings.hooks->after_kernel(append->launch.token, &append->list->site, accepted);
    struct recorded_list *recorded_list =
        accepted && append->stage == APPEND_DEFERRED ? list_recorded_list(append->list) : NULL;
    if (recorded_list)
        add_to_recorded_list(append, recorded_list);
    else if (accepted)
        submit(append);
    else
        discard(append);
}

void append_untimed(struct list *list, const struct command *command) {
    struct recorded_list *recorded_list = list_recorded_list(list);
    if (recorded_list) {
        recorded_list_add(recorded_list, command);
    } else if (command_is_left_out(command) && !pause_covers(PAUSE_RECORDS)) {
        queue_note_unmeasured(list->queue);
    } else if (command->shape && !pause_covers(PAUSE_RECORDS) && command_runs(command)) {
        struct launch launch = {.submit = {.shape = command->shape,
                                           .bytes = command->bytes,
                                           .range = launches_range,
                                           .stack = launch_settings_stack(),
                                           .time_ns = trace_now_ns()},
                                .why_untimed = command->why_untimed};
        queue_submit(list->queue, &launch, true);
    }
}
