/* Record-and-replay graphs. An immediate list that is capturing puts its commands, and our timers with them,
 * into a recorded list. Any thread may call these functions. */
#pragma once

#include "tracer/launches/executions.h"
#include "tracer/launches/state.h"

/* Where an immediate list's appends go now, or NULL if they run. Lists join a capture by waiting for one of
 * its events, so the answer holds only after the append. */
struct recorded_list *graph_capturing(struct list *list);

/* The capture that a list is about to join by waiting for one of these events, or NULL. */
struct recorded_list *graph_joined_by(uint32_t wait_count, const ze_event_handle_t *waits);

/* The recorded list that the list's appends go to, or NULL if they run. */
static inline struct recorded_list *list_recorded_list(struct list *list) {
    return list->recorded_list || launches_state.graphs.capture_count == 0 ? list->recorded_list
                                                                           : graph_capturing(list);
}

/* The steps of the calls that exist both in the loader and as extension functions. `graph` is NULL where the
 * program gave or got none, and `list` where it is unknown. */
void graph_capture_began(struct list *list, ze_graph_handle_t graph);
void graph_capture_ending(struct list *list);
void graph_capture_ended(struct list *list, ze_result_t result, const ze_graph_handle_t *graph);
/* May put a copy in the graph's place: see graph_copies.h. `executable` is NULL if the driver refused. */
struct graph_version *graph_instantiating(ze_graph_handle_t *handle);
void graph_instantiated(struct graph_version *version, ze_executable_graph_handle_t executable);
/* Corrects the driver's answer, which may be such a copy. */
void graph_name_source(ze_executable_graph_handle_t executable, ze_graph_handle_t *source);
struct submission *graph_appending(struct list *list, ze_executable_graph_handle_t executable,
                                   const struct append_call *call);
/* For a graph or an executable. */
void graph_destroying(const void *handle);

/* After a command with a timer has been captured. Where the graph's executables will have to share that
 * timer, this keeps the list in order by other means. */
void graph_keep_order(const struct list *list);

/* NULL if a visit of the graph cannot be followed. */
struct recorded_list *graph_visitable_recorded_list(ze_graph_handle_t handle);

void graph_list_destroyed(struct list *list);

void graphs_register(const struct ze_tracer *tracer);
void graphs_end_context(ze_context_handle_t context);
