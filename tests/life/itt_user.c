/* Marks its work with Intel's ITT library, as PyTorch's emit_itt does, and knows nothing of zeprof. */
#include "tests/programs/program.h"

#include <ittnotify.h>

int main(void) {
    __itt_domain *domain = __itt_domain_create("example");
    struct gpu gpu = gpu_open();
    ze_command_list_handle_t list = gpu_immediate(&gpu, LIST_IN_ORDER);
    for (int step = 0; step < 3; step++) {
        __itt_task_begin(domain, __itt_null, __itt_null, __itt_string_handle_create("forward"));
        launch(list, gpu.alpha, NULL);
        __itt_task_begin(domain, __itt_null, __itt_null, __itt_string_handle_create("aten::mm"));
        launch(list, gpu.beta, NULL);
        launch(list, gpu.beta, NULL);
        __itt_task_end(domain);
        __itt_task_end(domain);
    }
    __itt_pause();
    launch(list, gpu.gamma, NULL);
    __itt_resume();
    __itt_domain *tbb = __itt_domain_create("tbb.algorithm");
    __itt_task_begin(tbb, __itt_null, __itt_null, __itt_string_handle_create("tbb_for"));
    launch(list, gpu.delta, NULL);
    wait_list(&gpu, list);
    return 0;
}
