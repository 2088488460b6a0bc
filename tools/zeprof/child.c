#include "tools/zeprof/child.h"

#include "tools/zeprof/cli.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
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

/* Job control acts on the whole group, and must stop this process too. */
static sigset_t signals_to_watch(void) {
    sigset_t signals;
    sigfillset(&signals);
    sigdelset(&signals, SIGTSTP);
    sigdelset(&signals, SIGTTIN);
    sigdelset(&signals, SIGTTOU);
    return signals;
}

/* A terminal signals the whole group, so the program has that signal already; but it tells only the leader of
 * its session that it has hung up. A signal from the program was not meant to come back to it. */
static bool is_to_be_passed_on(const siginfo_t *signal, pid_t pid) {
    int number = signal->si_signo;
    if (signal->si_code == SI_KERNEL && number == SIGHUP)
        return getsid(0) == getpid();
    if (signal->si_code == SI_KERNEL)
        return number != SIGINT && number != SIGQUIT && number != SIGWINCH && number != SIGCONT;
    return signal->si_code <= 0 && signal->si_pid != pid;
}

/* Or else the other end of a pipe would not notice when the program closes it. */
static void let_go_of_input_and_output(void) {
    int nothing = open("/dev/null", O_RDWR);
    dup2(nothing, STDIN_FILENO);
    dup2(nothing, STDOUT_FILENO);
    if (nothing > STDERR_FILENO)
        close(nothing);
}

static void wait_for(struct child *child, const sigset_t *watched) {
    while (waitpid(child->pid, &child->wait_status, WNOHANG) == 0) {
        siginfo_t signal;
        if (sigwaitinfo(watched, &signal) > 0 && is_to_be_passed_on(&signal, child->pid))
            kill(child->pid, signal.si_signo);
    }
}

int child_run(char **argv, struct child *child) {
    sigset_t watched = signals_to_watch(), callers_mask;
    sigprocmask(SIG_BLOCK, &watched, &callers_mask);
    sighandler_t callers_handling = signal(SIGCHLD, SIG_DFL);
    pid_t parent = getpid(), pid = fork();
    if (pid == 0) {
        /* SIGKILL cannot be passed on, and whoever sends it means the program. */
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (getppid() != parent)
            raise(SIGKILL);
        signal(SIGCHLD, callers_handling);
        sigprocmask(SIG_SETMASK, &callers_mask, NULL);
        _exit(child_become(argv));
    }
    *child = (struct child){.pid = MAX(pid, 0)};
    if (pid < 0) {
        cli_say("cannot start %s: %s", argv[0], g_strerror(errno));
        return EXIT_RECORDER_FAILED;
    }
    let_go_of_input_and_output();
    wait_for(child, &watched);
    /* A closed stderr or a limit on file sizes must not replace the program's status with our death. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    return WIFSIGNALED(child->wait_status) ? 128 + WTERMSIG(child->wait_status)
                                           : WEXITSTATUS(child->wait_status);
}

void child_stop_watching(void) {
    sigset_t watched = signals_to_watch();
    while (sigtimedwait(&watched, NULL, &(struct timespec){0}) > 0)
        continue;
    sigprocmask(SIG_UNBLOCK, &watched, NULL);
}
