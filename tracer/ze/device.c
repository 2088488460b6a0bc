#include "tracer/ze/device.h"

#include "tracer/ze/state.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define DEVICES_PER_PARENT_MAX 128
#define MEMORIES_MAX 8
/* Intel's driver gives this plus its build as its version. */
#define DRIVER_VERSION_BASE 0x01030000u

static void describe_driver(struct ze_device *device) {
    ze_driver_properties_t properties = {.stype = ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES};
    const bool has_number = ze.zeDriverGetProperties(device->driver, &properties) == ZE_RESULT_SUCCESS;
    if (has_number && properties.driverVersion > DRIVER_VERSION_BASE)
        device->driver_build = properties.driverVersion - DRIVER_VERSION_BASE;

    ze_result_t (*get_version)(ze_driver_handle_t, char *, size_t *) =
        ze_extension(device->driver, "zeIntelGetDriverVersionString");
    ze_driver_handle_t driver = ze_translate(ZE_HANDLE_DRIVER, device->driver);
    size_t length = 0;
    if (get_version && get_version(driver, NULL, &length) == ZE_RESULT_SUCCESS && length > 0 &&
        length < sizeof device->driver_version &&
        get_version(driver, device->driver_version, &length) == ZE_RESULT_SUCCESS)
        return;
    if (has_number)
        snprintf(device->driver_version, sizeof device->driver_version, "%u", properties.driverVersion);
}

/* Only a device that Windows drives has a LUID. For any other the call fails (Device::queryDeviceLuid). */
static bool is_under_wsl(ze_device_handle_t handle) {
    static const ze_device_luid_ext_t none;
    ze_device_luid_ext_properties_t luid = {.stype = ZE_STRUCTURE_TYPE_DEVICE_LUID_EXT_PROPERTIES};
    ze_device_properties_t properties = {.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES, .pNext = &luid};
    return ze.zeDeviceGetProperties(handle, &properties) == ZE_RESULT_SUCCESS &&
           memcmp(&luid.luid, &none, sizeof none) != 0;
}

static void describe_pci(struct ze_device *device) {
    ze_pci_ext_properties_t pci = {.stype = ZE_STRUCTURE_TYPE_PCI_EXT_PROPERTIES};
    if (ze.zeDevicePciGetPropertiesExt(device->handle, &pci) == ZE_RESULT_SUCCESS)
        snprintf(device->pci_address, sizeof device->pci_address, "%04x:%02x:%02x.%x", pci.address.domain,
                 pci.address.bus & 0xff, pci.address.device & 0x1f, pci.address.function & 7);
}

static void describe_memory(struct ze_device *device) {
    ze_device_compute_properties_t compute = {.stype = ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES};
    if (ze.zeDeviceGetComputeProperties(device->handle, &compute) == ZE_RESULT_SUCCESS)
        device->slm_bytes = compute.maxSharedLocalMemory;

    ze_device_memory_properties_t memories[MEMORIES_MAX];
    uint32_t count = MEMORIES_MAX;
    for (uint32_t i = 0; i < count; i++)
        memories[i] = (ze_device_memory_properties_t){.stype = ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES};
    if (ze.zeDeviceGetMemoryProperties(device->handle, &count, memories) == ZE_RESULT_SUCCESS)
        for (uint32_t i = 0; i < count && i < MEMORIES_MAX; i++)
            device->memory_bytes += memories[i].totalSize;
}

static void describe_queue_groups(struct ze_device *device) {
    ze_command_queue_group_properties_t groups[ZE_QUEUE_GROUPS_MAX];
    uint32_t count = ZE_QUEUE_GROUPS_MAX;
    for (uint32_t i = 0; i < count; i++)
        groups[i] =
            (ze_command_queue_group_properties_t){.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES};
    if (ze.zeDeviceGetCommandQueueGroupProperties(device->handle, &count, groups) != ZE_RESULT_SUCCESS)
        return;
    /* Without this variable, one engine can use every Xe-core, however many engines are listed. */
    const bool is_divided = getenv("ZEX_NUMBER_OF_CCS");
    for (uint32_t i = 0; i < count && i < ZE_QUEUE_GROUPS_MAX; i++) {
        device->queue_group_flags[device->queue_group_count++] = groups[i].flags;
        if (ze_device_computes(device, i))
            device->compute_engines = MAX(device->compute_engines, is_divided ? groups[i].numQueues : 1);
    }
}

