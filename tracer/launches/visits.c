#include "tracer/launches/visits.h"

#include "tracer/launches/commands.h"
#include "tracer/launches/recorded_list_private.h"

/* clang-format off */
/* X(function, which commands these are, its parameters between the list and the events, and their names) */
#define VISITED_FUNCTIONS(X) \
    X(zeCommandListAppendLaunchKernel, KERNEL, (ze_kernel_handle_t a, const void *b,), (a, b,)) \
    X(zeCommandListAppendLaunchCooperativeKernel, KERNEL, (ze_kernel_handle_t a, const void *b,), (a, b,)) \
    X(zeCommandListAppendLaunchKernelIndirect, KERNEL, (ze_kernel_handle_t a, const void *b,), (a, b,)) \
    X(zeCommandListAppendLaunchKernelWithParameters, KERNEL, \
      (ze_kernel_handle_t a, const void *b, const void *c,), (a, b, c,)) \
    X(zeCommandListAppendLaunchKernelWithArguments, KERNEL, \
      (ze_kernel_handle_t a, ze_group_count_t b, ze_group_size_t c, void **d, const void *e,), (a, b, c, d, e,)) \
    X(zeCommandListAppendLaunchMultipleKernelsIndirect, KERNELS, \
      (uint32_t a, ze_kernel_handle_t *b, const void *c, const void *d,), (a, b, c, d,)) \
    X(zeCommandListAppendMemoryCopy, TRANSFER, (void *a, const void *b, size_t c,), (a, b, c,)) \
    X(zeCommandListAppendMemoryCopyWithParameters, TRANSFER, \
      (void *a, const void *b, size_t c, const void *d,), (a, b, c, d,)) \
    X(zeCommandListAppendMemoryCopyRegion, TRANSFER, \
      (void *a, const void *b, uint32_t c, uint32_t d, const void *e, const void *f, uint32_t g, uint32_t h,), \
      (a, b, c, d, e, f, g, h,)) \
    X(zeCommandListAppendMemoryCopyFromContext, TRANSFER, (void *a, void *b, const void *c, size_t d,), (a, b, c, d,)) \
    X(zeCommandListAppendMemoryFill, TRANSFER, (void *a, const void *b, size_t c, size_t d,), (a, b, c, d,)) \
    X(zeCommandListAppendMemoryFillWithParameters, TRANSFER, \
      (void *a, const void *b, size_t c, size_t d, const void *e,), (a, b, c, d, e,)) \
    X(zexCommandListAppendMemoryFillWithParameters, TRANSFER, \
      (void *a, const void *b, size_t c, size_t d, const void *e,), (a, b, c, d, e,)) \
    X(zeCommandListAppendImageCopy, TRANSFER, (void *a, void *b,), (a, b,)) \
    X(zeCommandListAppendImageCopyRegion, TRANSFER, (void *a, void *b, const void *c, const void *d,), (a, b, c, d,)) \
    X(zeCommandListAppendImageCopyToMemory, TRANSFER, (void *a, void *b, const void *c,), (a, b, c,)) \
    X(zeCommandListAppendImageCopyFromMemory, TRANSFER, (void *a, const void *b, const void *c,), (a, b, c,)) \
    X(zeCommandListAppendImageCopyToMemoryExt, TRANSFER, \
      (void *a, void *b, const void *c, uint32_t d, uint32_t e,), (a, b, c, d, e,)) \
    X(zeCommandListAppendImageCopyFromMemoryExt, TRANSFER, \
      (void *a, const void *b, const void *c, uint32_t d, uint32_t e,), (a, b, c, d, e,)) \
    X(zeCommandListAppendBarrier, ORDERING, (), ()) \
    X(zeCommandListAppendMemoryRangesBarrier, ORDERING, (uint32_t a, const void *b, const void *c,), (a, b, c,)) \
    X(zeCommandListAppendWriteGlobalTimestamp, OTHER, (void *a,), (a,)) \
    X(zeCommandListAppendHostFunction, OTHER, (void *a, void *b, const void *c,), (a, b, c,)) \
    X(zeCommandListAppendSignalExternalSemaphoreExt, OTHER, (uint32_t a, void *b, void *c,), (a, b, c,)) \
    X(zeCommandListAppendWaitExternalSemaphoreExt, OTHER, (uint32_t a, void *b, void *c,), (a, b, c,))

