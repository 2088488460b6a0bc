#include "tools/zeprof/witness.h"

#include "tracer/session/process.h"

#include <errno.h>
#include <glib.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define NAME "witness"
/* A request is this, or a process to watch. An answer is the numbers of signals, and then this. */
#define ALL_REPORTED 0
#define ANSWER_PATIENCE_MS 2000
#define WATCH_PERIOD_MS 50

static void send_number(int socket, int number) {
    send(socket, &number, sizeof number, MSG_NOSIGNAL);
}

/* `pkill zeprof` and `pidof zeprof` must not find a witness, since they do not find the program. But
 * `pkill -f PROGRAM` finds both zeprof and the program, so the program's words stay in the command line. */
static void take_own_name(char **argv) {
    size_t size_bytes = (size_t)(argv[0] - program_invocation_name);
    memset(program_invocation_name, ' ', size_bytes);
    g_strlcpy(program_invocation_name, NAME, size_bytes);
    prctl(PR_SET_NAME, NAME);
    prctl(PR_SET_DUMPABLE, 0); /* hides /proc/PID/exe */
}

/* The other end of a pipe must not wait for a witness. */
static void close_all_but(int kept) {
    g_autoptr(GArray) open_fds = g_array_new(false, false, sizeof(int));
    GDir *folder = g_dir_open("/proc/self/fd", 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));)
        g_array_append_vals(open_fds, &(int){(int)strtol(name, NULL, 10)}, 1);
    g_clear_pointer(&folder, g_dir_close);
    for (unsigned i = 0; i < open_fds->len; i++)
        if (g_array_index(open_fds, int, i) != kept)
            close(g_array_index(open_fds, int, i));
}

static _Noreturn void be_witness(int socket, pid_t parent) {
    sigset_t all;
    sigfillset(&all);
    struct pollfd sources[] = {{socket, POLLIN}, {signalfd(-1, &all, SFD_NONBLOCK), POLLIN}};
    for (int watched = 0;;) {
        poll(sources, G_N_ELEMENTS(sources), watched ? WATCH_PERIOD_MS : -1);
        int request = ALL_REPORTED;
        bool is_asked = sources[0].revents;
        if (is_asked && recv(socket, &request, sizeof request, 0) <= 0)
            _exit(EXIT_SUCCESS);
        for (struct signalfd_siginfo signal; read(sources[1].fd, &signal, sizeof signal) > 0;)
            send_number(socket, (int)signal.ssi_signo);
        if (is_asked)
            watched = request;
        if (is_asked && request == ALL_REPORTED)
            send_number(socket, ALL_REPORTED);
        if (watched && process_state(parent) == 'T' && g_ascii_toupper(process_state(watched)) != 'T')
            kill(parent, SIGCONT);
    }
}

struct witness witness_start(enum witness_place place, char **argv) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return (struct witness){.socket = -1};
    pid_t parent = getpid(), pid = fork();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        close_all_but(ends[1]);
        take_own_name(argv);
        be_witness(ends[1], parent);
    }
    close(ends[1]);
    if (pid < 0) {
        close(ends[0]);
        return (struct witness){.socket = -1};
    }
    if (place == WITNESS_IN_ITS_OWN_GROUP)
        setpgid(pid, pid);
    return (struct witness){pid, ends[0]};
}

void witness_ask(struct witness *witness, void (*seen)(int number, void *context), void *context) {
    if (witness->socket < 0)
        return;
    /* An answer that once came too late must not pass for the answer to this request. */
    int number;
    while (recv(witness->socket, &number, sizeof number, MSG_DONTWAIT) > 0)
        if (number != ALL_REPORTED)
            seen(number, context);
    send_number(witness->socket, ALL_REPORTED);
    while (poll(&(struct pollfd){witness->socket, POLLIN}, 1, ANSWER_PATIENCE_MS) > 0) {
        if (recv(witness->socket, &number, sizeof number, 0) <= 0) {
            witness_end(witness);
            return;
        }
        if (number == ALL_REPORTED)
            return;
        seen(number, context);
    }
}

void witness_wake_us_with(const struct witness *witness, pid_t pid) {
    send_number(witness->socket, pid);
}

void witness_end(struct witness *witness) {
    if (witness->socket < 0)
        return;
    close(witness->socket);
    witness->socket = -1;
    kill(witness->pid, SIGKILL);
    waitpid(witness->pid, NULL, 0);
}
