#include "tracer/launches/executions.h"

#include "tracer/launches/commands.h"
#include "tracer/launches/replay.h"

struct submission {
    struct queue *queue;
    struct shared_engine *shared_engine;
    const struct launch_hooks *hooks;
    bool recorded;
    struct trace_submit origin;
    /* The program's arguments, while the driver sees `lists` in their place. */
    uint32_t *count_argument, count;
    ze_command_list_handle_t **lists_argument, *program_lists, *lists;
    uint32_t execution_count;
    struct execution executions[];
};

static void count_unfollowed(uint32_t count, const char *why) {
    if (!pause_covers(PAUSE_RECORDS))
        trace_count_loss("executions of lists", why, count);
}

/* Has room for `count` executions, and for a prelude before each. */
static struct submission *begin(struct list *target, uint32_t count) {
    if (!target || !target->queue) {
        count_unfollowed(count, "their queue could not be followed");
        return NULL;
    }
    struct submission *submission = calloc(
        1, sizeof *submission + count * (sizeof(struct execution) + 2 * sizeof(ze_command_list_handle_t)));
    if (!submission) {
        count_unfollowed(count, WHY_NO_MEMORY);
        return NULL;
    }
    submission->queue = target->queue;
    submission->shared_engine = target->shared_engine;
    submission->lists = (ze_command_list_handle_t *)&submission->executions[count];
    submission->recorded = !pause_covers(PAUSE_RECORDS);
    submission->hooks = launch_settings.hooks;
    if (submission->hooks && submission->recorded && !target->announced)
        list_announce(target, submission->hooks);
    overlap_note_submission(target);
    if (submission->hooks)
        submission->hooks->submission_begins(target->engine.device);
    if (submission->recorded)
        submission->origin = (struct trace_submit){
            .range = launches_range, .stack = launch_settings_stack(), .time_ns = trace_now_ns()};
    /* Any of the commands may wait for an event. */
    queue_expect_waits(target->queue);
    return submission;
}

static struct execution *execute(struct submission *submission, struct recorded_list *recorded_list,
                                 const void *instance) {
    if (!recorded_list) {
        count_unfollowed(1, "they could not be followed while they were built");
        return NULL;
    }
    struct execution *execution = &submission->executions[submission->execution_count++];
    *execution = recorded_list_execute(recorded_list, instance, submission->queue,
                                       submission->recorded ? &submission->origin : NULL);
    if (execution->held_back)
        holds_count(submission->shared_engine, execution->held_back);
    return execution;
}

/* Destroying a prelude waits until the driver has seen its submission end (removeDeallocationContainerData).
 * Without a fence a queue may report that only later, behind work that waits for the host. The fence is a
 * number on the host (Fence::assignTaskCountFromCsr), so it need not outlast the call. */
static bool execute_prelude(ze_command_queue_handle_t queue, ze_command_list_handle_t prelude) {
    ze_fence_handle_t fence;
    if (ze.zeFenceCreate(queue, &(ze_fence_desc_t){.stype = ZE_STRUCTURE_TYPE_FENCE_DESC}, &fence) !=
        ZE_RESULT_SUCCESS)
        return false;
    ze_result_t result = ze.zeCommandQueueExecuteCommandLists(queue, 1, &prelude, fence);
    ze.zeFenceDestroy(fence);
    return result == ZE_RESULT_SUCCESS;
}

static bool append_prelude(ze_command_list_handle_t list, struct execution *execution,
                           const struct append_call *call) {
    uint32_t count = execution->prelude_wait_count;
    ze_event_handle_t *waits = malloc(sizeof execution->prelude_waits + call->wait_count * sizeof *waits);
    if (!waits)
        return false;
    memcpy(waits, execution->prelude_waits, count * sizeof *waits);
    for (uint32_t i = 0; call->waits && i < call->wait_count; i++)
        waits[count++] = call->waits[i];
    ze_result_t result = ze.zeCommandListImmediateAppendCommandListsExp(list, 1, &execution->prelude, NULL,
                                                                        count, count ? waits : NULL);
    free(waits);
    return result == ZE_RESULT_SUCCESS;
}

/* Submits a prelude by itself, ahead of the program's call. That is NULL for a command queue; otherwise its
 * wait list may be all that orders it after the previous execution. */
