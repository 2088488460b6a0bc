/* Launches a kernel of each given name, inside a range of that name, then copies 1 MiB to the host.
 * Only the simulated GPU has such kernels.
 *
 *     named-kernels [--out-of-order] LAUNCHES NAME... */
#include "preload/zeprof.h"
#include "tests/programs/program.h"

#include <string.h>

#define COPY_BYTES (1 << 20)

static ze_module_handle_t module_of_every_name(const struct gpu *gpu) {
    static const unsigned char text[] = "simgpu\n*\n";
    return gpu_module(gpu, text, sizeof text - 1);
}

int main(int argc, char **argv) {
    bool out_of_order = argc > 1 && strcmp(argv[1], "--out-of-order") == 0;
    long launches = program_number(argc, argv, 1 + out_of_order, 1);
    struct gpu gpu = gpu_open();
    gpu.module = module_of_every_name(&gpu);
    ze_command_list_handle_t list = gpu_immediate(&gpu, out_of_order ? 0 : LIST_IN_ORDER);
    for (int name = 2 + out_of_order; name < argc; name++) {
        ze_kernel_handle_t kernel = gpu_kernel(&gpu, argv[name]);
        zeprof_range_push(argv[name]);
        for (long i = 0; i < launches; i++)
            launch(list, kernel, NULL);
        wait_list(&gpu, list);
        zeprof_range_pop();
    }
    ZE(zeCommandListAppendMemoryCopy(list, gpu_host_memory(&gpu, COPY_BYTES),
                                     gpu_device_memory(&gpu, COPY_BYTES), COPY_BYTES, NULL, 0, NULL));
    wait_list(&gpu, list);
    return 0;
}
