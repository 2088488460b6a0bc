/* Shows failed ioctls to the guard of the counter streams. The command links this file too. */
#include "preload/interpose.h"
#include "tracer/metrics/stream_guard.h"

#include <stdarg.h>
#include <sys/ioctl.h>

DEFINE_NEXT(ioctl)

EXPORTED BEFORE_SANITIZERS int ioctl(int fd, unsigned long request, ...) {
    va_list arguments;
    va_start(arguments, request);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    const int result = next_ioctl()(fd, request, argument);
    if (result < 0)
        stream_guard_ioctl_failed(request);
    return result;
}
