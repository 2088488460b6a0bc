/* usage: endless-names WHAT STEPS [abort]. Each step launches alpha and beta, copies, and makes one more of
 * WHAT: ranges, sizes, stacks, kernels, lists, modules or pauses. With `all`, each step does all of that. */
#include "preload/zeprof.h"
#include "tests/programs/program.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define STACK_BITS 16

static struct gpu gpu;
static const char *what;
static volatile int turns;

static bool makes(const char *kind) {
    return strcmp(what, kind) == 0 || strcmp(what, "all") == 0;
}

/* The bits of `path` choose the calls that lead to the launch. */
static __attribute__((noinline)) void launch_below(ze_command_list_handle_t list, long path, int depth) {
    if (!depth) {
        launch(list, gpu.beta, NULL);
    } else if (path & 1) {
        launch_below(list, path >> 1, depth - 1);
        turns++;
    } else {
        launch_below(list, path >> 1, depth - 1);
        turns--;
    }
}

static void launch_new_kernel(ze_command_list_handle_t list, ze_module_handle_t module, const char *name) {
    struct gpu with_module = gpu;
    with_module.module = module;
    launch(list, gpu_kernel(&with_module, name), NULL);
}

int main(int argc, char **argv) {
    static const unsigned char has_every_name[] = "simgpu\n*\n";
    REQUIRE(argc > 2);
    what = argv[1];
    gpu = gpu_open();
    ze_module_handle_t names = gpu_module(&gpu, has_every_name, sizeof has_every_name - 1);
    ze_command_list_handle_t list = gpu_immediate(&gpu, LIST_IN_ORDER);
    char *memory = gpu_device_memory(&gpu, 128), name[128];
    for (long step = 0, steps = program_number(argc, argv, 2, 0); step < steps; step++) {
        snprintf(name, sizeof name, "step_%ld_with_a_name_as_long_as_those_of_templates_are", step);
        if (makes("ranges"))
            zeprof_range_push(name);
        ze_group_count_t groups = {makes("sizes") ? (uint32_t)step + 1 : 1, 1, 1};
        ZE(zeCommandListAppendLaunchKernel(list, gpu.alpha, &groups, NULL, 0, NULL));
        launch_below(list, makes("stacks") ? step : 0, STACK_BITS);
        ZE(zeCommandListAppendMemoryCopy(list, memory, memory + 64, 64, NULL, 0, NULL));
        if (makes("kernels"))
            launch_new_kernel(list, names, name);
        if (makes("modules")) {
            ze_module_handle_t module = gpu_module(&gpu, has_every_name, sizeof has_every_name - 1);
            struct gpu with_module = gpu;
            with_module.module = module;
            ze_kernel_handle_t kernel = gpu_kernel(&with_module, "reloaded");
            launch(list, kernel, NULL);
            wait_list(&gpu, list);
            ZE(zeKernelDestroy(kernel));
            ZE(zeModuleDestroy(module));
        }
        if (makes("ranges"))
            zeprof_range_pop();
        if (makes("lists") || step % 100 == 0)
            wait_list(&gpu, list);
        if (makes("lists")) {
            ZE(zeCommandListDestroy(list));
            list = gpu_immediate(&gpu, LIST_IN_ORDER);
        }
        if (makes("pauses")) {
            zeprof_pause();
            zeprof_resume();
        }
    }
    wait_list(&gpu, list);
    if (argc > 3) {
        puts("done");
        fflush(stdout);
        getchar();
        abort();
    }
    return 0;
}
