/* Switches a device's metrics on and off at run time, and lists its metric groups.
 * A catalog belongs to one thread. Nothing here writes to the trace. */
#pragma once

#include "tracer/ze/device.h"

#define CATALOG_STALL_GROUP "EuStallSampling"

struct catalog_entry {
    zet_metric_group_handle_t handle;
    zet_metric_group_properties_t properties;
};

/* Most groups are here twice under one name: for the streamer, and for queries. */
struct catalog {
    struct catalog_entry *entries;
    uint32_t count;
};

/* Covers the tiles of a composite root too. UNSUPPORTED_FEATURE if the driver has no function for it.
 * After a failure, errno is what the kernel told the driver, if anything. */
ze_result_t catalog_enable(const struct ze_device *device);
/* Whether the driver has a function for that. */
bool catalog_can_enable(const struct ze_device *device);
/* Refused while groups are active. */
ze_result_t catalog_disable(const struct ze_device *device);
/* Whether ZET_ENABLE_METRICS asks the driver to enable every device as it starts. */
bool catalog_enabled_by_variable(void);

/* On xe the driver names the tile of a stall stream by the number of its compute engine, which xe counts from
 * 0 on each tile (IoctlHelperXe::perfOpenEuStallStream). So every tile would get the first one's samples, and
 * a catalog leaves the stall group out where this returns true. */
bool catalog_stalls_are_misdirected(const struct ze_device *device);

/* Win the tile's election first: the driver tries a stall stream out, and if somebody else has that, it hides
 * the stall group for the life of the process. The catalog is empty after a failure. */
ze_result_t catalog_load(struct catalog *catalog, const struct ze_device *device);
void catalog_free(struct catalog *catalog);

const struct catalog_entry *catalog_find(const struct catalog *catalog, const char *name,
                                         zet_metric_group_sampling_type_flags_t sampling);

/* Whether it has any group but the stall group. */
bool catalog_has_counters(const struct catalog *catalog);

/* The name that is most like a misspelt one, or NULL. */
const char *catalog_suggest(const struct catalog *catalog, const char *name);
