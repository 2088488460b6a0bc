/* Record-and-replay graphs. Commands are kept in the order of their capture, whichever list they came
 * through. That order satisfies every dependency, so a replay appends them to one list. */
#include "tools/simgpu/core/extensions.h"
#include "tools/simgpu/core/list.h"

struct graph {
    struct object object;
    GPtrArray *commands; /* struct command */
    GPtrArray *lists;    /* being captured; the first is the primary one */
    struct list *primary;
    void (*on_destroy)(void *data);
    void *on_destroy_data;
};

struct replay {
    struct object object;
    struct graph *graph;
};

static void finalize_graph(void *object) {
    struct graph *graph = object;
    g_ptr_array_unref(graph->commands);
    g_ptr_array_unref(graph->lists);
}

static void finalize_replay(void *object) {
    object_unref(((struct replay *)object)->graph);
}

static const struct object_type graph_type = {"graph", sizeof(struct graph), finalize_graph};
static const struct object_type replay_type = {"executable graph", sizeof(struct replay), finalize_replay};

static void join(struct list *list, struct graph *graph) {
    list->capture = graph;
    g_ptr_array_add(graph->lists, object_ref(list));
}

bool graph_capture(struct list *list, const struct command *command) {
    for (uint32_t i = 0; i < command->wait_count && !list->capture; i++)
        if (command->waits[i]->captured_in)
            join(list, command->waits[i]->captured_in);
    if (!list->capture)
        return false;
    if (command->signal)
        command->signal->captured_in = list->capture;
    g_ptr_array_add(list->capture->commands, command_copy(command));
    return true;
}

static void end_capture(struct graph *graph) {
    for (size_t i = 0; i < graph->lists->len; i++)
        ((struct list *)graph->lists->pdata[i])->capture = NULL;
    g_ptr_array_set_size(graph->lists, 0);
    for (size_t i = 0; i < graph->commands->len; i++) {
        struct event *event = ((struct command *)graph->commands->pdata[i])->signal;
        if (event && event->captured_in == graph)
            event->captured_in = NULL;
    }
}

static struct graph *create_graph(void) {
    struct graph *graph = object_create(&graph_type);
    graph->commands = g_ptr_array_new_with_free_func(command_release);
    graph->lists = g_ptr_array_new_with_free_func(object_unref);
    return graph;
}

ze_result_t zeGraphCreateExt(ze_context_handle_t hContext, const void *pNext, ze_graph_handle_t *phGraph) {
    ENTER();
    FIND(context, hContext);
    *phGraph = (void *)create_graph();
    return ZE_RESULT_SUCCESS;
}

