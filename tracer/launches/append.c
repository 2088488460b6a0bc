#include "tracer/launches/append.h"

#include "tracer/launches/events.h"
#include "tracer/launches/graphs.h"

struct append {
    struct list *list;
    enum {
        APPEND_SKIPPED,   /* only counted */
        APPEND_SUBMITTED, /* the queue has it already */
        APPEND_DEFERRED,  /* goes to the queue or a recording once the driver accepts it */
    } stage;
    struct launch launch;
    struct kernel_launch kernel;
    struct launch_ref ref;
    ze_event_handle_t *signal_argument;
    ze_event_handle_t signal; /* the program's */
    struct event *event;
};

/* The tracing layer never nests the callbacks of one thread. */
static _Thread_local struct append current;

static void note_waits(struct list *list, uint32_t wait_count) {
    if (wait_count > 0 && list && list->queue && !list->queue->dependent)
        queue_expect_waits(list->queue);
}

void append_pass(struct list *list, ze_event_handle_t signal, uint32_t wait_count) {
    note_waits(list, wait_count);
    if (signal && list && list->recording) {
        event_plan(signal, NULL);
        recording_add(list->recording, &(struct command){.signal = signal});
    } else if (signal) {
        event_signalled(signal, list);
    }
}

void append_ordering(struct list *list, ze_event_handle_t signal, uint32_t wait_count) {
    if (list)
        list->mutable_id = 0;
    append_pass(list, signal, wait_count);
}

void append_unwanted(struct list *list, const struct append_call *call) {
    if (!list && !launches_control.paused)
        trace_count_loss("commands", "their list could not be followed", 1);
    append_pass(list, *call->signal, call->wait_count);
}

/* Whether the command may end up in a recording, rather than run now. */
static bool may_be_recorded(const struct list *list) {
    return list->recording || launches_control.capture_count > 0;
}

/* Mutation would replace our timer, and leave the old event signalled by our barrier. */
static bool signal_is_mutable(const struct list *list) {
    return list->mutable_id &&
           (!list->mutable_flags || (list->mutable_flags & ZE_MUTABLE_COMMAND_EXP_FLAG_SIGNAL_EVENT));
}

static void swap_in_timer(struct append *append) {
    struct list *list = append->list;
    struct timer *timer = list->queue ? queue_take_timer(list->queue) : timers_take(list->engine.timers, 1);
    append->launch.timer = timer;
    if (timer)
        *append->signal_argument = append->launch.event = timer->event;
    else
        append->launch.why_untimed = WHY_NO_TIMER;
}

/* A swap makes the list's next command wait for this one, so out-of-order lists borrow where they can. */
static void choose_event(struct append *append) {
    struct list *list = append->list;
    struct launch *launch = &append->launch;
    enum event_use use = EVENT_SWAP;
    append->event = append->signal ? event_claim(append->signal, list, &use) : NULL;
    if (use == EVENT_REFUSED) {
        launch->why_untimed = "their event does not suit their list";
    } else if (append->signal && signal_is_mutable(list)) {
        launch->borrows = event_waiters(append->event);
        launch->why_untimed = WHY_MUTABLE_SIGNAL;
    } else if (use == EVENT_BORROW_OR_SWAP && !list->in_order && !launch->token && !may_be_recorded(list)) {
        launch->borrows = event_waiters(append->event);
        launch->event = append->signal;
    } else {
        swap_in_timer(append);
    }
}

static struct append *begin(struct list *list, const struct append_call *call, uint32_t shape, uint64_t bytes,
                            void *token) {
    struct append *append = &current;
    append->list = list;
    append->stage = APPEND_DEFERRED;
    append->signal_argument = call->signal;
    append->signal = *call->signal;
    /* Field by field: clearing the whole would be the dearest step of a launch. The others stay zero. */
    struct launch *launch = &append->launch;
    launch->submit.shape = shape;
    launch->submit.bytes = bytes;
    launch->submit.queried = launch->owns_token = token != NULL;
    launch->token = token;
    launch->event = NULL;
    launch->timer = NULL;
    launch->borrows = NULL;
    launch->prints = append->kernel.variant && append->kernel.variant->prints;
    note_waits(list, call->wait_count);
    choose_event(append);
    if (list->recording)
        return append;

    launch->unrecorded = launches_control.paused && launches_control.capture_count > 0;
    launch->submit.range = launches_range;
    launch->submit.stack = control_stack();
    launch->submit.time_ns = trace_now_ns();
    /* A synchronous call never returns if its kernel hangs, and another thread may see a borrowed event
     * signalled, and reset it, before this call returns. */
    if (list->queue->synchronous || launch->borrows) {
        append->stage = APPEND_SUBMITTED;
        append->ref = queue_submit(list->queue, launch, false);
        if (launch->borrows)
            event_link_borrowed(append->event, append->ref);
    }
    return append;
}

