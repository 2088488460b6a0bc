/* Marks its work with Intel's ITT library, as PyTorch's emit_itt does, and knows nothing of zeprof. With an
 * argument, it makes the calls of oneDNN and oneCCL. */
#include "tests/programs/program.h"

#include <ittnotify.h>

/* The calls of oneDNN's primitive_task_start() and primitive_task_end(). An internal primitive has no name.
 */
static void as_onednn(ze_command_list_handle_t list, ze_kernel_handle_t kernel, const char *kind) {
    __itt_domain *domain = __itt_domain_create("dnnl::primitive::execute");
    if (kind)
        __itt_task_begin(domain, __itt_null, __itt_null, __itt_string_handle_create(kind));
    launch(list, kernel, NULL);
    __itt_task_end(domain);
}

/* The calls of oneCCL's itt::task_begin(), with the events that it starts inside a task and ends later. */
static void as_oneccl(ze_command_list_handle_t list, ze_kernel_handle_t kernel) {
    __itt_domain *domain = __itt_domain_create("oneCCL::API");
    __itt_thread_set_name("ccl_worker");
    __itt_task_begin(domain, __itt_null, __itt_null, __itt_string_handle_create("allreduce_small"));
    __itt_metadata_add(domain, __itt_null, __itt_string_handle_create("send_size"), __itt_metadata_u64, 1,
                       &(uint64_t){4096});
    __itt_event event = __itt_event_create("ccl_SCHED_NEW", 13);
    __itt_event_start(event);
    launch(list, kernel, NULL);
    __itt_task_end(domain);
    __itt_event_end(event);
}

static void train(const struct gpu *gpu, ze_command_list_handle_t list) {
    __itt_domain *domain = __itt_domain_create("PyTorch");
    __itt_task_begin(domain, __itt_null, __itt_null, __itt_string_handle_create("layer"));
    as_onednn(list, gpu->alpha, NULL);
    as_onednn(list, gpu->beta, "matmul");
    as_onednn(list, gpu->beta, "matmul");
    as_oneccl(list, gpu->gamma);
    __itt_task_end(domain);
    launch(list, gpu->delta, NULL);
    wait_list(gpu, list);
}

int main(int argc, char **argv) {
    __itt_domain *domain = __itt_domain_create("example");
    struct gpu gpu = gpu_open();
    ze_command_list_handle_t list = gpu_immediate(&gpu, LIST_IN_ORDER);
    if (argc > 1) {
        train(&gpu, list);
        return 0;
    }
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
