/* usage: large-runs KERNELS STEPS [ranges|sizes]. Each step launches every kernel once, and waits. With
 * `ranges` it has a numbered range of its own, and with `sizes` a number of groups of its own. */
#include "preload/zeprof.h"
#include "tests/programs/program.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv) {
    static const unsigned char has_every_name[] = "simgpu\n*\n";
    long kernel_count = program_number(argc, argv, 1, 200), steps = program_number(argc, argv, 2, 100);
    bool has_ranges = argc > 3 && !strcmp(argv[3], "ranges"),
         has_sizes = argc > 3 && !strcmp(argv[3], "sizes");
    struct gpu gpu = gpu_open();
    gpu.module = gpu_module(&gpu, has_every_name, sizeof has_every_name - 1);
    ze_kernel_handle_t *kernels = calloc((size_t)kernel_count, sizeof(ze_kernel_handle_t));
    REQUIRE(kernels);
    char name[32];
    for (long i = 0; i < kernel_count; i++) {
        snprintf(name, sizeof name, "kernel_%ld", i);
        kernels[i] = gpu_kernel(&gpu, name);
    }
    ze_command_list_handle_t list = gpu_immediate(&gpu, LIST_IN_ORDER);
    for (long step = 0; step < steps; step++) {
        ze_group_count_t groups = {64 + (has_sizes ? (uint32_t)step : 0), 1, 1};
        snprintf(name, sizeof name, "step %ld", step);
        if (has_ranges)
            zeprof_range_push(name);
        for (long i = 0; i < kernel_count; i++)
            ZE(zeCommandListAppendLaunchKernel(list, kernels[i], &groups, NULL, 0, NULL));
        wait_list(&gpu, list);
        if (has_ranges)
            zeprof_range_pop();
    }
    free(kernels);
    return 0;
}
