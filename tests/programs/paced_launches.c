/* Launches alpha, waits and sleeps, until CLOCK_MONOTONIC_RAW has advanced by the given time.
 *
 *     paced-launches SECONDS SLEEP_MICROSECONDS */
#include "tests/programs/program.h"

#include <time.h>
#include <unistd.h>

static double now_s(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_RAW, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(int argc, char **argv) {
    struct gpu gpu = gpu_open();
    ze_command_list_handle_t list = gpu_immediate(&gpu, LIST_IN_ORDER);
    double end_s = now_s() + (double)program_number(argc, argv, 1, 1);
    for (bool last = false; !last;) {
        usleep(program_number(argc, argv, 2, 1000));
        last = now_s() >= end_s;
        launch(list, gpu.alpha, NULL);
        wait_list(&gpu, list);
    }
    return 0;
}