/* Each kernel's first launch is timed, so that none is left without a time. */
static bool is_sampled(struct variant *variant) {
    static _Thread_local uint64_t state;
    if (!variant->timed_once) {
        variant->timed_once = true;
        return true;
    }
    if (state == 0)
        state = trace_now_ns();
    state = state * 6364136223846793005u + 1442695040888963407u;
    return ((state >> 32) * launches_control.time_one_in) >> 32 == 0;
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
    return launches_control.samples &&
           overlap_note_command(list, &(struct command_events){*call->signal, call->wait_count, call->waits},
                                variant, is_followed);
}

static void *offer_to_hooks(struct list *list, const struct append_call *call, struct kernel_launch kernel) {
    const struct launch_hooks *hooks = launches_control.hooks;
    if (!list->announced)
        list_announce(list, hooks);
    struct launch_site *site = &list->site;
    site->runs_alone = note_overlap(list, call, kernel.variant, launches_control.time_one_in <= 1);
    if (list->is_mutable || launches_control.capture_count > 0)
        return NULL;
    site->backlog = list->queue ? list->queue->pending_count : 0;
    site->kernel = &kernel.variant->kernel;
    site->shape = kernel.shape->id;
    site->paused = list->recording && launches_control.paused;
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
    if (!kernel.shape && !list->mutable_id) {
        note_overlap(list, call, NULL, false);
        append_pass(list, *call->signal, call->wait_count);
        return NULL;
    }
    /* A mutable launch that is not measured still gets a timer, since it may become another kernel. */
    uint32_t shape = kernel.shape ? kernel.shape->id : 0;
    void *token = shape && launches_control.hooks ? offer_to_hooks(list, call, kernel) : NULL;
    if (launches_control.time_one_in > 1 && !token && !may_be_recorded(list) && !is_sampled(kernel.variant))
        return skip(list, call, shape);
    current.kernel = kernel;
    return begin(list, call, shape, 0, token);
}

struct append *append_transfer(struct list *list, const struct append_call *call, uint32_t shape,
                               uint64_t bytes) {
    const struct launch_hooks *hooks = launches_control.hooks;
    if (hooks && !list->announced)
        list_announce(list, hooks);
    note_overlap(list, call, NULL, true);
    current.kernel = (struct kernel_launch){0};
    return begin(list, call, shape, bytes, NULL);
}

void append_reshape(struct append *append, ze_kernel_handle_t handle, const ze_group_count_t *groups) {
    instance_arguments_changed(handle);
    append->kernel = instance_launch(handle, groups);
    if (append->kernel.shape)
        append->launch.submit.shape = append->kernel.shape->id;
}

/* A plain signal is cheaper than a barrier, but the driver relates no host clock to it
 * (addToMappedEventList). Under relaxed ordering it also stalls the engine, so that other lists wait for
 * whatever this one does. */
static bool signal_will_do(const struct append *append) {
    const struct list *list = append->list;
    return list->in_order && !(list->queue && list->queue->dependent) &&
           !event_wants_host_times(append->event);
}

/* After a barrier on an out-of-order immediate list, a copy that the driver makes on the host waits for the
 * whole list (CommandListCoreFamilyImmediate::performCpuMemcpy), which may be waiting for the host. The other
 * two ways order the event just as well, unless part of the work is offloaded to a second engine. */
static ze_result_t signal_behind_all(const struct append *append) {
    const struct list *list = append->list;
    bool may_copy_on_host =
        list->queue && !(list->engine.device->properties.flags & ZE_DEVICE_PROPERTY_FLAG_INTEGRATED);
    if (may_copy_on_host && !list->in_order && !list->offloads_copies && !may_be_recorded(list)) {
        if (!(list->queue->flags & TRACE_QUEUE_COPY_ONLY))
            return ze.zeCommandListAppendMemoryRangesBarrier(list->handle, 0, &(size_t){0},
                                                             &(const void *){0}, append->signal, 0, NULL);
        if (!event_wants_host_times(append->event))
            return ze.zeCommandListAppendSignalEvent(list->handle, append->signal);
    }
    return ze.zeCommandListAppendBarrier(list->handle, append->signal, 0, NULL);
}

