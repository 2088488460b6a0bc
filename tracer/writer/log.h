/* The log that ZEPROF_LOG=FILE asks for: what zeprof decided and why, for a bug report. Warnings, losses, the
 * main definitions and failed calls through the `ze` table reach it by themselves. Any thread may log at any
 * time: a line takes no lock, allocates nothing and keeps errno. Never log a command line. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define TRACE_LOG_VARIABLE "ZEPROF_LOG"

/* Logs one line, as printf() would. Without a log this costs one test, and the arguments are not evaluated.
 * Each use logs its first 64 lines, and after that only the 128th, the 256th and so on. */
#define TRACE_LOG(...)                              \
    do {                                            \
        static _Atomic uint64_t log_uses;           \
        if (__builtin_expect(trace_log_is_on(), 0)) \
            trace_log_line(&log_uses, __VA_ARGS__); \
    } while (0)

extern _Atomic bool trace_log_on;

static inline bool trace_log_is_on(void) {
    return atomic_load_explicit(&trace_log_on, memory_order_acquire); /* pairs with trace_log_start() */
}

/* Reads ZEPROF_LOG, the first time that it is called. It makes the variable absolute for the processes that
 * follow, or warns and unsets it if the file cannot be written. Not while other threads read the environment.
 */
void trace_log_start(void);

/* What TRACE_LOG() calls. `uses` counts the lines of one kind, or is NULL for a line that is never left out.
 */
void trace_log_line(_Atomic uint64_t *uses, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Logs a record of the trace with all its fields, if it is of a kind that explains zeprof's behaviour. */
void trace_log_definition(unsigned tag, const void *record);
