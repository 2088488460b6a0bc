#include "tracer/metrics/descriptors.h"

#include "tracer/metrics/state.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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

static bool contains(const struct stream_descriptors *streams, int descriptor) {
    for (unsigned i = 0; i < streams->count; i++)
        if (streams->descriptors[i] == descriptor)
            return true;
    return false;
}

static struct stream_descriptors open_streams_except(const struct stream_descriptors *excepted) {
    struct stream_descriptors found = {.count = 0};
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
    pthread_mutex_lock(&metrics_state.descriptors.watching);
    metrics_state.descriptors.programs = open_streams_except(&metrics_state.descriptors.ours);
    errno = saved;
}

void descriptors_adopt(void) {
    const int saved = errno;
    metrics_state.descriptors.ours = open_streams_except(&metrics_state.descriptors.programs);
    for (unsigned i = 0; i < metrics_state.descriptors.ours.count; i++)
        fcntl(metrics_state.descriptors.ours.descriptors[i], F_SETFD, FD_CLOEXEC);
    pthread_mutex_unlock(&metrics_state.descriptors.watching);
    errno = saved;
}

unsigned descriptors_adopted(void) {
    pthread_mutex_lock(&metrics_state.descriptors.watching);
    const unsigned count = metrics_state.descriptors.ours.count;
    pthread_mutex_unlock(&metrics_state.descriptors.watching);
    return count;
}

void descriptors_close_inherited(void) {
    /* The fork may have come in the middle of an opening. */
    if (pthread_mutex_trylock(&metrics_state.descriptors.watching) != 0)
        metrics_state.descriptors.ours = open_streams_except(&metrics_state.descriptors.programs);
    for (unsigned i = 0; i < metrics_state.descriptors.ours.count; i++)
        if (is_stream(metrics_state.descriptors.ours.descriptors[i]))
            close(metrics_state.descriptors.ours.descriptors[i]);
}
