/* The callbacks of each family of the program's calls. Each file registers its own. */
#pragma once

#include "tracer/launches/append.h"

void dispatches_register(const struct ze_tracer *tracer); /* kernels */
void transfers_register(const struct ze_tracer *tracer);  /* copies, fills and prefetches */
void signals_register(const struct ze_tracer *tracer);    /* appends that only order others */
void executions_register(const struct ze_tracer *tracer); /* of regular lists */
void mutations_register(const struct ze_tracer *tracer);
void waits_register(const struct ze_tracer *tracer);
void timestamps_register(const struct ze_tracer *tracer); /* the program's own queries */
void extensions_register(const struct ze_tracer *tracer); /* functions that bypass the tracing layer */

/* What the program was given for an extension function of that name, or NULL. */
void *extension_wrapper(const char *name);

/* Runs our part of a wrapper as a callback would run: untraced, and with errno kept. */
#define OURS(statement)            \
    do {                           \
        int program_errno = errno; \
        ze_own_calls++;            \
        statement;                 \
        ze_own_calls--;            \
        errno = program_errno;     \
    } while (0)

/* For extension functions that copy and fill. */
struct append *transfer_copy(struct list *list, const struct append_call *call, void *target,
                             const void *source, uint64_t bytes);
struct append *transfer_fill(struct list *list, const struct append_call *call, void *target, uint64_t bytes);

/* The epilogue of every timed append. It reads no parameter, so one serves all. */
void append_epilogue(void *params, ze_result_t result, void *tracer_data, void **call);

#define REGISTER_APPEND(tracer, function, prologue) \
    ZE_TRACER_REGISTER(tracer, function, prologue, (ze_pfn##function##Cb_t)append_epilogue)
