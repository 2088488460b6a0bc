#include "tracer/metrics/obstacle.h"

#include "tracer/metrics/stream_guard.h"

#include <dlfcn.h>
#include <errno.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* What each kernel driver calls the setting that keeps counters from ordinary users. */
static const struct paranoid_setting {
    const char *driver, *name, *path;
} settings[] = {
    {"xe", "dev.xe.observation_paranoid", "/proc/sys/dev/xe/observation_paranoid"},
    {"i915", "dev.i915.perf_stream_paranoid", "/proc/sys/dev/i915/perf_stream_paranoid"},
};

static const struct paranoid_setting *setting_of(const struct ze_device *device) {
    for (size_t i = 0; device->pci_address[0] && i < sizeof settings / sizeof *settings; i++) {
        char path[64];
        snprintf(path, sizeof path, "/sys/bus/pci/drivers/%s/%s", settings[i].driver, device->pci_address);
        if (access(path, F_OK) == 0)
            return &settings[i];
    }
    return NULL;
}

/* -1 if it cannot be read. */
static long read_setting(const struct paranoid_setting *setting) {
    char text[16];
    FILE *file = setting ? fopen(setting->path, "re") : NULL;
    if (!file)
        return -1;
    long value = fgets(text, sizeof text, file) ? strtol(text, NULL, 10) : -1;
    fclose(file);
    return value;
}

static bool may_monitor(void) {
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_capget, &header, sets) == 0 &&
           ((sets[CAP_TO_INDEX(CAP_PERFMON)].effective & CAP_TO_MASK(CAP_PERFMON)) ||
            (sets[CAP_TO_INDEX(CAP_SYS_ADMIN)].effective & CAP_TO_MASK(CAP_SYS_ADMIN)));
}

static void advise_permission(const struct ze_device *device, struct obstacle *obstacle) {
    const struct paranoid_setting *setting = setting_of(device);
    if (!setting)
        OBSTACLE_SAY(obstacle->remedy, "to allow them: sudo sysctl %s=0 (on i915: %s=0)", settings[0].name,
                     settings[1].name);
    else if (read_setting(setting) == 0)
        OBSTACLE_SAY(obstacle->remedy, "%s is 0 already; a container or security module may stand in the way",
                     setting->name);
    else
        OBSTACLE_SAY(obstacle->remedy, "to allow them: sudo sysctl %s=0", setting->name);
}

bool obstacle_paranoid(const struct ze_device *device, struct obstacle *obstacle) {
    const struct paranoid_setting *setting = setting_of(device);
    const long value = read_setting(setting);
    if (value <= 0 || may_monitor())
        return false;
    OBSTACLE_SAY(obstacle->cause, "%s is %ld", setting->name, value);
    advise_permission(device, obstacle);
    return true;
}

static bool loads(const char *library) {
    void *handle = dlopen(library, RTLD_LAZY | RTLD_LOCAL);
    if (handle)
        dlclose(handle);
    return handle;
}

bool obstacle_libraries(struct obstacle *obstacle) {
    const bool discovery = loads("libigdmd.so.1") || loads("libmd.so.1"), library = loads("libigdml.so.1");
    if (discovery && library)
        return false;
    OBSTACLE_SAY(obstacle->cause, "the metrics %s missing",
                 discovery ? "library libigdml.so.1 is"
                 : library ? "library libigdmd.so.1 is"
                           : "libraries libigdmd.so.1 and libigdml.so.1 are");
    OBSTACLE_SAY(obstacle->remedy,
                 "to get them, from Intel's repository: sudo apt install intel-metrics-discovery "
                 "intel-metrics-library");
    return true;
}

static struct obstacle held_by_stranger(void) {
    struct obstacle obstacle;
    OBSTACLE_SAY(obstacle.cause, "another process holds them");
    OBSTACLE_SAY(obstacle.remedy,
                 "to free them: end the other profiler or monitor (VTune, unitrace, gputop); to find it: "
                 "sudo lsof | grep -E 'xe_oa|i915_perf|eu_stall'");
    return obstacle;
}

static struct obstacle driver_failure(enum obstacle_step step, ze_result_t result) {
    struct obstacle obstacle;
    if (step == OBSTACLE_LISTING_STALLS) {
        OBSTACLE_SAY(obstacle.cause, "the driver offers no stall sampling");
        OBSTACLE_SAY(obstacle.remedy,
                     "it needs a Max GPU, or Xe2 or later, with the xe driver of Linux 6.15 or Intel's "
                     "own i915");
        return obstacle;
    }
    if (result == ZE_RESULT_SUCCESS)
        OBSTACLE_SAY(obstacle.cause, "the driver lists no counter groups");
    else
        OBSTACLE_SAY(obstacle.cause, "the driver failed to %s (%s)",
                     step == OBSTACLE_ENABLING  ? "enable metrics"
                     : step == OBSTACLE_LISTING ? "list its metric groups"
                                                : "open them",
                     ze_result_name(result));
    OBSTACLE_SAY(obstacle.remedy, "%sto see the driver's reason, set NEOReadDebugKeys=1 PrintL0MetricLogs=1",
                 step == OBSTACLE_OPENING ? "another process may hold them; " : "");
    return obstacle;
}

struct obstacle obstacle_explain(const struct ze_device *device, enum obstacle_step step, ze_result_t result,
                                 int kernel_error) {
    struct obstacle obstacle;
    if (step == OBSTACLE_ENABLING && result == ZE_RESULT_ERROR_UNSUPPORTED_FEATURE) {
        OBSTACLE_SAY(obstacle.cause, "its driver cannot enable metrics at run time");
        OBSTACLE_SAY(obstacle.remedy, "to get them: update Intel's GPU driver to 25.13 or later, or set "
                                      "ZET_ENABLE_METRICS=1");
        return obstacle;
    }
    if (obstacle_paranoid(device, &obstacle))
        return obstacle;
    if (kernel_error == EACCES || kernel_error == EPERM) {
        OBSTACLE_SAY(obstacle.cause, "the kernel denies permission");
        advise_permission(device, &obstacle);
        return obstacle;
    }
    if (step == OBSTACLE_LISTING_STALLS && stream_guard_gave_up())
        return held_by_stranger();
    const bool sourceless = result == ZE_RESULT_SUCCESS || result == ZE_RESULT_ERROR_DEPENDENCY_UNAVAILABLE;
    if (step <= OBSTACLE_LISTING && sourceless && obstacle_libraries(&obstacle))
        return obstacle;
    return kernel_error == EBUSY ? held_by_stranger() : driver_failure(step, result);
}

struct obstacle obstacle_lost_election(const struct election *election) {
    struct obstacle obstacle;
    if (election->holder > 0)
        OBSTACLE_SAY(obstacle.cause, "another process holds them (zeprof, pid %d)", (int)election->holder);
    else
        OBSTACLE_SAY(obstacle.cause, "another process holds them (zeprof, in another container)");
    OBSTACLE_SAY(obstacle.remedy,
                 "to free them: end that process, or tell its run: zeprof ctl TRACE collect timing");
    return obstacle;
}
