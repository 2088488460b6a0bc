#include "preload/bootstrap.h"

#include "preload/layer_lifetime.h"
#include "preload/ze_interpose.h"
#include "tracer/session/clues.h"
#include "tracer/session/run.h"

#include <dlfcn.h>
#include <link.h>
#include <stddef.h>

#define TRACER_TABLE "zelGetTracerApiProcAddrTable"

/* A static loader stub looks up the same names in the loader proper. */
static bool is_layer(void *library) {
    return !interpose_real_dlsym()(library, "zeInit") && interpose_real_dlsym()(library, TRACER_TABLE);
}

static void *look_up_table(void *library, const char *name) {
    if (!is_layer(library))
        return interpose_real_dlsym()(library, name);
    struct link_map *object;
    if (interpose_is_named(name, TRACER_TABLE) && !run_is_calling() &&
        dlinfo(library, RTLD_DI_LINKMAP, &object) == 0) {
        layer_keep(object);
        run_attach(library);
    }
    void *function = interpose_real_dlsym()(library, name);
    return function ? run_wrap_layer_function(name, function) : NULL;
}

BEFORE_SANITIZERS lookup_function *bootstrap_route_lookup(void *handle, const char *name) {
    if (handle == RTLD_DEFAULT || handle == RTLD_NEXT || !name)
        return interpose_real_dlsym();
    /* Our own calls make the loader fill its tables too. */
    if (interpose_is_named(name, TRACER_TABLE) || interpose_is_named(name, "zeGetKernelProcAddrTable") ||
        interpose_is_named(name, "zeGetEventProcAddrTable") ||
        interpose_is_named(name, "zeGetCommandListProcAddrTable"))
        return look_up_table;
    if (run_is_calling())
        return interpose_real_dlsym();
    /* An OpenCL loader asks each of its drivers for this function. */
    if (interpose_is_named(name, "clGetExtensionFunctionAddress"))
        clues_note_opencl();
    return ze_interpose_route_lookup(name);
}

static __attribute__((constructor)) void prepare(void) {
    Dl_info library;
    run_prepare(dladdr((void *)prepare, &library) ? library.dli_fname : NULL);
}