/* Signals the program's event after the command. It must not wait for the timer, which the host resets as
 * soon as it sees it signalled. The program would hang without this signal, hence the second way. */
static void forward_signal(const struct append *append) {
    ze_command_list_handle_t list = append->list->handle;
    for (int attempt = 0; attempt < 2; attempt++) {
        if (signal_will_do(append) &&
            ze.zeCommandListAppendSignalEvent(list, append->signal) == ZE_RESULT_SUCCESS)
            return;
        ze_result_t result = signal_behind_all(append);
        if (result == ZE_RESULT_SUCCESS || result == ZE_RESULT_ERROR_DEVICE_LOST)
            return;
    }
    if (ze.zeCommandListAppendBarrier(list, NULL, 0, NULL) != ZE_RESULT_SUCCESS ||
        ze.zeCommandListAppendSignalEvent(list, append->signal) != ZE_RESULT_SUCCESS)
        trace_warn("the driver refused to signal one of the program's events, which may now wait for it.\n"
                   "  if the program hangs, leave out the kernel with --exclude");
}

static struct recording *recording_of(struct list *list) {
    return list->recording                      ? list->recording
           : launches_control.capture_count > 0 ? graph_capturing(list)
                                                : NULL;
}

static void add_to_recording(struct append *append, struct recording *recording) {
    const struct launch *launch = &append->launch;
    recording_add(recording, &(struct command){.shape = launch->submit.shape,
                                               .bytes = launch->submit.bytes,
                                               .kernel = append->kernel,
                                               .timer = launch->timer,
                                               .why_untimed = launch->why_untimed,
                                               .signal = append->signal,
                                               .borrows = launch->borrows != NULL,
                                               .token = launch->token,
                                               .mutable_id = append->list->mutable_id});
    append->list->mutable_id = 0;
    if (append->signal)
        event_plan(append->signal, launch->timer);
    if (append->signal && launch->timer)
        forward_signal(append);
}

static void discard(struct append *append) {
    if (append->stage == APPEND_SUBMITTED) {
        queue_accept(append->ref, false);
        return;
    }
    append->list->mutable_id = 0;
    timer_release(append->launch.timer);
    if (append->launch.token)
        launches_control.hooks->released(append->launch.token);
}

static void submit(struct append *append) {
    struct queue *queue = append->list->queue;
    struct timer *swapped = append->signal ? append->launch.timer : NULL;
    /* Once the launch is accepted, another thread may end it and recycle the timer. */
    struct timer *lent = swapped && event_wants_timer(append->event) ? timer_hold(swapped) : NULL;
    bool ahead = append->stage == APPEND_SUBMITTED;
    struct launch_ref ref = ahead ? append->ref : queue_submit(queue, &append->launch, true);
    if (ahead)
        queue_accept(ref, true);
    if (swapped) {
        event_link_swapped(append->event, ref, lent);
        forward_signal(append);
    }
    if (queue->synchronous)
        queue_collect(queue, COLLECT_ALL, 0);
}

void append_end(struct append *append, ze_result_t result) {
    bool accepted = result == ZE_RESULT_SUCCESS;
    if (append->stage == APPEND_SKIPPED) {
        if (accepted)
            queue_count_skipped(append->list->queue, &(struct tally_key){append->launch.submit.shape,
                                                                         launches_range, control_stack()});
        return;
    }
    if (append->launch.timer)
        *append->signal_argument = append->signal;
    if (append->launch.token)
        launches_control.hooks->after_kernel(append->launch.token, &append->list->site, accepted);
    struct recording *recording =
        accepted && append->stage == APPEND_DEFERRED ? recording_of(append->list) : NULL;
    if (recording)
        add_to_recording(append, recording);
    else if (accepted)
        submit(append);
    else
        discard(append);
}

void append_untimed(struct list *list, const struct command *command) {
    struct recording *recording = recording_of(list);
    if (recording) {
        recording_add(recording, command);
    } else if (!launches_control.paused && command_runs(command)) {
        struct launch launch = {.submit = {.shape = command->shape,
                                           .bytes = command->bytes,
                                           .range = launches_range,
                                           .stack = control_stack(),
                                           .time_ns = trace_now_ns()},
                                .why_untimed = command->why_untimed};
        queue_submit(list->queue, &launch, true);
    }
}
