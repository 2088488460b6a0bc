#include "tracer/ze/machine.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const struct kernel_driver_facts drivers[] = {
    [KERNEL_DRIVER_XE] = {"xe", "dev.xe.observation_paranoid", "/proc/sys/dev/xe/observation_paranoid",
                          "xe_oa|eu_stall"},
    [KERNEL_DRIVER_I915] = {"i915", "dev.i915.perf_stream_paranoid",
                            "/proc/sys/dev/i915/perf_stream_paranoid", "i915_perf|eu_stall"},
};

const struct kernel_driver_facts *machine_kernel_driver_facts(enum kernel_driver driver) {
    return driver == KERNEL_DRIVER_UNKNOWN ? NULL : &drivers[driver];
}

/* With an empty address, this tells whether the driver is loaded. */
static bool drives(enum kernel_driver driver, const char *pci_address) {
    char path[96];
    snprintf(path, sizeof path, "/sys/bus/pci/drivers/%s/%s", drivers[driver].name, pci_address);
    return access(path, F_OK) == 0;
}

enum kernel_driver machine_kernel_driver(const char *pci_address) {
    const bool xe = drives(KERNEL_DRIVER_XE, pci_address), i915 = drives(KERNEL_DRIVER_I915, pci_address);
    return xe == i915 ? KERNEL_DRIVER_UNKNOWN : xe ? KERNEL_DRIVER_XE : KERNEL_DRIVER_I915;
}

long machine_read_paranoid(enum kernel_driver driver) {
    char text[16];
    FILE *file = driver == KERNEL_DRIVER_UNKNOWN ? NULL : fopen(drivers[driver].paranoid_path, "re");
    if (!file)
        return -1;
    long value = fgets(text, sizeof text, file) ? strtol(text, NULL, 10) : -1;
    fclose(file);
    return value;
}

struct release_value machine_release(const char *key) {
    struct release_value value = {""};
    FILE *file = fopen("/etc/os-release", "re");
    if (!file && !(file = fopen("/usr/lib/os-release", "re")))
        return value;
    const size_t length = strlen(key);
    for (char line[256]; fgets(line, sizeof line, file);) {
        if (strncmp(line, key, length) != 0 || line[length] != '=')
            continue;
        const char *start = line + length + 1 + strspn(line + length + 1, "\"'");
        snprintf(value.text, sizeof value.text, "%.*s", (int)strcspn(start, "\"'\n"), start);
    }
    fclose(file);
    return value;
}