/* With a NULL graph, into a new one. */
static ze_result_t begin_capture(ze_command_list_handle_t handle, struct graph *graph) {
    FIND(list, handle);
    if (!list->queue || list->queue->desc.mode == ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS)
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    if (list->capture || (graph && graph->primary))
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    join(list, graph ?: create_graph());
    list->capture->primary = list;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeCommandListBeginGraphCaptureExt(ze_command_list_handle_t hCommandList, const void *pNext) {
    ENTER();
    return begin_capture(hCommandList, NULL);
}

ze_result_t zeCommandListBeginCaptureIntoGraphExt(ze_command_list_handle_t hCommandList,
                                                  ze_graph_handle_t hGraph, const void *pNext) {
    ENTER();
    FIND(graph, hGraph);
    return begin_capture(hCommandList, graph);
}

ze_result_t zeCommandListEndGraphCaptureExt(ze_command_list_handle_t hCommandList, const void *pNext,
                                            ze_graph_handle_t *phGraph) {
    ENTER();
    FIND(list, hCommandList);
    if (!list->capture || list->capture->primary != list)
        return ZE_RESULT_ERROR_COMMAND_LIST_NOT_CAPTURING;
    if (phGraph)
        *phGraph = (void *)list->capture;
    end_capture(list->capture);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeCommandListIsGraphCaptureEnabledExt(ze_command_list_handle_t hCommandList) {
    ENTER_HOT();
    FIND(list, hCommandList);
    return list->capture ? ZE_RESULT_QUERY_TRUE : ZE_RESULT_QUERY_FALSE;
}

ze_result_t zeCommandListGetGraphExt(ze_command_list_handle_t hCommandList, ze_graph_handle_t *phGraph) {
    ENTER();
    FIND(list, hCommandList);
    *phGraph = (void *)list->capture;
    return list->capture ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_COMMAND_LIST_NOT_CAPTURING;
}

ze_result_t zeGraphGetPrimaryCommandListExt(ze_graph_handle_t hGraph,
                                            ze_command_list_handle_t *phCommandList) {
    ENTER();
    FIND(graph, hGraph);
    *phCommandList = (void *)graph->primary;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeGraphIsEmptyExt(ze_graph_handle_t hGraph) {
    ENTER();
    FIND(graph, hGraph);
    return graph->commands->len ? ZE_RESULT_QUERY_FALSE : ZE_RESULT_QUERY_TRUE;
}

ze_result_t zeGraphSetDestructionCallbackExt(ze_graph_handle_t hGraph,
                                             zex_mem_graph_free_callback_fn_t pfnCallback, void *pUserData,
                                             const void *pNext) {
    ENTER();
    FIND(graph, hGraph);
    graph->on_destroy = pfnCallback;
    graph->on_destroy_data = pUserData;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeGraphDestroyExt(ze_graph_handle_t hGraph) {
    ENTER();
    FIND(graph, hGraph);
    if (graph->on_destroy)
        graph->on_destroy(graph->on_destroy_data);
    end_capture(graph);
    object_destroy(graph);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeGraphInstantiateExt(ze_graph_handle_t hGraph, const void *pNext,
                                  ze_executable_graph_handle_t *phExecutableGraph) {
    ENTER();
    FIND(graph, hGraph);
    if (graph->lists->len)
        return ZE_RESULT_ERROR_INVALID_GRAPH;
    /* Intel's driver turns a graph into regular lists. */
    for (size_t i = 0; i < graph->commands->len; i++) {
        struct event *event = ((struct command *)graph->commands->pdata[i])->signal;
        if (event)
            event_stop_counting(event);
    }
    struct replay *replay = object_create(&replay_type);
    replay->graph = object_ref(graph);
    *phExecutableGraph = (void *)replay;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeExecutableGraphGetSourceGraphExt(ze_executable_graph_handle_t hGraph,
                                               ze_graph_handle_t *phSourceGraph) {
    ENTER();
    FIND(replay, hGraph);
    *phSourceGraph = (void *)replay->graph;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeExecutableGraphDestroyExt(ze_executable_graph_handle_t hGraph) {
    ENTER();
    FIND(replay, hGraph);
    object_destroy(replay);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeCommandListAppendGraphExt(ze_command_list_handle_t hCommandList,
                                        ze_executable_graph_handle_t hGraph, const void *pNext,
                                        EVENT_PARAMETERS) {
    ENTER();
    FIND(list, hCommandList);
    FIND(replay, hGraph);
    TRY(list_open_span(list, EVENTS));
    for (size_t i = 0; i < replay->graph->commands->len; i++)
        list_put(list, replay->graph->commands->pdata[i]);
    return list_close_span(list, EVENTS);
}

static ze_result_t find_commands(ze_graph_handle_t handle, const GPtrArray **commands) {
    ENTER();
    FIND(graph, handle);
    *commands = graph->commands;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeGraphVisitExt(ze_graph_handle_t graph, const struct zex_visit *visit) {
    const GPtrArray *commands;
    TRY(find_commands(graph, &commands));
    return commands_visit(commands, visit);
}

/* The experimental generation differs in the order of some parameters, and in its codes for yes and no. */

ze_result_t zeGraphCreateExp(ze_context_handle_t context, ze_graph_handle_t *graph, void *next) {
    return zeGraphCreateExt(context, next, graph);
}

ze_result_t zeCommandListEndGraphCaptureExp(ze_command_list_handle_t list, ze_graph_handle_t *graph,
                                            void *next) {
    return zeCommandListEndGraphCaptureExt(list, next, graph);
}

ze_result_t zeCommandListInstantiateGraphExp(ze_graph_handle_t graph, ze_executable_graph_handle_t *replay,
                                             void *next) {
    return zeGraphInstantiateExt(graph, next, replay);
}

static ze_result_t experimental_answer(ze_result_t result) {
    return result == ZE_RESULT_QUERY_TRUE    ? 0x7fff0000
           : result == ZE_RESULT_QUERY_FALSE ? 0x7fff0001
                                             : result;
}

ze_result_t zeCommandListIsGraphCaptureEnabledExp(ze_command_list_handle_t list) {
    return experimental_answer(zeCommandListIsGraphCaptureEnabledExt(list));
}

ze_result_t zeGraphIsEmptyExp(ze_graph_handle_t graph) {
    return experimental_answer(zeGraphIsEmptyExt(graph));
}
