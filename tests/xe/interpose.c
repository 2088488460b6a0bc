/* The way in: opening the render node, finding its address, and ioctls on it. Everything else goes to Linux.
 */
#include "tests/xe/xe.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define RENDER_NODE "/dev/dri/renderD128"
/* Where the driver looks for the PCI address of a descriptor that is no device. */
#define SYSFS_LINK "/sys/dev/char/0:0"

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

static int answer_version(struct drm_version *version) {
    if (version->name)
        strncpy(version->name, "xe", version->name_len);
    version->name_len = strlen("xe");
    return 0;
}

static int answer(uint32_t request, void *argument) {
    switch (request) {
    case DRM_IOCTL_VERSION:
        return answer_version(argument);
    case DRM_IOCTL_XE_DEVICE_QUERY:
        return gpu_query(argument);
    case DRM_IOCTL_XE_GEM_CREATE:
        return memory_create(argument);
    case DRM_IOCTL_XE_GEM_MMAP_OFFSET:
        return memory_offset(argument);
    case DRM_IOCTL_GEM_CLOSE:
        return memory_close(argument);
    case DRM_IOCTL_PRIME_HANDLE_TO_FD:
        return memory_export(argument);
    case DRM_IOCTL_PRIME_FD_TO_HANDLE:
        return memory_import(argument);
    case DRM_IOCTL_XE_VM_BIND:
        return memory_bind(argument);
    case DRM_IOCTL_XE_EXEC_QUEUE_CREATE:
        return queue_create(argument);
    case DRM_IOCTL_XE_EXEC:
        return queue_submit(argument);
    case DRM_IOCTL_XE_WAIT_USER_FENCE:
        return queue_wait(argument);
    case DRM_IOCTL_XE_OBSERVATION:
        return stalls_open(argument);
    case DRM_IOCTL_XE_VM_CREATE: /* one address space serves all */
        ((struct drm_xe_vm_create *)argument)->vm_id = 1;
        return 0;
    case DRM_IOCTL_XE_EXEC_QUEUE_GET_PROPERTY: /* "not banned" */
        ((struct drm_xe_exec_queue_get_property *)argument)->value = 0;
        return 0;
    case DRM_IOCTL_XE_VM_DESTROY:
    case DRM_IOCTL_XE_EXEC_QUEUE_DESTROY:
        return 0;
    default:
        return -EINVAL;
    }
}

static int control(int descriptor, unsigned long request, ...) {
    va_list arguments;
    va_start(arguments, request);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);

    bool for_device = _IOC_TYPE(request) == DRM_IOCTL_BASE;
    if (!for_device && _IOC_TYPE(request) != _IOC_TYPE(DRM_XE_OBSERVATION_IOCTL_ENABLE))
        return (int)syscall(SYS_ioctl, descriptor, request, argument);

    pthread_mutex_lock(&xe_lock);
    int result = for_device                     ? answer(request, argument)
                 : stalls_is_stream(descriptor) ? stalls_control(request)
                                                : -ENOTTY;
    pthread_mutex_unlock(&xe_lock);
    if (result >= 0)
        return result;
    errno = -result;
    return -1;
}

static int check_access(const char *path, int mode) {
    return strcmp(path, SYSFS_LINK) == 0 ? 0 : (int)syscall(SYS_faccessat, AT_FDCWD, path, mode);
}

/* Each process has a GPU of its own, so each gets its own address: profilers take turns by address. */
static ssize_t read_link(const char *path, char *target, size_t room) {
    if (strcmp(path, SYSFS_LINK) != 0)
        return syscall(SYS_readlinkat, AT_FDCWD, path, target, room);
    unsigned pid = getpid();
    return snprintf(target, room, "../../devices/pci0000:00/%04x:%02x:1f.0/drm/renderD128", pid >> 8,
                    pid & 0xff);
}

static int open_path(const char *path, int flags, mode_t mode) {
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

#define EXPORT_AS(function, symbol)                         \
    __typeof__(function) exported_##symbol __asm__(#symbol) \
        __attribute__((alias(#function), visibility("default")))
EXPORT_AS(control, ioctl);
EXPORT_AS(check_access, access);
EXPORT_AS(read_link, readlink);
EXPORT_AS(open_with_mode, open);
EXPORT_AS(open_with_mode, open64);
EXPORT_AS(open_fortified, __open_2);
EXPORT_AS(open_fortified, __open64_2);