/* These do not end with a signal event and a wait list, or need more than the others. */
#define ODD_FUNCTIONS(X) \
    X(zexCommandListAppendMemoryCopyWithParameters) X(zeCommandListAppendSignalEvent) \
    X(zeCommandListAppendWaitOnEvents) X(zeCommandListAppendEventReset) X(zeCommandListAppendMemoryPrefetch) \
    X(zeCommandListAppendQueryKernelTimestamps) X(zeCommandListGetNextCommandIdExp) \
    X(zeCommandListGetNextCommandIdWithKernelsExp)

#define INDEX(function, ...) INDEX_##function,
enum { VISITED_FUNCTIONS(INDEX) ODD_FUNCTIONS(INDEX) FUNCTION_COUNT };
/* clang-format on */

struct visit {
    const struct visit_description *program;
    const struct list *list;
    /* The recorded list as it was when the visit began, since the program may add to it meanwhile. */
    struct own_timers timers;
    struct kernel_launch *kernels;
    uint32_t kernel_count, next_kernel;
    ze_event_handle_t forwarded; /* the next signal of this event is ours */
    bool in_save;                /* so is the next query */
    struct visited_function {
        struct visitor_description description;
        void *visitor; /* the program's */
        void *append;
    } functions[FUNCTION_COUNT];
    struct visit *outer;
};

static _Thread_local struct visit *current;

struct command_end {
    ze_event_handle_t signal;
    uint32_t wait_count;
    ze_event_handle_t *waits;
};

/* Each of these makes a command look as the program gave it, and returns false if it is one of ours. */

static bool restore_transfer(struct command_end *end) {
    const struct own_timer *timer = own_timers_find(&current->timers, end->signal);
    if (timer)
        current->forwarded = end->signal = timer->signal;
    return true;
}

/* The driver hands out clones of the kernels, which no call of the program's has created. */
static bool restore_kernels(const ze_kernel_handle_t *clones, uint32_t count, struct command_end *end) {
    const struct own_timer *timer = own_timers_find(&current->timers, end->signal);
    if (timer)
        current->next_kernel = timer->kernels_before;
    for (uint32_t i = 0; i < count && current->next_kernel < current->kernel_count; i++)
        OURS(instance_adopt(clones[i], current->kernels[current->next_kernel++]));
    return restore_transfer(end);
}

static bool restore_ordering(const struct command_end *end) {
    const struct own_timer *timer = own_timers_find(&current->timers, end->signal);
    bool is_forwarded = end->signal && end->signal == current->forwarded;
    current->forwarded = NULL;
    current->in_save = timer && timer->opens_save;
    return !timer && !is_forwarded;
}

#define RESTORE_KERNEL restore_kernels(&a, 1, &end)
#define RESTORE_KERNELS restore_kernels(b, a, &end)
#define RESTORE_TRANSFER restore_transfer(&end)
#define RESTORE_ORDERING restore_ordering(&end)
#define RESTORE_OTHER true

static void give_notice(visit_notice *notice, unsigned index, struct command_end *end) {
    if (notice)
        notice(current->functions[index].description.function, current->program->user, &end->wait_count,
               &end->waits, &end->signal);
}

#define UNPACK(...) __VA_ARGS__

/* The body of a visitor, which does for the program what the driver would have done. `parameters` and
 * `arguments` are all that follow the list, and the command's events are in `end`. */
