// usage: sycl-loop LAUNCHES. An in-order SYCL launch loop that waits every 1,000 launches.
#include <cstdlib>
#include <sycl/sycl.hpp>

class Increment;

int main(int argc, char **argv) {
    const long launches = argc > 1 ? std::strtol(argv[1], nullptr, 10) : 1000;
    sycl::queue queue{sycl::gpu_selector_v, sycl::property::queue::in_order{}};
    int *values = sycl::malloc_device<int>(32, queue);
    for (long done = 1; done <= launches; done++) {
        queue.parallel_for<Increment>(sycl::nd_range<1>{32, 32},
                                      [=](sycl::nd_item<1> item) { values[item.get_global_id(0)]++; });
        if (done % 1000 == 0)
            queue.wait();
    }
    queue.wait();
    sycl::free(values, queue);
}
