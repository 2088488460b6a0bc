/* The calls of libdrm with which metrics-discovery finds the device. libdrm itself would search /dev/dri and
 * sysfs. The structures have the layout of its drmDevice. */
#include "tests/xe/xe.h"

#include <string.h>

struct listed_device {
    const char *const *nodes;
    int available_nodes, bus_type;
    const struct listed_address {
        uint16_t domain;
        uint8_t bus, device, function;
    } * address;
    const struct listed_ids {
        uint16_t vendor, device, subvendor, subdevice;
        uint8_t revision;
    } * ids;
};

static const struct listed_device *the_device(void) {
    static const char *const nodes[] = {NULL, NULL, RENDER_NODE};
    static struct listed_address address;
    static struct listed_ids ids;
    static const struct listed_device device = {nodes, 1 << 2, 0, &address, &ids};
    const unsigned number = card_lock()->number;
    address = (struct listed_address){number >> 8, number & 0xff, 0x1f};
    ids = (struct listed_ids){0x8086, gpu_model()->pci_id, .revision = gpu_model()->revision};
    card_unlock();
    return &device;
}

static int list_devices(const struct listed_device **devices, int room) {
    if (devices && room > 0)
        devices[0] = the_device();
    return 1;
}

static int find_device(int descriptor, const struct listed_device **device) {
    *device = the_device();
    return 0;
}

static void free_nothing(void) {
}

static char *name_node(int descriptor) {
    return strdup(RENDER_NODE);
}

EXPORT_AS(list_devices, drmGetDevices);
EXPORT_AS(find_device, drmGetDevice);
EXPORT_AS(free_nothing, drmFreeDevices);
EXPORT_AS(free_nothing, drmFreeDevice);
EXPORT_AS(name_node, drmGetDeviceNameFromFd2);
