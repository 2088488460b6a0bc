#include "tracer/metrics/obstacle.h"

#include "tracer/metrics/catalog.h"
#include "tracer/metrics/stream_guard.h"
#include "tracer/writer/log.h"
#include "tracer/ze/machine.h"
#include "tracer/ze/remedy.h"

#include <dlfcn.h>
#include <errno.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The headers of Linux before 5.8 lack it, and such a kernel leaves its bit clear. */
#ifndef CAP_PERFMON
#define CAP_PERFMON 38
#endif

static enum kernel_driver driver_of(const struct ze_device *device) {
    return device->pci_address[0] ? machine_kernel_driver(device->pci_address) : KERNEL_DRIVER_UNKNOWN;
}

static bool may_monitor(void) {
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_capget, &header, sets) == 0 &&
           ((sets[CAP_TO_INDEX(CAP_PERFMON)].effective & CAP_TO_MASK(CAP_PERFMON)) ||
            (sets[CAP_TO_INDEX(CAP_SYS_ADMIN)].effective & CAP_TO_MASK(CAP_SYS_ADMIN)));
}

static void advise_permission(enum kernel_driver driver, struct obstacle *obstacle) {
    const struct kernel_driver_facts *facts = machine_kernel_driver_facts(driver);
    if (!facts)
        OBSTACLE_SAY(obstacle->remedy, "to allow them: %s",
                     remedy_as_root("sysctl %s=0 (on i915: %s=0)",
                                    machine_kernel_driver_facts(KERNEL_DRIVER_XE)->paranoid_setting,
                                    machine_kernel_driver_facts(KERNEL_DRIVER_I915)->paranoid_setting)
                         .text);
    else if (machine_read_paranoid(driver) == 0)
        OBSTACLE_SAY(obstacle->remedy, "%s is 0 already; a container or security module may stand in the way",
                     facts->paranoid_setting);
    else
        OBSTACLE_SAY(obstacle->remedy, "to allow them: %s",
                     remedy_as_root("sysctl %s=0", facts->paranoid_setting).text);
}

bool obstacle_paranoid(const struct ze_device *device, struct obstacle *obstacle) {
    const enum kernel_driver driver = driver_of(device);
    const long value = machine_read_paranoid(driver);
    if (value <= 0 || may_monitor())
        return false;
    OBSTACLE_SAY(obstacle->cause, "%s is %ld", machine_kernel_driver_facts(driver)->paranoid_setting, value);
    advise_permission(driver, obstacle);
    return true;
}

static bool loads(const char *library) {
    void *handle = dlopen(library, RTLD_LAZY | RTLD_LOCAL);
    if (handle)
        dlclose(handle);
    else
        TRACE_LOG("cannot load %s", dlerror());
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
    OBSTACLE_SAY(obstacle->remedy, "to get them from Intel's repository: %s",
                 remedy_install(REMEDY_METRICS_LIBRARIES).text);
    return true;
}

static struct obstacle held_by_stranger(enum kernel_driver driver) {
    const struct kernel_driver_facts *facts = machine_kernel_driver_facts(driver);
    struct obstacle obstacle;
    OBSTACLE_SAY(obstacle.cause, "another process holds them");
    OBSTACLE_SAY(
        obstacle.remedy,
        "to free them: end the other profiler or monitor (VTune, unitrace, gputop); to find it: %s",
        remedy_as_root("lsof | grep -E '%s'", facts ? facts->stream_files : "xe_oa|i915_perf|eu_stall").text);
    return obstacle;
}

/* The variable is not advised where it would keep the driver from starting. */
static struct obstacle lacks_runtime_enabling(void) {
    struct obstacle obstacle, libraries;
    if (obstacle_libraries(&libraries)) {
        OBSTACLE_SAY(obstacle.cause, "its driver cannot enable metrics at run time, and %.150s",
                     libraries.cause);
        OBSTACLE_SAY(
            obstacle.remedy,
            "%.160s; a driver before 25.13 then needs ZET_ENABLE_METRICS=1, which zeprof record sets",
            libraries.remedy);
        return obstacle;
    }
    OBSTACLE_SAY(obstacle.cause, "its driver cannot enable metrics at run time");
    OBSTACLE_SAY(obstacle.remedy, "to get them: update Intel's GPU driver to 25.13 or later, or set "
                                  "ZET_ENABLE_METRICS=1");
    return obstacle;
}

