/* rebuilt-modules ROUNDS
 *
 * For the simulated GPU. Each round builds a module, launches its one kernel, and destroys it. The kernels
 * `even` and `odd` take turns, and so come to lie at the same address. */
#include "tests/programs/program.h"

#include <string.h>

int main(int argc, char **argv) {
    struct gpu gpu = gpu_open();
    ze_command_list_handle_t list = gpu_immediate(&gpu, LIST_IN_ORDER);
    for (long round = 0; round < program_number(argc, argv, 1, 2); round++) {
        const char *text = round % 2 ? "simgpu\nodd\n" : "simgpu\neven\n";
        ze_module_handle_t module = gpu_module(&gpu, (const unsigned char *)text, strlen(text));
        ze_kernel_desc_t description = {ZE_STRUCTURE_TYPE_KERNEL_DESC,
                                        .pKernelName = round % 2 ? "odd" : "even"};
        ze_kernel_handle_t kernel;
        ZE(zeKernelCreate(module, &description, &kernel));
        ZE(zeKernelSetGroupSize(kernel, 32, 1, 1));
        launch(list, kernel, NULL);
        wait_list(&gpu, list);
        ZE(zeKernelDestroy(kernel));
        ZE(zeModuleDestroy(module));
    }
    return 0;
}
