#include "preload/bootstrap.h"

#include "preload/ze_interpose.h"
#include "tracer/session/clues.h"
#include "tracer/session/run.h"

#include <dlfcn.h>
#include <link.h>
#include <stddef.h>

static _Atomic uintptr_t layer_start, layer_end;

bool bootstrap_in_tracing_layer(const void *address) {
    return (uintptr_t)address < layer_end && (uintptr_t)address >= layer_start;
}

static int note_extent(struct dl_phdr_info *object, size_t size_bytes, void *layer) {
    if (object->dlpi_addr != ((const struct link_map *)layer)->l_addr)
        return 0;
    layer_start = object->dlpi_addr;
    for (int i = 0; i < object->dlpi_phnum; i++)
        if (object->dlpi_phdr[i].p_type == PT_LOAD)
            layer_end = object->dlpi_addr + object->dlpi_phdr[i].p_vaddr + object->dlpi_phdr[i].p_memsz;
    return 1;
}

static void attach(void *layer) {
    /* A static loader stub looks up the same name in the loader proper. */
    struct link_map *object;
    if (interpose_real_dlsym()(layer, "zeInit") || dlinfo(layer, RTLD_DI_LINKMAP, &object) != 0)
        return;
    /* Threads that end after the loader has gone still run a destructor of the layer's. */
    dlopen(object->l_name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
    dl_iterate_phdr(note_extent, object);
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
    run_prepare(dladdr(&layer_start, &library) ? library.dli_fname : NULL);
}
