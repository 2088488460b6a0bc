#include "tracer/kernels/source_files.h"

#include "tracer/format/file.h"
#include "tracer/format/libraries.h"
#include "tracer/kernels/state.h"
#include "tracer/writer/trace.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The reader quotes no larger file. */
#define FILE_MAX_BYTES (16u << 20)
#define READ_MAX_BYTES (64u << 20)

static uint64_t changed_ns(const struct stat *status) {
    return (uint64_t)status->st_mtim.tv_sec * 1000000000u + (uint64_t)status->st_mtim.tv_nsec;
}

/* Returns when the newest of the user's mapped programs and libraries was built, or 0. dl_iterate_phdr()
 * would hold a lock meanwhile that the child of another thread's fork never gets back. */
static uint64_t newest_object_ns(void) {
    FILE *maps = fopen("/proc/self/maps", "re");
    uint64_t newest_ns = 0;
    char *line = NULL;
    for (size_t capacity = 0; maps && getline(&line, &capacity, maps) > 0;) {
        char *path = strstr(line, " r-x") ? strchr(line, '/') : NULL;
        if (!path)
            continue;
        path[strcspn(path, "\n")] = '\0';
        struct stat status;
        if (library_has_object(path))
            continue;
        /* An object that has been replaced since it was loaded has no age to compare with. */
        uint64_t built_ns = stat(path, &status) ? UINT64_MAX : changed_ns(&status);
        newest_ns = built_ns > newest_ns ? built_ns : newest_ns;
    }
    free(line);
    if (maps)
        fclose(maps);
    return newest_ns;
}

/* Returns false if this process has already recorded the same thing. Two keys may share a slot, and one of
 * them is then merely recorded again. */
static bool is_new(uint64_t key) {
    return atomic_exchange(&kernels_state.source_keys[key % SOURCE_KEYS_MAX], key) != key;
}

static bool hash_file(const char *path, size_t size_bytes, uint64_t *hash) {
    if (size_bytes > FILE_MAX_BYTES ||
        atomic_fetch_add(&kernels_state.source_bytes, size_bytes) > READ_MAX_BYTES)
        return false;
    char *text = malloc(size_bytes + 1);
    int fd = text ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY) : -1;
    bool is_whole = fd >= 0 && read(fd, text, size_bytes + 1) == (ssize_t)size_bytes;
    if (is_whole)
        *hash = trace_hash(text, size_bytes);
    if (fd >= 0)
        close(fd);
    free(text);
    return is_whole;
}

static void define(const struct compiled_source *source, uint64_t built_ns) {
    struct trace_source_file record = {.path = source->path, .md5 = source->md5};
    uint64_t key =
        trace_hash(source->path, strlen(source->path)) + trace_hash(source->md5, strlen(source->md5));
    struct stat status;
    if (!*source->md5) {
        if (stat(source->path, &status) || !S_ISREG(status.st_mode))
            return;
        key += changed_ns(&status);
        record.is_newer_than_program = built_ns && changed_ns(&status) > built_ns;
    }
    if (is_new(key) && (*source->md5 || hash_file(source->path, (size_t)status.st_size, &record.hash)))
        trace_define_source_file(&record);
}

void source_files_define(const struct debug_info *info, bool is_built_in) {
    int saved_errno = errno;
    uint64_t built_ns = is_built_in && info->source_count ? newest_object_ns() : 0;
    for (size_t i = 0; i < info->source_count; i++)
        define(&info->sources[i], built_ns);
    errno = saved_errno;
}
