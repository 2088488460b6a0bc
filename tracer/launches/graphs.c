#include "tracer/launches/graphs.h"

#include "tracer/launches/graph_copies.h"
#include "tracer/launches/recorded_list_private.h"
#include "tracer/launches/state.h"

#include <utlist.h>

/* The experimental functions have their own code for yes. */
#define RESULT_QUERY_TRUE_EXP ((ze_result_t)0x7fff0000)

/* A graph as it was captured, or a copy of it. */
struct graph_version {
    ze_graph_handle_t handle, source;
    struct recorded_list *recorded_list;
    uint32_t executable_count;
    struct graph_version *next;
};

/* A graph or an executable. */
struct graph {
    struct handle_entry entry;
    struct graph_origin origin;
    struct recorded_list *recorded_list;
    struct graph_version *versions; /* of a graph, with the original first; under `versions_lock` */
    ze_graph_handle_t source;       /* of an executable */
};

struct capture {
    struct list *primary;
    ze_graph_handle_t given;     /* by the program, to capture into */
    ze_graph_handle_t of_driver; /* what the driver says for each of the capture's lists */
    struct recorded_list *recorded_list;
    struct capture *next;
};

static bool is_capturing(const struct list *list) {
    ze_result_t (*ask)(ze_command_list_handle_t) =
        ze_extension(list->engine.device->driver, "zeCommandListIsGraphCaptureEnabledExp");
    if (ask)
        return ask(ze_translate(ZE_HANDLE_COMMAND_LIST, list->handle)) == RESULT_QUERY_TRUE_EXP;
    return ze.zeCommandListIsGraphCaptureEnabledExt(list->handle) == ZE_RESULT_QUERY_TRUE;
}

/* NULL from a driver that cannot say, which leaves simultaneous captures alike. */
static ze_graph_handle_t graph_of(const struct list *list) {
    ze_result_t (*ask)(ze_command_list_handle_t, ze_graph_handle_t *) =
        ze_extension(list->engine.device->driver, "zeCommandListGetGraphExp");
    ze_graph_handle_t graph = NULL;
    ze_result_t result = ask ? ask(ze_translate(ZE_HANDLE_COMMAND_LIST, list->handle), &graph)
                             : ze.zeCommandListGetGraphExt(list->handle, &graph);
    return result == ZE_RESULT_SUCCESS ? graph : NULL;
}

static struct capture *find_capture(const struct list *primary) {
    struct capture *capture;
    LL_SEARCH_SCALAR(launches_state.graphs.captures, capture, primary, primary);
    return capture;
}

struct recorded_list *graph_capturing(struct list *list) {
    pthread_mutex_lock(&launches_state.graphs.captures_lock);
    /* Even a capture's primary list runs its commands while the capture is paused. */
    bool capturing = is_capturing(list);
    struct capture *capture = capturing ? find_capture(list) : NULL;
    if (capturing && !capture) {
        ze_graph_handle_t graph = graph_of(list);
        LL_SEARCH_SCALAR(launches_state.graphs.captures, capture, of_driver, graph);
    }
    struct recorded_list *recorded_list = capture ? capture->recorded_list : NULL;
    pthread_mutex_unlock(&launches_state.graphs.captures_lock);
    return recorded_list;
}

static bool signals_any(struct recorded_list *recorded_list, uint32_t count,
                        const ze_event_handle_t *events) {
    bool signals = false;
    pthread_mutex_lock(&recorded_list->lock);
    for (uint32_t i = 0; !signals && i < count; i++) {
        const struct named_event *named = recorded_list_find_event(recorded_list, events[i]);
        signals = named && named->is_signalled;
    }
    pthread_mutex_unlock(&recorded_list->lock);
    return signals;
}

