/* Launches alpha, and beta after each tenth, on an in-order immediate list.
 *
 *     launch-loop [LAUNCHES_OF_ALPHA [WAIT_EVERY]] */
#include "tests/programs/program.h"

#include <stdio.h>

int main(int argc, char **argv) {
    long launches = program_number(argc, argv, 1, 100), wait_every = program_number(argc, argv, 2, 1000);
    struct gpu gpu = gpu_open();
    ze_command_list_handle_t list = gpu_immediate(&gpu, LIST_IN_ORDER);
    for (long i = 1; i <= launches; i++) {
        launch(list, gpu.alpha, NULL);
        if (i % 10 == 0)
            launch(list, gpu.beta, NULL);
        if (i % wait_every == 0)
            wait_list(&gpu, list);
    }
    wait_list(&gpu, list);
    printf("alpha %ld, beta %ld\n", launches, launches / 10);
    return 0;
}
