// The ways of submitting SYCL work that the example lacks. Each runs AddOne and Twice ten times, and prints
// what they computed.
//
//     sycl-features graph | paused-graph | eventless | buffers
#include "preload/zeprof.h"

#include <sycl/sycl.hpp>

#include <cstdio>
#include <string>

namespace experimental = sycl::ext::oneapi::experimental;

class AddOne;
class Twice;

namespace {

constexpr int rounds = 10;

// `Values` is a pointer or an accessor, and the kernels are named after it.
template <typename Name, typename Values> class Kernel;

template <typename Values> void add_one(sycl::handler &handler, Values value) {
    handler.single_task<Kernel<AddOne, Values>>([=] { value[0] += 1; });
}

template <typename Values> void twice(sycl::handler &handler, Values value) {
    handler.single_task<Kernel<Twice, Values>>([=] { value[0] *= 2; });
}

void replay_graph(sycl::queue &queue, int *value, bool capture_paused) {
    if (capture_paused)
        zeprof_pause();
    experimental::command_graph graph(queue.get_context(), queue.get_device());
    graph.begin_recording(queue);
    queue.submit([&](sycl::handler &handler) { add_one(handler, value); });
    queue.submit([&](sycl::handler &handler) { twice(handler, value); });
    graph.end_recording();
    auto executable = graph.finalize();
    if (capture_paused)
        zeprof_resume();
    for (int i = 0; i < rounds; i++)
        queue.ext_oneapi_graph(executable);
    queue.wait_and_throw();
}

void submit_eventless(sycl::queue &queue, int *value) {
    for (int i = 0; i < rounds; i++) {
        experimental::submit(queue, [&](sycl::handler &handler) { add_one(handler, value); });
        experimental::submit(queue, [&](sycl::handler &handler) { twice(handler, value); });
    }
    queue.wait_and_throw();
}

void use_buffers(const sycl::device &device, int *value) {
    sycl::queue out_of_order(device);
    int copy = *value;
    {
        sycl::buffer buffer(&copy, sycl::range(1));
        for (int i = 0; i < rounds; i++) {
            out_of_order.submit(
                [&](sycl::handler &handler) { add_one(handler, sycl::accessor(buffer, handler)); });
            out_of_order.submit(
                [&](sycl::handler &handler) { twice(handler, sycl::accessor(buffer, handler)); });
        }
    }
    *value = copy;
}

} // namespace

int main(int argc, char **argv) {
    std::string way = argc == 2 ? argv[1] : "";
    sycl::queue queue(sycl::gpu_selector_v, sycl::property::queue::in_order());
    int *value = sycl::malloc_host<int>(1, queue);
    *value = 0;
    if (way == "graph" || way == "paused-graph")
        replay_graph(queue, value, way == "paused-graph");
    else if (way == "eventless")
        submit_eventless(queue, value);
    else if (way == "buffers")
        use_buffers(queue.get_device(), value);
    else
        return 2;
    std::printf("%d\n", *value);
    sycl::free(value, queue);
    return 0;
}
