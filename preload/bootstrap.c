#include "preload/bootstrap.h"

#include "preload/rivals.h"
#include "tracer/run/run.h"
#include "tracer/ze/callbacks.h"

#include <dlfcn.h>
#include <link.h>
#include <stddef.h>

static struct link_map *_Atomic tracing_layer;

bool bootstrap_in_tracing_layer(const void *address) {
    Dl_info info;
    struct link_map *object;
    return tracing_layer && dladdr1(address, &info, (void **)&object, RTLD_DL_LINKMAP) &&
           object == tracing_layer;
}

static void attach(void *layer) {
    /* A static loader stub looks up the same name in the loader proper. */
    struct link_map *object;
    if (interpose_real_dlsym()(layer, "zeInit") || dlinfo(layer, RTLD_DI_LINKMAP, &object) != 0)
        return;
    /* Threads that end after the loader has gone still run a destructor of the layer's. */
    dlopen(object->l_name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
    tracing_layer = object;
    run_attach(layer);
}

BEFORE_SANITIZERS lookup_function *bootstrap_route_lookup(void *handle, const char *name) {
    if (handle == RTLD_DEFAULT || handle == RTLD_NEXT || !name || ze_own_calls)
        return interpose_real_dlsym();
    if (interpose_is_named(name, "zelGetTracerApiProcAddrTable"))
        attach(handle);
    return rivals_route_lookup(name);
}

static __attribute__((constructor)) void prepare(void) {
    Dl_info library;
    run_prepare(dladdr(&tracing_layer, &library) ? library.dli_fname : NULL);
}
