/* One thread launches alpha and another beta, each on its own list, with a wait after every thousand.
 *
 *     two-threads [LAUNCHES_IN_ALL] */
#include "tests/programs/program.h"

#include <pthread.h>

static struct gpu gpu;
static long launches_each;

static void *launch_all(void *kernel) {
    ze_command_list_handle_t list = gpu_immediate(&gpu, LIST_IN_ORDER);
    for (long i = 1; i <= launches_each; i++) {
        launch(list, kernel, NULL);
        if (i % 1000 == 0 || i == launches_each)
            wait_list(&gpu, list);
    }
    return NULL;
}

int main(int argc, char **argv) {
    gpu = gpu_open();
    launches_each = program_number(argc, argv, 1, 100000) / 2;
    pthread_t other;
    REQUIRE(pthread_create(&other, NULL, launch_all, gpu.beta) == 0);
    launch_all(gpu.alpha);
    pthread_join(other, NULL);
    return 0;
}
