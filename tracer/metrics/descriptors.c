#include "tracer/metrics/descriptors.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Two streams on each tile, of far more tiles than a host has. */
#define STREAMS_MAX 256

struct streams {
    int descriptors[STREAMS_MAX];
    unsigned count;
};

static pthread_mutex_t watching = PTHREAD_MUTEX_INITIALIZER;
static struct streams programs; /* those that were open before, and are not ours */
static struct streams ours;

/* Other threads open files all the while, so being new is not enough: it must bear the kernel's name. */
static bool is_stream(int descriptor) {
    static const char *const names[] = {"xe_oa", "xe_eu_stall", "i915_perf", "i915_eu_stall"};
    char path[32], target[256];
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    ssize_t length = readlink(path, target, sizeof target - 1);
    target[length > 0 ? length : 0] = '\0';
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (strstr(target, names[i]))
            return true;
    return false;
}

static bool contains(const struct streams *streams, int descriptor) {
    for (unsigned i = 0; i < streams->count; i++)
        if (streams->descriptors[i] == descriptor)
            return true;
    return false;
}

static struct streams open_streams_except(const struct streams *excepted) {
    struct streams found = {.count = 0};
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return found;
    for (struct dirent *entry; found.count < STREAMS_MAX && (entry = readdir(folder));) {
        int descriptor = (int)strtol(entry->d_name, NULL, 10);
        if (entry->d_name[0] != '.' && !contains(excepted, descriptor) && is_stream(descriptor))
            found.descriptors[found.count++] = descriptor;
    }
    closedir(folder);
    return found;
}

void descriptors_watch(void) {
    const int saved = errno;
    pthread_mutex_lock(&watching);
    programs = open_streams_except(&ours);
    errno = saved;
}

void descriptors_adopt(void) {
    const int saved = errno;
    ours = open_streams_except(&programs);
    for (unsigned i = 0; i < ours.count; i++)
        fcntl(ours.descriptors[i], F_SETFD, FD_CLOEXEC);
    pthread_mutex_unlock(&watching);
    errno = saved;
}

unsigned descriptors_adopted(void) {
    pthread_mutex_lock(&watching);
    const unsigned count = ours.count;
    pthread_mutex_unlock(&watching);
    return count;
}

void descriptors_close_inherited(void) {
    /* The fork may have come in the middle of an opening. */
    if (pthread_mutex_trylock(&watching) != 0)
        ours = open_streams_except(&programs);
    for (unsigned i = 0; i < ours.count; i++)
        if (is_stream(ours.descriptors[i]))
            close(ours.descriptors[i]);
    ours.count = 0;
    pthread_mutex_init(&watching, NULL);
}
