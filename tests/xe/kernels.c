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

__attribute__((constructor)) static void open_ledger(void) {
    const char *path = getenv("XE_LEDGER");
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

void launch_begin(struct launch *launch, uint64_t entry) {
    static unsigned launches;
    /* The entry may lie past a kernel's first instructions, which only load local ids. */
    const struct kernel *kernel = kernels;
    while (kernel && (uint32_t)entry - kernel->address >= kernel->size_bytes)
        kernel = kernel->next;
    launch->kernel = kernel;
    launch->load = load_of(kernel ? kernel->name : "", launch->groups);
    /* Each launch takes a little longer, by a varying amount, so that one cannot pass for another. */
    launch->load.duration_ns += UINT64_C(100) * (1 + launches++ % 7);
    counters_add_launch(launch);
}

void launch_end(const struct launch *launch) {
    const struct kernel *kernel = launch->kernel;
    if (kernel)
        stalls_sample(launch->tile, kernel->name, kernel->address);

    /* The driver has kernels of its own, for copies and fills. */
    const char *type = !kernel ? "builtin" : launch->repeated ? "partition" : "kernel";
    const uint64_t ticks = clock_ticks(launch->end_ns) - clock_ticks(launch->start_ns);
    const double *rates = launch->load.rates;
    xe_ledger(type,
              "\"name\": \"%s\", \"queue\": %u, \"tile\": %u, \"group_count\": %" PRIu64
              ", \"start_ns\": %" PRIu64 ", \"end_ns\": %" PRIu64 ", \"duration_ns\": %" PRIu64
              ", \"active_percent\": %g, "
              "\"stall_percent\": %g, \"occupancy_percent\": %g, \"alu0_percent\": %g, \"read_gbps\": %g, "
              "\"write_gbps\": %g, \"clock_mhz\": %d, \"follows_stall\": %s",
              kernel ? kernel->name : "", launch->queue, launch->tile, launch->groups, launch->start_ns,
              launch->end_ns, ticks * NS_PER_S / CLOCK_HZ, rates[RATE_ACTIVE], rates[RATE_STALL],
              rates[RATE_OCCUPANCY], rates[RATE_ALU0], rates[RATE_READ], rates[RATE_WRITE], CORE_MHZ,
              launch->follows_stall ? "true" : "false");
}