struct recorded_list *graph_joined_by(uint32_t wait_count, const ze_event_handle_t *waits) {
    pthread_mutex_lock(&launches_state.graphs.captures_lock);
    struct capture *capture = waits ? launches_state.graphs.captures : NULL;
    while (capture &&
           !(signals_any(capture->recorded_list, wait_count, waits) && is_capturing(capture->primary)))
        capture = capture->next;
    struct recorded_list *recorded_list = capture ? capture->recorded_list : NULL;
    pthread_mutex_unlock(&launches_state.graphs.captures_lock);
    return recorded_list;
}

void graph_capture_began(struct list *list, ze_graph_handle_t graph) {
    if (!list)
        return;
    struct capture *capture = malloc(sizeof *capture);
    struct recorded_list *recorded_list = capture ? recorded_list_create() : NULL;
    if (!recorded_list) {
        /* Its appends would pass for launches, and their timers be recycled while the graph has them. */
        free(capture);
        list_abandon(list);
        return;
    }
    *capture = (struct capture){
        .primary = list, .given = graph, .of_driver = graph_of(list), .recorded_list = recorded_list};
    pthread_mutex_lock(&launches_state.graphs.captures_lock);
    LL_PREPEND(launches_state.graphs.captures, capture);
    launches_state.graphs.capture_count++;
    pthread_mutex_unlock(&launches_state.graphs.captures_lock);
}

void graph_capture_ending(struct list *list) {
    pthread_mutex_lock(&launches_state.graphs.captures_lock);
    struct capture *capture = find_capture(list);
    if (capture)
        recorded_list_close(capture->recorded_list, list);
    pthread_mutex_unlock(&launches_state.graphs.captures_lock);
}

static void release_version(const struct graph *executable) {
    pthread_mutex_lock(&launches_state.graphs.versions_lock);
    const struct graph *source = handle_map_find(&launches_state.graphs.by_handle, executable->source);
    for (struct graph_version *version = source ? source->versions : NULL; version; version = version->next)
        version->executable_count -= version->recorded_list == executable->recorded_list;
    pthread_mutex_unlock(&launches_state.graphs.versions_lock);
}

/* A copy goes together with its graph, when the program is sure to have kept the graph's events. */
static void remove_graph(const void *handle, bool destroys_copies) {
    pthread_mutex_lock(&launches_state.graphs.versions_lock);
    struct graph *graph = handle_map_remove(&launches_state.graphs.by_handle, handle);
    pthread_mutex_unlock(&launches_state.graphs.versions_lock);
    if (!graph)
        return;
    if (graph->source)
        release_version(graph);
    struct graph_version *version, *next;
    LL_FOREACH_SAFE (graph->versions, version, next) {
        if (version != graph->versions && destroys_copies)
            graph_copy_destroy(&graph->origin, version->handle);
        if (version->recorded_list != graph->recorded_list)
            recorded_list_release(version->recorded_list);
        if (version != graph->versions)
            free(version);
    }
    recorded_list_release(graph->recorded_list);
    free(graph->versions);
    free(graph);
}

void graph_destroying(const void *handle) {
    remove_graph(handle, true);
}

static void add_graph(const void *handle, struct graph added) {
    remove_graph(handle, false);
    /* On failure the reference stays, since the driver's graph has the recorded list's timers in it. */
    recorded_list_hold(added.recorded_list);
    struct graph *graph = malloc(sizeof *graph);
    if (graph)
        *graph = added;
    if (!graph || !handle_map_add(&launches_state.graphs.by_handle, handle, &graph->entry)) {
        free(added.versions);
        free(graph);
    }
}

static void add_captured_graph(ze_graph_handle_t handle, const struct list *list,
                               struct recorded_list *recorded_list) {
    struct graph_version *original = malloc(sizeof *original);
    if (original)
        *original = (struct graph_version){handle, handle, recorded_list};
    add_graph(handle, (struct graph){.origin = graph_origin_of(list),
                                     .recorded_list = recorded_list,
                                     .versions = original});
}

