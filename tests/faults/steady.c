/* Launches alpha in batches, for as long as it is told to, so that a test can do things to it in between.
 *
 *     steady [COUNTER_FILE]
 *
 * Each line of input is a number of launches; it answers with how many it has waited for in all. That count
 * and its process id are also kept in the file, as two 64-bit words, where they survive a kill. The line
 * "close" closes every descriptor but the standard ones, as daemons do, and opens `innocent` 32 times. The
 * line "replace" puts that file in the place of each. After "segfault" or "abort", a thread does so a second
 * after the program's destructors.
 */
#include "tests/programs/program.h"

#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define BATCH 50
#define DESCRIPTORS 128
#define REOPENED_DESCRIPTORS 32

struct counter {
    volatile uint64_t waited, pid;
};

static struct counter *map_counter(const char *path) {
    int fd = open(path, O_RDWR);
    struct counter *counter = mmap(NULL, sizeof *counter, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    REQUIRE(counter != MAP_FAILED && !close(fd));
    return counter;
}

/* A number that is free may be given to another thread at any moment, and dup2() onto it then fails. */
static void replace_descriptors(void) {
    bool is_open[DESCRIPTORS];
    for (int fd = 0; fd < DESCRIPTORS; fd++)
        is_open[fd] = fcntl(fd, F_GETFD) >= 0;
    int innocent = open("innocent", O_WRONLY | O_CREAT, 0600);
    for (int fd = STDERR_FILENO + 1; fd < DESCRIPTORS; fd++)
        REQUIRE(!is_open[fd] || dup2(innocent, fd) == fd);
}

static void reopen_descriptors(void) {
    for (int fd = STDERR_FILENO + 1; fd < DESCRIPTORS; fd++)
        close(fd);
    for (int i = 0; i < REOPENED_DESCRIPTORS; i++)
        REQUIRE(open("innocent", O_WRONLY | O_CREAT, 0600) >= 0);
}

static sem_t is_destroyed;

static __attribute__((destructor)) void destroy(void) {
    sem_post(&is_destroyed);
}

static void *fault_late(void *is_abort) {
    volatile char *freed = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sem_wait(&is_destroyed);
    sleep(1);
    close(open("faulted", O_WRONLY | O_CREAT, 0600));
    if (is_abort)
        abort();
    *freed = 1;
    return NULL;
}

int main(int argc, char **argv) {
    struct counter *counter = argc > 1 ? map_counter(argv[1]) : &(struct counter){0};
    counter->pid = (uint64_t)getpid();
    sem_init(&is_destroyed, 0, 0);
    struct gpu gpu = gpu_open();
    ze_command_list_handle_t list = gpu_immediate(&gpu, LIST_IN_ORDER);
    for (char line[64]; fgets(line, sizeof line, stdin); fflush(stdout)) {
        if (!strcmp(line, "close\n"))
            reopen_descriptors();
        if (!strcmp(line, "replace\n"))
            replace_descriptors();
        if (!strcmp(line, "segfault\n") || !strcmp(line, "abort\n"))
            REQUIRE(!pthread_create(&(pthread_t){0}, NULL, fault_late, *line == 'a' ? counter : NULL));
        for (long left = strtol(line, NULL, 10); left > 0; left -= BATCH) {
            for (int i = 0; i < BATCH; i++)
                launch(list, gpu.alpha, NULL);
            wait_list(&gpu, list);
            counter->waited += BATCH;
        }
        printf("%llu\n", (unsigned long long)counter->waited);
    }
    return 0;
}
