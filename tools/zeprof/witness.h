/* A witness is an idle child process that reports the signals which it receives. Linux does not tell the
 * receiver of a signal who else got it, so zeprof asks a process that nobody has a reason to signal alone.
 * Main thread only. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct witness {
    pid_t pid;
    int socket; /* readable when there is something to report; -1 if the witness is absent */
};

enum witness_place {
    WITNESS_IN_OUR_GROUP,
    WITNESS_IN_ITS_OWN_GROUP,
};

/* The caller must have blocked all signals. `argv` is the program's part of zeprof's own arguments. */
struct witness witness_start(enum witness_place place, char **argv);

/* Calls `seen` for each signal that the witness has received up to this moment. */
void witness_ask(struct witness *witness, void (*seen)(int number, void *context), void *context);

/* Has the witness send SIGCONT to zeprof as soon as the process `pid` is no longer stopped. */
void witness_wake_us_with(const struct witness *witness, pid_t pid);

void witness_end(struct witness *witness);