static void end_capture(struct list *list, bool succeeded, const ze_graph_handle_t *graph) {
    pthread_mutex_lock(&launches_state.graphs.captures_lock);
    struct capture *capture = find_capture(list);
    if (capture) {
        LL_DELETE(launches_state.graphs.captures, capture);
        launches_state.graphs.capture_count--;
    }
    pthread_mutex_unlock(&launches_state.graphs.captures_lock);
    if (!capture)
        return;
    if (succeeded && capture->given)
        add_captured_graph(capture->given, list, capture->recorded_list);
    else if (succeeded && graph)
        add_captured_graph(*graph, list, capture->recorded_list);
    recorded_list_release(capture->recorded_list);
    free(capture);
}

void graph_capture_ended(struct list *list, ze_result_t result, const ze_graph_handle_t *graph) {
    if (list && (result == ZE_RESULT_SUCCESS || !is_capturing(list)))
        end_capture(list, result == ZE_RESULT_SUCCESS, graph);
}

void graph_list_destroyed(struct list *list) {
    if (launches_state.graphs.capture_count > 0)
        end_capture(list, false, NULL);
}

/* The driver can neither skip this barrier, as it may a plain one, nor pass it before the command has ended.
 */
void graph_keep_order(const struct list *list) {
    if (list->in_order && list->computes && !graph_origin_of(list).can_copy)
        ze.zeCommandListAppendMemoryRangesBarrier(list->handle, 0, &(size_t){0}, &(const void *){0}, NULL, 0,
                                                  NULL);
}

/* Returns the original if there can be no copy. */
static struct graph_version *add_version(struct graph *graph) {
    struct graph_version *original = graph->versions, *copy = calloc(1, sizeof *copy);
    if (copy && (copy->recorded_list =
                     graph_copy(&graph->origin, original->handle, graph->recorded_list, &copy->handle))) {
        copy->source = original->handle;
        LL_APPEND(graph->versions, copy);
        return copy;
    }
    free(copy);
    if (graph->origin.can_copy)
        trace_warn("a graph could not be copied, so its executables share zeprof's events.\n"
                   "  if two of them run at once, leave its kernels out with --exclude");
    return original;
}

struct graph_version *graph_instantiating(ze_graph_handle_t *handle) {
    pthread_mutex_lock(&launches_state.graphs.versions_lock);
    struct graph *graph = handle_map_find(&launches_state.graphs.by_handle, *handle);
    struct graph_version *version = graph ? graph->versions : NULL;
    while (version && version->executable_count > 0)
        version = version->next;
    if (!version && graph && graph->versions)
        version = add_version(graph);
    if (version) {
        version->executable_count++;
        *handle = version->handle;
    }
    pthread_mutex_unlock(&launches_state.graphs.versions_lock);
    return version;
}

void graph_instantiated(struct graph_version *version, ze_executable_graph_handle_t executable) {
    const struct graph *source =
        version ? handle_map_find(&launches_state.graphs.by_handle, version->source) : NULL;
    if (!source)
        return;
    const struct graph added = {
        .origin = source->origin, .recorded_list = version->recorded_list, .source = version->source};
    if (executable)
        add_graph(executable, added);
    else
        release_version(&added);
}

void graph_name_source(ze_executable_graph_handle_t executable, ze_graph_handle_t *source) {
    const struct graph *graph = handle_map_find(&launches_state.graphs.by_handle, executable);
    if (graph && graph->origin.can_copy)
        *source = graph->source;
}

struct recorded_list *graph_visitable_recorded_list(ze_graph_handle_t handle) {
    const struct graph *graph = handle_map_find(&launches_state.graphs.by_handle, handle);
    return graph && graph->origin.can_copy ? graph->recorded_list : NULL;
}

struct submission *graph_appending(struct list *list, ze_executable_graph_handle_t executable,
                                   const struct append_call *call) {
    const struct graph *graph = handle_map_find(&launches_state.graphs.by_handle, executable);
    return submission_begin_graph(list, graph ? graph->recorded_list : NULL, executable, call);
}

