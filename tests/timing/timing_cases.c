/* timing-cases CASE [COUNT]: programs that reach the limits and the rarer paths of launch timing. */
#include "tests/programs/program.h"

#include <stdio.h>
#include <string.h>

static void replay(const struct gpu *gpu, long count, unsigned list_flags, ze_event_handle_t gate) {
    ze_command_queue_handle_t queue = gpu_queue(gpu, 0);
    ze_command_list_handle_t list = gpu_list(gpu, list_flags);
    launch_after(list, gpu->alpha, NULL, gate);
    launch(list, gpu->beta, NULL);
    ZE(zeCommandListClose(list));
    for (long i = 0; i < count; i++)
        execute(queue, list, NULL);
    if (gate)
        ZE(zeEventHostSignal(gate));
    wait_queue(queue);
    execute(queue, list, NULL);
    wait_queue(queue);
    ZE(zeCommandListDestroy(list));
}

static void replays(const struct gpu *gpu, long count) {
    replay(gpu, count, LIST_IN_ORDER, NULL);
}

static void gated_replays(const struct gpu *gpu, long count) {
    replay(gpu, count, 0, gpu_event(gpu, 0));
}

/* Each round queues more executions than zeprof can follow. */
static void gated_rounds(const struct gpu *gpu, long count) {
    for (long round = 0; round < count; round++)
        replay(gpu, 270, 0, gpu_event(gpu, 0));
}

static void unwaited(const struct gpu *gpu, long count) {
    ze_command_list_handle_t list = gpu_immediate(gpu, LIST_IN_ORDER);
    for (long i = 0; i < count; i++)
        launch(list, gpu->alpha, NULL);
}

/* Each way of timing a command once, with every event that the program waits for signalled through zeprof. */
static void one_of_each(const struct gpu *gpu, long count) {
    ze_command_list_handle_t in_order = gpu_immediate(gpu, LIST_IN_ORDER), any_order = gpu_immediate(gpu, 0);
    ze_event_handle_t swapped = gpu_event(gpu, EVENT_TIMESTAMP), borrowed = gpu_event(gpu, 0);
    launch(in_order, gpu->gamma, swapped);
    launch(any_order, gpu->delta, borrowed);
    wait_event(swapped);
    wait_event(borrowed);
    replay(gpu, 3, LIST_IN_ORDER, gpu_event(gpu, 0));
    ZE(zeContextDestroy(gpu->context));
    puts("done");
}

static void refused_launch(const struct gpu *gpu, long count) {
    ze_command_list_handle_t list = gpu_immediate(gpu, LIST_SYNCHRONOUS);
    const ze_group_count_t groups = {1, 1, 1};
    for (long i = 0; i < count; i++)
        printf("%#x\n", ZE_TRY(zeCommandListAppendLaunchKernel(list, gpu->alpha, &groups, NULL, 0, NULL)));
}

static void two_shapes(const struct gpu *gpu, long count) {
    ze_command_list_handle_t list = gpu_immediate(gpu, LIST_IN_ORDER);
    for (long i = 0; i < count; i++) {
        ze_kernel_handle_t kernel = gpu_kernel(gpu, "alpha");
        ZE(zeKernelSetGroupSize(kernel, i % 3 ? 64 : 16, 1, 1));
        ZE(zeCommandListAppendLaunchKernel(list, kernel, &(ze_group_count_t){i % 3 ? 5 : 7, 1, 1}, NULL, 0,
                                           NULL));
        wait_list(gpu, list);
        ZE(zeKernelDestroy(kernel));
    }
}

extern const unsigned char test_kernels_spirv[];
extern const size_t test_kernels_spirv_bytes;

/* Launches alpha `count` times as usual, twice as often from a build with other flags, and beta once. */
static void two_builds(const struct gpu *gpu, long count) {
    struct gpu rebuilt = *gpu;
    const ze_module_desc_t description = {.stype = ZE_STRUCTURE_TYPE_MODULE_DESC,
                                          .format = ZE_MODULE_FORMAT_IL_SPIRV,
                                          .inputSize = test_kernels_spirv_bytes,
                                          .pInputModule = test_kernels_spirv,
                                          .pBuildFlags = "-ze-opt-disable"};
    ZE(zeModuleCreate(gpu->context, gpu->device, &description, &rebuilt.module, NULL));
    ze_kernel_handle_t other_alpha = gpu_kernel(&rebuilt, "alpha");
    ze_command_list_handle_t list = gpu_immediate(gpu, LIST_IN_ORDER);
    for (long i = 0; i < 3 * count; i++) {
        launch(list, i % 3 ? other_alpha : gpu->alpha, NULL);
        wait_list(gpu, list);
    }
    launch(list, gpu->beta, NULL);
    wait_list(gpu, list);
}

/* Stays out of Level Zero between a printing launch and its wait, until a line comes on stdin. */
static void late_print(const struct gpu *gpu, long count) {
    ze_command_list_handle_t list = gpu_immediate(gpu, LIST_IN_ORDER);
    ze_event_handle_t done = gpu_event(gpu, 0);
    launch(list, gpu_kernel(gpu, "greet"), done);
    puts("launched");
    fflush(stdout);
    getchar();
    puts("before the wait");
    fflush(stdout);
    wait_event(done);
    puts("after the wait");
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*run)(const struct gpu *gpu, long count);
    } cases[] = {{"replays", replays},           {"gated-replays", gated_replays},
                 {"one-of-each", one_of_each},   {"refused-launch", refused_launch},
                 {"two-shapes", two_shapes},     {"late-print", late_print},
                 {"gated-rounds", gated_rounds}, {"unwaited", unwaited},
                 {"two-builds", two_builds}};
    struct gpu gpu = gpu_open();
    for (size_t i = 0; argc > 1 && i < COUNT(cases); i++) {
        if (strcmp(argv[1], cases[i].name) == 0) {
            cases[i].run(&gpu, program_number(argc, argv, 2, 1));
            return 0;
        }
    }
    return 2;
}
