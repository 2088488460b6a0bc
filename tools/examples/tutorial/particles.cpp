// The program of docs/tutorial.md: particles on springs. One of its three kernels is needlessly slow.
#include <sycl/sycl.hpp>

#include <cstdio>

constexpr size_t count = 1 << 20, group_size = 256;
constexpr size_t per_item = 1; // particles that each work-item of Tally looks at
constexpr int steps = 40;

using Item = sycl::nd_item<1>;
using Counter = sycl::atomic_ref<unsigned, sycl::memory_order::relaxed, sycl::memory_scope::device,
                                 sycl::access::address_space::global_space>;

class Push;
class Move;
class Tally;

void push(sycl::queue &queue, float *velocity, const float *position) {
    queue.parallel_for<Push>(sycl::nd_range<1>(count, group_size), [=](Item item) {
        size_t i = item.get_global_id(0);
        velocity[i] -= 0.125f * position[i];
    });
}

void move(sycl::queue &queue, float *position, const float *velocity) {
    queue.parallel_for<Move>(sycl::nd_range<1>(count, group_size), [=](Item item) {
        size_t i = item.get_global_id(0);
        position[i] += 0.125f * velocity[i];
    });
}

// Adds the number of particles that are right of the origin to `total`.
void tally(sycl::queue &queue, unsigned *total, const float *position) {
    queue.parallel_for<Tally>(sycl::nd_range<1>(count / per_item, group_size), [=](Item item) {
        unsigned found = 0;
        for (size_t k = 0; k < per_item; k++)
            found += position[k * (count / per_item) + item.get_global_id(0)] > 0;
        Counter(*total) += found;
    });
}

int main() {
    sycl::queue queue(sycl::gpu_selector_v, sycl::property::queue::in_order());
    float *position = sycl::malloc_device<float>(count, queue);
    float *velocity = sycl::malloc_device<float>(count, queue);
    unsigned *total = sycl::malloc_device<unsigned>(1, queue);
    queue.fill(position, 0.0f, count);
    queue.fill(velocity, 1.0f, count);
    queue.memset(total, 0, sizeof *total);

    for (int step = 0; step < steps; step++) {
        push(queue, velocity, position);
        move(queue, position, velocity);
        tally(queue, total, position);
    }

    unsigned result;
    queue.copy(total, &result, 1).wait();
    std::printf("%u sightings on the right\n", result);
    sycl::free(position, queue);
    sycl::free(velocity, queue);
    sycl::free(total, queue);
}
