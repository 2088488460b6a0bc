/* Passes on to the program those of zeprof's signals that did not reach it by themselves, so that each
 * arrives once. Main thread only, with all signals blocked. */
#pragma once

#include <sys/types.h>

struct relay;

/* Starts the witnesses. The program must not run before this has returned. */
struct relay *relay_start(pid_t program, char **argv);

/* Relays signals until the program has ended, stops whenever the program does, and returns its wait status.
 * It frees the relay. */
int relay_until_exit(struct relay *relay);
