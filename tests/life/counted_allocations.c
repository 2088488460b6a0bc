/* Prints how often malloc() is called while a kernel's group size is set 1,000 times. */
#include "tests/programs/program.h"

#include <stdio.h>
#include <stdlib.h>

static _Thread_local unsigned allocations;

#if !defined __SANITIZE_ADDRESS__ && !defined __SANITIZE_THREAD__
void *__libc_malloc(size_t size);

void *malloc(size_t size) {
    allocations++;
    return __libc_malloc(size);
}
#endif

int main(void) {
    struct gpu gpu = gpu_open();
    ze_command_list_handle_t list = gpu_immediate(&gpu, LIST_IN_ORDER);
    launch(list, gpu.alpha, NULL);
    wait_list(&gpu, list);
    allocations = 0;
    for (int i = 0; i < 1000; i++)
        ZE(zeKernelSetGroupSize(gpu.alpha, 32, 1, 1));
    printf("%u\n", allocations);
    return 0;
}
