/* The stall stream: a pipe, into which each launch puts the records that XE_STALLS asks for. */
#include "tests/xe/xe.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utlist.h>

enum {
    RECORD_BYTES = 64,
    IP_BITS = 29,
    PIPE_BYTES = 1 << 20
};

/* One item of XE_STALLS: PATTERN+OFFSET:REASON=COUNT. */
struct placement {
    char *pattern, *reason;
    int offset;
    unsigned count, counter;
    struct placement *next;
};

static struct placement *placements;
static int writer = -1;
static bool is_enabled;

static unsigned find_counter(const char *reason) {
    const char *const *reasons = gpu_model()->stall_reasons;
    for (unsigned counter = 0; reasons[counter]; counter++)
        if (strcmp(reasons[counter], reason) == 0)
            return counter;
    xe_fail("XE_STALLS names a reason that this GPU lacks");
}

static void read_placements(void) {
    const char *text = getenv("XE_STALLS");
    for (int used = 0; text && *text; text += used) {
        struct placement *placement = xe_allocate(sizeof *placement);
        /* NOLINTNEXTLINE(cert-err34-c): the numbers are a test's own. */
        if (sscanf(text, " %m[^+]+%i:%m[^=]=%u %n", &placement->pattern, &placement->offset,
                   &placement->reason, &placement->count, &used) != 4 ||
            placement->count > UINT8_MAX)
            xe_fail("XE_STALLS must be like 'gemm+0x40:SbidStall=70 *+0:Active=1', with counts up to 255");
        placement->counter = find_counter(placement->reason);
        LL_PREPEND(placements, placement);
    }
}

/* Like xe's, the stream lives while any process has a descriptor for it. */
static bool is_open(void) {
    return writer >= 0 && poll(&(struct pollfd){.fd = writer}, 1, 0) == 0;
}

/* A named pipe, so that /proc calls it what it calls xe's stream. Only the writer is closed on exec: xe
 * leaves its descriptor inheritable. */
static int open_pipe(void) {
    char path[64];
    snprintf(path, sizeof path, P_tmpdir "/%d.xe_eu_stall", getpid());
    if (mkfifo(path, 0600) != 0)
        xe_fail("cannot make the stall stream");
    int reader = open(path, O_RDONLY | O_NONBLOCK);
    writer = open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    unlink(path);
    fcntl(writer, F_SETPIPE_SZ, PIPE_BYTES);
    return reader >= 0 ? reader : -EMFILE;
}

int stalls_open(struct drm_xe_observation_param *request) {
    if (getenv("XE_PARANOID"))
        return -EACCES;
    if (request->observation_type != DRM_XE_OBSERVATION_TYPE_EU_STALL)
        return -ENODEV;
    if (is_open())
        return -EBUSY;
    if (writer >= 0)
        close(writer);
    else
        read_placements();
    is_enabled = false;
    return open_pipe();
}

bool stalls_is_stream(int descriptor) {
    struct stat theirs, ours;
    return fstat(descriptor, &theirs) == 0 && fstat(writer, &ours) == 0 && theirs.st_dev == ours.st_dev &&
           theirs.st_ino == ours.st_ino;
}

int stalls_control(unsigned long request) {
    if (request != DRM_XE_OBSERVATION_IOCTL_ENABLE && request != DRM_XE_OBSERVATION_IOCTL_DISABLE)
        return -EINVAL;
    is_enabled = request == DRM_XE_OBSERVATION_IOCTL_ENABLE;
    xe_ledger("stall_stream", "\"enabled\": %s", is_enabled ? "true" : "false");
    return 0;
}

/* A record is the address in units of 8 bytes, then a byte for each counter. */
static bool write_record(uint64_t address, const struct placement *placement) {
    unsigned __int128 record[RECORD_BYTES / sizeof(unsigned __int128)] = {(uint32_t)address >> 3};
    record[0] |= (unsigned __int128)placement->count << (IP_BITS + 8 * placement->counter);
    return write(writer, record, sizeof record) == sizeof record;
}

void stalls_sample(const char *kernel, uint64_t address) {
    if (!is_enabled || !is_open())
        return;
    for (const struct placement *placement = placements; placement; placement = placement->next)
        if (fnmatch(placement->pattern, kernel, 0) == 0 &&
            write_record(address + placement->offset, placement))
            xe_ledger("stall", "\"name\": \"%s\", \"offset\": %d, \"reason\": \"%s\", \"count\": %u", kernel,
                      placement->offset, placement->reason, placement->count);
}
