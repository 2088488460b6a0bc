/* Preloaded, it prints a line for each statx() that a network file system would have to take to its server.
 */
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

int statx(int dirfd, const char *path, int flags, unsigned mask, struct statx *buf) {
    if (flags & AT_STATX_FORCE_SYNC)
        fputs("forced statx\n", stderr);
    return (int)syscall(SYS_statx, dirfd, path, flags, mask, buf);
}
