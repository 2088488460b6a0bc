/* The executables of one graph may run at the same time, so they cannot share timers: an in-order list waits
 * for its timer to know that a command has ended, and would be let through by the other executable's. Each
 * further executable is therefore made from a copy of the graph that has timers of its own. */
#pragma once

#include "tracer/launches/recorded_list.h"

/* What is needed of the list that a graph was captured from. */
struct graph_origin {
    struct engine engine;
    ze_command_queue_flags_t flags;
    bool can_copy;
};

struct graph_origin graph_origin_of(const struct list *list);

/* Returns the copy's recorded list, and its handle in `*copy`. NULL if it could not be made. */
struct recorded_list *graph_copy(const struct graph_origin *origin, ze_graph_handle_t graph,
                                 struct recorded_list *recorded_list, ze_graph_handle_t *copy);

/* The driver touches a graph's events when it destroys the graph, so they must all still exist. */
void graph_copy_destroy(const struct graph_origin *origin, ze_graph_handle_t copy);
