#include "preload/bootstrap.h"

#include "preload/layer_lifetime.h"
#include "preload/ze_interpose.h"
#include "tracer/session/clues.h"
#include "tracer/session/run.h"

#include <dlfcn.h>
#include <link.h>
#include <stddef.h>

static void attach(void *layer) {
    /* A static loader stub looks up the same name in the loader proper. */
    struct link_map *object;
    if (interpose_real_dlsym()(layer, "zeInit") || dlinfo(layer, RTLD_DI_LINKMAP, &object) != 0)
        return;
    layer_keep(object);
    run_attach(layer);
}

BEFORE_SANITIZERS lookup_function *bootstrap_route_lookup(void *handle, const char *name) {
    if (handle == RTLD_DEFAULT || handle == RTLD_NEXT || !name || run_is_calling())
        return interpose_real_dlsym();
    if (interpose_is_named(name, "zelGetTracerApiProcAddrTable"))
        attach(handle);
    /* An OpenCL loader asks each of its drivers for this function. */
    if (interpose_is_named(name, "clGetExtensionFunctionAddress"))
        clues_note_opencl();
    return ze_interpose_route_lookup(name);
}

static __attribute__((constructor)) void prepare(void) {
    Dl_info library;
    run_prepare(dladdr((void *)prepare, &library) ? library.dli_fname : NULL);
}
