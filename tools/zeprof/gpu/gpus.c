#include "tools/zeprof/gpu/gpus.h"

#include "tools/zeprof/cli.h"
#include "tools/zeprof/gpu/probe.h"
#include "tracer/metrics/catalog.h"
#include "tracer/telemetry/sysman.h"
#include "tracer/ze/remedy.h"

#include <dlfcn.h>
#include <glob.h>
#include <grp.h>
#include <sys/stat.h>
#include <unistd.h>

bool gpus_load(struct failure_reason *failure) {
    if (ze_api_load())
        return true;
    const char *why = dlerror();
    FAILURE_SAY(failure->cause, "Level Zero's loader is missing (%s)", why ? why : "libze_loader.so.1");
    FAILURE_SAY(failure->remedy, "to get it, unless the site has a module for it: %s",
                remedy_install(REMEDY_LOADER).text);
    return false;
}

/* The path of a render node if the device is Intel's, else NULL. */
static char *intel_node(const char *sysfs_folder) {
    g_autofree char *vendor_path = g_build_filename(sysfs_folder, "device/vendor", NULL);
    g_autofree char *vendor = NULL, *name = g_path_get_basename(sysfs_folder);
    if (!g_file_get_contents(vendor_path, &vendor, NULL, NULL) || !g_str_has_prefix(vendor, "0x8086"))
        return NULL;
    return g_build_filename("/dev/dri", name, NULL);
}

static void explain_denial(const char *node, struct failure_reason *failure) {
    struct stat status;
    if (stat(node, &status) != 0) {
        FAILURE_SAY(failure->cause, "%s does not exist here, though the machine has the GPU", node);
        FAILURE_SAY(failure->remedy, "to get it: ask the scheduler for a GPU, or give the container one: "
                                     "docker run --device /dev/dri ...");
        return;
    }
    const struct group *owners = getgrgid(status.st_gid);
    FAILURE_SAY(failure->cause, "this user may not open %s", node);
    FAILURE_SAY(
        failure->remedy, "to allow it: %s, then log in again",
        remedy_as_root("usermod -aG %s %s", owners ? owners->gr_name : "render", g_get_user_name()).text);
}

bool gpus_are_out_of_reach(unsigned *count, struct failure_reason *failure) {
    glob_t found = {0};
    unsigned usable = 0;
    *count = 0;
    glob("/sys/class/drm/renderD*", 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        g_autofree char *node = intel_node(found.gl_pathv[i]);
        if (!node)
            continue;
        ++*count;
        if (access(node, R_OK | W_OK) == 0)
            usable++;
        else
            explain_denial(node, failure);
    }
    globfree(&found);
    return *count > 0 && usable == 0;
}

bool gpus_discover(struct failure_reason *failure) {
    sysman_before_own_driver();
    const ze_result_t result = ze_devices_discover();
    unsigned nodes;
    if (ze_device_count() > 0)
        return true;
    if (result == ZE_RESULT_ERROR_DEPENDENCY_UNAVAILABLE && catalog_enabled_by_variable()) {
        FAILURE_SAY(failure->cause,
                    "the driver does not start with ZET_ENABLE_METRICS=1, as a GPU has no metrics");
        FAILURE_SAY(failure->remedy, "to start it: unset ZET_ENABLE_METRICS");
    } else if (gpus_are_out_of_reach(&nodes, failure)) {
        return false;
    } else if (nodes == 0) {
        FAILURE_SAY(failure->cause, "this machine shows no Intel GPU");
        FAILURE_SAY(failure->remedy, "to try zeprof on a simulated one: zeprof sim -- zeprof list");
    } else {
        FAILURE_SAY(failure->cause, "no Level Zero driver takes this machine's GPU (%s)",
                    ze_result_name(result));
        FAILURE_SAY(failure->remedy, "to get one, or a newer one: %s", remedy_install(REMEDY_DRIVER).text);
    }
    return false;
}

void gpus_ask_for_tracing(void) {
    g_setenv("ZE_ENABLE_TRACING_LAYER", "1", true);
}

bool gpus_can_trace(struct failure_reason *failure) {
    __typeof__(zelTracerCreate) *create = ze_api_symbol("zelTracerCreate");
    __typeof__(zelTracerDestroy) *destroy = ze_api_symbol("zelTracerDestroy");
    const zel_tracer_desc_t description = {.stype = ZEL_STRUCTURE_TYPE_TRACER_DESC, .pUserData = failure};
    zel_tracer_handle_t tracer;
    if (create && destroy && create(&description, &tracer) == ZE_RESULT_SUCCESS) {
        destroy(tracer);
        return true;
    }
    FAILURE_SAY(failure->cause, "libze_tracing_layer.so.1 is missing, or does not fit the loader");
    FAILURE_SAY(failure->remedy, "to get it: %s", remedy_install(REMEDY_LOADER_AGAIN).text);
    return false;
}

static bool meets_failure(void *failure) {
    gpus_ask_for_tracing();
    return !gpus_load(failure) || !gpus_discover(failure) || !gpus_can_trace(failure);
}

bool gpus_probe_failure(struct failure_reason *failure) {
    *failure = (struct failure_reason){0};
    return probe_run(meets_failure, failure, sizeof *failure);
}

void gpus_ask_for_counters(void) {
    if (!g_getenv("ZET_ENABLE_METRICS") && probe_needs_metrics_variable())
        g_setenv("ZET_ENABLE_METRICS", "1", true);
}

bool gpus_start(void) {
    struct failure_reason failure;
    if (gpus_load(&failure) && gpus_discover(&failure))
        return true;
    cli_say("%s.\n  %s", failure.cause, failure.remedy);
    return false;
}

const struct ze_device *gpus_next_tile(const struct ze_device *previous) {
    const struct ze_device *device = ze_device_by_id(previous ? previous->id + 1 : 1);
    while (device && device->tile_count > 0)
        device = ze_device_by_id(device->id + 1);
    return device;
}

struct gpu_label gpus_label(const struct ze_device *device) {
    const struct ze_device *root = device->parent ? device->parent : device;
    unsigned number = 0;
    for (uint32_t id = 1; id < root->id; id++)
        number += !ze_device_by_id(id)->parent;
    struct gpu_label label;
    if (device->parent)
        g_snprintf(label.text, sizeof label.text, "%u.%u", number, device->tile_index);
    else
        g_snprintf(label.text, sizeof label.text, "%u", number);
    return label;
}
