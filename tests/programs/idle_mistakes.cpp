// usage: idle-mistakes RULE [fixed]. A loop with the mistake that the rule finds, at the line that is marked
// with its name, or the same loop after following the rule's advice. It prints the loop's nanoseconds.
#include <chrono>
#include <cstdio>
#include <map>
#include <string>
#include <sycl/sycl.hpp>
#include <utility>
#include <vector>

using Clock = std::chrono::steady_clock;
class Tiny;
class Fused;
class Brief;
class Long;
class Scaled;
constexpr sycl::specialization_id<int> factor;

// The launches fill any GPU, so that no kernel has a finding of its own.
static const sycl::nd_range<1> grid{1 << 20, 256};
static bool fixed;

template <class Name> static void run(sycl::queue &queue) {
    queue.parallel_for<Name>(grid, [](sycl::nd_item<1>) {}); // short-kernels
}

static void frequent_waits(sycl::queue &queue) {
    for (int i = 1; i <= 400; i++) {
        run<Brief>(queue);
        if (!fixed || i % 50 == 0)
            queue.wait(); // frequent-waits
    }
}

static void allocation_in_loop(sycl::queue &queue) {
    char *memory = nullptr;
    for (int step = 0; step < 30; step++) {
        if (!memory)
            memory = sycl::malloc_device<char>(64 << 20, queue); // allocation-in-loop
        run<Long>(queue);
        queue.wait();
        if (!fixed || step == 29)
            sycl::free(std::exchange(memory, nullptr), queue);
    }
}

static void small_copies(sycl::queue &queue) {
    constexpr int rows = 40, row_bytes = 2048;
    char *host = sycl::malloc_host<char>(rows * row_bytes, queue);
    char *device = sycl::malloc_device<char>(rows * row_bytes, queue);
    for (int step = 0; step < 25; step++) {
        for (int at = 0, bytes = fixed ? rows * row_bytes : row_bytes; at < rows * row_bytes; at += bytes)
            queue.memcpy(device + at, host + at, bytes); // small-copies
        run<Long>(queue);
    }
}

static void pageable_copies(sycl::queue &queue) {
    static std::vector<char> pageable(1 << 20);
    char *host = fixed ? sycl::malloc_host<char>(pageable.size(), queue) : pageable.data();
    char *device = sycl::malloc_device<char>(pageable.size(), queue);
    for (int step = 0; step < 30; step++) {
        queue.memcpy(device, host, pageable.size()); // pageable-copies
        run<Long>(queue);
    }
}

static void rebuilds(sycl::queue &queue) {
    int *result = sycl::malloc_device<int>(1, queue);
    for (int step = 0; step < 15; step++) {
        auto group = [&](sycl::handler &handler) {
            handler.set_specialization_constant<factor>(fixed ? 1 : step + 1);
            handler.parallel_for<Scaled>(grid, [=](sycl::nd_item<1>, sycl::kernel_handler kernel) {
                *result = step * kernel.get_specialization_constant<factor>();
            });
        };
        queue.submit(group); // rebuilds
        queue.wait();
    }
}

static void short_kernels(sycl::queue &queue) {
    for (int step = 0; step < 10; step++) {
        for (int i = 0; i < (fixed ? 1 : 1000); i++)
            (fixed ? run<Fused> : run<Tiny>)(queue);
        queue.wait();
    }
}

static void host_code(sycl::queue &queue) {
    for (int step = 0; step < 30; step++) {
        run<Long>(queue);
        queue.wait(); // host-code
        for (auto start = Clock::now(); !fixed && Clock::now() - start < std::chrono::milliseconds(4);)
            ;
    }
}

int main(int argc, char **argv) {
    const std::map<std::string, void (*)(sycl::queue &)> loops = {{"frequent-waits", frequent_waits},
                                                                  {"allocation-in-loop", allocation_in_loop},
                                                                  {"small-copies", small_copies},
                                                                  {"pageable-copies", pageable_copies},
                                                                  {"rebuilds", rebuilds},
                                                                  {"short-kernels", short_kernels},
                                                                  {"host-code", host_code}};
    if (argc < 2 || !loops.count(argv[1]))
        return 2;
    fixed = argc > 2;
    sycl::queue queue{sycl::gpu_selector_v, sycl::property::queue::in_order{}};
    run<Tiny>(queue);
    queue.wait();
    auto start = Clock::now();
    loops.at(argv[1])(queue);
    queue.wait();
    std::printf("%lld\n", (long long)std::chrono::nanoseconds(Clock::now() - start).count());
}