/* The driver reports every slice as full as its fullest, and leaves what is fused off out of the total of
 * vector engines alone. Before 25.05 it multiplies that total by a tile's slices once more, which shows as a
 * total of at least twice what the slices hold (Device::getProperties). */
static uint32_t count_cores(const ze_device_properties_t *properties, uint32_t xves, uint32_t tiles) {
    const uint32_t per_core = properties->numEUsPerSubslice;
    const uint32_t in_slices = properties->numSlices * properties->numSubslicesPerSlice;
    if (!xves || !per_core)
        return in_slices;
    const uint32_t cores = (xves + per_core - 1) / per_core;
    return in_slices && cores >= 2 * in_slices ? cores / MAX(properties->numSlices / tiles, 1) : cores;
}

static uint32_t count_tiles(ze_device_handle_t handle) {
    uint32_t count = 0;
    return ze.zeDeviceGetSubDevices(handle, &count, NULL) == ZE_RESULT_SUCCESS && count > 0 ? count : 1;
}

static struct ze_device *describe(ze_driver_handle_t driver, ze_device_handle_t handle) {
    ze_eu_count_ext_t xves = {.stype = ZE_STRUCTURE_TYPE_EU_COUNT_EXT};
    ze_device_ip_version_ext_t ip = {.stype = ZE_STRUCTURE_TYPE_DEVICE_IP_VERSION_EXT, .pNext = &xves};
    /* Under this type the timer's resolution is exact, in Hz; under the older one, in whole nanoseconds. */
    ze_device_properties_t properties = {.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2, .pNext = &ip};
    if (ze_state.described == ZE_DEVICES_MAX ||
        ze.zeDeviceGetProperties(handle, &properties) != ZE_RESULT_SUCCESS)
        return NULL;
    struct ze_device *device = malloc(sizeof *device);
    if (!device)
        return NULL;
    properties.pNext = NULL;
    *device = (struct ze_device){.id = ze_state.described + 1,
                                 .handle = handle,
                                 .driver = driver,
                                 .properties = properties,
                                 .ip_version = ip.ipVersion,
                                 .xe_cores = count_cores(&properties, xves.numTotalEUs, count_tiles(handle)),
                                 .under_wsl = is_under_wsl(handle)};
    if (driver)
        describe_driver(device);
    describe_pci(device);
    describe_memory(device);
    describe_queue_groups(device);
    return ze_state.devices[ze_state.described++] = device;
}

static void describe_tiles(struct ze_device *root) {
    ze_device_handle_t handles[DEVICES_PER_PARENT_MAX];
    uint32_t count = 0;
    if (ze.zeDeviceGetSubDevices(root->handle, &count, NULL) != ZE_RESULT_SUCCESS || count == 0 ||
        count > DEVICES_PER_PARENT_MAX ||
        ze.zeDeviceGetSubDevices(root->handle, &count, handles) != ZE_RESULT_SUCCESS)
        return;
    root->tiles = &ze_state.devices[ze_state.described];
    for (uint32_t i = 0; i < count; i++) {
        struct ze_device *tile = describe(root->driver, handles[i]);
        if (!tile)
            return;
        tile->parent = root;
        tile->tile_index = root->tile_count++;
        /* Work that is scaled over the tiles runs on one engine of each. */
        root->compute_engines = MAX(root->compute_engines, tile->compute_engines);
    }
}

