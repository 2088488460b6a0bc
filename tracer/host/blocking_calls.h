/* The program's blocking MPI calls, which libzeprof-mpi.so times and hands over. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* One thread at a time. */
void blocking_calls_collect(bool wanted);

/* Any thread. The first returns the time, or 0 if the call is not wanted. `number` tells `name` from others.
 */
uint64_t blocking_calls_begin(void);
void blocking_calls_end(unsigned number, const char *name, uint64_t start_ns);
