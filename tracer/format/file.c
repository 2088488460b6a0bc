#include "tracer/format/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
              "headers and reals are written as they are in memory");

uint64_t trace_hash(const void *data, size_t size_bytes) {
    return XXH3_64bits(data, size_bytes);
}

uint32_t trace_chunk_checksum(const struct trace_chunk_header *header, const void *payload) {
    uint64_t seed = (uint64_t)header->kind_and_thread << 32 | header->size_bytes;
    return (uint32_t)XXH3_64bits_withSeed(payload, header->size_bytes, seed);
}

struct trace_chunk_header trace_chunk_header(enum trace_chunk_kind kind, uint32_t thread, const void *payload,
                                             uint32_t size_bytes) {
    struct trace_chunk_header header = {.magic = TRACE_CHUNK_MAGIC,
                                        .size_bytes = size_bytes,
                                        .kind_and_thread = (uint32_t)kind << 24 | (thread & 0xffffff)};
    header.checksum = trace_chunk_checksum(&header, payload);
    return header;
}

uint64_t trace_file_size_limit(void) {
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) ? UINT64_MAX : limit.rlim_cur;
}

int trace_file_move_aside(int fd) {
    /* From 64 on, Linux has to grow the table, which stops a process with threads for milliseconds. */
    const int aside = 56;
    if (fd < 0 || fd >= aside)
        return fd;
    int moved = fcntl(fd, F_DUPFD_CLOEXEC, aside);
    if (moved < 0 && fd > STDERR_FILENO)
        return fd;
    if (moved < 0)
        moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(fd);
    return moved;
}

bool trace_file_write_parts(int fd, struct iovec *parts, int count, uint64_t *offset) {
    uint64_t position = *offset, limit_bytes = trace_file_size_limit();
    while (count) {
        if (position >= limit_bytes) { /* writing would raise SIGXFSZ */
            errno = EFBIG;
            return false;
        }
        ssize_t written = pwritev(fd, parts, count, (off_t)position);
        if (written < 0 && errno == EINTR)
            continue;
        if (written < 0)
            return false;
        position += (uint64_t)written;
        for (; count && (size_t)written >= parts->iov_len; parts++, count--)
            written -= (ssize_t)parts->iov_len;
        if (count)
            *parts = (struct iovec){(char *)parts->iov_base + written, parts->iov_len - (size_t)written};
    }
    *offset = position;
    return true;
}

bool trace_file_write(int fd, const void *data, size_t size_bytes, uint64_t offset) {
    return trace_file_write_parts(fd, &(struct iovec){(void *)data, size_bytes}, 1, &offset);
}

bool trace_file_write_chunk(int fd, enum trace_chunk_kind kind, uint32_t thread, const void *payload,
                            uint32_t size_bytes, uint64_t *offset) {
    struct trace_chunk_header header = trace_chunk_header(kind, thread, payload, size_bytes);
    struct iovec parts[] = {{&header, sizeof header}, {(void *)payload, size_bytes}};
    return !size_bytes || trace_file_write_parts(fd, parts, 2, offset);
}

/* Removes a file that could not be written, keeping the reason in errno. */
static void discard(int folder, const char *name) {
    int cause = errno;
    unlinkat(folder, name, 0);
    errno = cause;
}

static int create_with(int folder, const char *name, const void *data, size_t size_bytes) {
    int fd = trace_file_move_aside(openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    if (fd < 0 || trace_file_write(fd, data, size_bytes, 0))
        return fd;
    discard(folder, name);
    close(fd);
    return -1;
}

void trace_file_stem(const struct trace_process *process, char stem[NAME_MAX + 1]) {
    char rank[32] = "";
    const char *host = process->host ? process->host : "";
    if (process->rank != TRACE_UNKNOWN)
        snprintf(rank, sizeof rank, "rank%llu-", (unsigned long long)process->rank);
    snprintf(stem, NAME_MAX + 1, "%s%.*s-%llu", rank, (int)strcspn(host, "./"), host,
             (unsigned long long)process->pid);
}

uint64_t trace_file_identity(const struct trace_chunk_header *first) {
    return (uint64_t)first->checksum << 32 | first->size_bytes;
}

int trace_file_create(const char *path) {
    struct trace_file_header header = {.version = TRACE_VERSION,
                                       .version_inverted = ~(uint32_t)TRACE_VERSION};
    memcpy(header.magic, TRACE_FILE_MAGIC, sizeof header.magic);
    return create_with(AT_FDCWD, path, &header, sizeof header);
}

static bool store_in(int folder, uint64_t hash, const void *data, size_t size_bytes) {
    char name[32], temporary[64];
    snprintf(name, sizeof name, TRACE_BINARY_NAME_FORMAT, (unsigned long long)hash);
    snprintf(temporary, sizeof temporary, ".%s.%016llx", name, (unsigned long long)trace_file_unique());
    int fd = create_with(folder, temporary, data, size_bytes);
    if (fd < 0)
        return false;
    if (!close(fd) && !renameat(folder, temporary, folder, name))
        return true;
    discard(folder, temporary);
    return false;
}

bool trace_file_has_binary(const char *directory, uint64_t hash) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" TRACE_BINARY_FOLDER "/" TRACE_BINARY_NAME_FORMAT, directory,
             (unsigned long long)hash);
    return !access(path, F_OK);
}

bool trace_file_store_binary(const char *directory, uint64_t hash, const void *data, size_t size_bytes) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" TRACE_BINARY_FOLDER, directory);
    if (mkdir(path, 0777) && errno != EEXIST)
        return false;
    int folder = open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0)
        return false;
    bool stored = store_in(folder, hash, data, size_bytes);
    close(folder);
    return stored;
}

uint64_t trace_file_unique(void) {
    uint64_t random = (uint64_t)syscall(SYS_gettid);
    return getrandom(&random, sizeof random, GRND_NONBLOCK) < 0 ? (uint64_t)syscall(SYS_gettid) : random;
}
