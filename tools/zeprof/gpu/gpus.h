/* Starts Level Zero for the subcommands that look at the GPUs themselves. Main thread only. */
#pragma once

#include "tracer/metrics/failure_reason.h"

/* The group that every device with counters has. */
#define GPUS_BASIC_GROUP "ComputeBasic"

/* Each is false, with the reason in `failure`, if there is no loader, or no GPU behind it. */
bool gpus_load(struct failure_reason *failure);
bool gpus_discover(struct failure_reason *failure);

/* The first goes before gpus_load(), the second after gpus_discover(). */
void gpus_ask_for_tracing(void);
bool gpus_can_trace(struct failure_reason *failure);

/* All of the above in a child process: true, with the reason, if no program could be traced here. */
bool gpus_probe_failure(struct failure_reason *failure);

/* Before the driver starts: sets ZET_ENABLE_METRICS=1 if the driver has no other way to counters, and starts
 * with it. Call it from a single thread. */
void gpus_ask_for_counters(void);

/* Loads and discovers; false after a message. */
bool gpus_start(void);

/* Goes through the devices that have counters of their own: tiles, and devices without tiles. Start with
 * NULL. Ends with NULL. */
const struct ze_device *gpus_next_tile(const struct ze_device *previous);

/* How ZE_AFFINITY_MASK would name it: "1", or "0.1" for a tile of a composite device. */
struct gpu_label {
    char text[24];
};
struct gpu_label gpus_label(const struct ze_device *device);

/* True if there are render nodes of Intel's and this user can open none. `count` is how many there are. */
bool gpus_are_out_of_reach(unsigned *count, struct failure_reason *failure);
