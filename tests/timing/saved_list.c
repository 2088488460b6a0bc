/* Runs a mutable list with variables, after looking up the function that saves such a list as a binary. */
#include "tests/programs/program.h"

int main(void) {
    struct gpu gpu = gpu_open();
    ze_result_t (*get_variable)(void *, const void *, void **) =
        gpu_extension(&gpu, "zexCommandListGetVariable");
    ze_result_t (*set_value)(void *, uint32_t, size_t, const void *) =
        gpu_extension(&gpu, "zexVariableSetValue");
    __typeof__(&zeCommandListAppendLaunchKernel) append =
        gpu_extension(&gpu, "zexCommandListAppendVariableLaunchKernel");
    gpu_extension(&gpu, "zexCommandListGetNativeBinary");
    struct {
        uint32_t type;
        const void *next;
        const char *name;
    } description = {0x30004, NULL, "groups"};
    ze_command_queue_handle_t queue = gpu_queue(&gpu, 0);
    ze_command_list_handle_t list = gpu_list(&gpu, LIST_MUTABLE);
    ze_result_t (*vary_size)(ze_kernel_handle_t, void *) =
        gpu_extension(&gpu, "zexKernelSetVariableGroupSize");
    ze_kernel_handle_t store = gpu_kernel(&gpu, "store");
    void *groups, *size, *memory = gpu_device_memory(&gpu, 4096);
    ZE(zeKernelSetArgumentValue(store, 0, sizeof memory, &memory));
    ZE(zeKernelSetArgumentValue(store, 1, sizeof(uint32_t), &(uint32_t){1}));
    ZE(get_variable(list, &description, &groups));
    description.name = "size";
    ZE(get_variable(list, &description, &size));
    ZE(vary_size(store, size));
    ZE(append(list, store, groups, NULL, 0, NULL));
    ZE(set_value(groups, 0, sizeof(ze_group_count_t), &(ze_group_count_t){1, 1, 1}));
    ZE(set_value(size, 0, sizeof(uint32_t[3]), (uint32_t[]){32, 1, 1}));
    ZE(zeCommandListClose(list));
    execute(queue, list, NULL);
    wait_queue(queue);
}
