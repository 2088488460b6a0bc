// A SYCL queue for Python to drive, as a package's native library is driven.
#include <sycl/sycl.hpp>

class Brief;

static sycl::queue &queue() {
    static auto *only = new sycl::queue{sycl::gpu_selector_v, sycl::property::queue::in_order{}};
    return *only;
}

extern "C" void library_launch(int launches) {
    while (launches--)
        queue().parallel_for<Brief>(sycl::nd_range<1>{1 << 20, 256}, [](sycl::nd_item<1>) {});
}

extern "C" void library_wait() {
    queue().wait();
}
