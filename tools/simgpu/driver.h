/* The driver as a whole: what its dispatch tables and its sysman half need of it. */
#pragma once

#include "tools/simgpu/base/object.h"

/* Reads the scenario and makes the devices, the first time. Call under the lock. */
ze_result_t driver_start(void);

/* The release that the scenario asks for. The loader fills its tables before it starts the driver, so this
 * works at any time. */
const struct release *driver_release(void);

/* The tables that every handle points to, for loaders that dispatch through the handle. */
ze_handle_t dispatch_tables(void);
