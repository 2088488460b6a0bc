/* Intel's extension that hands back the commands of a regular list or a graph, one call for each. Level
 * Zero's own headers lack it. */
#pragma once

#include <level_zero/ze_api.h>

#define STRUCTURE_TYPE_VISITOR ((ze_structure_type_t)0x00030031)
#define STRUCTURE_TYPE_VISIT ((ze_structure_type_t)0x00030032)

/* Takes the commands of one function. The callback has that function's parameters, and then `user`. */
struct visitor_description {
    ze_structure_type_t stype;
    const struct visitor_description *pNext;
    const char *function;
    void *callback;
};

typedef void visit_notice(const char *function, void *user, uint32_t *wait_count, ze_event_handle_t **waits,
                          ze_event_handle_t *signal);

enum visit_default {
    VISIT_IGNORE,
    VISIT_APPEND_AGAIN,
};

/* All but the first three members are for commands that have no visitor. */
struct visit_description {
    ze_structure_type_t stype;
    const struct visitor_description *pNext;
    void *user;
    ze_command_list_handle_t target; /* NULL for the list that each command was appended to */
    visit_notice *before;            /* may change the events */
    enum visit_default otherwise;
    visit_notice *after;
};

/* zeCommandListVisitExt and zeGraphVisitExt. */
typedef ze_result_t visit_function(void *visited, const struct visit_description *description);