ZE_CALLBACK(after_begin, ze_command_list_begin_graph_capture_ext_params_t) {
    ZE_CALLBACK_GUARD();
    if (result == ZE_RESULT_SUCCESS)
        graph_capture_began(list_find(*params->phCommandList), NULL);
}

ZE_CALLBACK(after_begin_into, ze_command_list_begin_capture_into_graph_ext_params_t) {
    ZE_CALLBACK_GUARD();
    if (result == ZE_RESULT_SUCCESS)
        graph_capture_began(list_find(*params->phCommandList), *params->phGraph);
}

ZE_CALLBACK(before_end, ze_command_list_end_graph_capture_ext_params_t) {
    ZE_CALLBACK_GUARD();
    graph_capture_ending(list_find(*params->phCommandList));
}

ZE_CALLBACK(after_end, ze_command_list_end_graph_capture_ext_params_t) {
    ZE_CALLBACK_GUARD();
    graph_capture_ended(list_find(*params->phCommandList), result, *params->pphGraph);
}

ZE_CALLBACK(before_instantiate, ze_graph_instantiate_ext_params_t) {
    ZE_CALLBACK_GUARD();
    *call = graph_instantiating(params->phGraph);
}

ZE_CALLBACK(after_instantiate, ze_graph_instantiate_ext_params_t) {
    ZE_CALLBACK_GUARD();
    graph_instantiated(*call, result == ZE_RESULT_SUCCESS ? **params->pphExecutableGraph : NULL);
}

ZE_CALLBACK(after_get_source, ze_executable_graph_get_source_graph_ext_params_t) {
    ZE_CALLBACK_GUARD();
    if (result == ZE_RESULT_SUCCESS)
        graph_name_source(*params->phGraph, *params->pphSourceGraph);
}

ZE_CALLBACK(before_append, ze_command_list_append_graph_ext_params_t) {
    ZE_CALLBACK_GUARD();
    *call = graph_appending(list_find(*params->phCommandList), *params->phGraph, APPEND_CALL(params));
}

ZE_CALLBACK(before_destroy, ze_graph_destroy_ext_params_t) {
    ZE_CALLBACK_GUARD();
    graph_destroying(*params->phGraph);
}

ZE_CALLBACK(before_destroy_executable, ze_executable_graph_destroy_ext_params_t) {
    ZE_CALLBACK_GUARD();
    graph_destroying(*params->phGraph);
}

void graphs_register(const struct ze_tracer *tracer) {
    ZE_TRACER_REGISTER(tracer, CommandListBeginGraphCaptureExt, NULL, after_begin);
    ZE_TRACER_REGISTER(tracer, CommandListBeginCaptureIntoGraphExt, NULL, after_begin_into);
    ZE_TRACER_REGISTER(tracer, CommandListEndGraphCaptureExt, before_end, after_end);
    ZE_TRACER_REGISTER(tracer, GraphInstantiateExt, before_instantiate, after_instantiate);
    ZE_TRACER_REGISTER(tracer, ExecutableGraphGetSourceGraphExt, NULL, after_get_source);
    REGISTER_SUBMISSION(tracer, CommandListAppendGraphExt, before_append);
    ZE_TRACER_REGISTER(tracer, GraphDestroyExt, before_destroy, NULL);
    ZE_TRACER_REGISTER(tracer, ExecutableGraphDestroyExt, before_destroy_executable, NULL);
}

static bool is_in_context(void *graph, void *context) {
    return ((struct graph *)graph)->origin.engine.context == context;
}

void graphs_end_context(ze_context_handle_t context) {
    for (struct graph *graph;
         (graph = handle_map_search(&launches_state.graphs.by_handle, is_in_context, context));)
        remove_graph(graph->entry.handle, false);
}
