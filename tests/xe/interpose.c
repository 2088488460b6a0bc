/* The way in: the C library's calls on the render node, its streams and its files in sysfs. Everything else
 * goes to Linux. */
#include "tests/xe/xe.h"

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The type of the ioctls on a stream, in both kernel drivers. */
#define STREAM_IOCTL_TYPE 'i'

pthread_mutex_t xe_lock = PTHREAD_MUTEX_INITIALIZER;

void xe_fail(const char *why) {
    fprintf(stderr, "xe stand-in: %s\n", why);
    abort();
}

void *xe_allocate(size_t size_bytes) {
    void *memory = calloc(1, size_bytes);
    if (!memory)
        xe_fail("out of memory");
    return memory;
}

uint64_t xe_setting(const char *name, uint64_t otherwise) {
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 0) : otherwise;
}

void xe_sleep(uint64_t duration_ns) {
    struct timespec left = {(time_t)(duration_ns / NS_PER_S), (long)(duration_ns % NS_PER_S)};
    pthread_mutex_unlock(&xe_lock);
    TEMP_FAILURE_RETRY(nanosleep(&left, &left));
    pthread_mutex_lock(&xe_lock);
}

static void tell_text(char *target, __kernel_size_t *length, const char *text) {
    if (target)
        strncpy(target, text, *length);
    *length = strlen(text);
}

/* libdrm crashes if the date or the description is empty. */
static int tell_version(struct drm_version *version) {
    tell_text(version->name, &version->name_len, gpu_driver()->name);
    tell_text(version->date, &version->date_len, "0");
    tell_text(version->desc, &version->desc_len, "stand-in");
    return 0;
}

static int answer(uint32_t request, void *argument) {
    switch (request) {
    case DRM_IOCTL_VERSION:
        return tell_version(argument);
    case DRM_IOCTL_PRIME_HANDLE_TO_FD:
        return memory_export(argument);
    case DRM_IOCTL_PRIME_FD_TO_HANDLE:
        return memory_import(argument);
    default:
        return gpu_driver()->answer(request, argument);
    }
}

static ssize_t with_errno(ssize_t result) {
    if (result >= 0)
        return result;
    errno = (int)-result;
    return -1;
}

static int control(int descriptor, unsigned long request, ...) {
    va_list arguments;
    va_start(arguments, request);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);

    struct stream *stream = _IOC_TYPE(request) == STREAM_IOCTL_TYPE ? stream_of(descriptor) : NULL;
    if (!stream && _IOC_TYPE(request) != DRM_IOCTL_BASE)
        return (int)syscall(SYS_ioctl, descriptor, request, argument);

    const int callers_errno = errno;
    pthread_mutex_lock(&xe_lock);
    int result = stream ? gpu_driver()->control(stream, request, argument) : answer(request, argument);
    pthread_mutex_unlock(&xe_lock);
    errno = callers_errno;
    return (int)with_errno(result);
}

static ssize_t read_bytes(int descriptor, void *target, size_t room) {
    static __typeof__(read) *real_read; /* unlike a bare system call, it lets a thread be cancelled */
    struct stream *stream = stream_of(descriptor);
    if (!stream) {
        if (!real_read)
            real_read = dlsym(RTLD_NEXT, "read");
        return real_read(descriptor, target, room);
    }
    pthread_mutex_lock(&xe_lock);
    queues_advance();
    if (stream->kind == STREAM_COUNTERS)
        counters_catch_up(stream->tile);
    ssize_t result = gpu_driver()->read(stream, target, room);
    pthread_mutex_unlock(&xe_lock);
    return with_errno(result);
}

/* Linux keeps the mapping of a stream's ring from child processes. */
static void *map(void *address, size_t size_bytes, int protection, int flags, int descriptor, off_t offset) {
    void *mapping = POINTER(syscall(SYS_mmap, address, size_bytes, protection, flags, descriptor, offset));
    if (mapping != MAP_FAILED && stream_of(descriptor))
        madvise(mapping, size_bytes, MADV_DONTFORK);
    return mapping;
}

static int check_access(const char *path, int mode) {
    char text[64];
    if (sysfs_link(path, text, sizeof text) || sysfs_text(path, text, &(uint64_t){0}))
        return 0;
    return (int)syscall(SYS_faccessat, AT_FDCWD, path, mode);
}

/* The metrics library tells one configuration from the next by the inode and the time of its file. */
static int examine(const char *path, struct stat *status) {
    char text[64];
    uint64_t serial;
    if (!sysfs_text(path, text, &serial))
        return (int)syscall(SYS_newfstatat, AT_FDCWD, path, status, 0);
    *status = (struct stat){.st_mode = S_IFREG | 0444, .st_ino = serial, .st_mtime = (time_t)serial};
    return 0;
}

static DIR *open_folder(const char *path) {
    int folder = (int)syscall(SYS_openat, AT_FDCWD, sysfs_folder(path), O_DIRECTORY | O_NONBLOCK | O_CLOEXEC);
    return folder < 0 ? NULL : fdopendir(folder);
}

static ssize_t read_link(const char *path, char *target, size_t room) {
    /* A program that was started through the dynamic linker would take the linker for itself. */
    char program[PATH_MAX];
    if (strcmp(path, "/proc/self/exe") == 0 && realpath(program_invocation_name, program))
        return stpncpy(target, program, room) - target;
    ssize_t length = sysfs_link(path, target, room);
    return length ? length : syscall(SYS_readlinkat, AT_FDCWD, path, target, room);
}

static int open_text(const char *text) {
    int file = memfd_create("sysfs", MFD_CLOEXEC);
    if (file >= 0 && pwrite(file, text, strlen(text), 0) < 0)
        xe_fail("cannot make a file of sysfs");
    return file;
}

static int open_path(const char *path, int flags, mode_t mode) {
    char text[64];
    if (sysfs_text(path, text, &(uint64_t){0}))
        return open_text(text);
    if (strcmp(path, RENDER_NODE) != 0)
        return (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode);
    pthread_mutex_lock(&xe_lock);
    int descriptor = fcntl(memory_file(), F_DUPFD_CLOEXEC, 0);
    pthread_mutex_unlock(&xe_lock);
    return descriptor;
}

static int open_with_mode(const char *path, int flags, ...) {
    va_list arguments;
    va_start(arguments, flags);
    mode_t mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    return open_path(path, flags, mode);
}

static int open_fortified(const char *path, int flags) {
    return open_path(path, flags, 0);
}

EXPORT_AS(control, ioctl);
EXPORT_AS(read_bytes, read);
EXPORT_AS(map, mmap);
EXPORT_AS(examine, stat);
EXPORT_AS(open_folder, opendir);
EXPORT_AS(check_access, access);
EXPORT_AS(read_link, readlink);
EXPORT_AS(open_with_mode, open);
EXPORT_AS(open_with_mode, open64);
EXPORT_AS(open_fortified, __open_2);
EXPORT_AS(open_fortified, __open64_2);
