/* What libzeprof.so exports for libzeprof-mpi.so, which times the program's blocking MPI calls. It is no
 * interface for programs. Any thread may call these functions at any time, and they keep errno. */
#pragma once

#include <stdint.h>

/* Returns the time, or 0 if such calls are not being collected. */
uint64_t zeprof_blocking_call_begin(void);

/* For each call that was given a time. Each function has one `name`, and one `number` below 256. */
void zeprof_blocking_call_end(unsigned number, const char *name, uint64_t start_ns);
