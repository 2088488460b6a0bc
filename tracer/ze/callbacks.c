#include "tracer/ze/callbacks.h"

#include <dlfcn.h>
#include <level_zero/layers/zel_tracing_ddi.h>
#include <stdio.h>

_Thread_local unsigned ze_own_calls;

static ze_result_t get_layer_table(void *layer, zel_tracer_dditable_t *table) {
    /* The preload watches dlsym for this very name, and ignores our own calls. */
    ze_own_calls++;
    zel_pfnGetTracerApiProcAddrTable_t get_table = dlsym(layer, "zelGetTracerApiProcAddrTable");
    ze_own_calls--;
    /* The table has not changed since 1.0, and a layer refuses versions newer than itself. */
    return get_table ? get_table(ZE_API_VERSION_1_0, table) : ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
}

ze_result_t ze_tracer_create(struct ze_tracer *tracer, void *layer) {
    zel_tracer_dditable_t table;
    ze_result_t result = get_layer_table(layer, &table);
    if (result != ZE_RESULT_SUCCESS)
        return result;
    *tracer = (struct ze_tracer){.layer = layer, .set_enabled = table.pfnSetEnabled};
    zel_tracer_desc_t description = {.stype = ZEL_STRUCTURE_TYPE_TRACER_EXP_DESC, .pUserData = tracer};
    return table.pfnCreate(&description, &tracer->handle);
}

ze_result_t ze_tracer_enable(const struct ze_tracer *tracer, bool enabled) {
    return tracer->set_enabled(tracer->handle, enabled);
}

bool ze_tracer_register(const struct ze_tracer *tracer, const char *function, void (*prologue)(void),
                        void (*epilogue)(void)) {
    if (tracer->adopt)
        return tracer->adopt(function, prologue, epilogue);
    char name[128];
    snprintf(name, sizeof name, "zelTracer%sRegisterCallback", function);
    ze_result_t (*set)(zel_tracer_handle_t, zel_tracer_reg_t, void (*)(void)) = dlsym(tracer->layer, name);
    if (!set) {
        dlerror();
        return false;
    }
    return (!prologue || set(tracer->handle, ZEL_REGISTER_PROLOGUE, prologue) == ZE_RESULT_SUCCESS) &&
           (!epilogue || set(tracer->handle, ZEL_REGISTER_EPILOGUE, epilogue) == ZE_RESULT_SUCCESS);
}
