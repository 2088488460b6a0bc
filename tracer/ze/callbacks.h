/* A tracer of the loader's tracing layer, driven through the layer's own exports, which work before the
 * loader has finished starting. One thread sets a tracer up; its callbacks run on the program's threads. */
#pragma once

#include "tracer/ze/api.h"

#include <errno.h>
#include <level_zero/layers/zel_tracing_register_cb.h>

struct ze_tracer {
    void *layer; /* the dlopen handle of libze_tracing_layer.so */
    zel_tracer_handle_t handle;
    ze_result_t (*set_enabled)(zel_tracer_handle_t, ze_bool_t);
    /* If set, ze_tracer_register() hands the callbacks to this instead of the layer. */
    bool (*adopt)(const char *function, void (*prologue)(void), void (*epilogue)(void));
};

/* Creates a disabled tracer. It has one prologue and one epilogue per function. */
ze_result_t ze_tracer_create(struct ze_tracer *tracer, void *layer);
ze_result_t ze_tracer_enable(const struct ze_tracer *tracer, bool enabled);

/* Sets the callbacks of a disabled tracer for ze<function>; either may be NULL. False if this loader is too
 * old to have the function, which the program then cannot call either. */
bool ze_tracer_register(const struct ze_tracer *tracer, const char *function, void (*prologue)(void),
                        void (*epilogue)(void));

/* The same with checked types: ZE_TRACER_REGISTER(tracer, EventDestroy, before_destroy, NULL). */
#define ZE_TRACER_REGISTER(tracer, function, prologue, epilogue)                              \
    ze_tracer_register(tracer, #function, (void (*)(void))(ze_pfn##function##Cb_t){prologue}, \
                       (void (*)(void))(ze_pfn##function##Cb_t){epilogue})

/* While this is above zero, the thread's calls are ours and every callback ignores them. Our background
 * threads raise it for good; other code of ours that calls the driver outside a callback raises it meanwhile.
 */
extern _Thread_local unsigned ze_own_calls;

static inline void ze_restore_errno(const int *saved) {
    errno = *saved;
}

/* Opens every callback: leaves if the call is ours, and otherwise keeps errno for the program. */
#define ZE_CALLBACK_GUARD() \
    if (ze_own_calls)       \
        return;             \
    __attribute__((cleanup(ze_restore_errno), unused)) const int program_errno = errno

/* Defines a callback, with `params` and `result` as the layer passes them. `*call` starts as NULL, and
 * carries one pointer from a prologue to its epilogue. */
#define ZE_CALLBACK(name, params_type) \
    static void name(params_type *params, ze_result_t result, void *tracer_data, void **call)
