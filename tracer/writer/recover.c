#include "tracer/writer/recover.h"

#include "tracer/format/file.h"
#include "tracer/writer/ring.h"
#include "tracer/writer/sums.h"
#include "tracer/writer/trace.h"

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
/* user id, the trace file's identity. An end starts with the offset at which the rest of it belongs. */
#define END_NAME_PREFIX "zeprof-end.%u."
/* A trace that was deleted cannot be told from one that was moved, so its end is kept for this long. */
#define END_AGE_S (30 * 24 * 3600)
#define LOCK_ATTEMPTS 200
#define LOCK_RETRY_US 10000

static bool no_refill(struct trace_stream *stream, size_t need_bytes) {
    return false;
}

/* The totals and the losses that were still being counted, and how the process ended. */
static bool write_epilogue(struct ring *ring, int fd, const int *wait_status) {
    uint8_t data[sizeof ring->losses + 8192];
    _Atomic uint32_t published = 0;
    const struct trace_stream empty = {data, &published, 0, sizeof data, no_refill};
    struct trace_stream stream = empty;
    uint64_t file_bytes = ring->file_bytes;
    for (uint32_t next = 0; next < ring->sum_count && next < RING_SUMS_MAX; stream = empty) {
        sums_write(ring, &stream, &next);
        if (stream.used_bytes &&
            !trace_file_write_chunk(fd, TRACE_CHUNK_DEFINITIONS, 0, data, stream.used_bytes, &file_bytes))
            return false;
    }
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
    return trace_file_write_chunk(fd, TRACE_CHUNK_DEFINITIONS, 0, data, stream.used_bytes, &file_bytes) &&
           !ftruncate(fd, (off_t)file_bytes);
}

static void name_end(char path[PATH_MAX], uint64_t identity) {
    snprintf(path, PATH_MAX, "%s/" END_NAME_PREFIX "%016llx", ring_folder(), geteuid(),
             (unsigned long long)identity);
}

/* An end takes kilobytes of the node's memory, where the ring takes 8 MiB. */
static bool keep_end(struct ring *ring, const int *wait_status) {
    char path[PATH_MAX];
    name_end(path, ring->trace_identity);
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return errno == EEXIST;
    flock(fd, LOCK_EX);
    uint64_t offset = ring->file_bytes;
    ring->file_bytes = sizeof offset;
    bool is_drained =
        trace_file_write(fd, &offset, sizeof offset, 0) && ring_drain(ring, fd, UINT64_MAX) >= 0;
    if (is_drained) {
        write_epilogue(ring, fd, wait_status);
    } else {
        ring->file_bytes = offset;
        unlink(path);
    }
    close(fd);
    return is_drained;
}

/* False if the ring must stay. */
static bool save(struct ring *ring, const int *wait_status) {
    ring->trace_path[sizeof ring->trace_path - 1] = '\0';
    ring_settle(ring);
    int fd = ring_open_trace(ring);
    if (fd < 0 && (errno == ENOENT || errno == ENOTDIR))
        return !ring->trace_identity || keep_end(ring, wait_status);
    bool saved = fd >= 0 && ring_drain(ring, fd, UINT64_MAX) >= 0 && write_epilogue(ring, fd, wait_status);
    int cause = errno;
    if (!saved && ring->trace_identity && keep_end(ring, wait_status))
        trace_warn(
            "the end of %s cannot be written: %s.\n"
            "  to add it: make the trace writable, or copy it to another disk, and read it on this host",
            ring->trace_path, strerror(cause));
    else if (!saved)
        trace_warn("the end of %s is lost, since it cannot be written: %s.\n"
                   "  to avoid it: choose another disk with -o",
                   ring->trace_path, strerror(cause));
    if (fd >= 0)
        close(fd);
    return true;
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
           (magic == RING_MAGIC || magic == RING_MAGIC_OF(1));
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
    bool is_saved = save(ring, wait_status);
    munmap(ring, sizeof *ring);
    return is_saved;
}

static bool is_end(const char *name) {
    char prefix[32];
    return strncmp(name, prefix, (size_t)snprintf(prefix, sizeof prefix, END_NAME_PREFIX, geteuid())) == 0;
}

static void remove_end_if_old(int folder, const char *name) {
    struct stat status;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(status.st_mode) &&
        status.st_uid == geteuid() && time(NULL) - status.st_mtime > END_AGE_S)
        unlinkat(folder, name, 0);
}

void trace_recover_rings(int pid, int wait_status) {
    char prefix[32];
    size_t prefix_bytes = (size_t)snprintf(prefix, sizeof prefix, RING_NAME_PREFIX, geteuid());
    DIR *folder = opendir(ring_folder());
    if (!folder)
        return;
    for (struct dirent *entry; (entry = readdir(folder));) {
        if (is_end(entry->d_name))
            remove_end_if_old(dirfd(folder), entry->d_name);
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

bool trace_recover_has_ends(void) {
    DIR *folder = opendir(ring_folder());
    bool found = false;
    for (struct dirent *entry; folder && !found && (entry = readdir(folder));)
        found = is_end(entry->d_name);
    if (folder)
        closedir(folder);
    return found;
}

/* 0 if it is no trace file with a chunk. */
static uint64_t identity_of(const char *path) {
    struct stat status;
    int fd = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return 0;
    struct trace_chunk_header first;
    bool has_chunk = pread(fd, &first, sizeof first, sizeof(struct trace_file_header)) == sizeof first &&
                     first.magic == TRACE_CHUNK_MAGIC;
    close(fd);
    return has_chunk ? trace_file_identity(&first) : 0;
}

/* A copy that was made before the process died is too short to take the end. */
static bool append_end(int end, const char *path) {
    struct stat status;
    uint64_t offset;
    int fd = read(end, &offset, sizeof offset) == sizeof offset ? open(path, O_WRONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return false;
    bool appended = fstat(fd, &status) == 0 && (uint64_t)status.st_size >= offset;
    char bytes[16384];
    for (ssize_t length; appended && (length = read(end, bytes, sizeof bytes)); offset += (uint64_t)length)
        appended = length > 0 && trace_file_write(fd, bytes, (size_t)length, offset);
    appended = appended && ftruncate(fd, (off_t)offset) == 0;
    return close(fd) == 0 && appended;
}

bool trace_recover_end(const char *path) {
    char end_path[PATH_MAX];
    uint64_t identity = identity_of(path);
    name_end(end_path, identity);
    int end = identity ? open(end_path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC) : -1;
    if (end < 0)
        return false;
    struct stat status;
    bool appended = fstat(end, &status) == 0 && S_ISREG(status.st_mode) && status.st_uid == geteuid() &&
                    lock(end, true) && append_end(end, path);
    if (appended)
        unlink(end_path);
    close(end);
    return appended;
}
