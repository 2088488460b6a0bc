/* random-program SEED [1]: runs the program of that seed, and prints its own counts as JSON. With 1, it
 * leaves out what hangs Intel's driver. */
#include "tests/programs/random/actor.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    MOST_ACTORS = 4,
    MOST_STEPS = 200,
    TRANSFER_BYTES = 1 << 14
};

static const char *const kernel_names[KERNELS] = {"alpha", "beta", "gamma", "delta"};

static const struct {
    unsigned weight;
    void (*take)(struct actor *actor);
} steps[] = {
    {30, step_append},        {4, step_append_to_common_list},
    {3, step_barrier},        {4, step_close_gate},
    {6, step_wait_for_event}, {6, step_poll_event},
    {2, step_replace_event},  {2, step_reset_event_on_device},
    {4, step_wait_for_lane},  {1, step_replace_lane},
    {5, step_build_list},     {2, step_wait_for_everything},
    {15, step_execute_list},  {3, step_wait_for_fence},
};

unsigned actor_below(struct actor *actor, unsigned limit) {
    return (unsigned)(erand48(actor->random) * limit);
}

void actor_append(struct actor *actor, ze_command_list_handle_t list, unsigned list_flags,
                  struct tally *tally, ze_event_handle_t signal, ze_event_handle_t wait) {
    uint32_t waits = wait ? 1 : 0;
    if (!(list_flags & LIST_COPY_ONLY) && actor_below(actor, 5)) {
        unsigned kernel = actor_below(actor, KERNELS);
        ze_group_count_t groups = {1 + actor_below(actor, 3), 1, 1};
        ZE(zeCommandListAppendLaunchKernel(list, actor->kernels[kernel], &groups, signal, waits, &wait));
        tally->launches[kernel]++;
        return;
    }
    size_t size_bytes = TRANSFER_BYTES >> actor_below(actor, 4);
    if (actor_below(actor, 2))
        ZE(zeCommandListAppendMemoryCopy(list, actor->memory, actor->memory + TRANSFER_BYTES, size_bytes,
                                         signal, waits, &wait));
    else
        ZE(zeCommandListAppendMemoryFill(list, actor->memory, "", 1, size_bytes, signal, waits, &wait));
    tally->transfers++;
}

static void take_step(struct actor *actor) {
    unsigned total = 0, i = 0;
    for (size_t j = 0; j < COUNT(steps); j++)
        total += steps[j].weight;
    for (unsigned lot = actor_below(actor, total); lot >= steps[i].weight; i++)
        lot -= steps[i].weight;
    steps[i].take(actor);
}

/* It leaves its work in flight, for the main thread to wait for. */
static void *act(void *argument) {
    struct actor *actor = argument;
    actor->memory = gpu_device_memory(actor->gpu, 2L * TRANSFER_BYTES);
    for (int i = 0; i < KERNELS; i++)
        actor->kernels[i] = gpu_kernel(actor->gpu, kernel_names[i]);
    for (int i = 0; i < LANES; i++)
        lane_create(actor, &actor->lanes[i]);
    for (int i = 0; i < EVENTS; i++)
        event_create(actor, &actor->events[i]);
    for (unsigned left = 20 + actor_below(actor, MOST_STEPS); left > 0; left--)
        take_step(actor);
    actor_open_gate(actor);
    return NULL;
}

static void print_counts(const struct actor *actors, size_t count) {
    struct tally sum = {0};
    for (size_t i = 0; i < count; i++) {
        for (int kernel = 0; kernel < KERNELS; kernel++)
            sum.launches[kernel] += actors[i].tally.launches[kernel];
        sum.untimable += actors[i].tally.untimable;
        sum.transfers += actors[i].tally.transfers;
    }
    for (int kernel = 0; kernel < KERNELS; kernel++)
        printf("%s\"%s\": %ld", kernel ? ", " : "{\"launches\": {", kernel_names[kernel],
               sum.launches[kernel]);
    printf("}, \"transfers\": %ld, \"untimable\": %ld}\n", sum.transfers, sum.untimable);
}

int main(int argc, char **argv) {
    long seed = program_number(argc, argv, 1, 0);
    size_t count = 1 + seed % MOST_ACTORS;
    struct gpu gpu = gpu_open();
    struct common common = {PTHREAD_MUTEX_INITIALIZER, gpu_immediate(&gpu, LIST_IN_ORDER)};
    ze_device_properties_t properties = {.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES};
    ZE(zeDeviceGetProperties(gpu.device, &properties));
    struct actor actors[MOST_ACTORS];
    pthread_t threads[MOST_ACTORS];
    for (size_t i = 0; i < count; i++) {
        actors[i] = (struct actor){&gpu, &common, {seed, seed >> 16, i}};
        actors[i].spares_driver = program_number(argc, argv, 2, 0);
        actors[i].polls_block = properties.flags & ZE_DEVICE_PROPERTY_FLAG_INTEGRATED;
        REQUIRE(pthread_create(&threads[i], NULL, act, &actors[i]) == 0);
    }
    for (size_t i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    for (size_t i = 0; i < count; i++)
        step_wait_for_everything(&actors[i]);
    wait_list(&gpu, common.list);
    print_counts(actors, count);
    return 0;
}
