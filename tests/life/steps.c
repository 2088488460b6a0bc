/* Lives the life that its arguments spell out, such as: open alpha=10 wait push=solve beta=1 abort */
#include "preload/zeprof.h"
#include "tests/programs/program.h"

#include <errno.h>
#include <execinfo.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static struct gpu gpu;
static ze_command_list_handle_t list;
static char *program, **steps, **exit_steps;
static pthread_barrier_t block_has_run;

static void run_steps(void);

static void open_gpu(const char *unused) {
    gpu = gpu_open();
    list = gpu_immediate(&gpu, LIST_IN_ORDER);
}

static void launch_many(ze_kernel_handle_t kernel, const char *count) {
    for (long i = strtol(count, NULL, 10); i > 0; i--)
        launch(list, kernel, NULL);
}

static void alpha(const char *count) {
    launch_many(gpu.alpha, count);
}

static void beta(const char *count) {
    launch_many(gpu.beta, count);
}

static void gamma_(const char *count) {
    launch_many(gpu.gamma, count);
}

/* Queues a regular list that many times before the first execution can start, and keeps the list. */
static void gated_replays(const char *count) {
    ze_command_queue_handle_t queue = gpu_queue(&gpu, 0);
    ze_command_list_handle_t replayed = gpu_list(&gpu, 0);
    ze_event_handle_t gate = gpu_event(&gpu, 0);
    launch_after(replayed, gpu.alpha, NULL, gate);
    ZE(zeCommandListClose(replayed));
    for (long i = strtol(count, NULL, 10); i > 0; i--)
        execute(queue, replayed, NULL);
    ZE(zeEventHostSignal(gate));
    wait_queue(queue);
}

static void wait_gpu(const char *unused) {
    wait_list(&gpu, list);
}

static void close_gpu(const char *unused) {
    ZE(zeCommandListDestroy(list));
    ZE(zeContextDestroy(gpu.context));
}

static void say(const char *text) {
    puts(text);
    fflush(stdout);
}

static void say_time(const char *unused) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_RAW, &now);
    printf("%lld\n", now.tv_sec * 1000000000LL + now.tv_nsec);
    fflush(stdout);
}

static void say_pid(const char *unused) {
    printf("%d\n", getpid());
    fflush(stdout);
}

static void hear(const char *unused) {
    for (char byte = 0; byte != '\n';)
        REQUIRE(read(STDIN_FILENO, &byte, 1) == 1);
}

static void sleep_ms(const char *time_ms) {
    usleep(1000 * (useconds_t)strtol(time_ms, NULL, 10));
}

static void pause_profiler(const char *unused) {
    zeprof_pause();
}

static void resume_profiler(const char *unused) {
    zeprof_resume();
}

static void push(const char *name) {
    errno = EDOM;
    zeprof_range_push(name);
    REQUIRE(errno == EDOM);
}

static void pop(const char *unused) {
    zeprof_range_pop();
}

static void put_variable(const char *assignment) {
    putenv((char *)assignment);
}

static void raise_signal(const char *number) {
    (void)raise((int)strtol(number, NULL, 10));
}

static void exit_suddenly(const char *status) {
    _exit((int)strtol(status, NULL, 10));
}

static void exit_normally(const char *status) {
    exit((int)strtol(status, NULL, 10));
}

static void exit_main_thread(const char *unused) {
    pthread_exit(NULL);
}

static void exit_from_handler(int number) {
    exit(number); /* NOLINT(bugprone-signal-handler): programs do this, and must survive it */
}

static void exit_on_signal(const char *number) {
    (void)signal((int)strtol(number, NULL, 10), exit_from_handler);
}

static void close_descriptors(const char *unused) {
    closefrom(STDERR_FILENO + 1);
}

static void leave_descriptors(const char *count) {
    backtrace(&(void *){NULL}, 1); /* loads the unwinder, which pthread_exit() needs */
    REQUIRE(setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, 64}) == 0);
    int last = -1;
    for (int fd; (fd = dup(STDIN_FILENO)) >= 0;)
        last = fd;
    for (long i = strtol(count, NULL, 10); i > 0; i--)
        close(last--);
}

static void *do_nothing(void *unused) {
    return NULL;
}

