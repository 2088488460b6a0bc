/* usage: idle-patterns NAME. Hosts that leave the GPU idle in ways that only call stacks tell apart. A
 * comment marks each line that a test looks for. */
#include "tests/programs/program.h"

#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define WAIT(list) ZE(zeCommandQueueSynchronize(list, UINT64_MAX))

static struct gpu gpu;
static ze_command_queue_handle_t queue;
static ze_command_list_handle_t list;

/* Three of four waits are at one line, in a rhythm that a sampler could fall in step with. A short phase
 * comes first, while the sampler can still afford every call. */
static void rhythm(void) {
    for (int i = 0; i < 1000; i++) {
        execute(queue, list, NULL);
        WAIT(queue); /* early */
    }
    for (int i = 0; i < 200000; i++) {
        execute(queue, list, NULL);
        if (i % 4) {
            WAIT(queue); /* often */
            continue;
        }
        REQUIRE(!zeCommandQueueSynchronize(queue, UINT64_MAX)); /* seldom */
        if (i == 150000)
            usleep(300000);
    }
}

static void serve(bool waits_for_input) {
    for (int i = 0; i < 30; i++) {
        execute(queue, list, NULL);
        WAIT(queue); /* served */
        if (waits_for_input)
            poll(NULL, 0, 3);
        else
            usleep(3000);
    }
}

static void server(void) {
    serve(true);
}

static void sleeper(void) {
    serve(false);
}

static atomic_bool is_done;

static void *launch_again_and_again(void *unused) {
    while (!is_done) {
        execute(queue, list, NULL);
        WAIT(queue);
    }
    return NULL;
}

/* A child that inherits the lock of dl_iterate_phdr() hangs when it loads a library. */
static void forks(void) {
    pthread_t thread;
    REQUIRE(!pthread_create(&thread, NULL, launch_again_and_again, NULL));
    for (int i = 0; i < 200; i++) {
        int status;
        pid_t child = fork();
        if (child == 0) {
            alarm(20);
            _exit(!dlopen("libanl.so.1", RTLD_NOW));
        }
        REQUIRE(waitpid(child, &status, 0) == child && status == 0);
    }
    is_done = true;
    pthread_join(thread, NULL);
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*run)(void);
    } patterns[] = {{"rhythm", rhythm}, {"server", server}, {"sleeper", sleeper}, {"forks", forks}};
    gpu = gpu_open();
    queue = gpu_queue(&gpu, 0);
    list = gpu_list(&gpu, 0);
    launch(list, gpu.alpha, NULL);
    ZE(zeCommandListClose(list));
    for (size_t i = 0; argc == 2 && i < COUNT(patterns); i++)
        if (!strcmp(argv[1], patterns[i].name)) {
            patterns[i].run();
            return 0;
        }
    return 2;
}
