/* Launches by name, and the ledger, whose lines have the shape of the simulator's. */
#include "tests/xe/xe.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <utlist.h>

/* Instructions are addressed by 32 bits within their heap. */
struct kernel {
    uint32_t address, size_bytes;
    struct kernel *next;
    char name[];
};

static struct kernel *kernels; /* newest first, since addresses are reused */
static int ledger = -1;
static uint64_t duration_ns;

__attribute__((constructor)) static void read_environment(void) {
    const char *path = getenv("XE_LEDGER"), *duration = getenv("XE_KERNEL_NS");
    if (duration)
        duration_ns = strtoull(duration, NULL, 10);
    if (path && (ledger = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666)) < 0)
        xe_fail("cannot open XE_LEDGER");
}

void xe_ledger(const char *type, const char *fields, ...) {
    if (ledger < 0)
        return;
    char *text;
    va_list arguments;
    va_start(arguments, fields);
    int length = vasprintf(&text, fields, arguments);
    va_end(arguments);
    if (length < 0 || dprintf(ledger, "{\"type\": \"%s\", \"pid\": %d, %s}\n", type, getpid(), text) < 0)
        xe_fail("cannot write to XE_LEDGER");
    free(text);
}

void xe_name_kernel(const char *name, uint64_t address, uint64_t size_bytes) {
    size_t name_bytes = strlen(name) + 1;
    struct kernel *kernel = xe_allocate(sizeof *kernel + name_bytes);
    kernel->address = address;
    kernel->size_bytes = size_bytes;
    memcpy(kernel->name, name, name_bytes);
    pthread_mutex_lock(&xe_lock);
    LL_PREPEND(kernels, kernel);
    pthread_mutex_unlock(&xe_lock);
}

uint64_t kernel_duration_ns(void) {
    return duration_ns;
}

bool kernel_ended(uint32_t queue, uint64_t entry, uint64_t start_ns, uint64_t end_ns) {
    /* The entry may lie past a kernel's first instructions, which only load local ids. */
    const struct kernel *kernel = kernels;
    while (kernel && (uint32_t)entry - kernel->address >= kernel->size_bytes)
        kernel = kernel->next;
    if (kernel)
        stalls_sample(kernel->name, kernel->address);

    /* The driver has kernels of its own, for copies and fills. */
    uint64_t ticks = clock_ticks(end_ns) - clock_ticks(start_ns);
    xe_ledger(kernel ? "kernel" : "builtin",
              "\"name\": \"%s\", \"queue\": %u, \"start_ns\": %" PRIu64 ", \"end_ns\": %" PRIu64
              ", \"duration_ns\": %" PRIu64,
              kernel ? kernel->name : "", queue, start_ns, end_ns, ticks * NS_PER_S / CLOCK_HZ);
    return kernel != NULL;
}
