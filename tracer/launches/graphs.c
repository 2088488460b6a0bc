#include "tracer/launches/graphs.h"

#include <utlist.h>

/* The experimental functions have their own code for yes. */
#define RESULT_QUERY_TRUE_EXP ((ze_result_t)0x7fff0000)

/* A graph or an executable. */
struct graph {
    struct handle_entry entry;
    ze_context_handle_t context;
    struct recording *recording;
};

struct capture {
    struct list *primary;
    ze_graph_handle_t given;     /* by the program, to capture into */
    ze_graph_handle_t of_driver; /* what the driver says for each of the capture's lists */
    struct recording *recording;
    struct capture *next;
};

static struct handle_map graphs;
static pthread_mutex_t captures_lock = PTHREAD_MUTEX_INITIALIZER;
static struct capture *captures;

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
    LL_SEARCH_SCALAR(captures, capture, primary, primary);
    return capture;
}

struct recording *graph_capturing(struct list *list) {
    pthread_mutex_lock(&captures_lock);
    /* Even a capture's primary list runs its commands while the capture is paused. */
    bool capturing = is_capturing(list);
    struct capture *capture = capturing ? find_capture(list) : NULL;
    if (capturing && !capture) {
        ze_graph_handle_t graph = graph_of(list);
        LL_SEARCH_SCALAR(captures, capture, of_driver, graph);
    }
    struct recording *recording = capture ? capture->recording : NULL;
    pthread_mutex_unlock(&captures_lock);
    return recording;
}

void graph_capture_began(struct list *list, ze_graph_handle_t graph) {
    if (!list)
        return;
    struct capture *capture = malloc(sizeof *capture);
    struct recording *recording = capture ? recording_create() : NULL;
    if (!recording) {
        /* Its appends would pass for launches, and their timers be recycled while the graph has them. */
        free(capture);
        list_abandon(list);
        return;
    }
    *capture = (struct capture){
        .primary = list, .given = graph, .of_driver = graph_of(list), .recording = recording};
    pthread_mutex_lock(&captures_lock);
    LL_PREPEND(captures, capture);
    launches_control.capture_count++;
    pthread_mutex_unlock(&captures_lock);
}

void graph_capture_ending(struct list *list) {
    pthread_mutex_lock(&captures_lock);
    struct capture *capture = find_capture(list);
    if (capture)
        recording_close(capture->recording, list);
    pthread_mutex_unlock(&captures_lock);
}

void graph_destroying(const void *handle) {
    struct graph *graph = handle_map_remove(&graphs, handle);
    if (graph)
        recording_release(graph->recording);
    free(graph);
}

static void add_graph(const void *handle, ze_context_handle_t context, struct recording *recording) {
    graph_destroying(handle);
    /* On failure the reference stays, since the driver's graph has the recording's timers in it. */
    recording_hold(recording);
    struct graph *graph = malloc(sizeof *graph);
    if (!graph)
        return;
    *graph = (struct graph){.context = context, .recording = recording};
    if (!handle_map_add(&graphs, handle, &graph->entry))
        free(graph);
}

static void end_capture(struct list *list, bool succeeded, const ze_graph_handle_t *graph) {
    pthread_mutex_lock(&captures_lock);
    struct capture *capture = find_capture(list);
    if (capture) {
        LL_DELETE(captures, capture);
        launches_control.capture_count--;
    }
    pthread_mutex_unlock(&captures_lock);
    if (!capture)
        return;
    if (succeeded && capture->given)
        add_graph(capture->given, list->engine.context, capture->recording);
    else if (succeeded && graph)
        add_graph(*graph, list->engine.context, capture->recording);
    recording_release(capture->recording);
    free(capture);
}

void graph_capture_ended(struct list *list, ze_result_t result, const ze_graph_handle_t *graph) {
    if (list && (result == ZE_RESULT_SUCCESS || !is_capturing(list)))
        end_capture(list, result == ZE_RESULT_SUCCESS, graph);
}

void graph_list_destroyed(struct list *list) {
    if (launches_control.capture_count > 0)
        end_capture(list, false, NULL);
}

void graph_instantiated(ze_graph_handle_t handle, ze_executable_graph_handle_t executable) {
    const struct graph *graph = handle_map_find(&graphs, handle);
    if (graph)
        add_graph(executable, graph->context, graph->recording);
}

struct submission *graph_appending(struct list *list, ze_executable_graph_handle_t executable,
                                   const struct append_call *call) {
    const struct graph *graph = handle_map_find(&graphs, executable);
    return submission_begin_graph(list, graph ? graph->recording : NULL, executable, call);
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

ZE_CALLBACK(after_instantiate, ze_graph_instantiate_ext_params_t) {
    ZE_CALLBACK_GUARD();
    if (result == ZE_RESULT_SUCCESS)
        graph_instantiated(*params->phGraph, **params->pphExecutableGraph);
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
    ZE_TRACER_REGISTER(tracer, GraphInstantiateExt, NULL, after_instantiate);
    REGISTER_SUBMISSION(tracer, CommandListAppendGraphExt, before_append);
    ZE_TRACER_REGISTER(tracer, GraphDestroyExt, before_destroy, NULL);
    ZE_TRACER_REGISTER(tracer, ExecutableGraphDestroyExt, before_destroy_executable, NULL);
}

static bool is_in_context(void *graph, void *context) {
    return ((struct graph *)graph)->context == context;
}

void graphs_end_context(ze_context_handle_t context) {
    for (struct graph *graph; (graph = handle_map_search(&graphs, is_in_context, context));)
        graph_destroying(graph->entry.handle);
}

void graphs_forget(void) {
    handle_map_forget(&graphs);
    pthread_mutex_init(&captures_lock, NULL);
    captures = NULL;
    launches_control.capture_count = 0;
}
