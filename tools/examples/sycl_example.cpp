// A SYCL program with four kernels, each held back by something else. It checks every result on the host.
//
//     sycl-example [--steps N] [--out-of-order] [--profiling]
#include <sycl/sycl.hpp>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

class StreamTriad;
class FollowChain;
class SumBlocks;
class HashRounds;

namespace {

constexpr uint32_t value_count = 1 << 20, group_size = 256, block_count = value_count / group_size;
constexpr uint32_t walker_count = 1 << 14, hop_count = 64;
constexpr uint32_t hash_count = 1 << 16, round_count = 256;

struct Options {
    int steps = 50;
    bool out_of_order = false;
    bool profiling = false;
};

// Device memory that starts as a copy of a vector, or as zeros.
template <typename T> class DeviceArray {
  public:
    DeviceArray(sycl::queue &queue, size_t count)
        : queue(queue), count(count), data(sycl::malloc_device<T>(count, queue)) {
        if (!data)
            throw std::bad_alloc();
        queue.memset(data, 0, count * sizeof(T)).wait();
    }
    DeviceArray(sycl::queue &queue, const std::vector<T> &values) : DeviceArray(queue, values.size()) {
        queue.copy(values.data(), data, count).wait();
    }
    DeviceArray(const DeviceArray &) = delete;
    ~DeviceArray() {
        sycl::free(data, queue);
    }
    std::vector<T> download() const {
        std::vector<T> values(count);
        queue.copy(data, values.data(), count).wait();
        return values;
    }

    sycl::queue &queue;
    const size_t count;
    T *const data;
};

template <typename T, typename Formula> std::vector<T> tabulate(uint32_t count, Formula formula) {
    std::vector<T> values(count);
    for (uint32_t i = 0; i < count; i++)
        values[i] = formula(i);
    return values;
}

uint32_t walk(const uint32_t *next, uint32_t link) {
    for (uint32_t hop = 0; hop < hop_count; hop++)
        link = next[link];
    return link;
}

uint32_t hash(uint32_t state) {
    for (uint32_t round = 0; round < round_count; round++) {
        state = state * 2654435761u + round;
        state ^= state >> 15;
    }
    return state;
}

// Memory bandwidth: 12 bytes move for each multiply-add.
sycl::event stream_triad(sycl::queue &queue, float *out, const float *left, const float *right) {
    return queue.parallel_for<StreamTriad>(sycl::nd_range<1>(value_count, group_size),
                                           [=](sycl::nd_item<1> item) {
                                               size_t i = item.get_global_id(0);
                                               out[i] = left[i] + 3.0f * right[i];
                                           });
}

// Memory latency: each load needs the one before it, and lands far from it.
sycl::event follow_chain(sycl::queue &queue, uint32_t *last, const uint32_t *next) {
    return queue.parallel_for<FollowChain>(sycl::nd_range<1>(walker_count, group_size),
                                           [=](sycl::nd_item<1> item) {
                                               uint32_t i = item.get_global_id(0);
                                               last[i] = walk(next, i);
                                           });
}

// Barriers: fewer and fewer work-items add, while all of them wait.
sycl::event sum_blocks(sycl::queue &queue, float *sums, const float *values, sycl::event values_ready) {
    return queue.submit([&](sycl::handler &handler) {
        sycl::local_accessor<float> partial(group_size, handler);
        handler.depends_on(values_ready);
        handler.parallel_for<SumBlocks>(sycl::nd_range<1>(value_count, group_size),
                                        [=](sycl::nd_item<1> item) {
                                            size_t i = item.get_local_id(0);
                                            partial[i] = values[item.get_global_id(0)];
                                            for (size_t active = group_size / 2; active > 0; active /= 2) {
                                                sycl::group_barrier(item.get_group());
                                                if (i < active)
                                                    partial[i] += partial[i + active];
                                            }
                                            if (i == 0)
                                                sums[item.get_group(0)] = partial[0];
                                        });
    });
}

// Arithmetic: hundreds of multiplications for one store.
sycl::event hash_rounds(sycl::queue &queue, uint32_t *hashes) {
    return queue.parallel_for<HashRounds>(sycl::nd_range<1>(hash_count, group_size),
                                          [=](sycl::nd_item<1> item) {
                                              uint32_t i = item.get_global_id(0);
                                              hashes[i] = hash(i);
                                          });
}

uint64_t device_ns(const sycl::event &event) {
    return event.get_profiling_info<sycl::info::event_profiling::command_end>() -
           event.get_profiling_info<sycl::info::event_profiling::command_start>();
}

bool verdict(const char *kernel, bool correct) {
    if (!correct)
        std::printf("%s is WRONG\n", kernel);
    return correct;
}

bool run(sycl::queue &queue, const Options &options) {
    // Small whole numbers, so that sums are exact in any order.
    auto left_values = tabulate<float>(value_count, [](uint32_t i) { return i % 13; });
    auto right_values = tabulate<float>(value_count, [](uint32_t i) { return i % 7; });
    auto links =
        tabulate<uint32_t>(value_count, [](uint32_t i) { return (i * 1664525 + 12345) % value_count; });
    DeviceArray<float> left(queue, left_values), right(queue, right_values);
    DeviceArray<float> triad(queue, value_count), sums(queue, block_count);
    DeviceArray<uint32_t> next(queue, links), last(queue, walker_count), hashes(queue, hash_count);

    uint64_t triad_ns = 0;
    for (int step = 0; step < options.steps; step++) {
        sycl::event triad_done = stream_triad(queue, triad.data, left.data, right.data);
        follow_chain(queue, last.data, next.data);
        sum_blocks(queue, sums.data, triad.data, triad_done);
        hash_rounds(queue, hashes.data);
        queue.wait_and_throw();
        triad_ns += options.profiling ? device_ns(triad_done) : 0;
    }
    if (options.profiling)
        std::printf("StreamTriad took %llu ns\n", static_cast<unsigned long long>(triad_ns));

    auto want_triad =
        tabulate<float>(value_count, [&](uint32_t i) { return left_values[i] + 3 * right_values[i]; });
    auto want_last = tabulate<uint32_t>(walker_count, [&](uint32_t i) { return walk(links.data(), i); });
    std::vector<float> want_sums(block_count);
    for (uint32_t i = 0; i < value_count; i++)
        want_sums[i / group_size] += want_triad[i];

    bool correct = verdict("StreamTriad", triad.download() == want_triad);
    correct &= verdict("FollowChain", last.download() == want_last);
    correct &= verdict("SumBlocks", sums.download() == want_sums);
    correct &= verdict("HashRounds", hashes.download() == tabulate<uint32_t>(hash_count, hash));
    return correct;
}

bool parse(int argc, char **argv, Options &options) {
    for (int i = 1; i < argc; i++) {
        std::string argument = argv[i];
        if (argument == "--out-of-order")
            options.out_of_order = true;
        else if (argument == "--profiling")
            options.profiling = true;
        else if (argument == "--steps" && i + 1 < argc)
            options.steps = std::atoi(argv[++i]);
        else
            return false;
    }
    return options.steps > 0;
}

sycl::property_list queue_properties(const Options &options) {
    sycl::property::queue::in_order in_order;
    sycl::property::queue::enable_profiling profiling;
    if (options.out_of_order)
        return options.profiling ? sycl::property_list(profiling) : sycl::property_list();
    return options.profiling ? sycl::property_list(in_order, profiling) : sycl::property_list(in_order);
}

} // namespace

int main(int argc, char **argv) try {
    Options options;
    if (!parse(argc, argv, options)) {
        std::fprintf(stderr, "usage: %s [--steps N] [--out-of-order] [--profiling]\n", argv[0]);
        return 2;
    }
    sycl::queue queue(sycl::gpu_selector_v, queue_properties(options));
    bool correct = run(queue, options);
    std::printf("%d steps on %s: results are %s\n", options.steps,
                queue.get_device().get_info<sycl::info::device::name>().c_str(),
                correct ? "correct" : "WRONG");
    return correct ? 0 : 1;
} catch (const std::exception &error) {
    std::fprintf(stderr, "sycl-example: %s\n", error.what());
    return 1;
}
