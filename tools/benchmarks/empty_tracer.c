/* The floor under every zel-based tool: preloaded, it hooks launches with callbacks that do nothing. */
#include <level_zero/layers/zel_tracing_api.h>
#include <level_zero/layers/zel_tracing_register_cb.h>
#include <stdbool.h>
#include <stdlib.h>

static void on_launch(ze_command_list_append_launch_kernel_params_t *parameters, ze_result_t result,
                      void *tracer_data, void **call_data) {
}

__attribute__((constructor)) static void start(void) {
    static int tracer_data;
    zel_tracer_desc_t description = {.stype = ZEL_STRUCTURE_TYPE_TRACER_EXP_DESC, .pUserData = &tracer_data};
    zel_tracer_handle_t tracer;
    if (zeInit(0) || zelTracerCreate(&description, &tracer) ||
        zelTracerCommandListAppendLaunchKernelRegisterCallback(tracer, ZEL_REGISTER_PROLOGUE, on_launch) ||
        zelTracerCommandListAppendLaunchKernelRegisterCallback(tracer, ZEL_REGISTER_EPILOGUE, on_launch) ||
        zelTracerSetEnabled(tracer, true))
        abort(); /* rather than measure a floor that is not one */
}
