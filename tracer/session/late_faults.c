#include "tracer/session/late_faults.h"

#include "tracer/session/run_private.h"

#include <poll.h>
#include <signal.h>

/* A later exit handler may wait for a held thread. After this long it goes on, and meets its fault again. */
#define HOLD_MS 500

static const int fault_signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};
#define FAULT_SIGNALS (sizeof fault_signals / sizeof *fault_signals)

static void hold_thread(int number) {
    KEEP_ERRNO();
    while (session_state.holds_faults)
        poll(NULL, 0, HOLD_MS);
    poll(NULL, 0, HOLD_MS);
}

void late_faults_hold_during(void (*task)(void)) {
    const struct sigaction hold = {.sa_handler = hold_thread, .sa_flags = SA_ONSTACK};
    struct sigaction programs_actions[FAULT_SIGNALS];
    sigset_t faults, programs_mask;
    sigemptyset(&faults);
    for (size_t i = 0; i < FAULT_SIGNALS; i++)
        sigaddset(&faults, fault_signals[i]);
    /* This thread must never be the one that is held. */
    pthread_sigmask(SIG_BLOCK, &faults, &programs_mask);
    session_state.holds_faults = true;
    for (size_t i = 0; i < FAULT_SIGNALS; i++)
        sigaction(fault_signals[i], &hold, &programs_actions[i]);
    task();
    for (size_t i = 0; i < FAULT_SIGNALS; i++)
        sigaction(fault_signals[i], &programs_actions[i], NULL);
    session_state.holds_faults = false;
    pthread_sigmask(SIG_SETMASK, &programs_mask, NULL);
}