static void send_prelude(struct execution *execution, void *target, const struct append_call *call) {
    bool sent = call ? append_prelude(target, execution, call) : execute_prelude(target, execution->prelude);
    if (!sent)
        execution_lose_prelude(execution);
}

/* The program's first list stays the first, since the driver migrates shared memory for that one alone
 * (CommandQueueHw::migrateSharedAllocationsIfRequested). */
static struct submission *begin_lists(void *target, const struct append_call *call, uint32_t *count,
                                      ze_command_list_handle_t **lists) {
    struct submission *submission = *count > 0 && *lists ? begin(list_find(target), *count) : NULL;
    if (!submission)
        return NULL;
    uint32_t new_count = 0;
    for (uint32_t i = 0; i < *count; i++) {
        struct list *list = handle_map_find(&launches_state.lists.by_handle, (*lists)[i]);
        if (list && !list->is_replayed && atomic_exchange(&list->is_executed, true))
            list->is_replayed = true;
        struct execution *execution = execute(submission, list ? list->recorded_list : NULL, NULL);
        /* The driver rewrites the list's last jump for each execution, so one that is still running ends by
         * reporting this one done (CommandQueueHw::programLastCommandListReturnBbStart). */
        if (!execution || execution->overlaps)
            queues_distrust_waits();
        if (execution && execution->prelude && i == 0)
            send_prelude(execution, target, call);
        else if (execution && execution->prelude)
            submission->lists[new_count++] = execution->prelude;
        submission->lists[new_count++] = (*lists)[i];
    }
    submission->count_argument = count;
    submission->count = *count;
    submission->lists_argument = lists;
    submission->program_lists = *lists;
    *count = new_count;
    *lists = submission->lists;
    return submission;
}

struct submission *submission_begin_graph(struct list *list, struct recorded_list *recorded_list,
                                          const void *instance, const struct append_call *call) {
    append_pass(list, *call->signal, call->wait_count);
    struct submission *submission = begin(list, 1);
    struct execution *execution = submission ? execute(submission, recorded_list, instance) : NULL;
    if (execution && execution->prelude)
        send_prelude(execution, list->handle, call);
    return submission;
}

void submission_end(struct submission *submission, ze_result_t result) {
    if (!submission)
        return;
    struct queue *queue = submission->queue;
    if (submission->count_argument) {
        *submission->count_argument = submission->count;
        *submission->lists_argument = submission->program_lists;
    }
    for (uint32_t i = 0; i < submission->execution_count; i++)
        execution_accept(&submission->executions[i], result == ZE_RESULT_SUCCESS);
    if (submission->hooks)
        submission->hooks->submission_ends(queue->engine.device);
    if (queue->synchronous)
        queue_collect(queue, COLLECT_ALL, 0);
    free(submission);
}

ZE_CALLBACK(before_execute, ze_command_queue_execute_command_lists_params_t) {
    ZE_CALLBACK_GUARD();
    *call = begin_lists(*params->phCommandQueue, NULL, params->pnumCommandLists, params->pphCommandLists);
}

#define IMMEDIATE_PROLOGUE(name)                                                                            \
    ZE_CALLBACK(before_##name, ze_command_list_immediate_append_command_lists_##name##_params_t) {          \
        ZE_CALLBACK_GUARD();                                                                                \
        append_pass(list_find(*params->phCommandListImmediate), *params->phSignalEvent,                     \
                    *params->pnumWaitEvents);                                                               \
        *call = begin_lists(*params->phCommandListImmediate, APPEND_CALL(params), params->pnumCommandLists, \
                            params->pphCommandLists);                                                       \
    }
IMMEDIATE_PROLOGUE(exp)
IMMEDIATE_PROLOGUE(with_parameters)

void submission_epilogue(void *params, ze_result_t result, void *tracer_data, void **call) {
    ZE_CALLBACK_GUARD();
    submission_end(*call, result);
}

void executions_register(const struct ze_tracer *tracer) {
    REGISTER_SUBMISSION(tracer, CommandQueueExecuteCommandLists, before_execute);
    REGISTER_SUBMISSION(tracer, CommandListImmediateAppendCommandListsExp, before_exp);
    REGISTER_SUBMISSION(tracer, CommandListImmediateAppendCommandListsWithParameters, before_with_parameters);
}
