/* Launches alpha and then beta, and waits, for so many steps. It prints how long its median step took.
 *
 *     steady-launches WAY STEPS
 *
 * WAY is "immediate", "chained" (an immediate list, where each launch waits for an event of the one before),
 * "resized" (an immediate list with alpha alone, in 8 groups and then in 80), "rebuilt" (a regular list that
 * is reset for each step) or "replayed" (a regular list that is built once). */
#include "tests/programs/program.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

struct stepper {
    struct gpu gpu;
    ze_command_queue_handle_t queue;
    ze_command_list_handle_t list;
    ze_event_handle_t first, second;
};

static void append_both(const struct stepper *stepper) {
    launch(stepper->list, stepper->gpu.alpha, NULL);
    launch(stepper->list, stepper->gpu.beta, NULL);
}

static void step_immediate(const struct stepper *stepper, long step) {
    append_both(stepper);
    wait_list(&stepper->gpu, stepper->list);
}

static void step_chained(const struct stepper *stepper, long step) {
    launch_after(stepper->list, stepper->gpu.alpha, stepper->first, step ? stepper->second : NULL);
    wait_event(stepper->first);
    ZE(zeEventHostReset(stepper->second));
    launch_after(stepper->list, stepper->gpu.beta, stepper->second, stepper->first);
    wait_event(stepper->second);
    ZE(zeEventHostReset(stepper->first));
}

static void step_resized(const struct stepper *stepper, long step) {
    for (uint32_t groups = 8; groups <= 80; groups *= 10)
        ZE(zeCommandListAppendLaunchKernel(stepper->list, stepper->gpu.alpha,
                                           &(ze_group_count_t){groups, 1, 1}, NULL, 0, NULL));
    wait_list(&stepper->gpu, stepper->list);
}

static void step_replayed(const struct stepper *stepper, long step) {
    if (step == 0) {
        append_both(stepper);
        ZE(zeCommandListClose(stepper->list));
    }
    execute(stepper->queue, stepper->list, NULL);
    wait_queue(stepper->queue);
}

static void step_rebuilt(const struct stepper *stepper, long step) {
    step_replayed(stepper, 0);
    ZE(zeCommandListReset(stepper->list));
}

static const struct way {
    const char *name;
    void (*step)(const struct stepper *stepper, long step);
    bool regular;
} ways[] = {{"immediate", step_immediate},
            {"chained", step_chained},
            {"resized", step_resized},
            {"rebuilt", step_rebuilt, true},
            {"replayed", step_replayed, true}};

static long now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static int compare_times(const void *left, const void *right) {
    const long *a = left, *b = right;
    return (*a > *b) - (*a < *b);
}

int main(int argc, char **argv) {
    REQUIRE(argc == 3);
    const struct way *way = ways;
    while (strcmp(way->name, argv[1]) != 0)
        REQUIRE(++way < ways + COUNT(ways));
    const long steps = program_number(argc, argv, 2, 0);
    long *times_ns = calloc(steps, sizeof *times_ns);
    REQUIRE(steps > 0 && times_ns);

    struct stepper stepper = {gpu_open()};
    const struct gpu *gpu = &stepper.gpu;
    stepper.queue = way->regular ? gpu_queue(gpu, 0) : NULL;
    stepper.list = way->regular ? gpu_list(gpu, LIST_IN_ORDER) : gpu_immediate(gpu, LIST_IN_ORDER);
    stepper.first = gpu_event(gpu, 0);
    stepper.second = gpu_event(gpu, 0);
    for (long step = 0; step < steps; step++) {
        const long start_ns = now_ns();
        way->step(&stepper, step);
        times_ns[step] = now_ns() - start_ns;
    }
    qsort(times_ns, steps, sizeof *times_ns, compare_times);
    printf("%ld\n", times_ns[steps / 2]);
    free(times_ns);
    return 0;
}
