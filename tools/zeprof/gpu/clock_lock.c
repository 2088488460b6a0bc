#include "tools/zeprof/gpu/clock_lock.h"

#include "tools/zeprof/gpu/guardian.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define PATIENCE_MS 60000

/* The guardian answers with an empty text, or with what went wrong. */
static bool hear(int guardian, char *error, size_t error_bytes) {
    struct pollfd answer = {.fd = guardian, .events = POLLIN};
    ssize_t length = 0;
    if (TEMP_FAILURE_RETRY(poll(&answer, 1, PATIENCE_MS)) > 0)
        length = TEMP_FAILURE_RETRY(recv(guardian, error, error_bytes - 1, 0));
    if (length > 0)
        error[length] = '\0';
    else
        snprintf(error, error_bytes,
                 "the process that guards the GPU's clock does not answer.\n"
                 "  to see the clock's range: zeprof list");
    return !error[0];
}

bool clock_lock_acquire(struct clock_lock *lock, uint64_t mhz, char *error, size_t error_bytes) {
    int ends[2] = {-1, -1};
    const pid_t child = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0 ? fork() : -1;
    if (child == 0) {
        close(ends[0]);
        guardian_run(ends[1], (double)mhz);
    }
    if (child < 0)
        snprintf(error, error_bytes, "cannot lock the GPU's clock: %s", strerror(errno));
    close(ends[1]);
    lock->guardian = ends[0];
    if (child > 0 && hear(lock->guardian, error, error_bytes))
        return true;
    close(lock->guardian);
    lock->guardian = -1;
    return false;
}

bool clock_lock_release(struct clock_lock *lock, char *error, size_t error_bytes) {
    shutdown(lock->guardian, SHUT_WR);
    const bool restored = hear(lock->guardian, error, error_bytes);
    close(lock->guardian);
    lock->guardian = -1;
    return restored;
}