static struct obstacle driver_failure(const struct ze_device *device, enum obstacle_step step,
                                      ze_result_t result) {
    const enum kernel_driver driver = driver_of(device);
    struct obstacle obstacle;
    if (step == OBSTACLE_LISTING_STALLS && driver != KERNEL_DRIVER_I915 &&
        ze_driver_is_before(device, DRIVER_25_22)) {
        OBSTACLE_SAY(obstacle.cause, "the driver offers no stall sampling");
        OBSTACLE_SAY(obstacle.remedy,
                     "on xe it needs Intel's GPU driver 25.22 or later (this is %s), Linux 6.15, "
                     "and a Max GPU or Xe2 or later",
                     device->driver_version);
        return obstacle;
    }
    if (step == OBSTACLE_LISTING_STALLS) {
        OBSTACLE_SAY(obstacle.cause, "the driver offers no stall sampling");
        OBSTACLE_SAY(obstacle.remedy, "%s",
                     driver == KERNEL_DRIVER_I915
                         ? "on i915 it needs a Max GPU, and Intel's own build of i915 in place of Linux's"
                     : driver == KERNEL_DRIVER_XE
                         ? "on xe it needs a Max GPU, or Xe2 or later, and Linux 6.15"
                         : "it needs a Max GPU, or Xe2 or later, with the xe driver of Linux 6.15 or Intel's "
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
                 step >= OBSTACLE_OPENING ? "another process may hold them; " : "");
    return obstacle;
}

bool obstacle_rules_out_queries(enum obstacle_step step, int kernel_error) {
    return step == OBSTACLE_OPENING_QUERIES && kernel_error == STREAM_GUARD_UNKNOWN_TO_I915;
}

struct obstacle obstacle_explain(const struct ze_device *device, enum obstacle_step step, ze_result_t result,
                                 int kernel_error) {
    TRACE_LOG("device %u has no counters: step %d gave %s, errno %d", device->id, step,
              ze_result_name(result), kernel_error);
    struct obstacle obstacle;
    if (step == OBSTACLE_ENABLING && result == ZE_RESULT_ERROR_UNSUPPORTED_FEATURE)
        return lacks_runtime_enabling();
    if (obstacle_rules_out_queries(step, kernel_error)) {
        OBSTACLE_SAY(obstacle.cause, "Linux's own i915 serves only the streamer");
        OBSTACLE_SAY(obstacle.remedy, "to get them: use Intel's out-of-tree build of i915; to do without: "
                                      "--collect -query");
        return obstacle;
    }
    if (step == OBSTACLE_LISTING_STALLS && catalog_stalls_are_misdirected(device)) {
        OBSTACLE_SAY(obstacle.cause, "on xe, Intel's driver can only sample a card's first tile");
        OBSTACLE_SAY(obstacle.remedy,
                     "to get them: run on that tile, or use Intel's out-of-tree build of i915");
        return obstacle;
    }
    if (obstacle_paranoid(device, &obstacle))
        return obstacle;
    if (kernel_error == EACCES || kernel_error == EPERM) {
        OBSTACLE_SAY(obstacle.cause, "the kernel denies permission");
        advise_permission(driver_of(device), &obstacle);
        return obstacle;
    }
    if (step == OBSTACLE_LISTING_STALLS && stream_guard_gave_up())
        return held_by_stranger(driver_of(device));
    const bool sourceless = result == ZE_RESULT_SUCCESS || result == ZE_RESULT_ERROR_DEPENDENCY_UNAVAILABLE;
    if (step <= OBSTACLE_LISTING && sourceless && obstacle_libraries(&obstacle))
        return obstacle;
    return kernel_error == EBUSY ? held_by_stranger(driver_of(device)) : driver_failure(device, step, result);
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
