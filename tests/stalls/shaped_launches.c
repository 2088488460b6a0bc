/* shaped-launches ROUNDS PAUSE_US STEP...
 *
 * For the simulated GPU. A step is a kernel, as NAME:GROUPS:GROUP_SIZE, or a number of bytes to copy to the
 * device. With no pause, all rounds are one submission, so that the GPU never waits for this program. */
#include "tests/programs/program.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void append_step(const struct gpu *gpu, ze_module_handle_t module, ze_command_list_handle_t list,
                        const char *step) {
    char *end;
    size_t name_length = strcspn(step, ":");
    if (!step[name_length]) {
        size_t size_bytes = strtoul(step, NULL, 10);
        ZE(zeCommandListAppendMemoryCopy(list, gpu_device_memory(gpu, size_bytes),
                                         gpu_host_memory(gpu, size_bytes), size_bytes, NULL, 0, NULL));
        return;
    }
    char name[64];
    snprintf(name, sizeof name, "%.*s", (int)name_length, step);
    ze_group_count_t groups = {strtoul(step + name_length + 1, &end, 10), 1, 1};
    ze_kernel_handle_t kernel;
    ZE(zeKernelCreate(module, &(ze_kernel_desc_t){ZE_STRUCTURE_TYPE_KERNEL_DESC, .pKernelName = name},
                      &kernel));
    ZE(zeKernelSetGroupSize(kernel, strtoul(end + 1, NULL, 10), 1, 1));
    ZE(zeCommandListAppendLaunchKernel(list, kernel, &groups, NULL, 0, NULL));
}

int main(int argc, char **argv) {
    static const unsigned char every_name[] = "simgpu\n*\n";
    long rounds = program_number(argc, argv, 1, 1), pause_us = program_number(argc, argv, 2, 0);
    struct gpu gpu = gpu_open();
    ze_module_handle_t module = gpu_module(&gpu, every_name, sizeof every_name - 1);
    ze_command_queue_handle_t queue = gpu_queue(&gpu, 0);
    ze_command_list_handle_t list = gpu_list(&gpu, LIST_IN_ORDER);
    for (long round = 0; round < (pause_us ? 1 : rounds); round++)
        for (int step = 3; step < argc; step++)
            append_step(&gpu, module, list, argv[step]);
    ZE(zeCommandListClose(list));
    for (long round = 0; round < (pause_us ? rounds : 1); round++) {
        execute(queue, list, NULL);
        wait_queue(queue);
        usleep(pause_us);
    }
    return 0;
}
