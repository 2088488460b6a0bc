/* The program's visits of its lists and graphs. The driver would hand back our timers and our own commands,
 * and would append copies where no tracer sees them. So the visitors are ours: they show the program its
 * commands as it gave them, and append copies through the loader, where they are timed like any others. */
#pragma once

#include "tracer/launches/recorded_list.h"
#include "tracer/launches/visit_api.h"

/* Stands for the program's call of `visit`, so it runs outside any callback. `list` is NULL for a graph, and
 * `recorded_list` is NULL if what is visited could not be followed. */
ze_result_t visit_for_program(visit_function *visit, void *visited, const struct list *list,
                              struct recorded_list *recorded_list,
                              const struct visit_description *description);