static void idle_thread(const char *unused) {
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, do_nothing, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

static void take_name(const char *name) {
    prctl(PR_SET_NAME, name);
}

/* Steps that take a block, up to the next "end". */

static char **take_block(void) {
    char **block = steps;
    while (strcmp(*steps++, "end") != 0)
        continue;
    return block;
}

static void expect_success(pid_t child) {
    int status;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

static void fork_block(const char *unused) {
    char **block = take_block();
    pid_t child = fork();
    if (child == 0) {
        steps = block;
        run_steps();
        exit(EXIT_SUCCESS);
    }
    expect_success(child);
}

static void spawn_block(const char *how) {
    char **argv = take_block() - 1;
    argv[0] = program;
    steps[-1] = NULL;
    pid_t child = 0;
    if (strcmp(how, "vfork") != 0) {
        REQUIRE(posix_spawn(&child, program, NULL, NULL, argv, environ) == 0);
    } else if ((child = vfork()) == 0) { /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
        execv(program, argv);
        _exit(EXIT_FAILURE);
    }
    expect_success(child);
}

static void *run_block(void *block) {
    char **after = steps;
    steps = block;
    run_steps();
    steps = after;
    return NULL;
}

static void thread_block(const char *unused) {
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, run_block, take_block()) == 0 && pthread_join(thread, NULL) == 0);
}

static void *run_block_and_stay(void *block) {
    run_block(block);
    pthread_barrier_wait(&block_has_run);
    while (pause())
        continue;
    return NULL;
}

/* Another thread runs the block, and then lives on. */
static void stay_block(const char *unused) {
    pthread_t thread;
    pthread_barrier_init(&block_has_run, NULL, 2);
    REQUIRE(pthread_create(&thread, NULL, run_block_and_stay, take_block()) == 0);
    pthread_barrier_wait(&block_has_run);
}

/* It calls Level Zero without a pause, and minds no error. */
static void *keep_launching(void *own_list) {
    while (own_list)
        zeCommandListAppendLaunchKernel(own_list, gpu.beta, &(ze_group_count_t){1, 1, 1}, NULL, 0, NULL);
    return NULL;
}

static void daemon_thread(const char *unused) {
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, keep_launching, gpu_immediate(&gpu, LIST_IN_ORDER)) == 0);
}

/* The main thread ends, and another runs the block. */
static void outlive_block(const char *unused) {
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, run_block, take_block()) == 0);
    pthread_exit(NULL);
}

static void run_exit_steps(void) {
    run_block(exit_steps);
}

static void at_exit_block(const char *unused) {
    exit_steps = take_block();
    REQUIRE(atexit(run_exit_steps) == 0);
}

/* Becomes "steps open beta=7 wait". */
static void exec_again(const char *form) {
    char *argv[] = {program, "open", "beta=7", "wait", NULL};
    if (strcmp(form, "execv") == 0)
        execv(program, argv);
    else if (strcmp(form, "execvp") == 0)
        execvp(program, argv);
    else if (strcmp(form, "execlp") == 0)
        execlp(program, argv[0], argv[1], argv[2], argv[3], NULL);
    else if (strcmp(form, "execle") == 0)
        execle(program, argv[0], argv[1], argv[2], argv[3], NULL, environ);
    REQUIRE(!"the exec succeeds");
}

static void exec_in_vain(const char *unused) {
    REQUIRE(execl("/", "folder", NULL) == -1 && errno == EACCES);
}

static void become(const char *name) {
    execlp(name, name, NULL);
}

static const struct {
    const char *name;
    void (*run)(const char *value);
} table[] = {
    {"open", open_gpu},
    {"alpha", alpha},
    {"beta", beta},
    {"gamma", gamma_},
    {"gated-replays", gated_replays},
    {"wait", wait_gpu},
    {"close", close_gpu},
    {"say", say},
    {"time", say_time},
    {"pid", say_pid},
    {"hear", hear},
    {"sleep", sleep_ms},
    {"pause", pause_profiler},
    {"resume", resume_profiler},
    {"push", push},
    {"pop", pop},
    {"putenv", put_variable},
    {"raise", raise_signal},
    {"_exit", exit_suddenly},
    {"exit", exit_normally},
    {"pthread_exit", exit_main_thread},
    {"exit-on", exit_on_signal},
    {"closefrom", close_descriptors},
    {"leave-descriptors", leave_descriptors},
    {"name", take_name},
    {"outlive", outlive_block},
    {"become", become},
    {"fork", fork_block},
    {"spawn", spawn_block},
    {"thread", thread_block},
    {"stay", stay_block},
    {"daemon", daemon_thread},
    {"idle-thread", idle_thread},
    {"atexit", at_exit_block},
    {"exec", exec_again},
    {"bad-exec", exec_in_vain},
};

static void run_steps(void) {
    while (*steps && strcmp(*steps, "end") != 0) {
        const char *step = *steps++;
        size_t length = strcspn(step, "="), row = 0;
        while (strlen(table[row].name) != length || strncmp(table[row].name, step, length) != 0)
            REQUIRE(++row < COUNT(table));
        table[row].run(step + length + (step[length] == '='));
    }
}

int main(int argc, char **argv) {
    program = argv[0];
    steps = argv + 1;
    run_steps();
    return EXIT_SUCCESS;
}
