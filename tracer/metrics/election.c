#include "tracer/metrics/election.h"

#include "tracer/ze/tile_lock.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

/* Every lock starts at byte 0, and its length stands for the run: so a loser learns who won without anybody
 * writing to the file. */
static off_t length_of_run(const char *run_name) {
    return (off_t)(XXH3_64bits(run_name, strlen(run_name)) >> 24) + 1;
}

/* A loser shows itself with a shared lock on one byte, far past the winner's. */
static struct flock dependents_lock(const struct election *election, short type) {
    return (struct flock){
        .l_type = type, .l_whence = SEEK_SET, .l_start = ((off_t)1 << 41) + election->run_length, .l_len = 1};
}

bool election_has_dependents(const struct election *election) {
    struct flock lock = dependents_lock(election, F_WRLCK);
    return election->won && election->opened && fcntl(election->file, F_GETLK, &lock) == 0 &&
           lock.l_type != F_UNLCK;
}

bool election_enter(struct election *election, const struct ze_device *tile, const char *run_name) {
    if (!election->opened) {
        election->file = tile_lock_open(tile, "counters", TILE_LOCK_ALL_USERS);
        election->opened = election->file >= 0;
    }
    const off_t length = election->run_length = length_of_run(run_name);
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_len = length};
    election->won = !election->opened || fcntl(election->file, F_SETLK, &lock) == 0 ||
                    (errno != EAGAIN && errno != EACCES);
    if (election->won)
        return true;
    struct flock presence = dependents_lock(election, F_RDLCK);
    fcntl(election->file, F_SETLK, &presence);
    /* A holder that has just left is nothing to complain about. */
    bool held = fcntl(election->file, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    election->holder = held ? lock.l_pid : 0;
    election->same_run = !held || lock.l_len == length;
    return false;
}

void election_leave(struct election *election) {
    if (election->opened)
        close(election->file);
    *election = (struct election){0};
}
