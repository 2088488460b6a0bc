/* Record-and-replay graphs. An immediate list that is capturing puts its commands, and our timers with them,
 * into a recording, which the graph's executables share. Any thread may call these functions. */
#pragma once

#include "tracer/launches/executions.h"

/* Where an immediate list's appends go now, or NULL if they run. Lists join a capture by waiting for one of
 * its events, so the answer holds only after the append. */
struct recording *graph_capturing(struct list *list);

/* The steps of the calls that exist both in the loader and as extension functions. `graph` is NULL where the
 * program gave or got none, and `list` where it is unknown. */
void graph_capture_began(struct list *list, ze_graph_handle_t graph);
void graph_capture_ending(struct list *list);
void graph_capture_ended(struct list *list, ze_result_t result, const ze_graph_handle_t *graph);
void graph_instantiated(ze_graph_handle_t handle, ze_executable_graph_handle_t executable);
struct submission *graph_appending(struct list *list, ze_executable_graph_handle_t executable,
                                   const struct append_call *call);
/* For a graph or an executable. */
void graph_destroying(const void *handle);

void graph_list_destroyed(struct list *list);

void graphs_register(const struct ze_tracer *tracer);
void graphs_end_context(ze_context_handle_t context);

/* In the child of a fork. */
void graphs_forget(void);
