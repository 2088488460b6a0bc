/* Preloaded, it stands for a library whose lock does not survive a fork, such as the allocator of GCC 12's
 * AddressSanitizer. zeprof's threads linger in it, and a child that is forked meanwhile fails. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static _Atomic int holders;

int clock_gettime(clockid_t clock_id, struct timespec *tp) {
    char name[16] = "";
    prctl(PR_GET_NAME, name);
    if (strcmp(name, "zeprof-run") == 0 || strcmp(name, "zeprof-writer") == 0) {
        holders++;
        usleep(2000);
        holders--;
    }
    return (int)syscall(SYS_clock_gettime, clock_id, tp);
}

static void check_lock(void) {
    if (holders)
        abort();
}

static __attribute__((constructor)) void watch_for_forks(void) {
    pthread_atfork(NULL, NULL, check_lock);
}
