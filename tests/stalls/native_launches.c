/* native-launches KERNEL[,KERNEL...] BINARY...
 *
 * Launches each kernel once, at a size that fills the GPU, with a buffer as its one argument. Several
 * binaries become one module. */
#include "tests/programs/program.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define BINARIES_MAX 4

static ze_module_handle_t create_module(const struct gpu *gpu, char **paths, uint32_t count) {
    size_t sizes[BINARIES_MAX];
    const uint8_t *binaries[BINARIES_MAX];
    for (uint32_t i = 0; i < count; i++) {
        int file = open(paths[i], O_RDONLY);
        REQUIRE(file >= 0);
        sizes[i] = lseek(file, 0, SEEK_END);
        binaries[i] = mmap(NULL, sizes[i], PROT_READ, MAP_PRIVATE, file, 0);
    }
    ze_module_program_exp_desc_t several = {ZE_STRUCTURE_TYPE_MODULE_PROGRAM_EXP_DESC, .count = count,
                                            .inputSizes = sizes, .pInputModules = binaries};
    ze_module_desc_t description = {ZE_STRUCTURE_TYPE_MODULE_DESC, count > 1 ? &several : NULL,
                                    ZE_MODULE_FORMAT_NATIVE, sizes[0], binaries[0]};
    ze_module_handle_t module;
    ZE(zeModuleCreate(gpu->context, gpu->device, &description, &module, NULL));
    return module;
}

int main(int argc, char **argv) {
    REQUIRE(argc > 2 && argc - 2 <= BINARIES_MAX);
    struct gpu gpu = gpu_open();
    gpu.module = create_module(&gpu, argv + 2, argc - 2);
    ze_command_list_handle_t list = gpu_immediate(&gpu, LIST_IN_ORDER);
    void *buffer = gpu_device_memory(&gpu, 1 << 16);
    for (char *name; (name = strsep(&argv[1], ","));) {
        ze_kernel_handle_t kernel = gpu_kernel(&gpu, name);
        ZE(zeKernelSetArgumentValue(kernel, 0, sizeof buffer, (void *)&buffer));
        ZE(zeKernelSetGroupSize(kernel, 256, 1, 1));
        ZE(zeCommandListAppendLaunchKernel(list, kernel, &(ze_group_count_t){4096, 1, 1}, NULL, 0, NULL));
        wait_list(&gpu, list);
    }
    return 0;
}
