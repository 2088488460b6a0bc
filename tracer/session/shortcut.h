/* Takes the calls that come with every launch past the tracing layer, which allocates memory for each call
 * and so costs more than our callbacks do. They get the same callbacks. Once anyone else has made a tracer,
 * all calls go through the layer again. */
#pragma once

#include <level_zero/layers/zel_tracing_ddi.h>
#include <level_zero/ze_ddi.h>
#include <stdbool.h>

#define SHORTCUT_ENDS(name)                     \
    struct {                                    \
        _Atomic ze_pfn##name##_t traced, below; \
    } name

/* The layer's own functions, and what it calls. The loader fills its tables again each time it is started. */
struct layer_functions {
    _Atomic ze_pfnGetKernelProcAddrTable_t fill_kernels;
    _Atomic ze_pfnGetEventProcAddrTable_t fill_events;
    _Atomic ze_pfnGetCommandListProcAddrTable_t fill_lists;
    _Atomic zel_pfnGetTracerApiProcAddrTable_t fill_tracers;
    _Atomic zel_pfnTracerCreate_t create_tracer;
    SHORTCUT_ENDS(KernelSetArgumentValue);
    SHORTCUT_ENDS(KernelSetGroupSize);
    SHORTCUT_ENDS(EventHostReset);
    SHORTCUT_ENDS(CommandListAppendLaunchKernel);
    _Atomic bool has_other_tracer;
};

/* `function` is the layer's export of this name, which the loader calls to put the layer into a table.
 * Returns what the loader is to call in its place. */
void *shortcut_wrap(const char *name, void *function);