static struct ze_device *find_published(ze_device_handle_t handle) {
    for (uint32_t i = 0, count = ze_state.published; i < count; i++)
        if (ze_state.devices[i]->handle == handle)
            return ze_state.devices[i];
    return NULL;
}

static struct ze_device *add_root(ze_driver_handle_t driver, ze_device_handle_t handle) {
    struct ze_device *root = find_published(handle);
    if (!root && (root = describe(driver, handle))) {
        describe_tiles(root);
        ze_state.published = ze_state.described;
    }
    return root;
}

/* Under the combined hierarchy the driver lists tiles, and a program can go on to their card
 * (Device::getRootDevice). A tile must then be known once, as a part of that card. */
static ze_device_handle_t root_of(ze_device_handle_t listed) {
    ze_device_handle_t root = NULL;
    return !ze_inherited.runs_no_program && ze.zeDeviceGetRootDevice(listed, &root) == ZE_RESULT_SUCCESS &&
                   root
               ? root
               : listed;
}

static void add_devices_of(ze_driver_handle_t driver) {
    ze_device_handle_t handles[DEVICES_PER_PARENT_MAX];
    uint32_t count = 0;
    if (ze.zeDeviceGet(driver, &count, NULL) != ZE_RESULT_SUCCESS || count == 0)
        return;
    count = count < DEVICES_PER_PARENT_MAX ? count : DEVICES_PER_PARENT_MAX;
    if (ze.zeDeviceGet(driver, &count, handles) == ZE_RESULT_SUCCESS)
        for (uint32_t i = 0; i < count; i++)
            add_root(driver, root_of(handles[i]));
}

void ze_devices_add_driver(ze_driver_handle_t driver) {
    pthread_mutex_lock(&ze_state.lock);
    uint32_t i = 0;
    while (i < ze_state.driver_count && ze_state.drivers[i] != driver)
        i++;
    if (i == ze_state.driver_count && ze_state.driver_count < ZE_DRIVERS_MAX) {
        ze_state.drivers[ze_state.driver_count++] = driver;
        add_devices_of(driver);
    }
    pthread_mutex_unlock(&ze_state.lock);
}

static ze_result_t add_all_drivers(void) {
    ze_driver_handle_t handles[ZE_DRIVERS_MAX];
    uint32_t count = 0;
    ze_result_t result = ze.zeDriverGet(&count, NULL);
    count = count < ZE_DRIVERS_MAX ? count : ZE_DRIVERS_MAX;
    if (result == ZE_RESULT_SUCCESS && count > 0)
        result = ze.zeDriverGet(&count, handles);
    for (uint32_t i = 0; result == ZE_RESULT_SUCCESS && i < count; i++)
        ze_devices_add_driver(handles[i]);
    return result;
}

ze_result_t ze_devices_discover(void) {
    ze_inherited.runs_no_program = true;
    ze_result_t result = ze.zeInit(ZE_INIT_FLAG_GPU_ONLY);
    return result == ZE_RESULT_SUCCESS ? add_all_drivers() : result;
}

struct ze_device *ze_device_find(ze_device_handle_t handle) {
    struct ze_device *device = find_published(handle);
    if (device || !handle)
        return device;
    /* The program did not get it from zeDeviceGet, or the driver failed us then. */
    add_all_drivers();
    pthread_mutex_lock(&ze_state.lock);
    for (uint32_t i = 0; i < ze_state.driver_count; i++)
        add_devices_of(ze_state.drivers[i]);
    device = add_root(ze_state.driver_count == 1 ? ze_state.drivers[0] : NULL, handle);
    pthread_mutex_unlock(&ze_state.lock);
    return device;
}

uint32_t ze_device_count(void) {
    return ze_state.published;
}

struct ze_device *ze_device_by_id(uint32_t id) {
    return id >= 1 && id <= ze_state.published ? ze_state.devices[id - 1] : NULL;
}

bool ze_device_computes(const struct ze_device *device, uint32_t ordinal) {
    return ordinal < device->queue_group_count &&
           (device->queue_group_flags[ordinal] & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE);
}
