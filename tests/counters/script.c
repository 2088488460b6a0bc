/* Does what its arguments say, one after the other: script "launch alpha 10" "burst beta 100" hold ...
 * The table at the end has the words. */
#include "preload/zeprof.h"
#include "tests/counters/own_tools.h"

#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define THREADS 3

static struct gpu gpu;
static ze_command_list_handle_t list;

struct step {
    ze_kernel_handle_t kernel;
    long count;
};

static void use(struct gpu opened) {
    gpu = opened;
    list = gpu_immediate(&gpu, LIST_IN_ORDER);
}

static void use_device(const struct step *step) {
    struct gpu all[8];
    REQUIRE((size_t)step->count < gpu_open_all(all, COUNT(all)));
    use(all[step->count]);
}

static void use_tile(const struct step *step) {
    static ze_device_handle_t tiles[2];
    uint32_t count = COUNT(tiles);
    if (!tiles[0])
        ZE(zeDeviceGetSubDevices(gpu.device, &count, tiles));
    REQUIRE(tiles[step->count]);
    use(gpu_open_on(gpu.driver, tiles[step->count]));
}

static void renew_context(const struct step *step) {
    ZE(zeCommandListDestroy(list));
    ZE(zeKernelDestroy(gpu.alpha));
    ZE(zeKernelDestroy(gpu.beta));
    ZE(zeKernelDestroy(gpu.gamma));
    ZE(zeKernelDestroy(gpu.delta));
    ZE(zeModuleDestroy(gpu.module));
    ZE(zeContextDestroy(gpu.context));
    use(gpu_open_on(gpu.driver, gpu.device));
}

static void allocate(const struct step *step) {
    gpu_device_memory(&gpu, (size_t)step->count);
}

static void launch_and_wait(const struct step *step) {
    for (long i = 0; i < step->count; i++) {
        launch(list, step->kernel, NULL);
        wait_list(&gpu, list);
    }
}

static void burst(const struct step *step) {
    for (long i = 0; i < step->count; i++)
        launch(list, step->kernel, NULL);
    wait_list(&gpu, list);
}

static void gated_burst(const struct step *step) {
    ze_event_handle_t gate = gpu_event(&gpu, 0);
    for (long i = 0; i < step->count; i++)
        launch_after(list, step->kernel, NULL, i == 0 ? gate : NULL);
    ZE(zeEventHostSignal(gate));
    wait_list(&gpu, list);
}

static void execute_times(const struct step *step, bool waits) {
    ze_command_queue_handle_t queue = gpu_queue(&gpu, 0);
    ze_command_list_handle_t regular = gpu_list(&gpu, 0);
    ze_event_handle_t gate = waits ? NULL : gpu_event(&gpu, 0);
    launch_after(regular, step->kernel, NULL, gate);
    ZE(zeCommandListClose(regular));
    for (long i = 0; i < step->count; i++) {
        execute(queue, regular, NULL);
        if (waits)
            wait_queue(queue);
    }
    if (gate)
        ZE(zeEventHostSignal(gate));
    wait_queue(queue);
    ZE(zeCommandListDestroy(regular));
    ZE(zeCommandQueueDestroy(queue));
}

static void replay(const struct step *step) {
    execute_times(step, true);
}

static void overlap(const struct step *step) {
    execute_times(step, false);
}

static void *work_on_thread(void *argument) {
    const struct step *step = argument;
    ze_command_list_handle_t own = gpu_immediate(&gpu, LIST_IN_ORDER);
    for (long i = 0; i < step->count; i++) {
        launch(own, step->kernel, NULL);
        wait_list(&gpu, own);
        replay(&(struct step){step->kernel, 1});
    }
    return NULL;
}

