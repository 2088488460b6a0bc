/* A thread launches alpha, and then beta from the destructor of a key, in the given round of such
 * destructors. It prints beta's ticks, and destroys what it used.
 *
 *     last-words ROUND IS_IN_ORDER */
#include "tests/programs/program.h"

#include <pthread.h>
#include <stdio.h>

static struct gpu gpu;
static pthread_key_t key;
static ze_command_list_handle_t list;
static ze_event_handle_t event;
static long rounds_left;

static void at_thread_end(void *value) {
    if (--rounds_left > 0) {
        pthread_setspecific(key, value);
        return;
    }
    launch(list, gpu.beta, event);
    wait_event(event);
    ze_kernel_timestamp_result_t times;
    ZE(zeEventQueryKernelTimestamp(event, &times));
    printf("%lu\n", times.global.kernelEnd - times.global.kernelStart);
    ZE(zeEventDestroy(event));
    ZE(zeCommandListDestroy(list));
}

static void *work(void *unused) {
    launch(list, gpu.alpha, event);
    wait_event(event);
    ZE(zeEventHostReset(event));
    pthread_setspecific(key, &key);
    return NULL;
}

int main(int argc, char **argv) {
    gpu = gpu_open();
    rounds_left = program_number(argc, argv, 1, 1);
    list = gpu_immediate(&gpu, program_number(argc, argv, 2, 1) ? LIST_IN_ORDER : 0);
    event = gpu_event(&gpu, EVENT_TIMESTAMP);
    pthread_t thread;
    REQUIRE(!pthread_key_create(&key, at_thread_end) && !pthread_create(&thread, NULL, work, NULL));
    pthread_join(thread, NULL);
    return 0;
}
