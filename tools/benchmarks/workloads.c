/* usage: workloads NAME LAUNCHES. Launch loops that do nothing else, so that only the cost of a tool shows.
 */
#include "tests/programs/program.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define BATCH 1000
#define IN_FLIGHT 10000
#define DISTINCT_KERNELS 10000
#define PACED_BATCH_NS 10000000
#define TOKEN_KERNELS 300

extern const unsigned char token_kernels_spirv[];
extern const size_t token_kernels_spirv_bytes;

static struct gpu gpu;
static long launches;

static void launch_in_batches(const ze_kernel_handle_t *kernels, long kernel_count, long count, long batch,
                              long pause_ns) {
    ze_command_list_handle_t list = gpu_immediate(&gpu, LIST_IN_ORDER);
    for (long done = 0, next = 0; done < count; done += batch) {
        for (long i = 0; i < batch; i++, next = next + 1 == kernel_count ? 0 : next + 1)
            launch(list, kernels[next], NULL);
        wait_list(&gpu, list);
        if (pause_ns)
            nanosleep(&(struct timespec){.tv_nsec = pause_ns}, NULL);
    }
}

static void batches(void) {
    launch_in_batches(&gpu.alpha, 1, launches, BATCH, 0);
}

static void hundreds(void) {
    launch_in_batches(&gpu.alpha, 1, launches, 100, 0);
}

static void wait_each(void) {
    launch_in_batches(&gpu.alpha, 1, launches, 1, 0);
}

/* A million launches last ten seconds, which is long enough for background work to count. */
static void paced(void) {
    launch_in_batches(&gpu.alpha, 1, launches, BATCH, PACED_BATCH_NS);
}

static void *half_of_the_launches(void *kernel) {
    launch_in_batches(kernel, 1, launches / 2, BATCH, 0);
    return NULL;
}

static void two_threads(void) {
    pthread_t other;
    REQUIRE(!pthread_create(&other, NULL, half_of_the_launches, &gpu.beta));
    half_of_the_launches(&gpu.alpha);
    pthread_join(other, NULL);
}

static void replay_list(int length) {
    ze_command_queue_handle_t queue = gpu_queue(&gpu, 0);
    ze_command_list_handle_t list = gpu_list(&gpu, LIST_IN_ORDER);
    for (int i = 0; i < length; i++)
        launch(list, gpu.alpha, NULL);
    ZE(zeCommandListClose(list));
    for (long done = 0; done < launches; done += length) {
        execute(queue, list, NULL);
        wait_queue(queue);
    }
}

static void replay(void) {
    replay_list(BATCH);
}

static void replay_ten(void) {
    replay_list(10);
}

/* Holds launches behind a gate, and meanwhile polls a finished event so many times. The list is
 * out of order: on an in-order one the driver makes unitrace's events counter-based, and each of its polls
 * then blocks for 5 s. */
static void hold_in_flight(int polls) {
    ze_command_list_handle_t list = gpu_immediate(&gpu, 0);
    ze_event_handle_t gate = gpu_event(&gpu, 0), finished = gpu_event(&gpu, 0);
    ZE(zeEventHostSignal(finished));
    for (long done = 0; done < launches; done += IN_FLIGHT) {
        for (int i = 0; i < IN_FLIGHT; i++)
            launch_after(list, gpu.alpha, NULL, gate);
        for (int i = 0; i < polls; i++)
            ZE(zeEventQueryStatus(finished));
        ZE(zeEventHostSignal(gate));
        wait_list(&gpu, list);
        ZE(zeEventHostReset(gate));
    }
}

static void in_flight(void) {
    hold_in_flight(IN_FLIGHT);
}

static void held(void) {
    hold_in_flight(0);
}

/* As a language model runs: each token launches every kernel once, and is waited for. */
static void tokens(void) {
    ze_kernel_handle_t kernels[TOKEN_KERNELS];
    gpu.module = gpu_module(&gpu, token_kernels_spirv, token_kernels_spirv_bytes);
    for (int i = 0; i < TOKEN_KERNELS; i++) {
        char name[32];
        snprintf(name, sizeof name, "layer_%03d", i);
        kernels[i] = gpu_kernel(&gpu, name);
    }
    launch_in_batches(kernels, TOKEN_KERNELS, launches, TOKEN_KERNELS, 0);
}

static void many_kernels(void) {
    static const unsigned char has_every_name[] = "simgpu\n*\n";
    static ze_kernel_handle_t kernels[DISTINCT_KERNELS];
    gpu.module = gpu_module(&gpu, has_every_name, sizeof has_every_name - 1);
    for (int i = 0; i < DISTINCT_KERNELS; i++) {
        char name[32];
        snprintf(name, sizeof name, "kernel_%d", i);
        kernels[i] = gpu_kernel(&gpu, name);
    }
    launch_in_batches(kernels, DISTINCT_KERNELS, launches, BATCH, 0);
}

/* Calls that submit nothing, for the cost of --collect api. */
static void calls(void) {
    launch_in_batches(&gpu.alpha, 1, 1, 1, 0);
    for (long i = 0; i < launches; i++)
        ZE(zeKernelSetIndirectAccess(gpu.alpha, 0));
}

/* One launch each 10 ms, for the cost of the background work. */
static void idle(void) {
    launch_in_batches(&gpu.alpha, 1, launches, 1, PACED_BATCH_NS);
}

static const struct {
    const char *name;
    void (*run)(void);
} workloads[] = {
    {"batches", batches},
    {"wait-each", wait_each},
    {"paced", paced},
    {"two-threads", two_threads},
    {"replay", replay},
    {"in-flight", in_flight},
    {"many-kernels", many_kernels},
    {"calls", calls},
    {"idle", idle},
    {"hundreds", hundreds},
    {"replay-ten", replay_ten},
    {"held", held},
    {"tokens", tokens},
};

int main(int argc, char **argv) {
    for (size_t i = 0; argc == 3 && i < COUNT(workloads); i++)
        if (!strcmp(argv[1], workloads[i].name)) {
            launches = program_number(argc, argv, 2, 0);
            gpu = gpu_open();
            workloads[i].run();
            return 0;
        }
    fputs("usage: workloads NAME LAUNCHES\n", stderr);
    return 2;
}
