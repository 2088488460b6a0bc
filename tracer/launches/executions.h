/* One call that submits regular lists or a graph, from just before the driver sees it to just after. All of
 * it happens on the calling thread. */
#pragma once

#include "tracer/launches/append.h"

struct submission;

/* For an immediate list; `recorded_list` is NULL if the graph is unknown. Returns NULL if there is nothing to
 * end. */
struct submission *submission_begin_graph(struct list *list, struct recorded_list *recorded_list,
                                          const void *instance, const struct append_call *call);

void submission_end(struct submission *submission, ze_result_t result);

/* The epilogue of every such call. It reads no parameter, so one serves all. */
void submission_epilogue(void *params, ze_result_t result, void *tracer_data, void **call);

#define REGISTER_SUBMISSION(tracer, function, prologue) \
    ZE_TRACER_REGISTER(tracer, function, prologue, (ze_pfn##function##Cb_t)submission_epilogue)
