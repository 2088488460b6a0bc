/* usage: idle-lists LISTS WAITS. Uses each list once, and leaves it alive. Then it waits for the event of a
 * barrier again and again, and prints the thread's CPU for each wait, in nanoseconds. */
#include "tests/programs/program.h"

#include <stdio.h>
#include <time.h>

static double thread_cpu_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return 1e9 * (double)time.tv_sec + (double)time.tv_nsec;
}

int main(int argc, char **argv) {
    struct gpu gpu = gpu_open();
    for (long i = program_number(argc, argv, 1, 0); i > 0; i--) {
        ze_command_list_handle_t idle = gpu_immediate(&gpu, LIST_IN_ORDER);
        launch(idle, gpu.alpha, NULL);
        wait_list(&gpu, idle);
    }
    ze_command_list_handle_t list = gpu_immediate(&gpu, LIST_IN_ORDER);
    ze_event_handle_t event = gpu_event(&gpu, 0);
    long waits = program_number(argc, argv, 2, 1);
    double start_ns = thread_cpu_ns();
    for (long i = 0; i < waits; i++) {
        launch(list, gpu.beta, NULL);
        ZE(zeCommandListAppendBarrier(list, event, 0, NULL));
        wait_event(event);
        ZE(zeEventHostReset(event));
    }
    printf("each wait: %.0f\n", (thread_cpu_ns() - start_ns) / (double)waits);
    return 0;
}
