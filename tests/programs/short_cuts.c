/* Ways to a launch that most programs do not take: short-cuts WAY */
#include "tests/programs/program.h"

#include <string.h>

static void run(const struct gpu *gpu, ze_kernel_handle_t kernel) {
    ze_command_list_handle_t list = gpu_immediate(gpu, LIST_IN_ORDER);
    launch(list, kernel, NULL);
    wait_list(gpu, list);
}

static void with_no_group_size(const struct gpu *gpu) {
    ze_kernel_handle_t kernel;
    ze_kernel_desc_t description = {ZE_STRUCTURE_TYPE_KERNEL_DESC, .pKernelName = "alpha"};
    ZE(zeKernelCreate(gpu->module, &description, &kernel));
    run(gpu, kernel);
}

/* As SYCL's composite devices do, under the combined hierarchy. */
static void on_a_tile_and_its_card(const struct gpu *tile) {
    run(tile, tile->alpha);
    ze_device_handle_t root;
    ZE(NEWER(zeDeviceGetRootDevice)(tile->device, &root));
    REQUIRE(root);
    struct gpu card = gpu_open_on(tile->driver, root);
    run(&card, card.beta);
}

/* Intel's extension, with which communication libraries hold a list back until a flag is set. */
static void behind_a_flag(const struct gpu *gpu) {
    enum {
        UNTIL_EQUAL = 1
    };
    ze_result_t (*wait_on_memory)(ze_command_list_handle_t, void *, void *, uint32_t, ze_event_handle_t) =
        gpu_extension(gpu, "zexCommandListAppendWaitOnMemory");
    _Atomic uint32_t *flag = gpu_host_memory(gpu, sizeof *flag);
    *flag = 0;
    ze_command_list_handle_t list = gpu_immediate(gpu, LIST_IN_ORDER);
    ZE(wait_on_memory(list, (uint32_t[2]){UNTIL_EQUAL}, (void *)flag, 1, NULL));
    launch(list, gpu->alpha, NULL);
    *flag = 1;
    wait_list(gpu, list);
}

int main(int argc, char **argv) {
    REQUIRE(argc == 2);
    struct gpu gpu = gpu_open();
    if (strcmp(argv[1], "no-group-size") == 0)
        with_no_group_size(&gpu);
    else if (strcmp(argv[1], "tile-and-card") == 0)
        on_a_tile_and_its_card(&gpu);
    else if (strcmp(argv[1], "behind-a-flag") == 0)
        behind_a_flag(&gpu);
    else
        REQUIRE(!"a known way");
}
