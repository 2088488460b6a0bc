/* run-case            prints every case as a line of JSON
 * run-case NAME...    runs those, in order */
#include "tests/programs/cases/case.h"

#include <stdio.h>
#include <string.h>
#include <time.h>
#include <utlist.h>

static struct test_case *cases;

void case_register(struct test_case *test_case) {
    LL_APPEND(cases, test_case);
}

ze_event_handle_t gate_close_queue(const struct gpu *gpu, ze_command_queue_handle_t queue) {
    ze_command_list_handle_t list = gpu_list(gpu, 0);
    ze_event_handle_t gate = gate_close(gpu, list);
    ZE(zeCommandListClose(list));
    execute(queue, list, NULL);
    return gate;
}

ze_command_list_handle_t list_of(const struct gpu *gpu, ze_kernel_handle_t kernel, ze_event_handle_t signal) {
    ze_command_list_handle_t list = gpu_list(gpu, 0);
    launch(list, kernel, signal);
    ZE(zeCommandListClose(list));
    return list;
}

void run_list(const struct gpu *gpu, ze_command_list_handle_t list) {
    ze_command_queue_handle_t queue = gpu_queue(gpu, 0);
    execute(queue, list, NULL);
    wait_queue(queue);
    ZE(zeCommandQueueDestroy(queue));
}

void print_own_time(const struct gpu *gpu, const char *name, ze_event_handle_t event) {
    ze_kernel_timestamp_result_t times;
    ZE(zeEventQueryKernelTimestamp(event, &times));
    print_own_ticks(gpu, name, times.global);
}

void print_own_ticks(const struct gpu *gpu, const char *name, ze_kernel_timestamp_data_t times) {
    ze_device_properties_t device = {ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2};
    ZE(zeDeviceGetProperties(gpu->device, &device));
    uint32_t ticks = times.kernelEnd - times.kernelStart;
    printf("own %s %.0f\n", name, ticks * 1e9 / (double)device.timerResolution);
}

void linger(void) {
    nanosleep(&(struct timespec){.tv_nsec = 120000000}, NULL);
}

static void describe(const struct test_case *c) {
    printf("{\"name\": \"%s\", \"launches\": {\"alpha\": %ld, \"beta\": %ld, \"gamma\": %ld, \"delta\": %ld, "
           "\"store\": %ld, \"greet\": %ld}, \"transfers\": %ld, \"untimable\": %ld, \"loader_minor\": %d, "
           "\"images\": %d, \"threads\": %d, \"by_device\": %d, \"alone\": %d}\n",
           c->name, c->alpha, c->beta, c->gamma, c->delta, c->store, c->greet, c->transfers, c->untimable,
           c->loader_minor, c->images, c->threads, c->by_device, c->alone);
}

int main(int argc, char **argv) {
    struct test_case *found;
    if (argc == 1) {
        LL_FOREACH (cases, found)
            describe(found);
        return 0;
    }
    setvbuf(stdout, NULL, _IOLBF, 0); /* keeps our lines in order with a kernel's */
    struct gpu gpu = gpu_open();
    for (int i = 1; i < argc; i++) {
        for (found = cases; found && strcmp(found->name, argv[i]) != 0;)
            found = found->next;
        REQUIRE(found);
        found->run(&gpu);
    }
    return 0;
}
