/* Command lists. A regular one records commands; an immediate one submits them to a queue of its own, or
 * hands them to the graph that is capturing it. One thread at a time may use a list. */
#pragma once

#include "tools/simgpu/core/engine.h"
#include "tools/simgpu/core/memory.h"

struct list {
    struct object object;
    struct context *context;
    struct device *device;
    uint32_t ordinal;
    ze_command_list_flags_t flags;
    bool in_order, closed, is_mutable, offloads_copies;
    struct queue *queue;    /* NULL for a regular list */
    GPtrArray *commands;    /* struct command */
    uint64_t last_id;       /* for mutation */
    uint32_t next_mutation; /* what may be changed of the command that takes `last_id`; 0 once one has */
    struct graph *capture;
};

extern const struct object_type list_type;

/* The three parameters that end most appends. */
struct events {
    ze_event_handle_t signal;
    uint32_t wait_count;
    ze_event_handle_t *waits;
};

#define EVENT_PARAMETERS \
    ze_event_handle_t hSignalEvent, uint32_t numWaitEvents, ze_event_handle_t *phWaitEvents
#define EVENTS ((struct events){hSignalEvent, numWaitEvents, phWaitEvents})

/* Checks the events, gives them to the command and appends it. */
ze_result_t list_append(struct list *list, struct command *command, struct events events);

/* Appends a command whose events are settled. */
void list_put(struct list *list, struct command *command);

/* Between these two, put or submit the commands that one append stands for. Its event times them all. */
ze_result_t list_open_span(struct list *list, struct events events);
ze_result_t list_close_span(struct list *list, struct events events);

/* Whether these regular lists may be executed on the queue, and doing so. */
ze_result_t lists_check(const struct queue *queue, uint32_t count, ze_command_list_handle_t *handles);
void lists_submit(struct queue *queue, uint32_t count, ze_command_list_handle_t *handles);

/* In launch.c. The type of a command that launches this kernel. */
const struct command_type *launch_command(const struct kernel *kernel);

/* In visit.c. Call it without the lock, since the visitors are the program's. */
struct zex_visit;
#define LIST_FLAG_VISITING ZE_BIT(6)
ze_result_t commands_visit(const GPtrArray *commands, const struct zex_visit *visit);

/* In graph.c. Takes the command if the list is being captured, or begins to be by waiting for a captured
 * event. */
bool graph_capture(struct list *list, const struct command *command);
