/* local-memory FIRST SECOND...
 *
 * Launches `tiled` with two local arguments of each pair of sizes, and then `untiled` with a null pointer. */
#include "tests/programs/program.h"

extern const unsigned char local_kernels_spirv[];
extern const size_t local_kernels_spirv_bytes;

int main(int argc, char **argv) {
    struct gpu gpu = gpu_open();
    gpu.module = gpu_module(&gpu, local_kernels_spirv, local_kernels_spirv_bytes);
    ze_kernel_handle_t tiled = gpu_kernel(&gpu, "tiled"), untiled = gpu_kernel(&gpu, "untiled");
    ze_command_list_handle_t list = gpu_immediate(&gpu, LIST_IN_ORDER);
    ZE(zeKernelSetArgumentValue(tiled, 0, sizeof(void *), NULL));
    for (int i = 1; i + 1 < argc; i += 2) {
        ZE(zeKernelSetArgumentValue(tiled, 1, program_number(argc, argv, i, 0), NULL));
        ZE(zeKernelSetArgumentValue(tiled, 2, program_number(argc, argv, i + 1, 0), NULL));
        launch(list, tiled, NULL);
    }
    ZE(zeKernelSetArgumentValue(untiled, 0, sizeof(void *), NULL));
    launch(list, untiled, NULL);
    wait_list(&gpu, list);
    return 0;
}
