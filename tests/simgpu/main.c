#include "tests/simgpu/cases.h"

#include <string.h>

void launch_and_wait(const struct gpu *gpu, ze_kernel_handle_t kernel, int count) {
    ze_command_list_handle_t list = gpu_immediate(gpu, 0);
    for (int i = 0; i < count; i++)
        launch(list, kernel, NULL);
    wait_list(gpu, list);
}

int main(int argc, char **argv) {
    const struct simulator_case *tables[] = {command_cases, metric_cases, sysman_cases};
    REQUIRE(argc == 2);
    for (size_t i = 0; i < COUNT(tables); i++) {
        for (const struct simulator_case *found = tables[i]; found->name; found++) {
            if (strcmp(found->name, argv[1]) == 0) {
                struct gpu gpu = gpu_open();
                found->run(&gpu);
                return 0;
            }
        }
    }
    program_fail("the case exists", __FILE__, __LINE__);
}
