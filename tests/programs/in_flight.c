/* Submits launches of alpha behind a gate, so that all are in flight at once.
 *
 *     in-flight LAUNCHES wait      opens the gate and waits
 *     in-flight LAUNCHES never     opens the gate, makes no further call, and exits at the end of its input
 *     in-flight LAUNCHES closed    exits with the gate closed */
#include "tests/programs/program.h"

#include <stdio.h>
#include <string.h>

int main(int argc, char **argv) {
    REQUIRE(argc == 3);
    struct gpu gpu = gpu_open();
    if (strcmp(argv[2], "never") == 0) {
        /* The test module can print, and the profiler leaves such launches to the program's own waits. */
        static const unsigned char silent_module[] = "simgpu\nalpha\n";
        gpu.module = gpu_module(&gpu, silent_module, sizeof silent_module - 1);
        gpu.alpha = gpu_kernel(&gpu, "alpha");
    }
    ze_command_list_handle_t list = gpu_immediate(&gpu, LIST_IN_ORDER);
    ze_event_handle_t gate = gate_close(&gpu, list);
    for (long i = program_number(argc, argv, 1, 0); i > 0; i--)
        launch(list, gpu.alpha, NULL);
    if (strcmp(argv[2], "closed") == 0)
        return 0;
    gate_open(gate);
    if (strcmp(argv[2], "wait") == 0)
        wait_list(&gpu, list);
    else
        getchar();
    return 0;
}
