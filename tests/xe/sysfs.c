/* The few files in sysfs through which Intel's driver and metrics libraries learn about the device. The
 * render node's descriptor is no device, so they look for it under the number 0:0. */
#include "tests/xe/xe.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NODE_LINK "/sys/dev/char/0:0"
#define PCI_NODES "/sys/bus/pci/devices/*:1f.0/drm"
#define DRIVERS_FOLDER "/sys/bus/pci/drivers/"
#define CARD_FOLDER "/sys/class/drm/card0/"
#define CONFIGURATIONS_FOLDER CARD_FOLDER "metrics/"

static const struct {
    const char *pattern;
    unsigned value;
} numbers[] = {
    {CARD_FOLDER "device/tile?/gt?/freq0/act_freq", CORE_MHZ},
    {CARD_FOLDER "device/tile?/gt?/freq0/rp0_freq", CORE_MHZ},
    {CARD_FOLDER "device/tile?/gt?/freq0/max_freq", CORE_MHZ},
    {CARD_FOLDER "device/tile?/gt?/freq0/rpn_freq", 400},
    {CARD_FOLDER "device/tile?/gt?/freq0/min_freq", 400},
    {CARD_FOLDER "gt_RPn_freq_mhz", 400},
    {CARD_FOLDER "gt_min_freq_mhz", 400},
    {CARD_FOLDER "gt_*_freq_mhz", CORE_MHZ},
    {PCI_NODES "/card0/gt_max_freq_mhz", CORE_MHZ},
    {PCI_NODES "/card0/gt/gt?/rps_max_freq_mhz", CORE_MHZ},
};

bool sysfs_text(const char *path, char text[static 64], uint64_t *serial) {
    *serial = 0;
    if (strncmp(path, "/sys/", strlen("/sys/")) != 0)
        return false;
    if (fnmatch(CONFIGURATIONS_FOLDER "*/id", path, FNM_PATHNAME) == 0) {
        const struct configuration configuration =
            configuration_by_uuid(path + strlen(CONFIGURATIONS_FOLDER));
        snprintf(text, 64, "%u\n", configuration.id);
        *serial = configuration.serial;
        return configuration.id != 0;
    }
    /* This file is how the Level Zero driver tells Intel's i915 from Linux's. */
    if (fnmatch(PCI_NODES "/card0/prelim_uapi_version", path, FNM_PATHNAME) == 0) {
        snprintf(text, 64, "2.0\n");
        return gpu_driver() == &intel_i915_driver;
    }
    /* zeprof asks which kernel driver has the device. */
    if (fnmatch(DRIVERS_FOLDER "*/*:1f.0", path, FNM_PATHNAME) == 0) {
        *text = '\0';
        return strncmp(path + strlen(DRIVERS_FOLDER), gpu_driver()->name, strlen(gpu_driver()->name)) == 0;
    }
    for (size_t i = 0; i < COUNT(numbers); i++)
        if (fnmatch(numbers[i].pattern, path, FNM_PATHNAME) == 0) {
            snprintf(text, 64, "%u\n", numbers[i].value);
            return true;
        }
    return false;
}

/* on-xe makes a folder that holds "card0". */
const char *sysfs_folder(const char *path) {
    const bool lists_nodes = strcmp(path, NODE_LINK "/device/drm") == 0 ||
                             (fnmatch(PCI_NODES, path, FNM_PATHNAME) == 0 && gpu_driver() != &xe_driver);
    const char *nodes = lists_nodes ? getenv("XE_NODES") : NULL;
    return nodes ? nodes : path;
}

/* Each card gets an address of its own, because profilers take turns by address. */
ssize_t sysfs_link(const char *path, char *target, size_t room) {
    if (strcmp(path, NODE_LINK) != 0)
        return 0;
    const unsigned number = card_lock()->number;
    card_unlock();
    return snprintf(target, room, "../../devices/pci0000:00/%04x:%02x:1f.0/drm/renderD128", number >> 8,
                    number & 0xff);
}
