/* The thread of one device's counters. It drains the streams, reads the queries, and makes the hand-overs
 * that owner.h decides on:
 *
 *     to the streamer: read results, destroy pools, activate {time-based, stalls}, open the streamer
 *     to queries:      drain, close, activate {event-based, stalls}, prime; launches then create their pools
 */
#pragma once

/* Takes a `struct device_counters`, and returns once that is `stopping` and all is recorded. */
void *collector_run(void *argument);
