#include "tracer/ze/tile_lock.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* Local to the host, and unlike TMPDIR the same for every user and job. */
static const char *const folders[] = {"/dev/shm", "/tmp"};

/* Anyone may have planted something under this name. So no link is followed, nothing is ever written or
 * truncated, and only a file that this very call created has its mode set. */
static int open_untrusted(const char *path, mode_t mode) {
    const int flags = O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY;
    int file = open(path, flags | O_CREAT | O_EXCL, mode);
    if (file >= 0) {
        fchmod(file, mode);
        return file;
    }
    return errno == EEXIST ? open(path, flags) : -1;
}

static bool is_genuine(int file, enum tile_lock_scope scope) {
    struct stat status;
    if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode) || status.st_nlink != 1)
        return false;
    return scope == TILE_LOCK_ALL_USERS || status.st_uid == geteuid();
}

int tile_lock_open(const struct ze_device *tile, const char *purpose, enum tile_lock_scope scope) {
    if (!tile->pci_address[0])
        return -1;
    char owner[16] = "";
    if (scope == TILE_LOCK_THIS_USER)
        snprintf(owner, sizeof owner, "-%u", geteuid());
    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++) {
        char path[128];
        snprintf(path, sizeof path, "%s/zeprof-%s%s-%s-%u.lock", folders[i], purpose, owner,
                 tile->pci_address, tile_place(tile));
        int file = open_untrusted(path, scope == TILE_LOCK_ALL_USERS ? 0666 : 0600);
        if (file < 0)
            continue;
        if (is_genuine(file, scope))
            return file;
        close(file);
    }
    return -1;
}
