/* What the driver's life cycle needs of the metrics half. Call under the driver's lock. */
#pragma once

#include "tools/simgpu/core/device.h"

/* For ZET_ENABLE_METRICS=1. A device without any source of metrics fails the driver's start. */
ze_result_t metrics_enable_everywhere(void);

/* Takes the time in which xe configures the hardware again, if a group is active for queries. Intel's driver
 * asks for that at every execution of regular lists, and at every Begin on an immediate list. The lock is not
 * needed. */
void metrics_configure(const struct device *device);

/* A forked child has the streams' descriptors, but they are not its to release. */
void metrics_after_fork(void);

void metrics_end(void);