#define PASS_ON(function, parameters, arguments)                                                        \
    const struct visited_function *visited = &current->functions[INDEX_##function];                     \
    if (visited->visitor)                                                                               \
        return ((ze_result_t(*)(ze_command_list_handle_t, UNPACK parameters, void *))visited->visitor)( \
            list, UNPACK arguments, user);                                                              \
    const struct visit_description *program = current->program;                                         \
    give_notice(program->before, INDEX_##function, &end);                                               \
    ze_result_t result = ZE_RESULT_SUCCESS;                                                             \
    if (program->otherwise == VISIT_APPEND_AGAIN)                                                       \
        result = ((ze_result_t(*)(ze_command_list_handle_t, UNPACK parameters))visited->append)(        \
            program->target ? program->target : list, UNPACK arguments);                                \
    if (result == ZE_RESULT_SUCCESS)                                                                    \
        give_notice(program->after, INDEX_##function, &end);                                            \
    return result

#define END_PARAMETERS ze_event_handle_t signal, uint32_t wait_count, ze_event_handle_t *waits
#define END_ARGUMENTS end.signal, end.wait_count, end.waits

#define DEFINE_VISITOR(function, kind, parameters, arguments)                                            \
    static ze_result_t visit_##function(ze_command_list_handle_t list, UNPACK parameters END_PARAMETERS, \
                                        void *user) {                                                    \
        struct command_end end = {signal, wait_count, waits};                                            \
        if (!RESTORE_##kind)                                                                             \
            return ZE_RESULT_SUCCESS;                                                                    \
        PASS_ON(function, (UNPACK parameters END_PARAMETERS), (UNPACK arguments END_ARGUMENTS));         \
    }
VISITED_FUNCTIONS(DEFINE_VISITOR)

static ze_result_t visit_zexCommandListAppendMemoryCopyWithParameters(
    ze_command_list_handle_t list, void *target, const void *source, size_t bytes, const void *next,
    uint32_t wait_count, ze_event_handle_t *waits, ze_event_handle_t signal, void *user) {
    struct command_end end = {signal, wait_count, waits};
    restore_transfer(&end);
    PASS_ON(zexCommandListAppendMemoryCopyWithParameters,
            (void *, const void *, size_t, const void *, uint32_t, ze_event_handle_t *, ze_event_handle_t),
            (target, source, bytes, next, end.wait_count, end.waits, end.signal));
}

static ze_result_t visit_zeCommandListAppendSignalEvent(ze_command_list_handle_t list,
                                                        ze_event_handle_t signal, void *user) {
    struct command_end end = {signal};
    if (!restore_ordering(&end))
        return ZE_RESULT_SUCCESS;
    PASS_ON(zeCommandListAppendSignalEvent, (ze_event_handle_t), (end.signal));
}

static ze_result_t visit_zeCommandListAppendWaitOnEvents(ze_command_list_handle_t list, uint32_t wait_count,
                                                         ze_event_handle_t *waits, void *user) {
    struct command_end end = {NULL, wait_count, waits};
    PASS_ON(zeCommandListAppendWaitOnEvents, (uint32_t, ze_event_handle_t *), (end.wait_count, end.waits));
}

static ze_result_t visit_zeCommandListAppendEventReset(ze_command_list_handle_t list, ze_event_handle_t event,
                                                       void *user) {
    struct command_end end = {0};
    PASS_ON(zeCommandListAppendEventReset, (ze_event_handle_t), (event));
}

static ze_result_t visit_zeCommandListAppendMemoryPrefetch(ze_command_list_handle_t list, const void *address,
                                                           size_t bytes, void *user) {
    struct command_end end = {0};
    PASS_ON(zeCommandListAppendMemoryPrefetch, (const void *, size_t), (address, bytes));
}

static ze_result_t visit_zeCommandListGetNextCommandIdExp(ze_command_list_handle_t list,
                                                          const void *description, uint64_t *id, void *user) {
    struct command_end end = {0};
    PASS_ON(zeCommandListGetNextCommandIdExp, (const void *, uint64_t *), (description, id));
}

static ze_result_t visit_zeCommandListGetNextCommandIdWithKernelsExp(ze_command_list_handle_t list,
                                                                     const void *description, uint32_t count,
                                                                     void *kernels, uint64_t *id,
                                                                     void *user) {
    struct command_end end = {0};
    PASS_ON(zeCommandListGetNextCommandIdWithKernelsExp, (const void *, uint32_t, void *, uint64_t *),
            (description, count, kernels, id));
}

static ze_result_t pass_on_query(ze_command_list_handle_t list, uint32_t count, ze_event_handle_t *events,
                                 void *results, const size_t *offsets, struct command_end end, void *user) {
    PASS_ON(zeCommandListAppendQueryKernelTimestamps,
            (uint32_t, ze_event_handle_t *, void *, const size_t *, END_PARAMETERS),
            (count, events, results, offsets, END_ARGUMENTS));
}

/* The program's query of a swapped event was made to read the timer. */
static ze_result_t visit_zeCommandListAppendQueryKernelTimestamps(ze_command_list_handle_t list,
                                                                  uint32_t count, ze_event_handle_t *events,
                                                                  void *results, const size_t *offsets,
                                                                  END_PARAMETERS, void *user) {
    if (current->in_save)
        return ZE_RESULT_SUCCESS;
    ze_event_handle_t *restored = calloc(count + 1, sizeof *restored);
    for (uint32_t i = 0; restored && i < count; i++) {
        const struct own_timer *timer = own_timers_find(&current->timers, events[i]);
        ze_event_handle_t event = timer           ? timer->signal
                                  : current->list ? list_event_behind(current->list, events[i])
                                                  : NULL;
        restored[i] = event ? event : events[i];
    }
    ze_result_t result = pass_on_query(list, count, restored ? restored : events, results, offsets,
                                       (struct command_end){signal, wait_count, waits}, user);
    free(restored);
    return result;
}

/* The driver reads the whole chain before it visits anything, and stops at an unknown name or type
 * (VisitContext::initialize). */
static bool driver_knows(visit_function *visit, void *visited, const char *function) {
    const struct visitor_description invalid = {0}, named = {STRUCTURE_TYPE_VISITOR, &invalid, function};
    return visit(visited, &(struct visit_description){STRUCTURE_TYPE_VISIT, &named}) ==
           ZE_RESULT_ERROR_INVALID_ENUMERATION;
}

/* Returns the chain of our visitors. A function that neither the loader nor the driver has given to the
 * program cannot be among the commands. */
static const struct visitor_description *chain_visitors(struct visit *state, visit_function *visit,
                                                        void *visited,
                                                        const struct visitor_description *next) {
#define ROW(function, ...) {#function, visit_##function},
    static const struct {
        const char *name;
        void *visitor;
    } ours[] = {VISITED_FUNCTIONS(ROW) ODD_FUNCTIONS(ROW)};
    for (unsigned i = 0; i < FUNCTION_COUNT; i++) {
        struct visited_function *function = &state->functions[i];
        function->append = ze_api_symbol(ours[i].name);
        if (!function->append)
            function->append = extension_wrapper(ours[i].name);
        if (!function->append || !driver_knows(visit, visited, ours[i].name))
            continue;
        function->description =
            (struct visitor_description){STRUCTURE_TYPE_VISITOR, next, ours[i].name, ours[i].visitor};
        next = &function->description;
    }
    return next;
}

/* Takes note of the program's visitors, and copies them to `copies`. Returns the end of that chain, where
 * ours belong, since the last visitor of a function is the one that counts. */
static const struct visitor_description **copy_visitors(struct visit *state,
                                                        struct visitor_description *copies,
                                                        const struct visitor_description **link) {
    for (; *link; link = &copies++->pNext) {
        *copies = **link;
        *link = copies;
        for (unsigned i = 0; i < FUNCTION_COUNT; i++) {
            const char *name = state->functions[i].description.function;
            if (name && strcmp(name, copies->function) == 0)
                state->functions[i].visitor = copies->callback;
        }
    }
    return link;
}

static bool read_recorded_list(struct visit *state, struct recorded_list *recorded_list) {
    pthread_mutex_lock(&recorded_list->lock);
    state->kernels = calloc(recorded_list->count + 1, sizeof *state->kernels);
    for (uint32_t i = 0; state->kernels && i < recorded_list->count; i++)
        if (recorded_list->commands[i].is_kernel)
            state->kernels[state->kernel_count++] = recorded_list->commands[i].kernel;
    bool is_read = state->kernels && own_timers_list(&state->timers, recorded_list);
    pthread_mutex_unlock(&recorded_list->lock);
    return is_read;
}

/* Returns false if the driver is going to refuse the description. */
static bool count_visitors(const struct visit_description *description, size_t *count) {
    for (const struct visitor_description *next = description->pNext; next; next = next->pNext, ++*count)
        if (next->stype != STRUCTURE_TYPE_VISITOR || !next->function)
            return false;
    return true;
}

ze_result_t visit_for_program(visit_function *visit, void *visited, const struct list *list,
                              struct recorded_list *recorded_list,
                              const struct visit_description *description) {
    size_t count = 0;
    if (!visited || !description || !count_visitors(description, &count))
        return visit(visited, description);
    struct visit state = {.program = description, .list = list, .outer = current};
    struct visit_description changed = *description;
    struct visitor_description *copies;
    bool is_ready;
    OURS(copies = calloc(count + 1, sizeof *copies);
         is_ready = copies && recorded_list && read_recorded_list(&state, recorded_list));
    if (is_ready) {
        const struct visitor_description *ours;
        OURS(ours = chain_visitors(&state, visit, visited, NULL));
        *copy_visitors(&state, copies, &changed.pNext) = ours;
    } else {
        OURS(trace_count_loss("visits of lists and graphs",
                              "the commands that they copy could not be followed", 1));
    }
    current = &state;
    ze_result_t result = visit(visited, &changed);
    current = state.outer;
    free(copies);
    free(state.kernels);
    free(state.timers.entries);
    return result;
}