static void work_on_threads(const struct step *step) {
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        REQUIRE(pthread_create(&threads[i], NULL, work_on_thread, (void *)step) == 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static void *submit_and_block(void *regular) {
    execute(gpu_queue(&gpu, LIST_SYNCHRONOUS), regular, NULL);
    return NULL;
}

/* One thread is inside a submission that only ends once this one has launched. */
static void launch_beside_blocked(const struct step *step) {
    ze_event_handle_t started = gpu_event(&gpu, 0), gate = gpu_event(&gpu, 0);
    ze_command_list_handle_t regular = gpu_list(&gpu, 0);
    pthread_t thread;
    ZE(zeCommandListAppendSignalEvent(regular, started));
    ZE(zeCommandListAppendWaitOnEvents(regular, 1, &gate));
    ZE(zeCommandListClose(regular));
    REQUIRE(pthread_create(&thread, NULL, submit_and_block, regular) == 0);
    wait_event(started);
    for (long i = 0; i < step->count; i++)
        launch(list, step->kernel, NULL);
    ZE(zeEventHostSignal(gate));
    pthread_join(thread, NULL);
    wait_list(&gpu, list);
}

static void hold(const struct step *step) {
    char line[8];
    puts("holding");
    fflush(stdout);
    REQUIRE(fgets(line, sizeof line, stdin));
}

/* Each child prints its process id and lives until it has read a line. */
static void fork_child(const struct step *step) {
    fflush(stdout);
    const pid_t child = fork();
    if (child == 0) {
        char byte;
        dprintf(STDOUT_FILENO, "%d\n", getpid());
        _exit(read(STDIN_FILENO, &byte, 1) != 1);
    }
    int status;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

/* This way runs no fork handlers. */
static void spawn_child(const struct step *step) {
    char *const command[] = {"sh", "-c", "echo $$; read line", NULL};
    pid_t child;
    int status;
    fflush(stdout);
    REQUIRE(posix_spawnp(&child, "sh", NULL, NULL, command, environ) == 0);
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

static void pause_recording(const struct step *step) {
    zeprof_pause();
}

static void resume_recording(const struct step *step) {
    zeprof_resume();
}

static void nap(const struct step *step) {
    usleep((useconds_t)step->count * 1000);
}

static void crash(const struct step *step) {
    abort();
}

static void print_pid(const struct step *step) {
    printf("%d\n", getpid());
}

static void print_sysman_variable(const struct step *step) {
    const char *value = getenv("ZES_ENABLE_SYSMAN");
    puts(value ? value : "unset");
}

static void open_own_stream(const struct step *step) {
    own_stream_open(&gpu);
}

static void read_own_stream(const struct step *step) {
    own_stream_read();
}

static void init_sysman(const struct step *step) {
    own_sysman_init();
}

static void use_legacy_sysman(const struct step *step) {
    own_sysman_legacy(&gpu);
}

static void read_sysman(const struct step *step) {
    own_sysman_read();
}

static const struct {
    const char *word;
    void (*run)(const struct step *step);
} words[] = {
    {"device", use_device},
    {"tile", use_tile},
    {"new-context", renew_context},
    {"allocate", allocate},
    {"launch", launch_and_wait},
    {"burst", burst},
    {"gated", gated_burst},
    {"replay", replay},
    {"overlap", overlap},
    {"threads", work_on_threads},
    {"beside-blocked", launch_beside_blocked},
    {"hold", hold},
    {"fork", fork_child},
    {"spawn", spawn_child},
    {"pause", pause_recording},
    {"resume", resume_recording},
    {"nap", nap},
    {"abort", crash},
    {"pid", print_pid},
    {"sysman-variable", print_sysman_variable},
    {"own-stream", open_own_stream},
    {"own-rows", read_own_stream},
    {"zes-init", init_sysman},
    {"legacy-sysman", use_legacy_sysman},
    {"own-energy", read_sysman},
};

static ze_kernel_handle_t kernel_named(const char *name) {
    return strcmp(name, "alpha") == 0   ? gpu.alpha
           : strcmp(name, "beta") == 0  ? gpu.beta
           : strcmp(name, "gamma") == 0 ? gpu.gamma
                                        : gpu.delta;
}

/* "WORD", "WORD COUNT" or "WORD KERNEL COUNT" */
static void perform(char *text) {
    const char *word = strsep(&text, " "), *second = strsep(&text, " ");
    const struct step step = {text ? kernel_named(second) : NULL,
                              second ? strtol(text ? text : second, NULL, 10) : 0};
    size_t i = 0;
    while (i < COUNT(words) && strcmp(words[i].word, word) != 0)
        i++;
    REQUIRE(i < COUNT(words));
    words[i].run(&step);
}

int main(int argc, char **argv) {
    use(gpu_open());
    for (int i = 1; i < argc; i++)
        perform(argv[i]);
    puts("done");
    return 0;
}
