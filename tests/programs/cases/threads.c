/* Several threads. Level Zero lets one thread at a time use a list or a kernel. */
#include "tests/programs/cases/case.h"

#include <pthread.h>
#include <semaphore.h>

enum {
    THREADS = 8,
    ROUNDS = 100
};

struct shared {
    const struct gpu *gpu;
    pthread_mutex_t lock;
    ze_command_list_handle_t list;
    ze_command_queue_handle_t queue;
    ze_event_handle_t events[4];
    sem_t launched, recycled;
};

static void run_threads(void *(*work)(void *), struct shared *shared) {
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        REQUIRE(pthread_create(&threads[i], NULL, work, shared) == 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static void *use_own_list(void *argument) {
    const struct gpu *gpu = ((struct shared *)argument)->gpu;
    ze_command_list_handle_t list = gpu_immediate(gpu, LIST_IN_ORDER);
    ze_kernel_handle_t kernel = gpu_kernel(gpu, "alpha");
    ze_event_handle_t event = gpu_event(gpu, EVENT_COUNTER);
    for (int i = 1; i <= ROUNDS; i++) {
        launch(list, kernel, i % 5 ? NULL : event);
        if (i % 10 == 0)
            wait_event(event);
    }
    ZE(zeCommandListDestroy(list));
    ZE(zeKernelDestroy(kernel));
    return NULL;
}

CASE(threads_with_their_own_lists_are_all_timed, .alpha = (long)THREADS * ROUNDS, .threads = true) {
    run_threads(use_own_list, &(struct shared){gpu});
}

static void *launch_and_leave(void *argument) {
    struct shared *shared = argument;
    for (int i = 0; i < ROUNDS; i++) {
        pthread_mutex_lock(&shared->lock);
        launch(shared->list, shared->gpu->alpha, NULL);
        pthread_mutex_unlock(&shared->lock);
    }
    return NULL;
}

CASE(launches_outlive_the_threads_that_made_them, .alpha = 3L * THREADS * ROUNDS, .threads = true) {
    struct shared shared = {gpu, PTHREAD_MUTEX_INITIALIZER, gpu_immediate(gpu, LIST_IN_ORDER)};
    ze_event_handle_t gate = gate_close(gpu, shared.list);
    for (int i = 0; i < 3; i++)
        run_threads(launch_and_leave, &shared);
    gate_open(gate);
    wait_list(gpu, shared.list);
}

static void *execute_on_shared_queue(void *argument) {
    struct shared *shared = argument;
    ze_command_list_handle_t list = list_of(shared->gpu, gpu_kernel(shared->gpu, "beta"), NULL);
    ze_fence_handle_t fence = queue_fence(shared->queue);
    for (int i = 0; i < ROUNDS / 4; i++) {
        pthread_mutex_lock(&shared->lock);
        execute(shared->queue, list, fence);
        pthread_mutex_unlock(&shared->lock);
        ZE(zeFenceHostSynchronize(fence, UINT64_MAX));
        ZE(zeFenceReset(fence));
    }
    return NULL;
}

CASE(threads_that_share_a_queue_are_all_timed, .beta = THREADS * ROUNDS / 4, .threads = true) {
    run_threads(execute_on_shared_queue,
                &(struct shared){gpu, PTHREAD_MUTEX_INITIALIZER, .queue = gpu_queue(gpu, 0)});
}

static void *recycle_events(void *argument) {
    struct shared *shared = argument;
    for (size_t i = 0; i < ROUNDS; i++) {
        ze_event_handle_t event = shared->events[i % COUNT(shared->events)];
        sem_wait(&shared->launched);
        wait_event(event);
        ZE(zeEventHostReset(event));
        sem_post(&shared->recycled);
    }
    return NULL;
}

CASE(one_thread_launches_while_another_waits_and_resets, .alpha = ROUNDS, .threads = true) {
    struct shared shared = {gpu, .list = gpu_immediate(gpu, 0)};
    for (size_t i = 0; i < COUNT(shared.events); i++)
        shared.events[i] = gpu_event(gpu, i % 2 ? EVENT_TIMESTAMP : 0);
    sem_init(&shared.launched, 0, 0);
    sem_init(&shared.recycled, 0, COUNT(shared.events));
    pthread_t recycler;
    REQUIRE(pthread_create(&recycler, NULL, recycle_events, &shared) == 0);
    for (size_t i = 0; i < ROUNDS; i++) {
        sem_wait(&shared.recycled);
        launch(shared.list, gpu->alpha, shared.events[i % COUNT(shared.events)]);
        sem_post(&shared.launched);
    }
    pthread_join(recycler, NULL);
}

static void *wait_for_first_event(void *argument) {
    struct shared *shared = argument;
    sem_post(&shared->launched);
    wait_event(shared->events[0]);
    return NULL;
}

CASE(thread_that_waits_does_not_stop_another_from_launching, .alpha = 1, .beta = ROUNDS, .threads = true) {
    struct shared shared = {gpu, .list = gpu_immediate(gpu, LIST_IN_ORDER), .events = {gpu_event(gpu, 0)}};
    ze_event_handle_t gate = gate_close(gpu, shared.list);
    launch(shared.list, gpu->alpha, shared.events[0]);
    sem_init(&shared.launched, 0, 0);
    pthread_t waiter;
    REQUIRE(pthread_create(&waiter, NULL, wait_for_first_event, &shared) == 0);
    sem_wait(&shared.launched);
    for (int i = 0; i < ROUNDS; i++)
        launch(shared.list, gpu->beta, NULL);
    gate_open(gate);
    pthread_join(waiter, NULL);
    wait_list(gpu, shared.list);
}

static void *use_own_context(void *argument) {
    const struct gpu *gpu = ((struct shared *)argument)->gpu;
    struct gpu own = gpu_open_on(gpu->driver, gpu->device);
    ze_command_list_handle_t list = list_of(&own, own.gamma, NULL);
    run_list(&own, list);
    ZE(zeCommandListDestroy(list));
    gpu_close(&own);
    return NULL;
}

CASE(threads_create_and_destroy_contexts_at_once, .gamma = THREADS, .threads = true) {
    run_threads(use_own_context, &(struct shared){gpu});
}
