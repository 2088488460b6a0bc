/* Devices and their tiles. Any thread may call these functions. A device lives as long as the process and
 * never changes once it is returned. Nothing here writes to the trace. */
#pragma once

#include "tracer/ze/api.h"

#define ZE_DEVICES_MAX 1024
#define ZE_QUEUE_GROUPS_MAX 16

struct ze_device {
    uint32_t id; /* counts up from 1; the device's id in the trace */
    ze_device_handle_t handle;
    ze_driver_handle_t driver;
    struct ze_device *parent; /* the composite root of a tile; NULL if the tile stands alone */
    struct ze_device **tiles; /* of a composite root */
    uint32_t tile_count;
    uint32_t tile_index; /* within `parent` */
    /* timerResolution is in Hz. Under the combined hierarchy, `flags` and `subdeviceId` may show a tile. */
    ze_device_properties_t properties;
    uint32_t ip_version; /* this and the rest: 0 or empty if unknown */
    uint32_t xe_cores;
    uint32_t compute_engines; /* that have a fixed, equal share of the Xe-cores each */
    uint32_t slm_bytes;
    uint64_t memory_bytes;
    char pci_address[16]; /* 0000:3a:00.0 */
    char driver_version[32];
    uint32_t driver_build; /* the third number of a release: 33578 for 25.18.33578 */
    bool under_wsl; /* Windows drives the GPU, and Linux has neither its sensors nor its kernel driver */
    uint32_t queue_group_count;
    ze_command_queue_group_property_flags_t queue_group_flags[ZE_QUEUE_GROUPS_MAX];
};

/* Learns a driver's devices and tiles, once. */
void ze_devices_add_driver(ze_driver_handle_t driver);

/* The same for every GPU driver, initialising Level Zero first: for commands that run no program. Under the
 * combined hierarchy its tiles stand alone, as ZE_AFFINITY_MASK numbers them. */
ze_result_t ze_devices_discover(void);

/* NULL if the driver would not describe it. */
struct ze_device *ze_device_find(ze_device_handle_t handle);

/* The known devices have ids 1 to ze_device_count(), each root before its tiles. */
uint32_t ze_device_count(void);
struct ze_device *ze_device_by_id(uint32_t id);

/* Whether lists of this ordinal run kernels. */
bool ze_device_computes(const struct ze_device *device, uint32_t ordinal);

/* The releases of Intel's driver at which something changed that no call reveals, by their builds. */
enum driver_release {
    DRIVER_24_31 = 30508,
    DRIVER_24_35 = 30872,
    DRIVER_25_09 = 32961,
    DRIVER_25_22 = 33944,
    DRIVER_25_27 = 34303,
    DRIVER_26_27 = 39122,
};

/* False if the driver does not state its build. */
static inline bool ze_driver_is_before(const struct ze_device *device, enum driver_release release) {
    return device->driver_build > 0 && device->driver_build < (uint32_t)release;
}
