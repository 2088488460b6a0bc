#include "tracer/launches/executions.h"

#include "tracer/launches/commands.h"

struct submission {
    struct queue *queue;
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
    if (!launches_control.paused)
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
    submission->lists = (ze_command_list_handle_t *)&submission->executions[count];
    submission->recorded = !launches_control.paused;
    submission->hooks = launches_control.hooks;
    if (submission->hooks && submission->recorded && !target->announced)
        list_announce(target, submission->hooks);
    if (submission->hooks)
        submission->hooks->submission_begins(target->engine.device);
    if (submission->recorded)
        submission->origin = (struct trace_submit){
            .range = launches_range, .stack = control_stack(), .time_ns = trace_now_ns()};
    /* Any of the commands may wait for an event. */
    target->queue->dependent = true;
    return submission;
}

static struct execution *execute(struct submission *submission, struct recording *recording) {
    if (!recording) {
        count_unfollowed(1, "they could not be followed while they were built");
        return NULL;
    }
    struct execution *execution = &submission->executions[submission->execution_count++];
    *execution =
        recording_execute(recording, submission->queue, submission->recorded ? &submission->origin : NULL);
    return execution;
}

static struct submission *begin_lists(const void *target, uint32_t *count, ze_command_list_handle_t **lists) {
    struct submission *submission = *count > 0 && *lists ? begin(list_find(target), *count) : NULL;
    if (!submission)
        return NULL;
    uint32_t new_count = 0;
    for (uint32_t i = 0; i < *count; i++) {
        struct list *list = handle_map_find(&lists_by_handle, (*lists)[i]);
        struct execution *execution = execute(submission, list ? list->recording : NULL);
        if (execution && execution->prelude)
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

struct submission *submission_begin_graph(struct list *list, struct recording *recording,
                                          const struct append_call *call) {
    append_pass(list, *call->signal, call->wait_count);
    struct submission *submission = begin(list, 1);
    struct execution *execution = submission ? execute(submission, recording) : NULL;
    /* The graph's wait list may be all that orders it after its previous execution. */
    if (execution && execution->prelude &&
        ze.zeCommandListImmediateAppendCommandListsExp(list->handle, 1, &execution->prelude, NULL,
                                                       call->wait_count, call->waits) != ZE_RESULT_SUCCESS)
        execution_lose_prelude(execution);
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
    *call = begin_lists(*params->phCommandQueue, params->pnumCommandLists, params->pphCommandLists);
}

#define IMMEDIATE_PROLOGUE(name)                                                                             \
    ZE_CALLBACK(before_##name, ze_command_list_immediate_append_command_lists_##name##_params_t) {           \
        ZE_CALLBACK_GUARD();                                                                                 \
        append_pass(list_find(*params->phCommandListImmediate), *params->phSignalEvent,                      \
                    *params->pnumWaitEvents);                                                                \
        *call =                                                                                              \
            begin_lists(*params->phCommandListImmediate, params->pnumCommandLists, params->pphCommandLists); \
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
