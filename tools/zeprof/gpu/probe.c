#include "tools/zeprof/gpu/probe.h"

#include "tracer/metrics/catalog.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <level_zero/zet_ddi.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* A node's ranks all start their drivers at once, which can take seconds. */
#define PATIENCE_MS 20000

static _Noreturn void be_child(int parent, bool (*trial)(void *answer), void *answer, size_t answer_bytes) {
    const int nowhere = open("/dev/null", O_RDWR);
    parent = fcntl(parent, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    for (int standard = STDIN_FILENO; nowhere >= 0 && standard <= STDERR_FILENO; standard++)
        dup2(nowhere, standard);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    _exit(trial(answer) && write(parent, answer, answer_bytes) > 0 ? EXIT_SUCCESS : EXIT_FAILURE);
}

bool probe_run(bool (*trial)(void *answer), void *answer, size_t answer_bytes) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    const pid_t child = fork();
    if (child == 0)
        be_child(ends[1], trial, answer, answer_bytes);
    close(ends[1]);
    struct pollfd reply = {.fd = ends[0], .events = POLLIN};
    const bool ended = child > 0 && TEMP_FAILURE_RETRY(poll(&reply, 1, PATIENCE_MS)) > 0;
    const bool answered = ended && read(ends[0], answer, answer_bytes) == (ssize_t)answer_bytes;
    close(ends[0]);
    if (ended) {
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    } else if (child > 0) {
        /* It hangs in the driver, where even a kill may not reach it: so no waiting. */
        kill(child, SIGKILL);
    }
    return answered;
}

/* The driver keeps the second of its two libraries loaded only if both work. Asking that first saves a
 * listing, which takes long, and whose trial of the stall stream may get in another process's way. */
static bool all_have_counters(void) {
    if (dlopen("libigdml.so.1", RTLD_LAZY | RTLD_NOLOAD))
        return true;
    bool all = true;
    for (uint32_t id = 1; all && id <= ze_device_count(); id++) {
        struct catalog catalog;
        all = catalog_load(&catalog, ze_device_by_id(id)) == ZE_RESULT_SUCCESS &&
              catalog_has_counters(&catalog);
        catalog_free(&catalog);
    }
    return all;
}

/* A start that rests on stall sampling alone proves nothing if the driver tries that stream out as it starts:
 * it then fails once another process has the stream. Of the drivers that need the variable, those from 24.31
 * on do not (MetricIpSamplingLinuxImp::isDependencyAvailable). */
static bool start_can_be_repeated(void) {
    bool ignores_stream = true;
    for (uint32_t id = 1; id <= ze_device_count(); id++) {
        const struct ze_device *device = ze_device_by_id(id);
        ignores_stream &=
            ze_driver_is_before(device, DRIVER_25_22) && !ze_driver_is_before(device, DRIVER_24_31);
    }
    return ignores_stream || all_have_counters();
}

static bool starts_with_variable(void *unused) {
    return setenv("ZET_ENABLE_METRICS", "1", 1) == 0 && ze_api_load() &&
           ze_devices_discover() == ZE_RESULT_SUCCESS && ze_device_count() > 0 && start_can_be_repeated();
}

static bool has_enabling_in_table(const char *driver_name) {
    void *driver = dlopen(driver_name, RTLD_LAZY | RTLD_LOCAL);
    zet_pfnGetDeviceExpProcAddrTable_t fill =
        driver ? (zet_pfnGetDeviceExpProcAddrTable_t)dlsym(driver, "zetGetDeviceExpProcAddrTable") : NULL;
    zet_device_exp_dditable_t table = {0};
    return fill && fill(ZE_API_VERSION_1_13, &table) == ZE_RESULT_SUCCESS && table.pfnEnableMetricsExp;
}

/* A driver's tables can be read without starting it, which would also load its compiler. */
static bool all_have_enabling_in_table(void) {
    const char *chosen = getenv("ZE_ENABLE_ALT_DRIVERS");
    g_auto(GStrv) names = g_strsplit(chosen && *chosen ? chosen : "libze_intel_gpu.so.1", ",", 0);
    for (char **name = names; *name; name++)
        if (!has_enabling_in_table(*name))
            return false;
    return true;
}

static bool lacks_runtime_enabling(void *unused) {
    if (all_have_enabling_in_table() || !ze_api_load() || ze_devices_discover() != ZE_RESULT_SUCCESS)
        return false;
    for (uint32_t id = 1; id <= ze_device_count(); id++)
        if (!catalog_can_enable(ze_device_by_id(id)))
            return true;
    return false;
}

bool probe_needs_metrics_variable(void) {
    char unused = 0;
    return probe_run(lacks_runtime_enabling, &unused, sizeof unused) && probe_metrics_variable();
}

bool probe_metrics_variable(void) {
    char unused = 0;
    return probe_run(starts_with_variable, &unused, sizeof unused);
}
