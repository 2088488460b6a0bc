#include "tracer/metrics/failure_reason.h"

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

static void advise_permission(enum kernel_driver driver, struct failure_reason *failure) {
    const struct kernel_driver_facts *facts = machine_kernel_driver_facts(driver);
    if (!facts)
        FAILURE_SAY(failure->remedy, "to allow them: %s",
                    remedy_as_root("sysctl %s=0 (on i915: %s=0)",
                                   machine_kernel_driver_facts(KERNEL_DRIVER_XE)->paranoid_setting,
                                   machine_kernel_driver_facts(KERNEL_DRIVER_I915)->paranoid_setting)
                        .text);
    else if (machine_read_paranoid(driver) == 0)
        FAILURE_SAY(failure->remedy, "%s is 0 already; a container or security module may stand in the way",
                    facts->paranoid_setting);
    else
        FAILURE_SAY(failure->remedy, "to allow them: %s",
                    remedy_as_root("sysctl %s=0", facts->paranoid_setting).text);
}

bool failure_reason_paranoid(const struct ze_device *device, struct failure_reason *failure) {
    const enum kernel_driver driver = driver_of(device);
    const long value = machine_read_paranoid(driver);
    if (value <= 0 || may_monitor())
        return false;
    FAILURE_SAY(failure->cause, "%s is %ld", machine_kernel_driver_facts(driver)->paranoid_setting, value);
    advise_permission(driver, failure);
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

bool failure_reason_libraries(struct failure_reason *failure) {
    const bool discovery = loads("libigdmd.so.1") || loads("libmd.so.1"), library = loads("libigdml.so.1");
    if (discovery && library)
        return false;
    FAILURE_SAY(failure->cause, "the metrics %s missing",
                discovery ? "library libigdml.so.1 is"
                : library ? "library libigdmd.so.1 is"
                          : "libraries libigdmd.so.1 and libigdml.so.1 are");
    FAILURE_SAY(failure->remedy, "to get them from Intel's repository: %s",
                remedy_install(REMEDY_METRICS_LIBRARIES).text);
    return true;
}

static struct failure_reason held_by_stranger(enum kernel_driver driver) {
    const struct kernel_driver_facts *facts = machine_kernel_driver_facts(driver);
    struct failure_reason failure;
    FAILURE_SAY(failure.cause, "another process holds them");
    FAILURE_SAY(
        failure.remedy,
        "to free them: end the other profiler or monitor (VTune, unitrace, gputop); to find it: %s",
        remedy_as_root("lsof | grep -E '%s'", facts ? facts->stream_files : "xe_oa|i915_perf|eu_stall").text);
    return failure;
}

/* The variable is not advised where it would keep the driver from starting. */
static struct failure_reason lacks_runtime_enabling(void) {
    struct failure_reason failure, libraries;
    if (failure_reason_libraries(&libraries)) {
        FAILURE_SAY(failure.cause, "its driver cannot enable metrics at run time, and %.150s",
                    libraries.cause);
        FAILURE_SAY(failure.remedy,
                    "%.160s; a driver before 25.13 then needs ZET_ENABLE_METRICS=1, which zeprof record sets",
                    libraries.remedy);
        return failure;
    }
    FAILURE_SAY(failure.cause, "its driver cannot enable metrics at run time");
    FAILURE_SAY(failure.remedy, "to get them: update Intel's GPU driver to 25.13 or later, or set "
                                "ZET_ENABLE_METRICS=1");
    return failure;
}

static struct failure_reason driver_failure(const struct ze_device *device, enum failure_step step,
                                            ze_result_t result) {
    const enum kernel_driver driver = driver_of(device);
    struct failure_reason failure;
    if (step == FAILURE_IN_LISTING_STALLS && driver != KERNEL_DRIVER_I915 &&
        ze_driver_is_before(device, DRIVER_25_22)) {
        FAILURE_SAY(failure.cause, "the driver offers no stall sampling");
        FAILURE_SAY(failure.remedy,
                    "on xe it needs Intel's GPU driver 25.22 or later (this is %s), Linux 6.15, "
                    "and a Max GPU or Xe2 or later",
                    device->driver_version);
        return failure;
    }
    if (step == FAILURE_IN_LISTING_STALLS) {
        FAILURE_SAY(failure.cause, "the driver offers no stall sampling");
        FAILURE_SAY(failure.remedy, "%s",
                    driver == KERNEL_DRIVER_I915
                        ? "on i915 it needs a Max GPU, and Intel's own build of i915 in place of Linux's"
                    : driver == KERNEL_DRIVER_XE
                        ? "on xe it needs a Max GPU, or Xe2 or later, and Linux 6.15"
                        : "it needs a Max GPU, or Xe2 or later, with the xe driver of Linux 6.15 or Intel's "
                          "own i915");
        return failure;
    }
    if (result == ZE_RESULT_SUCCESS)
        FAILURE_SAY(failure.cause, "the driver lists no counter groups");
    else
        FAILURE_SAY(failure.cause, "the driver failed to %s (%s)",
                    step == FAILURE_IN_ENABLING  ? "enable metrics"
                    : step == FAILURE_IN_LISTING ? "list its metric groups"
                                                 : "open them",
                    ze_result_name(result));
    FAILURE_SAY(failure.remedy, "%sto see the driver's reason, set NEOReadDebugKeys=1 PrintL0MetricLogs=1",
                step >= FAILURE_IN_OPENING ? "another process may hold them; " : "");
    return failure;
}

bool failure_reason_rules_out_queries(enum failure_step step, int kernel_error) {
    return step == FAILURE_IN_OPENING_QUERIES && kernel_error == STREAM_GUARD_UNKNOWN_TO_I915;
}

struct failure_reason failure_reason_explain(const struct ze_device *device, enum failure_step step,
                                             ze_result_t result, int kernel_error) {
    TRACE_LOG("device %u has no counters: step %d gave %s, errno %d", device->id, step,
              ze_result_name(result), kernel_error);
    struct failure_reason failure;
    if (step == FAILURE_IN_ENABLING && result == ZE_RESULT_ERROR_UNSUPPORTED_FEATURE)
        return lacks_runtime_enabling();
    if (failure_reason_rules_out_queries(step, kernel_error)) {
        FAILURE_SAY(failure.cause, "Linux's own i915 serves only the streamer");
        FAILURE_SAY(failure.remedy, "to get them: use Intel's out-of-tree build of i915; to do without: "
                                    "--collect -query");
        return failure;
    }
    if (step == FAILURE_IN_LISTING_STALLS && catalog_stalls_are_misdirected(device)) {
        FAILURE_SAY(failure.cause, "on xe, Intel's driver can only sample a card's first tile");
        FAILURE_SAY(failure.remedy,
                    "to get them: run on that tile, or use Intel's out-of-tree build of i915");
        return failure;
    }
    if (failure_reason_paranoid(device, &failure))
        return failure;
    if (kernel_error == EACCES || kernel_error == EPERM) {
        FAILURE_SAY(failure.cause, "the kernel denies permission");
        advise_permission(driver_of(device), &failure);
        return failure;
    }
    if (step == FAILURE_IN_LISTING_STALLS && stream_guard_gave_up())
        return held_by_stranger(driver_of(device));
    if (kernel_error == EMFILE || kernel_error == ENFILE) {
        FAILURE_SAY(failure.cause, "the process cannot open any more files");
        FAILURE_SAY(failure.remedy, "to get them: raise the limit on open files (ulimit -n)");
        return failure;
    }
    const bool sourceless = result == ZE_RESULT_SUCCESS || result == ZE_RESULT_ERROR_DEPENDENCY_UNAVAILABLE;
    if (step <= FAILURE_IN_LISTING && sourceless && failure_reason_libraries(&failure))
        return failure;
    return kernel_error == EBUSY ? held_by_stranger(driver_of(device)) : driver_failure(device, step, result);
}

struct failure_reason failure_reason_lost_election(const struct election *election) {
    struct failure_reason failure;
    if (election->holder > 0)
        FAILURE_SAY(failure.cause, "another process holds them (zeprof, pid %d)", (int)election->holder);
    else
        FAILURE_SAY(failure.cause, "another process holds them (zeprof, in another container)");
    FAILURE_SAY(failure.remedy,
                "to free them: end that process, or tell its run: zeprof ctl TRACE collect timing");
    return failure;
}
