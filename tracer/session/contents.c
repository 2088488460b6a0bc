#include "tracer/session/contents.h"

#include "tracer/format/decode.h"
#include "tracer/format/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define TRACE_PATTERN "[!.]*" TRACE_FILE_SUFFIX
#define FIRST_RECORD_MAX_BYTES 8192

enum file_kind {
    FILE_NO_TRACE,
    FILE_OUR_TRACE,
    FILE_USERS_TRACE,
};

size_t contents_visit(int parent, const char *name, const char *pattern, size_t enough,
                      bool (*visit)(int folder, const char *entry, void *context), void *context) {
    int error = errno, fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    size_t count = 0;
    for (struct dirent *entry; folder && count < enough && (entry = readdir(folder));)
        count += fnmatch(pattern, entry->d_name, 0) == 0 && (!visit || visit(fd, entry->d_name, context));
    if (folder)
        closedir(folder);
    else if (fd >= 0)
        close(fd);
    errno = error;
    return count;
}

/* Whether `rest` is the suffix of a trace file, after a counter or without one. */
static bool ends_name(const char *rest) {
    size_t digits = *rest == '-' ? strspn(rest + 1, "0123456789") : 0;
    return strcmp(rest + (digits ? 1 + digits : 0), TRACE_FILE_SUFFIX) == 0;
}

static bool is_name_of(const struct trace_process *process, const char *name) {
    if (process->origin != TRACE_ORIGIN_RECORDED)
        return strcmp(name, process->origin == TRACE_ORIGIN_MERGED ? "summary" TRACE_FILE_SUFFIX
                                                                   : "import" TRACE_FILE_SUFFIX) == 0;
    char stem[NAME_MAX + 1];
    trace_file_stem(process, stem);
    return strncmp(name, stem, strlen(stem)) == 0 && ends_name(name + strlen(stem));
}

/* A process may be killed before it has written a record, or even a byte. Its file then has only its name to
 * show, and a run that it can belong to. */
static bool may_be_unwritten_trace(int folder, const char *name) {
    const char *last_part = strrchr(name, '-');
    return last_part && ends_name(last_part) && faccessat(folder, ".run/id", F_OK, 0) == 0;
}

static enum file_kind kind_of(int folder, const char *name) {
    struct stat status;
    if (fstatat(folder, name, &status, 0) != 0 || !S_ISREG(status.st_mode))
        return FILE_NO_TRACE;
    uint8_t start[FIRST_RECORD_MAX_BYTES];
    int fd = openat(folder, name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    ssize_t length = fd < 0 ? -1 : read(fd, start, sizeof start);
    if (fd >= 0)
        close(fd);
    bool is_link = fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0 || S_ISLNK(status.st_mode);
    if (length == 0 && !is_link && may_be_unwritten_trace(folder, name))
        return FILE_OUR_TRACE;
    if (length < (ssize_t)strlen(TRACE_FILE_MAGIC) ||
        memcmp(start, TRACE_FILE_MAGIC, strlen(TRACE_FILE_MAGIC)) != 0)
        return FILE_NO_TRACE;

    const ssize_t headers_bytes = sizeof(struct trace_file_header) + sizeof(struct trace_chunk_header);
    struct trace_decoder decoder = {.cursor = {start + headers_bytes, start + length}};
    struct trace_record record;
    bool names_process =
        length > headers_bytes && trace_decode(&decoder, &record) && record.tag == TRACE_TAG_process;
    return is_link || (names_process && !is_name_of(&record.process, name)) ? FILE_USERS_TRACE
                                                                            : FILE_OUR_TRACE;
}

static bool is_trace(int folder, const char *name, void *unused) {
    return kind_of(folder, name) != FILE_NO_TRACE;
}

size_t contents_count_traces(int directory, size_t enough) {
    return contents_visit(directory, ".", TRACE_PATTERN, enough, is_trace, NULL);
}

static bool note_users_trace(int folder, const char *name, void *found) {
    snprintf(found, NAME_MAX + 1, "%s", name);
    return kind_of(folder, name) == FILE_USERS_TRACE;
}

bool contents_find_users_trace(int directory, char name[NAME_MAX + 1]) {
    return contents_visit(directory, ".", TRACE_PATTERN, 1, note_users_trace, name);
}

static bool remove_our_trace(int folder, const char *name, void *unused) {
    return kind_of(folder, name) == FILE_OUR_TRACE && unlinkat(folder, name, 0) == 0;
}

/* A binary of ours is named after the hash of its bytes. */
static bool remove_our_binary(int folder, const char *name, void *unused) {
    int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return false;
    struct stat status;
    char expected[32] = "";
    void *bytes =
        fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_size <= TRACE_BINARY_MAX_BYTES
            ? mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0)
            : MAP_FAILED;
    if (bytes != MAP_FAILED) {
        snprintf(expected, sizeof expected, TRACE_BINARY_NAME_FORMAT,
                 (unsigned long long)trace_hash(bytes, (size_t)status.st_size));
        munmap(bytes, (size_t)status.st_size);
    }
    close(fd);
    return strcmp(name, expected) == 0 && unlinkat(folder, name, 0) == 0;
}

void contents_remove_run(int directory) {
    contents_visit(directory, ".", TRACE_PATTERN, SIZE_MAX, remove_our_trace, NULL);
    contents_visit(directory, TRACE_BINARY_FOLDER, "????????????????.bin", SIZE_MAX, remove_our_binary, NULL);
}
