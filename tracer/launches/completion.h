/* How a launch leaves its queue: its times are read, and recorded or counted as lost. For queue.c alone,
 * which holds the queue's lock. */
#pragma once

#include "tracer/launches/queue.h"

/* `*now_ns` starts as 0 and saves a batch from reading the clock again. True if the launch has ended. */
bool completion_try(struct queue *queue, struct launch *launch, bool known_finished, uint64_t *now_ns);

/* Ends it without times. `why` is NULL if the driver refused the command. */
void completion_untimed(struct queue *queue, struct launch *launch, const char *why);

/* Drops it without an end, so that it stays unfinished in the trace. */
void completion_abandon(struct queue *queue, struct launch *launch, const char *why);
