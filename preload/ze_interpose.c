/* The calls with which a program takes the counters or the sensors for itself. The tracing layer has no
 * callbacks for them, so they are interposed, and handed out in place of the loader's to those who look. */
#include "preload/ze_interpose.h"

#include "tracer/session/run.h"

#include <dlfcn.h>
#include <stddef.h>

static void *loaders_function(const char *name) {
    void *loader = dlopen("libze_loader.so.1", RTLD_LAZY | RTLD_NOLOAD);
    void *function = interpose_real_dlsym()(loader ? loader : RTLD_NEXT, name);
    if (loader)
        dlclose(loader);
    return function;
}

static ze_result_t activate(zet_context_handle_t context, zet_device_handle_t device, uint32_t count,
                            zet_metric_group_handle_t *groups) {
    __typeof__(activate) *loaders = loaders_function("zetContextActivateMetricGroups");
    if (!loaders)
        return ZE_RESULT_ERROR_UNINITIALIZED;
    run_yield_counters(device);
    return loaders(context, device, count, groups);
}

static ze_result_t start_sysman(zes_init_flags_t flags) {
    __typeof__(start_sysman) *loaders = loaders_function("zesInit");
    return loaders ? run_start_sysman(loaders, flags) : ZE_RESULT_ERROR_UNINITIALIZED;
}

EXPORTED __typeof__(activate) zetContextActivateMetricGroups __attribute__((alias("activate")));
EXPORTED __typeof__(start_sysman) zesInit __attribute__((alias("start_sysman")));

static BEFORE_SANITIZERS void *our_function(const char *name) {
    if (interpose_is_named(name, "zetContextActivateMetricGroups"))
        return (void *)activate;
    return interpose_is_named(name, "zesInit") ? (void *)start_sysman : NULL;
}

static void *look_up(void *handle, const char *name) {
    void *loaders = loaders_function(name), *found = interpose_real_dlsym()(handle, name);
    return found && found == loaders ? our_function(name) : found;
}

BEFORE_SANITIZERS lookup_function *ze_interpose_route_lookup(const char *name) {
    return our_function(name) ? look_up : interpose_real_dlsym();
}
