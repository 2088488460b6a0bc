/* The thread of one unit: it drains the streams, reads the queries, and is the state machine that gives the
 * counters to queries, to the streamer or to nobody.
 *
 *     to streaming: read results, destroy pools, activate {time-based, stalls}, open the streamer
 *     to querying:  drain, close, activate {event-based, stalls}, prime; launches then create their pools */
#pragma once

/* Takes a `struct unit`, and returns once that is `stopping` and all is recorded. */
void *collector_run(void *argument);
