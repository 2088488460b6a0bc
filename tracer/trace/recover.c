#include "tracer/trace/recover.h"

#include "tracer/trace/file.h"
#include "tracer/trace/ring.h"
#include "tracer/trace/trace.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* A ring that is not set up, or is another version's, is left alone for this long. */
#define FOREIGN_RING_AGE_S 3600
#define LOCK_ATTEMPTS 200
#define LOCK_RETRY_US 10000

static bool no_refill(struct trace_stream *stream, size_t need_bytes) {
    return false;
}

/* The losses that were still being counted, and how the process ended. */
static bool write_epilogue(struct ring *ring, int fd, const int *wait_status) {
    uint8_t data[sizeof ring->losses + 8192];
    _Atomic uint32_t published = 0;
    struct trace_stream stream = {data, &published, 0, sizeof data, no_refill};
    for (struct ring_loss *loss = ring->losses; loss < ring->losses + RING_LOSSES; loss++) {
        loss->what[sizeof loss->what - 1] = loss->why[sizeof loss->why - 1] = '\0';
        if (loss->count)
            trace_write_loss(&stream, &(struct trace_loss){loss->what, loss->why, loss->count});
    }
    struct trace_death death = {ring->last_seen_ns, TRACE_UNKNOWN, TRACE_UNKNOWN};
    if (wait_status && WIFSIGNALED(*wait_status))
        death.signal = WTERMSIG(*wait_status);
    else if (wait_status)
        death.exit_status = WEXITSTATUS(*wait_status);
    trace_write_death(&stream, &death);
    uint64_t file_bytes = ring->file_bytes;
    return trace_file_write_chunk(fd, TRACE_CHUNK_DEFINITIONS, 0, data, stream.used_bytes, &file_bytes) &&
           !ftruncate(fd, (off_t)file_bytes);
}

static void save(struct ring *ring, const int *wait_status) {
    ring->trace_path[sizeof ring->trace_path - 1] = '\0';
    ring_settle(ring);
    int fd = ring_open_trace(ring);
    if (fd < 0 && errno == ENOENT) /* nobody wants it any more */
        return;
    bool saved = fd >= 0 && ring_drain(ring, fd, UINT64_MAX) >= 0 && write_epilogue(ring, fd, wait_status);
    if (!saved)
        trace_warn("the end of %s is lost, since it cannot be written: %s.\n"
                   "  to avoid it: choose another disk with -o",
                   ring->trace_path, strerror(errno));
    if (fd >= 0)
        close(fd);
}

/* A living owner holds the lock. If the owner is known to be dead, another zeprof is saving the ring, and
 * the caller should not go on to read the trace before that is done. */
static bool lock(int fd, bool owner_is_dead) {
    for (int attempt = 0; flock(fd, LOCK_EX | LOCK_NB); attempt++) {
        if (!owner_is_dead || attempt == LOCK_ATTEMPTS)
            return false;
        usleep(LOCK_RETRY_US);
    }
    return true;
}

static bool is_ready(int fd, const struct stat *status) {
    uint64_t magic;
    return status->st_size == sizeof(struct ring) && pread(fd, &magic, sizeof magic, 0) == sizeof magic &&
           magic == RING_MAGIC;
}

/* True if the file should now be removed. */
static bool recover(int fd, const int *wait_status) {
    struct stat status;
    if (fstat(fd, &status) || !S_ISREG(status.st_mode) || status.st_uid != geteuid())
        return false;
    if (!is_ready(fd, &status))
        return time(NULL) - status.st_mtime > FOREIGN_RING_AGE_S && lock(fd, false);
    if (!lock(fd, wait_status) || fstat(fd, &status) || status.st_nlink != 1)
        return false;
    struct ring *ring = mmap(NULL, sizeof *ring, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (ring == MAP_FAILED)
        return false;
    save(ring, wait_status);
    munmap(ring, sizeof *ring);
    return true;
}

void trace_recover_rings(int pid, int wait_status) {
    char prefix[32];
    size_t prefix_bytes = (size_t)snprintf(prefix, sizeof prefix, RING_NAME_PREFIX, geteuid());
    DIR *folder = opendir(ring_folder());
    if (!folder)
        return;
    for (struct dirent *entry; (entry = readdir(folder));) {
        if (strncmp(entry->d_name, prefix, prefix_bytes) != 0)
            continue;
        int fd = openat(dirfd(folder), entry->d_name, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        if (fd < 0)
            continue;
        bool is_known = pid && strtol(entry->d_name + prefix_bytes, NULL, 10) == pid;
        if (recover(fd, is_known ? &wait_status : NULL))
            unlinkat(dirfd(folder), entry->d_name, 0);
        close(fd);
    }
    closedir(folder);
}
