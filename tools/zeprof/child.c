#include "tools/zeprof/child.h"

#include "tools/zeprof/cli.h"
#include "tools/zeprof/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static int cannot_run(const char *program, int error) {
    cli_say("cannot run %s: %s", program,
            error == ENOENT && !strchr(program, '/') ? "command not found" : g_strerror(error));
    return error == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_EXECUTABLE;
}

int child_check(const char *program) {
    if (strchr(program, '/')) {
        if (access(program, X_OK) != 0)
            return cannot_run(program, errno);
        return g_file_test(program, G_FILE_TEST_IS_DIR) ? cannot_run(program, EISDIR) : 0;
    }
    g_autofree char *found = g_find_program_in_path(program);
    if (found)
        return 0;
    int status = cannot_run(program, ENOENT);
    if (g_file_test(program, G_FILE_TEST_IS_REGULAR))
        cli_say("  to run the one in this directory: zeprof -- ./%s", program);
    return status;
}

int child_become(char **argv) {
    execvp(argv[0], argv);
    return cannot_run(argv[0], errno);
}

/* Or else the other end of a pipe would not notice when the program closes it. A stream that the caller left
 * closed may have given its number to a descriptor of zeprof's own. */
static void let_go_of_input_and_output(void) {
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int stream = STDIN_FILENO; stream <= STDOUT_FILENO; stream++)
        if (fcntl(stream, F_GETFD) == 0)
            dup2(nothing, stream);
    if (nothing > STDERR_FILENO)
        close(nothing);
}

/* SIGKILL cannot be passed on, and whoever sends it to zeprof means its child too. */
static pid_t fork_dependent(void) {
    pid_t parent = getpid(), pid = fork();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (getppid() != parent)
            raise(SIGKILL);
    }
    return pid;
}

int child_run(char **argv, void (*prepare)(void *context), void *context, struct child *child) {
    sigset_t all, callers_mask;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &callers_mask);
    sighandler_t callers_handling = signal(SIGCHLD, SIG_DFL);
    /* The program waits at this pipe until the relay is ready for its first signal. */
    int gate[2];
    pid_t pid = pipe2(gate, O_CLOEXEC) == 0 ? fork_dependent() : -1;
    if (pid == 0) {
        prepare(context);
        close(gate[1]);
        for (char byte; read(gate[0], &byte, 1) > 0;)
            continue;
        signal(SIGCHLD, callers_handling);
        sigprocmask(SIG_SETMASK, &callers_mask, NULL);
        _exit(child_become(argv));
    }
    *child = (struct child){.pid = MAX(pid, 0)};
    if (pid < 0) {
        cli_say("cannot start %s: %s", argv[0], g_strerror(errno));
        return EXIT_RECORDER_FAILED;
    }
    close(gate[0]);
    let_go_of_input_and_output();
    struct relay *relay = relay_start(pid, argv);
    close(gate[1]);
    child->wait_status = relay_until_exit(relay);
    return WIFSIGNALED(child->wait_status) ? 128 + WTERMSIG(child->wait_status)
                                           : WEXITSTATUS(child->wait_status);
}

static void leave_no_core(void) {
    prctl(PR_SET_DUMPABLE, 0);
}

/* GLib calls this for an allocation that failed, and would go on to raise a signal. */
static void give_up(const char *domain, GLogLevelFlags level, const char *message, void *unused) {
    raise(SIGKILL);
}

static _Noreturn void be_task(int (*task)(void *context), void *context) {
    /* If the node runs out of memory, Linux must take this process, and not a rank that is still at work. */
    FILE *score = fopen("/proc/self/oom_score_adj", "we");
    if (score) {
        fputs("1000", score);
        fclose(score);
    }
    leave_no_core();
    g_log_set_handler("GLib", G_LOG_LEVEL_ERROR | G_LOG_FLAG_FATAL | G_LOG_FLAG_RECURSION, give_up, NULL);
    _exit(task(context));
}

int child_run_task(int (*task)(void *context), void *context) {
    sigset_t awaited;
    sigemptyset(&awaited);
    for (const int *number = (const int[]){SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, 0}; *number; number++) {
        struct sigaction handling;
        if (sigaction(*number, NULL, &handling) == 0 && handling.sa_handler != SIG_IGN)
            sigaddset(&awaited, *number);
    }
    /* Those that are pending were meant for the program. */
    while (sigtimedwait(&awaited, NULL, &(struct timespec){0}) > 0)
        continue;
    pid_t pid = fork_dependent();
    if (pid == 0)
        be_task(task, context);
    int status = 0;
    while (pid > 0 && waitpid(pid, &status, WNOHANG) == 0) {
        int number = sigwaitinfo(&awaited, NULL);
        if (number > 0 && number != SIGCHLD) {
            kill(pid, SIGKILL);
            waitpid(pid, NULL, 0);
            return CHILD_TASK_INTERRUPTED;
        }
    }
    return pid > 0 && WIFEXITED(status) ? WEXITSTATUS(status) : CHILD_TASK_DIED;
}

void child_share_fate(const struct child *child) {
    if (!WIFSIGNALED(child->wait_status))
        return;
    int number = WTERMSIG(child->wait_status);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    leave_no_core(); /* it could overwrite the program's */
    signal(number, SIG_DFL);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
}
