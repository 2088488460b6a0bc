/* early-sysman [before|after]
 *
 * Starts sysman before or after the core driver, and launches `alpha`. With `after`, it does as SYCL's
 * adapter does on Xe2: it withdraws ZES_ENABLE_SYSMAN once the driver has started, and ignores the result of
 * zesInit. */
#include "tests/counters/own_tools.h"

#include <level_zero/zes_api.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv) {
    setenv("ZES_ENABLE_SYSMAN", "1", 1);
    if (argc > 1 && strcmp(argv[1], "before") == 0) {
        own_sysman_init();
    } else {
        ZE(zeInit(ZE_INIT_FLAG_GPU_ONLY));
        setenv("ZES_ENABLE_SYSMAN", "0", 1);
        NEWER(zesInit)(0);
    }
    struct gpu gpu = gpu_open();
    ze_command_list_handle_t list = gpu_immediate(&gpu, LIST_IN_ORDER);
    launch(list, gpu.alpha, NULL);
    wait_list(&gpu, list);
    return 0;
}
