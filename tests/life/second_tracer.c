/* Has a tracer of its own, and prints how many launches of alpha that saw. It is made, removed and made
 * again. */
#include "tests/programs/program.h"

#include <level_zero/layers/zel_tracing_api.h>
#include <stdio.h>

static struct gpu gpu;

static void count_launch(ze_command_list_append_launch_kernel_params_t *params, ze_result_t result,
                         void *count, void **instance) {
    *(int *)count += *params->phKernel == gpu.alpha;
}

static void launch_traced(ze_command_list_handle_t list, int launches, int *count) {
    zel_tracer_handle_t tracer;
    ZE(zelTracerCreate(&(zel_tracer_desc_t){.stype = ZEL_STRUCTURE_TYPE_TRACER_EXP_DESC, .pUserData = count},
                       &tracer));
    ZE(zelTracerSetEpilogues(tracer,
                             &(zel_core_callbacks_t){.CommandList.pfnAppendLaunchKernelCb = count_launch}));
    ZE(zelTracerSetEnabled(tracer, true));
    while (launches--)
        launch(list, gpu.alpha, NULL);
    ZE(zelTracerSetEnabled(tracer, false));
    ZE(zelTracerDestroy(tracer));
}

int main(void) {
    gpu = gpu_open();
    ze_command_list_handle_t list = gpu_immediate(&gpu, LIST_IN_ORDER);
    int count = 0;
    for (int i = 0; i < 3; i++)
        launch(list, gpu.beta, NULL);
    launch_traced(list, 20, &count);
    launch(list, gpu.beta, NULL);
    launch_traced(list, 5, &count);
    wait_list(&gpu, list);
    printf("%d\n", count);
    return 0;
}
