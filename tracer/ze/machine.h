/* Facts about the machine around Level Zero: its distribution and the GPUs' kernel drivers. Any thread may
 * call these functions. */
#pragma once

enum kernel_driver {
    KERNEL_DRIVER_UNKNOWN,
    KERNEL_DRIVER_XE,
    KERNEL_DRIVER_I915,
};

struct kernel_driver_facts {
    const char *name;
    const char *paranoid_setting; /* the sysctl that keeps counters from ordinary users */
    const char *paranoid_path;
    const char *stream_files; /* a pattern for what lsof calls its open streams */
};

/* NULL for an unknown driver. */
const struct kernel_driver_facts *machine_kernel_driver_facts(enum kernel_driver driver);

/* The driver of the GPU at this PCI address. For an empty address, the only driver that is loaded. */
enum kernel_driver machine_kernel_driver(const char *pci_address);

/* The value of the driver's paranoid setting, or -1 if it cannot be read. */
long machine_read_paranoid(enum kernel_driver driver);

struct release_value {
    char text[128];
};

/* A value from /etc/os-release, such as that of ID. It is empty if there is none. */
struct release_value machine_release(const char *key);
