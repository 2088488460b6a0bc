#include "tools/zeprof/relay.h"

#include "tools/zeprof/witness.h"

#include <glib.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

/* A scheduler that signals every process of a job does so one at a time, in any order. Copies of a signal
 * that arrive within this time count as one signal. */
#define SWEEP_US 250000
/* Without a descriptor to wait on, signals are looked for this often. */
#define LOOK_PERIOD_MS 10

/* The first two are the witnesses, in the order of enum witness_place. */
enum receiver {
    RECEIVER_IN_GROUP,
    RECEIVER_OUTSIDE,
    RECEIVER_ZEPROF,
};
#define WITNESS_COUNT 2

/* One signal, and who has received it so far. */
struct delivery {
    int number;
    int64_t due_us;
    bool reached[RECEIVER_ZEPROF + 1];
    siginfo_t details; /* of zeprof's copy */
};

struct relay {
    pid_t program;
    struct witness witnesses[WITNESS_COUNT];
    enum receiver asked; /* the witness that is answering */
    GQueue deliveries;   /* struct delivery, oldest first */
};

static struct delivery *note_arrival(struct relay *relay, enum receiver receiver, int number) {
    struct delivery *delivery = NULL;
    for (GList *link = relay->deliveries.head; link && !delivery; link = link->next) {
        struct delivery *known = link->data;
        if (known->number == number && !known->reached[receiver])
            delivery = known;
    }
    if (!delivery) {
        delivery = g_new0(struct delivery, 1);
        delivery->number = number;
        g_queue_push_tail(&relay->deliveries, delivery);
    }
    delivery->reached[receiver] = true;
    delivery->due_us = g_get_monotonic_time() + SWEEP_US;
    return delivery;
}

static void note_witnessed(int number, void *context) {
    struct relay *relay = context;
    note_arrival(relay, relay->asked, number);
}

/* As in Linux, SIGCONT cancels the requests to stop that have not been delivered yet. */
static void cancel_stops(struct relay *relay) {
    for (GList *link = relay->deliveries.head; link; link = link->next) {
        struct delivery *delivery = link->data;
        if (delivery->number == SIGTSTP || delivery->number == SIGTTIN || delivery->number == SIGTTOU)
            delivery->reached[RECEIVER_ZEPROF] = false;
    }
}

/* The witnesses go first. Signals that are pending together merge, and in this order zeprof never counts more
 * of a burst than they do. */
static void collect_arrivals(struct relay *relay) {
    for (relay->asked = 0; relay->asked < WITNESS_COUNT; relay->asked++)
        witness_ask(&relay->witnesses[relay->asked], note_witnessed, relay);
    sigset_t all;
    sigfillset(&all);
    for (siginfo_t signal; sigtimedwait(&all, &signal, &(struct timespec){0}) > 0;) {
        bool is_sent = signal.si_code <= 0 || signal.si_code == SI_KERNEL;
        bool is_wake_up = signal.si_code == SI_USER && signal.si_pid &&
                          signal.si_pid == relay->witnesses[RECEIVER_OUTSIDE].pid;
        if (signal.si_signo == SIGCONT)
            cancel_stops(relay);
        if (is_sent && !is_wake_up)
            note_arrival(relay, RECEIVER_ZEPROF, signal.si_signo)->details = signal;
    }
}

/* A terminal signals a whole group, which is known even if no witness could be started. */
static bool is_from_terminal(const siginfo_t *signal) {
    int number = signal->si_signo;
    return signal->si_code == SI_KERNEL && (number == SIGINT || number == SIGQUIT || number == SIGWINCH);
}

static void pass_on_if_missed(const struct relay *relay, const struct delivery *delivery) {
    const siginfo_t *signal = &delivery->details;
    bool is_from_program = signal->si_code <= 0 && signal->si_pid == relay->program;
    if (!delivery->reached[RECEIVER_ZEPROF] || delivery->reached[RECEIVER_OUTSIDE] || is_from_program)
        return;
    if (delivery->reached[RECEIVER_IN_GROUP] || is_from_terminal(signal)) {
        /* The program may have made a group of its own, as `timeout` does. Had it led this group in zeprof's
         * place, the two groups would have been one. */
        if (getpgid(relay->program) == relay->program && getpgrp() == getpid())
            killpg(relay->program, delivery->number);
    } else if (signal->si_code == SI_QUEUE) {
        sigqueue(relay->program, delivery->number, signal->si_value);
    } else {
        kill(relay->program, delivery->number);
    }
}

/* Settles the deliveries that were due at `time_us`. Returns how long the next one has yet to wait, or -1. */
static int settle_deliveries(struct relay *relay, int64_t time_us) {
    for (struct delivery *delivery; (delivery = g_queue_peek_head(&relay->deliveries));) {
        if (delivery->due_us > time_us)
            return (int)(MAX(delivery->due_us - g_get_monotonic_time(), 0) / 1000) + 1;
        pass_on_if_missed(relay, delivery);
        g_free(g_queue_pop_head(&relay->deliveries));
    }
    return -1;
}

/* A shell learns that its job has stopped only from its own child. If the program alone is continued later, a
 * witness continues zeprof too. */
static void stop_like_program(struct relay *relay, int number) {
    const struct witness *waker = &relay->witnesses[RECEIVER_OUTSIDE];
    if (waker->socket < 0 && number == SIGSTOP)
        return;
    witness_wake_us_with(waker, relay->program);
    sigset_t only, before;
    sigemptyset(&only);
    sigaddset(&only, number);
    signal(number, SIG_DFL);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &only, &before);
    sigprocmask(SIG_SETMASK, &before, NULL);
}

struct relay *relay_start(pid_t program, char **argv) {
    struct relay *relay = g_new0(struct relay, 1);
    relay->program = program;
    relay->witnesses[RECEIVER_IN_GROUP] = witness_start(WITNESS_IN_OUR_GROUP, argv);
    relay->witnesses[RECEIVER_OUTSIDE] = witness_start(WITNESS_IN_ITS_OWN_GROUP, argv);
    return relay;
}

int relay_until_exit(struct relay *relay) {
    sigset_t all;
    sigfillset(&all);
    int signals = signalfd(-1, &all, SFD_CLOEXEC), status = 0;
    for (;;) {
        int64_t time_us = g_get_monotonic_time();
        collect_arrivals(relay);
        pid_t changed = waitpid(relay->program, &status, WNOHANG | WUNTRACED);
        if (changed && (changed < 0 || !WIFSTOPPED(status)))
            break;
        if (changed) {
            stop_like_program(relay, WSTOPSIG(status));
            continue;
        }
        int timeout_ms = settle_deliveries(relay, time_us);
        struct pollfd sources[] = {{signals, POLLIN},
                                   {relay->witnesses[RECEIVER_IN_GROUP].socket, POLLIN},
                                   {relay->witnesses[RECEIVER_OUTSIDE].socket, POLLIN}};
        poll(sources, G_N_ELEMENTS(sources), signals < 0 ? LOOK_PERIOD_MS : timeout_ms);
    }
    if (signals >= 0)
        close(signals);
    for (int i = 0; i < WITNESS_COUNT; i++)
        witness_end(&relay->witnesses[i]);
    g_list_free_full(relay->deliveries.head, g_free);
    g_free(relay);
    return status;
}
